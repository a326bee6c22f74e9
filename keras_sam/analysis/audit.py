"""Finding the labels that are probably wrong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from keras_sam.analysis.rows import listed_rows
from keras_sam.cells import counted
from keras_sam.errors import warn
from keras_sam.progress import note
from keras_sam.runtime.abstention import unit
from keras_sam.tables import TRAIN, VALID, Examples, text_fingerprints
from keras_sam.tasks import Task
from keras_sam.training.options import TrainingOptions
from keras_sam.training.out_of_fold import out_of_fold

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
    everyone = examples.with_parts(np.where(examples.part == VALID, TRAIN, examples.part))
    found = out_of_fold(everyone, options)
    task, outputs = found.task, found.outputs
    if found.embeddings:
        outputs = with_neighbours(task, found.targets, outputs, found.embeddings)
    rows = np.flatnonzero(found.places >= 0)
    outputs = outputs[found.places[rows]]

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
