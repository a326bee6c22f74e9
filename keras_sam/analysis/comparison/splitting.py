"""The splits that all of a comparison's models share."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.tables import (
    TEST,
    TRAIN,
    Examples,
    Table,
    as_table,
    fold_parts,
    holdout_parts,
    parts_of,
    read_times,
)


@dataclass(frozen=True)
class Splits:
    examples: Examples
    parts: list[np.ndarray]  # for each fold, every row's part
    description: str

    @property
    def tested(self) -> np.ndarray:
        """The test rows, fold after fold. No row is among them twice."""
        return np.concatenate([np.flatnonzero(part == TEST) for part in self.parts])


def make_splits(examples: Examples, folds: int | None, seed: int, given: bool) -> Splits:
    """`given` says that the user chose the examples' parts."""
    grouped, timed = examples.groups is not None, examples.times is not None
    manner = "by time" if timed else "by group" if grouped else "at random"
    if folds is not None:
        if not isinstance(folds, Integral):
            raise KerasSamError(f"folds must be a whole number, but is {folds!r}.")
        if given:
            warn("The folds are cut from all rows, so the given split is not used.")
        return Splits(examples, fold_parts(examples, folds, seed), f"{folds} folds {manner}")
    if not given:
        return Splits(examples, [holdout_parts(examples, seed)], f"an 8/1/1 holdout {manner}")
    if not (len(examples.rows(TEST)) and len(examples.rows(TRAIN))):
        raise KerasSamError(
            'A comparison needs both "train" and "test" rows in its split. Mark some, or leave '
            "the split out."
        )
    return Splits(examples, [examples.part], "the given split")


def with_keys(examples: Examples, split: Any, times: Any) -> Examples:
    """The examples with the Python caller's parts and times, each one value for a row of X."""
    if split is not None:
        chunks = _column("split", split, examples).located_chunks(["split"], examples.positions)
        examples = examples.with_parts(np.concatenate([parts_of(c, "split") for c in chunks]))
    if times is not None:
        table = _column("times", times, examples)
        examples = replace(examples, times=read_times(table, "times", examples.positions))
    return examples


def _column(name: str, values: Any, examples: Examples) -> Table:
    rows = examples.rows_given
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != rows:
        raise KerasSamError(
            f"{name} must hold one value for each of the {rows:,} rows of X. Pass the column "
            "itself, not its name."
        )
    return as_table({name: values}, name)
