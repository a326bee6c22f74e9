"""One training from start to finish."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_sam import catalog
from keras_sam.members.numeric_paper.selection import select_attributes
from keras_sam.members.own import fit_own
from keras_sam.models.references import check_out_of_scope, extras_for
from keras_sam.models.zoo import members_of
from keras_sam.runtime.predictor import Predictor
from keras_sam.settings import checked
from keras_sam.tables import Examples
from keras_sam.tables.labels.descriptions import with_described
from keras_sam.tasks import Task
from keras_sam.training.assembly import prepare
from keras_sam.training.keras_hub.frozen import forget_states
from keras_sam.training.member import Scores
from keras_sam.training.options import TrainingOptions, source_name
from keras_sam.training.run import TrainingRun
from keras_sam.training.stack import TrainedModel, stack

_TOKENS_TIMED, _ROWS_TIMED = 1000, 100


class Training(NamedTuple):
    predictor: Predictor
    held_out: np.ndarray  # rows of the examples, sorted
    outputs: np.ndarray  # for those rows, each from a model that did not learn from it
    # Of some of those rows, by their place in `held_out`, if a member has them at hand.
    embeddings: Callable[[np.ndarray], np.ndarray] | None


def train(examples: Examples, options: TrainingOptions) -> Predictor:
    return train_with_scores(examples, options).predictor


def train_with_scores(examples: Examples, options: TrainingOptions) -> Training:
    """Learn from the training rows and choose on the validation rows. Test rows are never read."""
    started, model = time.perf_counter(), options.model
    members = members_of(model)
    examples = with_described(examples, checked(options.settings).get("class_descriptions"))
    if options.out_of_scope:
        check_out_of_scope(options.out_of_scope, examples)
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as scratch:
        run, used, fingerprints = prepare(
            examples, options, members, options.cache_dir or Path(scratch)
        )
        run, selection = select_attributes(run, members)
        if callable(model):
            trained = fit_own(run, model)
        else:
            trained = stack(run, [each for each in members if each.applies(run.spec)], model)
        forget_states(trained.model)
        lengths = np.array(run.documents.token_counts[: len(used)])
        rows, logits = trained.scores
        outputs = trained.task.outputs_of(logits)
        predictor = Predictor(run.spec.preprocessor, trained.model, trained.task)
        predictor.extras = extras_for(predictor, run, trained, outputs, examples, used)

    groups = None if examples.groups is None else examples.groups[used]
    predictor.label_column, predictor.fingerprints = examples.label_column, fingerprints
    predictor.record = {
        "model": catalog.name_of(model),
        "settings": asdict(trained.settings),
        "chosen_settings": checked(options.settings),
        "vectors": source_name(options.vectors),
        "encoder": source_name(options.encoder),
        "teacher": source_name(options.teacher),
        "history": trained.history,
        "choices": selection | trained.choices,
        "members": trained.members,
        "validation": _validation(run, trained, groups),
        "seconds": time.perf_counter() - started,
    }
    if len(members) > 1:
        predictor.record["rows_per_second"] = _speed(predictor, examples, used, lengths)
    known = trained.embeddings
    return Training(predictor, used[rows], outputs, known and (lambda some: known(rows[some])))


def _speed(
    predictor: Predictor, examples: Examples, rows: np.ndarray, lengths: np.ndarray
) -> float:
    """Rows a second from raw columns, on a sample that takes a moment."""
    count = int(np.clip(_TOKENS_TIMED / (lengths.mean() + 1), 4, _ROWS_TIMED))
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:count])
    predictor.predict(examples.features(sample[:1]))  # The first call also sets the network up.
    chunks, started = list(examples.features(sample)), time.perf_counter()
    predictor.predict(chunks)
    return len(sample) / (time.perf_counter() - started)


def _validation(
    run: TrainingRun, trained: TrainedModel, groups: np.ndarray | None
) -> dict[str, Any]:
    """The headline score on held-out rows, beside the baseline's if there is one."""
    rows = trained.scores.rows
    if len(never_learnt := np.setdiff1d(rows, run.learnable)):
        rows = never_learnt
    if not len(rows):
        return {}

    def figures(task: Task, scores: Scores) -> dict[str, Any]:
        task = task.settled(run.targets[scores.rows], task.outputs_of(scores.logits))
        predictions, scorer = task.decide(task.outputs_of(scores.at(rows))), task.scorer()
        outcomes = scorer.outcomes(run.targets[rows], predictions)
        return scorer.headline(outcomes, None if groups is None else groups[rows])

    metric, own = run.task.metric, figures(trained.task, trained.scores)
    result = {
        "metric": metric,
        "rows": len(rows),
        "cross_validated": not len(never_learnt),
        "score": own[metric],
        "interval": own["intervals"][metric],
    }
    if np.isin(rows, trained.stand_in).all():
        result["before_tuning"] = True
    if trained.baseline:
        result["ngram"] = figures(run.task, trained.baseline)[metric]
    return result
