"""The columns that a model reads, in the one form that it takes them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_sam.cells import category_of, text_of
from keras_sam.tables import limits
from keras_sam.tables.numbers import NumberColumn
from keras_sam.tables.table import Chunk, Table, as_table

# Object arrays of str for text and categories ("" is missing); float32 for numbers (NaN is).
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Schema:
    text: tuple[str, ...]
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for role in ("text", "numeric", "categorical"):
            names = getattr(self, role)
            object.__setattr__(self, role, (names,) if isinstance(names, str) else tuple(names))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.text + self.numeric + self.categorical


def feature_chunks(
    table: Table, schema: Schema, positions: np.ndarray | None = None
) -> Iterator[Columns]:
    """The schema's columns for every row, or for the sorted `positions`, chunk by chunk."""
    numbers = {name: NumberColumn(table, name) for name in schema.numeric}

    def convert(chunk: Chunk) -> Columns:
        columns = {name: _texts(chunk, name) for name in schema.text}
        for name, column in numbers.items():
            columns[name] = column.read(chunk).clip(-limits.NUMBER, limits.NUMBER).astype("float32")
        for name in schema.categorical:
            columns[name] = np.array([category_of(v) for v in chunk.values(name)], dtype=object)
        return columns

    return map(convert, table.located_chunks(schema.columns, positions))


def _texts(chunk: Chunk, name: str) -> np.ndarray:
    return np.array([text_of(value) for value in chunk.values(name)], dtype=object)


def read_features(X: Any, schema: Schema) -> Columns:
    """The schema's columns for all rows at once."""
    table = as_table(X)
    no_rows = next(table.chunks([]), None) is None
    chunks = [] if no_rows else list(feature_chunks(table, schema))
    return {
        name: np.concatenate(
            [np.empty(0, np.float32 if name in schema.numeric else object)]
            + [chunk[name] for chunk in chunks]
        )
        for name in schema.columns
    }


def text_fingerprints(columns: Columns, schema: Schema) -> np.ndarray:
    """A uint64 for each row's text, the same in every process. Case and spacing do not count.

    A row with no text gets 0.
    """
    digests = []
    for cells in zip(*(columns[name] for name in schema.text), strict=True):
        words = " ".join(cells).lower().encode().split()
        digest = hashlib.blake2b(b" ".join(words), digest_size=8).digest()
        digests.append(digest if words else bytes(8))
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
