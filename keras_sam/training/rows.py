"""The labelled rows that a training reads. Their order is its one numbering of rows."""

from dataclasses import dataclass, replace

import numpy as np

from keras_sam.cells import counted
from keras_sam.tables import TRAIN, VALID, Examples
from keras_sam.training.copies import find_copies, joined

_LARGEST_UNIT = 0.2  # Copies do not join the user's groups into more than this share of the rows.


@dataclass(frozen=True)
class Rows:
    """`examples` has no test row and no copy, and its groups must each stay in one fold."""

    examples: Examples
    weights: np.ndarray  # the user's, and a share for each near-copy
    places: np.ndarray  # for each given example the row that stands for it, or -1
    notes: list[str]


def distinct_rows(given: Examples) -> Rows:
    # A validation row whose label no training row has says nothing about the model.
    read = np.flatnonzero(np.isin(given.part, (TRAIN, VALID)) & given.task.known(given.targets))
    places = np.full(len(given), -1)
    if not len(read):
        return Rows(_subset(given, read), np.zeros(0), places, [])
    examples = _subset(given, read)
    answers = np.column_stack([examples.targets, examples.part])
    copies = find_copies(
        examples.features(), examples.schema, np.unique(answers, axis=0, return_inverse=True)[1]
    )
    kept = copies.originals == np.arange(len(read))
    notes = []
    if repeats := int((~kept).sum()):
        notes.append(f"Copies: {repeats:,} of the rows repeat another, and count with it as one.")
    seen = (examples.part == VALID) & np.isin(
        copies.repeats, copies.repeats[examples.part == TRAIN]
    )
    if flattering := int((seen & kept).sum()):
        notes.append(f"Left out {counted(flattering, 'valid row')} that the training rows repeat.")
    kept &= ~seen

    places[read] = np.where(kept, np.cumsum(kept) - 1, -1)[copies.originals]
    weights = np.ones(len(read))
    if examples.weights is not None:
        weights = np.zeros(len(read))
        np.maximum.at(weights, copies.originals, examples.weights)
        weights /= weights[kept].mean() or 1
    units = _units(examples.groups, copies.units)
    # Numbered from the training rows, so that where the valid rows stand changes no fold.
    order = np.argsort(examples.part, kind="stable")
    units = np.unique(units[order], return_index=True)[1][units]
    examples = replace(examples, groups=units, weights=None)
    weights = (weights * copies.weights)[kept]
    return Rows(_subset(examples, np.flatnonzero(kept)), weights, places, notes)


def _units(groups: np.ndarray | None, alike: np.ndarray) -> np.ndarray:
    if groups is None:
        return alike
    own = np.unique(groups, return_inverse=True)[1]
    both = joined([own, alike])
    largest = max(np.bincount(own).max(), _LARGEST_UNIT * len(own))
    return both if np.bincount(both).max() <= largest else own


def _subset(examples: Examples, rows: np.ndarray) -> Examples:
    names = ("positions", "targets", "part", "groups", "times", "weights")
    arrays = {name: getattr(examples, name) for name in names}
    return replace(examples, **{k: v[rows] for k, v in arrays.items() if v is not None})
