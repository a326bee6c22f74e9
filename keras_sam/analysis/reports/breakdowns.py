"""Where a model goes wrong: between which labels, at which lengths and on which rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_sam.tasks.scores import Predictions, correct

_MOST_LABELS = 20
_LENGTH_BANDS = 6
OTHERS = "(others)"


class Confusion(NamedTuple):
    """`counts[i, j]` rows have the label `names[i]` and were given `names[j]`."""

    names: list[str]
    counts: np.ndarray
    unnamed: bool  # whether the last of `names` is `OTHERS`


class Band(NamedTuple):
    shortest: int
    longest: int
    rows: int
    accuracy: float


def confusion(targets: np.ndarray, decisions: np.ndarray, names: Sequence[str]) -> Confusion:
    """Of many labels, those in most mistakes. The rest and any unknown ones count as `OTHERS`."""
    wrong = targets != decisions
    involved = np.concatenate([targets[wrong & (targets >= 0)], decisions[wrong]])
    mistakes = np.bincount(involved, minlength=len(names))
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_LABELS])
    place = np.full(len(names) + 1, len(shown))  # the last entry answers for the target -1
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
    np.add.at(counts, (place[targets], place[decisions]), 1)
    named = [names[each] for each in shown]
    if counts[-1].any() or counts[:, -1].any():
        return Confusion([*named, OTHERS], counts, unnamed=True)
    return Confusion(named, counts[:-1, :-1], unnamed=False)


def outcomes_by_label(targets: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """For multi-label rows, `(labels, 4)`: found, missed, wrongly given and rightly left out."""
    truth = targets.astype(bool)
    kinds = (truth & decisions, truth & ~decisions, ~truth & decisions, ~truth & ~decisions)
    return np.sum(kinds, axis=1).T


def accuracy_by_length(lengths: np.ndarray, right: np.ndarray) -> list[Band]:
    """In bands with about as many rows each."""
    cuts = np.quantile(lengths, np.arange(1, _LENGTH_BANDS) / _LENGTH_BANDS, method="lower")
    bands = np.searchsorted(cuts, lengths)
    return [
        Band(lengths[inside].min(), lengths[inside].max(), inside.sum(), right[inside].mean())
        for inside in (bands == each for each in np.unique(bands))
    ]


def surest_mistakes(
    targets: np.ndarray, predictions: Predictions, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows, surest first, and the class that each is most wrong about."""
    probabilities, decisions, sureness = predictions
    classes = decisions
    if targets.ndim == 2:
        errors = np.where(targets != decisions, np.abs(probabilities - targets), -1)
        classes, sureness = errors.argmax(axis=1), errors.max(axis=1)
    wrong = np.flatnonzero(~correct(targets, decisions))
    rows = wrong[np.argsort(-sureness[wrong], kind="stable")[:count]]
    return rows, classes[rows]
