"""Holdouts and folds: stratified, by group or by time.

scikit-learn's stratified splitters refuse rare classes and multi-label targets, so rows (or whole
groups) are shuffled, ordered by class and then dealt out, which works for any data.
"""

import heapq

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.tables.examples.examples import TEST, TRAIN, UNUSED, VALID, Examples
from keras_sam.tasks import Classification


def hold_out(examples: Examples, fraction: float, seed: int) -> Examples:
    """Turn about `fraction` of the training rows into validation rows, if there are none."""
    if (examples.part == VALID).any():
        return examples
    part = examples.part.copy()
    part[_held_out(examples, examples.rows(TRAIN), fraction, seed)] = VALID
    return examples.with_parts(part)


def holdout_parts(examples: Examples, seed: int) -> np.ndarray:
    """All rows split 8/1/1 into training, validation and test."""
    part = np.full(len(examples), TRAIN, np.int8)
    part[_held_out(examples, np.arange(len(examples)), 1 / 10, seed)] = TEST
    if not (part == TEST).any():
        raise KerasSamError("There are too few rows or groups to hold any out for testing.")
    return hold_out(examples.with_parts(_without_unseen(examples, part)), 1 / 9, seed).part


def fold_parts(examples: Examples, folds: int, seed: int) -> list[np.ndarray]:
    """Each fold tests once while the next validates. By time, training only sees the past."""
    if folds < 2:
        raise KerasSamError(f"--folds must be at least 2; received {folds}.")
    rows = np.arange(len(examples))
    by_time = examples.times is not None
    blocks = folds + 2 if by_time else folds
    ids = period_ids(examples, rows, blocks) if by_time else fold_ids(examples, rows, folds, seed)
    if len(np.unique(ids)) < blocks:
        unit = "distinct times" if by_time else "rows" if examples.groups is None else "groups"
        raise KerasSamError(f"There are too few {unit} for {folds} folds. Use fewer folds.")
    parts = []
    for test in range(blocks - folds, blocks):
        part = np.full(len(examples), TRAIN, np.int8)
        if by_time:
            part[ids > test], part[ids == test - 1] = UNUSED, VALID
        elif folds > 2:  # With two, the next fold is all there is to train on.
            part[ids == (test + 1) % folds] = VALID
        part[ids == test] = TEST
        parts.append(hold_out(examples.with_parts(_without_unseen(examples, part)), 0.1, seed).part)
    return parts


def fold_ids(examples: Examples, rows: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold number for each of `rows`. Folds stay empty if rows or groups are too few."""
    units = _units(examples, rows)
    sizes = np.bincount(units)
    order = _by_class(examples, rows, units, seed)
    # Large groups go first, so that the small ones can even the folds out.
    large = sizes[order] > max(1, len(rows) / folds / 4)
    order = order[np.argsort(-sizes[order] * large, kind="stable")]
    loads = [(0, fold) for fold in range(folds)]
    ids = np.empty(len(sizes), np.int64)
    for unit, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        load, fold = loads[0]
        ids[unit] = fold
        heapq.heapreplace(loads, (load + size, fold))
    return ids[units]


def _without_unseen(examples: Examples, part: np.ndarray) -> np.ndarray:
    """A row whose label is not a class can be tested on, but nothing can be learnt from it."""
    part[~examples.task.known(examples.targets) & (part != TEST)] = UNUSED
    return part


def _units(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Numbers from 0 for what must not be divided: groups, or else single rows."""
    if examples.groups is None:
        return np.arange(len(rows))
    return np.unique(examples.groups[rows], return_inverse=True)[1]


def _by_class(examples: Examples, rows: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """The units in random order within each class; a unit counts as its rarest class."""
    ranks = examples.task.strata(examples.targets[rows])
    strata = np.full(units.max(initial=-1) + 1, ranks.max(initial=0))
    np.minimum.at(strata, units, ranks)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _age_ranks(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """How many rows are older than each. A group is as new as its newest row."""
    assert examples.times is not None
    units = _units(examples, rows)
    order = np.unique(examples.times[rows], return_inverse=True)[1]
    newest = np.zeros(len(rows), np.int64)
    np.maximum.at(newest, units, order)
    return np.searchsorted(np.sort(newest[units]), newest[units])


def period_ids(examples: Examples, rows: np.ndarray, count: int) -> np.ndarray:
    return _age_ranks(examples, rows) * count // max(len(rows), 1)


def _held_out(examples: Examples, rows: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    if len(rows) < 2 or fraction <= 0:
        return rows[:0]
    units = _units(examples, rows)
    if examples.times is None:
        held = _sample(np.bincount(units), _by_class(examples, rows, units, seed), fraction)[units]
    else:
        older = _age_ranks(examples, rows)
        held = (older >= min(round(len(rows) * (1 - fraction)), older.max())) & (older > 0)
    if not isinstance(examples.task, Classification):
        return rows[:0] if held.all() else rows[held]
    # Every class keeps a training row.
    lost = (examples.class_counts(rows[~held]) == 0) & (examples.class_counts(rows) > 0)
    for label in np.flatnonzero(lost).tolist():
        targets = examples.targets[rows]
        has_label = examples.task.has(targets, label)
        if held[has_label].all():
            held[units == units[has_label.argmax()]] = False
    return rows[:0] if held.all() else rows[held]


def _sample(sizes: np.ndarray, order: np.ndarray, fraction: float) -> np.ndarray:
    """Walk through the units, taking one whenever the sample has fallen behind its share."""
    chosen = np.zeros(len(sizes), bool)
    taken = seen = 0
    for unit, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        seen += size
        if taken + size / 2 <= fraction * seen:
            chosen[unit] = True
            taken += size
    if not taken:  # The smallest unit, from the commonest class.
        chosen[min(order[::-1], key=sizes.__getitem__)] = True
    return chosen
