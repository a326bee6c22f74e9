"""What a model keeps from its training to judge new rows: its novelty scale and its profile."""

from typing import Any

import numpy as np

from keras_sam.features import profile
from keras_sam.runtime.extrapolation import RANGES, ranges_of
from keras_sam.runtime.learnt import stock_rows
from keras_sam.runtime.names import EMBEDDING, NUMBERS, PROBABILITIES
from keras_sam.runtime.outputs import Outputs
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, Examples, Table
from keras_sam.tasks import Classification
from keras_sam.training.data import TrainingData
from keras_sam.training.member import Fitted
from keras_sam.training.novelty import Learnt, fit_novelty
from keras_sam.training.pool import filled_in, in_chunks
from keras_sam.training.stack import Stack

_MOST_HELD_OUT, _ENOUGH_NEVER_LEARNT = 3_000, 50
_MOST_LEARNT = 15_000
_MOST_OUT_OF_SCOPE = 2_000


def extras_for(
    predictor: Predictor,
    data: TrainingData,
    stack: Stack,
    embedder: Fitted | None,
    examples: Examples,
    pool: Columns,
) -> dict[str, Any]:
    """`embedder` is the member whose embedding the model gives."""
    random, task = np.random.default_rng(data.settings.seed), predictor.task

    def some(rows: np.ndarray, most: int) -> np.ndarray:
        return np.sort(random.permutation(rows)[:most])

    def embeddings(rows: np.ndarray) -> np.ndarray:
        if embedder and embedder.embeddings:
            found = embedder.embeddings(rows)
            return np.pad(found, [(0, 0), (0, predictor.embedding_width - found.shape[1])])
        return predictor.run(data.documents, rows, [EMBEDDING])[EMBEDDING]

    labelled = data.folds.final[data.is_labelled(data.folds.final)]
    familiar = labelled if len(labelled) else data.pool
    valid = np.intersect1d(stack.scores.rows, data.folds.valid)
    never_learnt = len(valid) >= _ENOUGH_NEVER_LEARNT
    if len(rows := some(valid if never_learnt else stack.scores.rows, _MOST_HELD_OUT)):
        outputs = {PROBABILITIES: task.outputs_of(stack.scores.at(rows))}
    else:
        rows = some(familiar, _MOST_HELD_OUT)
        outputs = predictor.run(data.documents, rows, [PROBABILITIES])

    learnt = embedded = None
    if embedder and EMBEDDING in predictor.network.widths:
        # Rows that must be read again are kept to a small share of the training's time.
        most = _MOST_LEARNT if embedder.embeddings else max(_MOST_HELD_OUT, 10 * task.width)
        chosen = some(familiar, most)
        has_classes = len(labelled) and isinstance(task, Classification)
        strata = task.strata(data.targets(chosen)) if has_classes else np.zeros(len(chosen), int)
        learnt = Learnt(chosen, strata, embeddings(chosen), embedder.member.reads_pieces)
        embedded = profile.Embedded(learnt.embeddings, strata)
        outputs[EMBEDDING] = embeddings(rows)

    profiled = some(labelled, profile.MOST_ROWS)
    chunks = examples.features(profiled) if len(profiled) else in_chunks(pool)
    decisions = predictor.predictions(outputs[PROBABILITIES]).decisions
    extras = profile.training_extras(
        chunks, examples.schema, task, decisions, never_learnt, embedded
    )
    extras |= stock_rows(examples.features(labelled), examples.schema)
    scaler, numeric = predictor.preprocessing.learnt.scaler, len(examples.schema.numeric)
    if scaler and numeric and not isinstance(task, Classification):
        scaled = data.documents.values(NUMBERS, profiled)[:, :numeric]
        extras[RANGES] = ranges_of(scaler, scaled, data.targets(profiled))
    table = data.options.out_of_scope
    others = None if table is None else _outputs_for(predictor, table)
    before_tuning = bool(np.isin(rows, stack.stand_in).any())
    return extras | fit_novelty(task, rows, outputs, learnt, others, before_tuning)


def _outputs_for(predictor: Predictor, table: Table) -> Outputs:
    columns, _ = profile.sampled(filled_in(table, predictor.schema), _MOST_OUT_OF_SCOPE)
    documents = predictor.preprocessing.encode(columns)
    return predictor.run(documents, np.arange(len(documents)), [PROBABILITIES, EMBEDDING])
