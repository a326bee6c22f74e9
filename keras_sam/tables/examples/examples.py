"""Labelled rows: what is small stays in memory, and the features stream from the table."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from keras_sam.tables.features import Columns, Schema, feature_chunks
from keras_sam.tables.table import Table
from keras_sam.tasks import Classification, Task

TRAIN, VALID, TEST = 0, 1, 2
PART_NAMES = {TRAIN: "train", VALID: "valid", TEST: "test"}
# Rows that sit out one fold, such as those later than its test rows.
UNUSED = -1


@dataclass(frozen=True, eq=False)
class Examples:
    """Each array has one entry for each example; `positions` gives its row in `table`.

    `unlabeled` stands apart: the positions of a single-label task's training rows with no label.
    """

    table: Table
    positions: np.ndarray
    schema: Schema
    task: Task
    label_column: str | list[str] | None
    targets: np.ndarray
    part: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    skipped: dict[str, int] = field(default_factory=dict)
    unlabeled: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def rows_given(self) -> int:
        return len(self) + len(self.unlabeled) + sum(self.skipped.values())

    def rows(self, part: int) -> np.ndarray:
        return np.flatnonzero(self.part == part)

    def features(self, rows: np.ndarray | None = None) -> Iterator[Columns]:
        """The features of all examples, or of the sorted `rows`, in file order."""
        positions = self.positions if rows is None else self.positions[np.asarray(rows, np.intp)]
        if (np.diff(positions) < 0).any():
            raise ValueError("rows must be sorted")
        return feature_chunks(self.table, self.schema, positions)

    def unlabeled_features(
        self, most: int | None = None, seed: int = 0, schema: Schema | None = None
    ) -> Iterator[Columns]:
        """Of the unlabelled rows, or of `most` of them drawn at random, in file order."""
        positions = self.unlabeled
        if most is not None and most < len(positions):
            positions = np.sort(np.random.default_rng(seed).choice(positions, most, replace=False))
        return feature_chunks(self.table, schema or self.schema, positions)

    def class_counts(self, rows: np.ndarray) -> np.ndarray:
        assert isinstance(self.task, Classification)
        return self.task.counts(self.targets[rows])

    def with_parts(self, part: np.ndarray) -> "Examples":
        return replace(self, part=np.asarray(part, np.int8))

    def with_schema(self, schema: Schema) -> "Examples":
        return replace(self, schema=schema)
