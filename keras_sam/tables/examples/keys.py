"""The columns that decide how rows are split: the split itself, groups and times."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import category_of, trimmed
from keras_sam.errors import KerasSamError
from keras_sam.tables.examples.examples import TEST, TRAIN, VALID
from keras_sam.tables.numbers import NumberColumn, readings
from keras_sam.tables.table import Chunk, Table

PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("valid", "validation", "val", "dev"), VALID),
    **dict.fromkeys(("test", "testing"), TEST),
}
_YEAR_FIRST = re.compile(r"\d{4}\D")
_NUMERIC_DATE = re.compile(r"(\d\d?)\W+(\d\d?)\W+\d\d")


def parts_of(chunk: Chunk, column: str) -> np.ndarray:
    parts = [PARTS.get(trimmed(value).lower()) for value in chunk.values(column)]
    if None in parts:
        raise KerasSamError(
            f"{chunk.cell(column, parts.index(None))}, but a split must be train, valid or test. "
            "Fix the cell, or leave out --split."
        )
    return np.array(parts, np.int8)


def group_codes(cells: Iterable[Any]) -> np.ndarray:
    """A number for each group. A row with no group is a group of its own."""
    codes: dict[str | int, int] = {}
    keys = (category_of(cell) or row for row, cell in enumerate(cells))
    return np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.int64)


def read_times(table: Table, column: str, positions: np.ndarray) -> np.ndarray:
    """Numbers that sort as the column's dates, times or numbers do."""

    def chunks() -> Iterable[Chunk]:
        return table.located_chunks([column], positions)

    is_number = bool(readings(next(iter(chunks())).values(column)[0]))
    numbers = NumberColumn(table, column)
    day_first = not is_number and _day_comes_first(chunks(), column)
    times = []
    for chunk in chunks():
        times.append(numbers.read(chunk) if is_number else _seconds(chunk, column, day_first))
        if (unread := np.isnan(times[-1])).any():
            raise KerasSamError(
                f"{chunk.cell(column, int(unread.argmax()))}, which is not a date or a number. "
                "Write it as 2024-03-31, or leave out --time."
            )
    return np.concatenate(times)


def _day_comes_first(chunks: Iterable[Chunk], column: str) -> bool:
    orders: dict[bool, str] = {}
    unclear = ""
    for chunk in chunks:
        for position, value in enumerate(chunk.values(column)):
            if isinstance(value, str) and (date := _NUMERIC_DATE.match(value.strip())):
                first, second = int(date[1]), int(date[2])
                if max(first, second) > 12 and (first > 12) not in orders:
                    orders[first > 12] = chunk.cell(column, position)
                elif first != second:
                    unclear = unclear or chunk.cell(column, position)
    if len(orders) == 2 or (unclear and not orders):
        raise KerasSamError(
            f"{orders.get(True, unclear)}, and the column does not show whether the day or the "
            "month comes first. Write the dates as 2024-03-31."
        )
    return True in orders


def _seconds(chunk: Chunk, column: str, day_first: bool) -> np.ndarray:
    texts = pd.Series([trimmed(value) for value in chunk.values(column)], dtype=object)
    seconds = np.full(len(texts), np.nan)
    for layout in ("ISO8601", "mixed"):
        for year_first in (True, False):
            rows = np.isnan(seconds) & (texts.str.match(_YEAR_FIRST) == year_first).to_numpy()
            with warnings.catch_warnings(action="ignore"):
                dates = pd.to_datetime(
                    texts[rows],
                    format=layout,
                    dayfirst=day_first and not year_first,
                    utc=True,
                    errors="coerce",
                )
            seconds[rows] = (dates - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds()
    return seconds
