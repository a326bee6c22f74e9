"""Numbers as people write them, with one decimal convention for each column of each file."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_sam.cells import text_of
from keras_sam.errors import KerasSamError
from keras_sam.tables.source import Source
from keras_sam.tables.table import Chunk, Table

_MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n", "-", "--", "—", "?", "."),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
    *(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")),
)
NUMBER_WORDS = dict.fromkeys(_MISSING, math.nan) | {
    "true": 1.0,
    "false": 0.0,
    "yes": 1.0,
    "no": 0.0,
}
_MARKS = str.maketrans("−–’٫", "--'.")
_CURRENCY = r"(?:(?:us|r|a|c)?\$|[¢-¥\u20a0-\u20c0]|usd|eur|gbp|chf|jpy|inr|cad|aud|kr\.?|zł)"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:{_CURRENCY} ?(?P<late_sign>-?))?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[-+]?\d{1,4})?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<last_sign>-?)"
)
# Digits in threes, or in India's twos and a three, then the decimal mark.
_CONVENTIONS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_LONGEST = 400
_FEW_CELLS = 8
_WHOLE = re.compile(r"-?[0-9]{1,15}")
# Three places are left out, since there the point may group thousands.
_POINTED = re.compile(r"-?[0-9]{1,15}\.(?:[0-9]{1,2}|[0-9]{4,20})")


def readings(value: Any) -> dict[str, float]:
    """A cell's value under each decimal mark that it fits. Empty if it is not a number."""
    if isinstance(value, int | float | Decimal | np.number | np.bool_):
        try:
            return dict.fromkeys(_CONVENTIONS, float(value))
        except OverflowError:
            return dict.fromkeys(_CONVENTIONS, math.nan)
    text = text_of(value).strip()
    if _POINTED.fullmatch(text):
        return {".": float(text)}
    if _WHOLE.fullmatch(text):
        return dict.fromkeys(_CONVENTIONS, float(text))
    if len(text) > _LONGEST:
        return {}
    text = unicodedata.normalize("NFKC", text).translate(_MARKS).lower()
    if text in NUMBER_WORDS:
        return dict.fromkeys(_CONVENTIONS, NUMBER_WORDS[text])
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _NUMBER.fullmatch(text.removeprefix("'"))
    if not match:
        return {}
    sign = match["sign"] + (match["late_sign"] or "") + match["last_sign"]
    if len(sign) > 1:
        return {}
    found = {}
    for mark, pattern in _CONVENTIONS.items():
        if pattern.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            number = float(sign + digits + (match["exponent"] or ""))
            found[mark] = number / 100 if match["percent"] else number
    if match["exponent"] and len(set(found.values())) > 1:
        # Nobody groups thousands before an exponent.
        return {mark: found[mark] for mark in found if mark in match["digits"]}
    return found


class NumberColumn:
    """Reads one column, chunk after chunk, as float64 with NaN for what is missing."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        self._marks: dict[Source, str] = {}

    def read(self, chunk: Chunk) -> np.ndarray:
        column = chunk.frame[self._name]
        if column.dtype.kind in "biuf":
            numbers = column.astype("Float64").to_numpy(np.float64, na_value=np.nan)
        else:
            numbers = self.parse(chunk.values(self._name), chunk)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _mark(self, source: Source) -> str | None:
        return self._table.decimal or self._marks.get(source)

    def parse(self, values: list[Any], chunk: Chunk) -> np.ndarray:
        """`values` are this column's cells in the chunk."""
        if len(values) >= _FEW_CELLS:
            plain = _plain_numbers(values, points=self._mark(chunk.source) == ".")
            if plain is not None:
                return plain
        known: dict[str, float] = {}
        numbers = np.empty(len(values))
        for position, value in enumerate(values):
            if not isinstance(value, str):
                numbers[position] = self._number(value, chunk, position)
                continue
            if value not in known:
                known[value] = self._number(value, chunk, position)
            numbers[position] = known[value]
        return numbers

    def _number(self, value: Any, chunk: Chunk, position: int) -> float:
        found = readings(value)
        if not found:
            raise NotANumberError(chunk.cell(self._name, position))
        if len(found) == 2 and (found["."] == found[","] or math.isnan(found["."])):
            return found["."]
        mark = self._mark(chunk.source)
        if mark is None:
            mark = next(iter(found)) if len(found) == 1 else self._look_ahead(chunk, position)
            self._marks[chunk.source] = mark
        if mark not in found:
            reason = "--decimal says" if self._table.decimal else "its other cells show"
            raise KerasSamError(
                f"{chunk.cell(self._name, position)}, but {reason} that the decimal mark is "
                f'"{mark}". Write the whole column one way, and check --decimal.'
            )
        return found[mark]

    def _look_ahead(self, chunk: Chunk, position: int) -> str:
        """The decimal mark for a cell such as 1,234, from any cell that fits only one."""
        source = chunk.source
        for other in [chunk] if source.is_live else Table([source]).located_chunks([self._name]):
            for value in dict.fromkeys(v for v in other.values(self._name) if isinstance(v, str)):
                if len(found := readings(value)) == 1:
                    return next(iter(found))
        found = readings(chunk.frame[self._name].iloc[position])
        point, comma = found["."], found[","]
        cell = chunk.cell(self._name, position)
        if chunk.source.implies_decimal_point and abs(point) < abs(comma):
            chunk.source.warn_once(
                f"{cell}, read as {point:g}. If the dot groups thousands, pass --decimal ,"
            )
            return "."
        raise KerasSamError(
            f"{cell}, which could be {point:g} or {comma:g}, and no other cell settles it. "
            f'Pass --decimal "." for {point:g} or --decimal "," for {comma:g} (in Python, '
            "convert the column to numbers)."
        )


class NumberColumns:
    """Reads many columns at once, as `(rows, columns)`: pandas costs much for each one."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._names = list(names)
        self._columns = [NumberColumn(table, name) for name in names]

    def read(self, chunk: Chunk) -> np.ndarray:
        frame = chunk.frame[self._names]
        typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
        numbers = np.empty(frame.shape, order="F")
        if typed.any():
            numbers[:, typed] = frame.loc[:, typed].to_numpy(np.float64, na_value=np.nan)
        if not typed.all():
            cells = frame.loc[:, ~typed].to_numpy(object)
            columns = np.where(pd.isna(cells), np.array(None), cells).T.tolist()
            for position, values in zip(np.flatnonzero(~typed), columns, strict=True):
                numbers[:, position] = self._columns[position].parse(values, chunk)
        return np.where(np.isfinite(numbers), numbers, np.nan)


def _plain_numbers(values: list[Any], points: bool) -> np.ndarray | None:
    """Plain numbers, which nearly every chunk holds, need no look at each cell."""
    with suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
        cells = pa.array([None if value == "" else value for value in values])
        is_text = pa.types.is_string(cells.type)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or is_text:
            numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
            if points or not is_text or "." not in "".join(filter(None, values)):
                return numbers
    return None


class NotANumberError(KerasSamError):
    """A cell that is no number under any convention."""

    def __init__(self, cell: str) -> None:
        super().__init__(cell)
        self.cell = cell

    def __str__(self) -> str:
        advice = "Fix the cell, or pass the column with --categorical."
        return f"{self.cell}, which is not a number. {advice}"
