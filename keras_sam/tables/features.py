"""The columns that a model reads, in the one form that it takes them."""

import hashlib
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import category_of, has_text, text_of
from keras_sam.cells.conventions import Cells, Origin, Request
from keras_sam.cells.dates import DateColumn, placeholder_days
from keras_sam.cells.numbers import NumberColumn
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.in_memory import as_table
from keras_sam.tables.table import Chunk, Table

# Object arrays of str for text, categories and ISO 8601 dates ("" is missing); float32 for
# numbers (NaN is).
Columns = dict[str, np.ndarray]
ROLES = ("text", "numeric", "categorical", "dates")


@dataclass(frozen=True)
class Schema:
    """`readers` has, as JSON by column, how training's numbers and dates were written."""

    text: tuple[str, ...]
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    readers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for role in ROLES:
            names = getattr(self, role)
            object.__setattr__(self, role, (names,) if isinstance(names, str) else tuple(names))
        if len(self.dates) > limits.DATE_COLUMNS:
            raise KerasSamError(
                f"There are {len(self.dates)} date columns, past the limit of "
                f"{limits.DATE_COLUMNS}. Name only those that matter most."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return self.text + self.numeric + self.categorical + self.dates

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        return {role: getattr(self, role) for role in ROLES}

    def has_decimal_comma(self, column: str) -> bool:
        return self.readers.get(column, {}).get(NumberColumn.KEY) == ","

    def placeholders(self, column: str) -> list[int]:
        """The days since 1970, such as that of 9999-12-31, which stand for no date."""
        return placeholder_days(self.readers.get(column, {}))

    def only(self, columns: Container[str]) -> "Schema":
        """With just these columns, which are read as before."""
        roles: dict[str, Any] = {
            role: [name for name in names if name in columns] for role, names in self.roles.items()
        }
        return replace(self, **roles)


def feature_chunks(
    table: Table, schema: Schema, positions: np.ndarray | None = None
) -> Iterator[Columns]:
    """The schema's columns for every row, or for the sorted `positions`, chunk by chunk."""
    return (columns for columns, _ in features_beside(table, schema, (), positions))


def features_beside(
    table: Table, schema: Schema, kept: Sequence[str], positions: np.ndarray | None = None
) -> Iterator[tuple[Columns, pd.DataFrame | None]]:
    """In one pass, each chunk's features and its `kept` columns as they were given."""
    if schema.text:
        table = table.with_text(schema.text)
    numbers = [table.numbers(name, schema.readers.get(name)) for name in schema.numeric]
    dates = [table.dates(name, schema.readers.get(name)) for name in schema.dates]

    def convert(chunk: Chunk) -> tuple[Columns, pd.DataFrame | None]:
        values = chunk.numbers(numbers) if numbers else np.zeros((0, 0))
        return _columns(chunk, schema, values, dates), chunk.frame[list(kept)] if kept else None

    return map(convert, table.located_chunks([*schema.columns, *kept], positions))


def _columns(chunk: Cells, schema: Schema, numbers: np.ndarray, dates: list[DateColumn]) -> Columns:
    bounded = numbers.clip(-limits.NUMBER, limits.NUMBER).astype(np.float32, order="C")
    return {
        **{name: _texts(chunk, name, text_of) for name in schema.text},
        **dict(zip(schema.numeric, bounded, strict=True)),
        **{name: _texts(chunk, name, category_of) for name in schema.categorical},
        **{column.name: column.read(chunk) for column in dates},
    }


def with_readers(table: Table, schema: Schema, positions: np.ndarray | None = None) -> Schema:
    """The schema, once it has learnt from these rows how its numbers and dates are written."""
    prior = schema.readers
    numbers = [table.numbers(n, prior.get(n), learning=True) for n in schema.numeric]
    dates = [table.dates(n, prior.get(n), learning=True) for n in schema.dates]
    if not (columns := [*numbers, *dates]):
        return schema
    for chunk in table.located_chunks([column.name for column in columns], positions):
        chunk.numbers(numbers)
        for column in dates:
            column.read(chunk)
    learnt = {column.name: fitted for column in columns if (fitted := column.learnt())}
    return replace(schema, readers={**prior, **learnt})


def _texts(chunk: Cells, name: str, spell: Callable[[Any], str]) -> np.ndarray:
    values = chunk.values(name)
    for position, value in enumerate(values):
        if type(value) is not str and not has_text(value):
            raise KerasSamError(
                f"{chunk.cell(name, position)}, a {type(value).__name__}, which is not text. "
                "Convert the column to strings."
            )
    return np.array(list(map(spell, values)), dtype=object)


def read_features(X: Any, schema: Schema) -> Columns:
    """The schema's columns for all rows at once."""
    table = as_table(X)
    no_rows = next(table.chunks([]), None) is None
    chunks = [] if no_rows else list(feature_chunks(table, schema))
    if len(chunks) == 1:
        return chunks[0]
    return {
        name: np.concatenate(
            [np.empty(0, np.float32 if name in schema.numeric else object)]
            + [chunk[name] for chunk in chunks]
        )
        for name in schema.columns
    }


def read_cells(cells: Mapping[str, Sequence[Any]], schema: Schema, name: str) -> Columns:
    """One request's raw cells by column, read as a file with that `name` would be."""
    request, fitted = Request(Origin(name), cells), schema.readers
    numbers = np.array([NumberColumn(n, fitted.get(n)).read(request) for n in schema.numeric])
    return _columns(request, schema, numbers, [DateColumn(n, fitted.get(n)) for n in schema.dates])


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
