"""Rows without a label: those of the table itself, and those that come beside it."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from keras_sam.features.profile import sampled
from keras_sam.tables import Columns, Examples, Schema, Table, feature_chunks

_ROWS_A_CHUNK = 10_000


def draw_pool(examples: Examples, beside: Table | None, most: int, seed: int) -> Columns:
    """Up to `most` rows in random order. Without any, there are no columns either."""
    chunks: Iterable[Columns] = ()
    if most and len(examples.unlabeled):
        chunks = examples.unlabeled_features(most, seed)
    if most and beside is not None:
        chunks = itertools.chain(chunks, filled_in(beside, examples.schema))
    return sampled(chunks, most, seed)[0]


def filled_in(table: Table, schema: Schema) -> Iterator[Columns]:
    """Only the text columns are needed. Any other that the table lacks counts as missing."""
    for columns in feature_chunks(table, schema.only([*schema.text, *table.columns])):
        count = size_of(columns)
        numbers = dict.fromkeys(schema.numeric, np.full(count, np.nan, np.float32))
        strings = dict.fromkeys(schema.categorical + schema.dates, np.full(count, "", object))
        yield numbers | strings | columns


def size_of(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def rows_of(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: cells[rows] for name, cells in columns.items()}


def in_chunks(columns: Columns) -> Iterator[Columns]:
    for start in range(0, size_of(columns), _ROWS_A_CHUNK):
        yield rows_of(columns, slice(start, start + _ROWS_A_CHUNK))


def texts_of(columns: Columns, schema: Schema) -> list[str]:
    return list(map(" ".join, zip(*(columns[name] for name in schema.text), strict=True)))
