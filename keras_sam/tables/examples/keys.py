"""The columns that decide how rows are split: the split itself, groups and times."""

from collections.abc import Container, Iterable
from itertools import islice
from typing import Any

import numpy as np

from keras_sam.cells import category_of, quoted, trimmed
from keras_sam.cells.conventions import Fitted, UnreadableError
from keras_sam.cells.numbers import readings
from keras_sam.errors import KerasSamError
from keras_sam.tables.examples.examples import TEST, TRAIN, VALID
from keras_sam.tables.table import Chunk, Table

PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("valid", "validation", "val", "dev"), VALID),
    **dict.fromkeys(("test", "testing"), TEST),
}
_ROWS_TO_RULE_OUT = 20


def parts_of(chunk: Chunk, column: str) -> np.ndarray:
    parts = [PARTS.get(trimmed(value).lower()) for value in chunk.values(column)]
    if None in parts:
        raise KerasSamError(
            f"{chunk.cell(column, parts.index(None))}, but a split must be train, valid or test. "
            "Fix the cell, or leave out --split."
        )
    return np.array(parts, np.int8)


def split_columns(table: Table, others: Container[str]) -> list[str]:
    """Those, `others` aside, that mark some rows for training and hold the rest out."""
    found: dict[str, set[int | None]] = {n: set() for n in table.columns if n not in others}

    def survey(chunk: Chunk) -> None:
        for name, parts in list(found.items()):
            words = filter(None, map(trimmed, chunk.values(name)))
            parts.update(PARTS.get(word.lower()) for word in words)
            if None in parts:
                del found[name]

    for chunk in islice(table.located_chunks(list(found)), 1):
        survey(Chunk(chunk.source, chunk.frame[:_ROWS_TO_RULE_OUT]))
    for chunk in table.located_chunks(list(found)) if found else ():
        survey(chunk)
    dividing = [name for name, parts in found.items() if parts > {TRAIN}]
    return sorted(dividing, key=lambda name: "split" not in name.lower())


def check_no_split(table: Table, others: Container[str]) -> None:
    if columns := split_columns(table, others):
        column = columns[0]
        raise KerasSamError(
            f"Column {quoted(column)} of {table.name} divides it into training and held-out rows. "
            f"Pass --split {quoted(column)} to keep them apart, or --ignore {quoted(column)} to "
            "learn from them all."
        )


def group_codes(cells: Iterable[Any]) -> np.ndarray:
    """A number for each group. A row with no group is a group of its own."""
    codes: dict[str | int, int] = {}
    keys = (category_of(cell) or row for row, cell in enumerate(cells))
    return np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.int64)


def read_times(
    table: Table, column: str, positions: np.ndarray, prior: Fitted | None = None
) -> np.ndarray:
    """Numbers that sort as the column's dates, times or numbers do."""

    chunks, times = table.located_chunks([column], positions), [np.zeros(0)]
    numbers, is_number = table.numbers(column), None
    dates = table.dates(column, prior, learning=True)
    for chunk in chunks:
        is_number = bool(readings(chunk.values(column)[0])) if is_number is None else is_number
        try:
            times.append(numbers.read(chunk) if is_number else dates.seconds(chunk))
            if (missing := np.isnan(times[-1])).any():
                raise UnreadableError(f"{chunk.cell(column, int(missing.argmax()))}, not a date")
        except UnreadableError as error:
            remedy = "Write it as 2024-03-31, or leave out --time."
            raise UnreadableError(error.fault, remedy) from None
    return np.concatenate(times)
