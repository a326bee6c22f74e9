"""Which rows a training learns from, and which it chooses on."""

from dataclasses import dataclass

import numpy as np

from keras_sam.progress import note
from keras_sam.settings import Settings
from keras_sam.tables import TRAIN, VALID, Examples, describe, fold_ids, hold_out
from keras_sam.training.weights import row_weights

_FEW_ROWS = 5_000
# The member for other columns builds on what the text says of each row, out of fold.
_MOST_ROWS_TO_STACK = 30_000
_FOLDS = 5
_MOST_VALIDATION_ROWS = 20_000  # more would cost time and memory, and change no choice


@dataclass(frozen=True)
class Rows:
    """`used` picks from `examples`, leaving out the test rows. All other arrays refer to those."""

    examples: Examples
    used: np.ndarray
    weights: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    learnable: np.ndarray  # `train`, and also our own hold-out if that is cross-validated
    folds: np.ndarray | None


def choose_rows(
    examples: Examples, settings: Settings, cross_validate: bool, at_any_size: bool = False
) -> Rows:
    """With `cross_validate`, a small set is also dealt into folds."""
    given_validation = len(examples.rows(VALID)) > 0
    if settings.validation_fraction:
        fraction = min(settings.validation_fraction, _MOST_VALIDATION_ROWS / len(examples))
        examples = hold_out(examples, fraction, settings.seed)
    # A validation row whose label no training row has says nothing about the model.
    known = examples.task.known(examples.targets)
    used = np.flatnonzero(np.isin(examples.part, (TRAIN, VALID)) & known)
    weights = row_weights(examples, used, settings.class_weight)
    train, valid = (np.flatnonzero(examples.part[used] == part) for part in (TRAIN, VALID))
    for line in describe(examples):
        note(line)
    if given_validation and len(valid) > _MOST_VALIDATION_ROWS:
        note(f"Validating on a random {_MOST_VALIDATION_ROWS:,} of the valid rows.")
        shuffled = np.random.default_rng(settings.seed).permutation(valid)
        valid = np.sort(shuffled[:_MOST_VALIDATION_ROWS])

    learnable, folds = train, None
    has_others = examples.schema.columns != examples.schema.text
    most = _MOST_ROWS_TO_STACK if has_others else _FEW_ROWS
    if cross_validate and (at_any_size or len(train) < most) and examples.times is None:
        learnable = train if given_validation else np.arange(len(used))
        folds = np.full(len(used), -1)
        folds[learnable] = fold_ids(examples, used[learnable], _FOLDS, settings.seed)
    return Rows(examples, used, weights, train, valid, learnable, folds)
