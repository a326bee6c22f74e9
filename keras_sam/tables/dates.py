"""Dates as people write them, with one order of day and month for each column."""

import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from keras_sam.cells import category_of
from keras_sam.errors import KerasSamError
from keras_sam.tables.numbers import NUMBER_WORDS
from keras_sam.tables.table import Chunk, Table

_YEAR_FIRST = re.compile(r"\d{4}\D")
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d\d")
# The parser would fill in a missing year from the clock.
_HAS_A_YEAR = re.compile(r"\d{4}|(?<![:\d])\d\d?[^\d:]+\d\d?(?![:\d])")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_COMPACT = re.compile(r"[12]\d{3}|\d{8}|\d{14}")
# Seconds or milliseconds since 1970, from 1973 on.
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3}|\.\d+)?")
_LONGEST = 100
_MISSING = {word for word, number in NUMBER_WORDS.items() if np.isnan(number)}
_MISSING |= {"nat", "0000-00-00", "0000-00-00 00:00:00"}


class DateColumn:
    """Reads one column, chunk after chunk, as ISO 8601 strings in UTC, with "" for missing."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        self._order: bool | None = None

    def read(self, chunk: Chunk) -> np.ndarray:
        written = np.array(list(map(category_of, chunk.values(self._name))), object)
        codes, cells = pd.factorize(written)
        texts = list(map(_spelt_out, cells))
        day_first = any(map(_NUMERIC_DATE.match, texts)) and self._day_first(chunk)
        seconds = seconds_of(texts, day_first)
        read = ~np.isnan(seconds)
        if (faulty := ~read & np.array([c.lower() not in _MISSING for c in cells], bool)).any():
            raise KerasSamError(
                f"{chunk.cell(self._name, int(faulty[codes].argmax()))}, which is not a date. "
                "Write it as 2024-03-31, or pass the column with --numeric or --categorical."
            )
        moments = np.floor(np.where(read, seconds, 0)).astype(np.int64).astype("datetime64[s]")
        return np.where(read, moments.astype(str), "").astype(object)[codes]

    def _day_first(self, chunk: Chunk) -> bool:
        if self._order is None:
            chunks = [chunk] if chunk.source.is_live else self._table.located_chunks([self._name])
            self._order = day_comes_first(chunks, self._name)
        return bool(self._order)


def _spelt_out(cell: str) -> str:
    """What to give the parser: nothing, for a cell that it would have to guess at."""
    if len(cell) > _LONGEST:
        return ""
    if unix := _UNIX_TIME.fullmatch(cell):
        return str(np.datetime64(int(unix[1]), "s"))
    known = _COMPACT.fullmatch(cell) if _NUMBER.fullmatch(cell) else _HAS_A_YEAR.search(cell)
    return cell if known else ""


def day_comes_first(chunks: Iterable[Chunk], column: str) -> bool | None:
    """None if no cell depends on it."""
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
    return True in orders if orders else None


def seconds_of(cells: Sequence[str], day_first: bool) -> np.ndarray:
    """Since 1970 in UTC, with NaN for a cell that is no date."""
    texts = pd.Series(cells, dtype=object)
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
