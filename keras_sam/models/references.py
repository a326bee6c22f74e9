"""What a model keeps from its training to judge new rows: its novelty scale and its profile."""

from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features import profile
from keras_sam.runtime.names import EMBEDDING, PROBABILITIES
from keras_sam.runtime.outputs import Outputs
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples, Table
from keras_sam.tasks import Classification
from keras_sam.training.novelty import Learnt, fit_novelty
from keras_sam.training.run import TrainingRun
from keras_sam.training.stack import TrainedModel

_MOST_HELD_OUT, _ENOUGH_NEVER_LEARNT = 3_000, 50
_MOST_LEARNT = 15_000
_MOST_OUT_OF_SCOPE = 2_000


def extras_for(
    predictor: Predictor,
    run: TrainingRun,
    trained: TrainedModel,
    held_out: np.ndarray,
    examples: Examples,
    used: np.ndarray,
) -> dict[str, Any]:
    """`held_out` is the outputs for `trained.scores`; `used`, the example behind each row."""
    random, task = np.random.default_rng(run.settings.seed), predictor.task

    def some(rows: np.ndarray, most: int) -> np.ndarray:
        return np.sort(random.permutation(rows)[:most])

    labelled = run.learnable[run.learnable < len(used)]  # A student learns from other rows too.
    never_learnt = np.setdiff1d(trained.scores.rows, run.learnable)
    honest = len(never_learnt) >= _ENOUGH_NEVER_LEARNT
    if len(rows := some(never_learnt if honest else trained.scores.rows, _MOST_HELD_OUT)):
        outputs = {PROBABILITIES: held_out[np.searchsorted(trained.scores.rows, rows)]}
    else:
        rows = some(labelled, _MOST_HELD_OUT)
        outputs = predictor.run(run.documents, rows, [PROBABILITIES])

    decisions = predictor.predictions(outputs[PROBABILITIES]).decisions
    chunks = examples.features(used[some(labelled, profile.MOST_ROWS)])
    extras = profile.training_extras(chunks, examples.schema, task, decisions, honest)
    if not isinstance(task, Classification):
        return extras

    def embeddings(rows: np.ndarray) -> np.ndarray:
        if trained.embeddings:
            found = trained.embeddings(rows)
            return np.pad(found, [(0, 0), (0, predictor.embedding_width - found.shape[1])])
        return predictor.run(run.documents, rows, [EMBEDDING])[EMBEDDING]

    learnt = None
    if EMBEDDING in predictor.network.widths and not trained.embeds_logits:
        # Rows that must be read again are kept to a small share of the training's time.
        most = _MOST_LEARNT if trained.embeddings else max(_MOST_HELD_OUT, 10 * task.width)
        chosen = some(labelled, most)
        learnt = Learnt(chosen, task.strata(run.targets[chosen]), embeddings(chosen))
        outputs[EMBEDDING] = embeddings(rows)
    others = _out_of_scope_outputs(predictor, run) if run.options.out_of_scope else None
    return extras | fit_novelty(task, rows, outputs, learnt, others)


def check_out_of_scope(table: Table, examples: Examples) -> None:
    """Before any time goes into training."""
    if not isinstance(examples.task, Classification):
        raise KerasSamError("Out-of-scope rows teach a classifier's novelty. Leave them out here.")
    table.resolve(examples.schema.text)
    if not any(map(len, table.chunks([]))):
        raise KerasSamError(f"{table.name} has no out-of-scope rows. Add some, or leave it out.")


def _out_of_scope_outputs(predictor: Predictor, run: TrainingRun) -> Outputs:
    chunks = run.options.out_of_scope_chunks(predictor.schema)
    columns, _ = profile.sampled(chunks, _MOST_OUT_OF_SCOPE)
    documents = predictor.preprocessing.encode(columns)
    return predictor.run(documents, np.arange(len(documents)), [PROBABILITIES, EMBEDDING])
