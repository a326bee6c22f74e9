"""Finding the labels that are probably wrong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from keras_sam.analysis.rows import listed_rows
from keras_sam.cells import counted
from keras_sam.errors import KerasSamError, warn
from keras_sam.models.pipeline import train, train_with_scores
from keras_sam.models.zoo import members_of
from keras_sam.progress import note
from keras_sam.runtime.abstention import unit
from keras_sam.tables import TEST, TRAIN, VALID, Examples, fold_ids, text_fingerprints
from keras_sam.tasks import Task
from keras_sam.training.options import TrainingOptions

_FOLDS = 5
_NEIGHBOURS, _AMONG, _ROWS_AT_ONCE = 10, 20_000, 256
_NEIGHBOURS_SHARES = (0.5, 0.25)
_TOLERATED_LOSS = 0.005
_SUSPECT = 0.8


def audit(
    examples: Examples, options: TrainingOptions, kept: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """All but the test rows, most suspect first, each judged by models that never saw its label."""
    examples = _with_periods(examples)
    rows = np.flatnonzero(np.isin(examples.part, (TRAIN, VALID)))
    folds = fold_ids(examples, examples.rows(TRAIN), _FOLDS, options.settings.get("seed") or 0)
    if len(np.unique(folds)) < _FOLDS:
        raise KerasSamError(f"An audit needs at least {_FOLDS} rows, groups or distinct times.")
    if options.teacher is None and any(each.cross_validates for each in members_of(options.model)):
        task, outputs = _in_one_training(examples, options, rows)
    else:
        task, outputs = _fold_by_fold(examples, options, rows, folds)

    targets = examples.targets[rows]
    texts = [text_fingerprints(columns, examples.schema) for columns in examples.features(rows)]
    rivals = _rivals(np.concatenate(texts), targets)
    disputed = np.flatnonzero(rivals >= 0)
    if len(disputed):
        warn(
            f"{counted(len(disputed), 'row')} have a text that another row has under another "
            "label. The column conflicts_with names that row."
        )
    scores, suggested = task.scorer().suspicion(targets, outputs)
    if examples.schema.columns == examples.schema.text:
        # With nothing else to tell the two apart, one of them is wrong.
        scores[disputed] = (1 + scores[disputed]) / 2
    note(f"{(scores >= _SUSPECT).sum():,} of {len(rows):,} labels score {_SUSPECT} or more.")

    order, positions = np.argsort(-scores, kind="stable"), examples.positions[rows]
    ours = {
        "label": task.texts(targets[order]),
        "suggested_label": task.texts(suggested[order]),
        "score": scores[order],
        "conflicts_with": pd.arrays.IntegerArray(positions[rivals[order]] + 1, rivals[order] < 0),
    }
    return listed_rows(examples.table, positions[order], kept, ours, examples.label_column)


def _with_periods(examples: Examples) -> Examples:
    """Every row needs a verdict, the oldest too. So each period is judged by all the others."""
    if examples.times is None:
        return examples
    ranks = np.searchsorted(np.sort(examples.times), examples.times)
    groups = ranks * 2 * _FOLDS // len(ranks) if examples.groups is None else examples.groups
    return replace(examples, times=None, groups=groups)


def _in_one_training(
    examples: Examples, options: TrainingOptions, rows: np.ndarray
) -> tuple[Task, np.ndarray]:
    training = train_with_scores(examples, replace(options, score_every_row=True))
    task, outputs = training.predictor.task, training.outputs
    if training.embeddings:
        targets = examples.targets[training.held_out]
        outputs = with_neighbours(task, targets, outputs, training.embeddings)
    everyones = np.zeros((len(examples), task.width), np.float32)
    everyones[training.held_out] = outputs
    if len(rest := np.setdiff1d(rows, training.held_out)):
        everyones[rest] = training.predictor.predict(examples.features(rest)).probabilities
    return task, everyones[rows]


def _fold_by_fold(
    examples: Examples, options: TrainingOptions, rows: np.ndarray, folds: np.ndarray
) -> tuple[Task, np.ndarray]:
    outputs = np.zeros((len(examples), examples.task.width), np.float32)
    for fold in range(_FOLDS):
        note(f"\nFold {fold + 1} of {_FOLDS}")
        part, judged = examples.part.copy(), examples.rows(TRAIN)[folds == fold]
        part[judged] = TEST
        predictor = train(examples.with_parts(part), options)
        judged = judged if fold else np.union1d(judged, examples.rows(VALID))
        outputs[judged] = predictor.predict(examples.features(judged)).probabilities
    return predictor.task, outputs[rows]


def with_neighbours(
    task: Task,
    targets: np.ndarray,
    outputs: np.ndarray,
    embeddings: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Mixed with the outputs for the most similar rows, as far as that predicts the labels as well.

    A model learns the labellers' systematic mistakes along with the rest. The mean over a
    neighbourhood has less of them.
    """
    rows = np.arange(len(outputs))
    among = np.sort(np.random.default_rng(0).permutation(rows)[:_AMONG])
    points, nearby = unit(embeddings(among)), np.empty_like(outputs)
    count = min(_NEIGHBOURS, len(among))
    for some in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
        likeness = np.where(some[:, None] == among, -1, embeddings(some) @ points.T)
        nearby[some] = outputs[among[np.argpartition(likeness, -count)[:, -count:]]].mean(axis=1)

    def score(outputs: np.ndarray) -> float:
        return task.score(targets, task.decide(outputs).decisions)

    mixtures = ((1 - share) * outputs + share * nearby for share in _NEIGHBOURS_SHARES)
    least = score(outputs) - _TOLERATED_LOSS
    return next((mixed for mixed in mixtures if score(mixed) >= least), outputs)


def _rivals(texts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each row, the first with the same text and another answer, or -1."""
    answers = np.unique(targets, axis=0, return_inverse=True)[1].ravel()
    _, firsts, owners = np.unique(texts, return_index=True, return_inverse=True)
    unlike_first = np.flatnonzero((answers != answers[firsts[owners]]) & (texts != 0))
    first_unlike = np.full(len(firsts), len(texts))
    np.minimum.at(first_unlike, owners[unlike_first], unlike_first)
    rivals = first_unlike[owners]
    rivals[unlike_first] = firsts[owners[unlike_first]]
    return np.where(rivals < len(texts), rivals, -1)
