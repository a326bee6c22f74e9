"""Numbers as people write them, with one decimal mark and one unit for each column."""

import math
import os
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_sam.cells import listed, quoted, text_of
from keras_sam.cells.conventions import Cells, ColumnReader, UnreadableError
from keras_sam.errors import KerasSamError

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
_MARKS = str.maketrans("−–’٫٬", "--'.,", "\u200e\u200f\u061c")
_CURRENCY = re.compile(
    r"[a-z]{0,2}[$¢-¥฿\u20a0-\u20c0]|usd|eur|gbp|chf|jpy|inr|cad|aud|nzd|cny|brl|mxn|sek|nok|dkk"
    r"|pln|czk|huf|rub|krw|zar|aed|idr|(?:kr|rs|rp|rm)\.?|zł"
)
_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<money>{_CURRENCY.pattern}) ?(?P<late_sign>-?))?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[-+]?\d{1,4})?(?:,-| ?(?P<percent>%))?"
    r" ?(?P<unit>[^\d\s.,:;'+%()/-](?:[^\d\s,-]{0,14}(?: [^\d\s,-]{1,9})?|(?<=[mt])[23]))?"
    r"(?P<last_sign>-?)"
)
_DURATION = re.compile(r"(-?)(?:(\d{1,9}) days?,? )?(\d{1,9}(?::[0-5]\d){1,2}(?:\.\d+)?)")
# Beside one of these, a bare number is not in the same unit.
_MAGNITUDE = re.compile(
    r"[kmb万億亿千만]|bn|mn|mio|mil|cr|crores?|la[ck]h?s?|thousand|\w+illi\w+|тыс|млн"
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
    """A cell's value under each decimal mark that it fits. Empty if it is not a bare number."""
    found, unit = _measured(value)
    return found if not unit or _CURRENCY.fullmatch(unit) else {}


def _measured(value: Any) -> tuple[dict[str, float], str]:
    """The readings, and the unit or currency if there is one. A duration is in seconds."""
    if isinstance(value, timedelta | np.timedelta64):
        value = pd.Timedelta(value).total_seconds()
    if isinstance(value, int | float | Decimal | np.number | np.bool_):
        try:
            return dict.fromkeys(_CONVENTIONS, float(value)), ""
        except OverflowError:
            return dict.fromkeys(_CONVENTIONS, math.nan), ""
    text = text_of(value).strip()
    if _POINTED.fullmatch(text):
        return {".": float(text)}, ""
    if _WHOLE.fullmatch(text):
        return dict.fromkeys(_CONVENTIONS, float(text)), ""
    if len(text) > _LONGEST:
        return {}, ""
    text = unicodedata.normalize("NFKC", text).translate(_MARKS).lower()
    if text in NUMBER_WORDS:
        return dict.fromkeys(_CONVENTIONS, NUMBER_WORDS[text]), ""
    if duration := _DURATION.fullmatch(text):
        parts = [float(part) * 60**i for i, part in enumerate(duration[3].split(":")[::-1])]
        seconds = (sum(parts) + 86_400 * int(duration[2] or 0)) * int(duration[1] + "1")
        return dict.fromkeys(_CONVENTIONS, seconds), ""
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _NUMBER.fullmatch(text.removeprefix("'"))
    if (
        not match
        or len(sign := match["sign"] + (match["late_sign"] or "") + match["last_sign"]) > 1
    ):
        return {}, ""
    found = {}
    for mark, pattern in _CONVENTIONS.items():
        if pattern.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            number = float(sign + digits + (match["exponent"] or ""))
            found[mark] = number / 100 if match["percent"] else number
    if match["exponent"] and len(set(found.values())) > 1:
        # Nobody groups thousands before an exponent.
        found = {mark: found[mark] for mark in found if mark in match["digits"]}
    unit = (match["unit"] or match["money"] or "").rstrip(".")
    return found, _SYMBOLS.get(unit, unit)


def _same_unit(first: str, second: str) -> bool:
    """But for an ending, as in "minute" and "minutes"."""
    stems = [unit.removesuffix("s") if len(unit) > 2 else unit for unit in (first, second)]
    shared = len(os.path.commonprefix(stems))  # noqa: RUF071
    are_words = (first + second).isalpha()
    return stems[0] == stems[1] or (are_words and shared >= max(3, max(map(len, stems)) - 2))


class NumberColumn(ColumnReader):
    """`fitted` may hold the `decimal` mark, and the `units`: one, or any number of currencies."""

    KEY = "decimal"
    MISFIT = 'the decimal mark is "{}". Write the whole column one way, and check --decimal.'
    _has_bare_numbers = False

    def read(self, chunk: Cells, values: list[Any] | None = None) -> np.ndarray:
        """As float64, with NaN for what is missing. `values` are the cells, if they are at hand."""
        numbers = self._parsed(chunk.values(self.name) if values is None else values, chunk)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _parsed(self, values: list[Any], chunk: Cells) -> np.ndarray:
        if len(values) >= _FEW_CELLS and (plain := _plain_numbers(values)) is not None:
            dotted = (at for at, cell in enumerate(values) if isinstance(cell, str) and "." in cell)
            if (first := next(dotted, None)) is not None:
                self._value(values[first], chunk, first)  # This settles the mark.
            if first is None or self._chosen(chunk) == ".":
                self._has_bare_numbers |= bool(np.nan_to_num(plain).any())
                return plain
        if self.learning:
            self._learn_units(values, chunk)
        return self._values(values, chunk)

    def _learn_units(self, values: list[Any], chunk: Cells) -> None:
        """A unit counts if most numbers have one, so that a slip such as "12a" is still refused."""
        cells = map(_measured, {value for value in values if isinstance(value, str)})
        counts = Counter(unit for found, unit in cells if any(abs(n) > 0 for n in found.values()))
        bare, known = counts.pop("", 0), self.fitted.get("units", [])
        self._has_bare_numbers |= bool(bare)
        if all(map(_CURRENCY.fullmatch, [*counts, *known])):
            self.fitted["units"] = sorted({*counts, *known})
            if len(self.fitted["units"]) > 1:
                chunk.source.warn_once(
                    f"{chunk.source.name}: column {quoted(self.name)} mixes the currencies "
                    f"{listed(self.fitted['units'])}, which are not converted."
                )
        elif not known and counts.total() > bare:
            unit = max(sorted(counts), key=counts.__getitem__)
            if not (self._has_bare_numbers and _MAGNITUDE.fullmatch(unit)):
                self.fitted["units"] = [unit]

    def _readings(self, cell: Any, chunk: Cells) -> dict[str, float]:
        found, unit = _measured(cell)
        if not unit:
            return found
        if known := self.fitted.get("units"):
            return found if any(_same_unit(unit, other) for other in known) else {}
        return found if _CURRENCY.fullmatch(unit) else {}

    def _unreadable(self, chunk: Cells, position: int) -> UnreadableError:
        units = f" in {listed(self.fitted['units'])}" if self.fitted.get("units") else ""
        return UnreadableError(
            f"{chunk.cell(self.name, position)}, which is not a number{units}",
            "Fix the cell, or pass the column with --categorical.",
        )

    def _default(self, chunk: Cells, position: int) -> str:
        found, unit = _measured(chunk.values(self.name)[position])
        point, comma, cell = found["."], found[","], chunk.cell(self.name, position)
        grouping = max(found, key=lambda mark: abs(found[mark]))
        # Only fuel is priced to three places, in small sums, and never with a comma in dollars.
        if unit in ("$", "£", "¥", "₹", "₩") and grouping == ".":
            return grouping
        if _CURRENCY.fullmatch(unit):
            sums = (each.values() for each in map(readings, chunk.whole_column(self.name)))
            if any(len(set(pair)) > 1 and min(map(abs, pair)) >= 10 for pair in sums):
                return grouping
        if chunk.source.implies_decimal_point and grouping == ",":
            chunk.source.warn_once(
                f"{cell}, read as {point:g}. If the dot groups thousands, pass --decimal ,"
            )
            return "."
        raise KerasSamError(
            f"{cell}, which could be {point:g} or {comma:g}, and no other cell settles it. "
            f'Pass --decimal "." for {point:g} or --decimal "," for {comma:g} (in Python, '
            "convert the column to numbers)."
        )


def _plain_numbers(values: list[Any]) -> np.ndarray | None:
    """Plain numbers, which nearly every chunk holds, need no look at each cell."""
    with suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
        cells = pa.array([None if value == "" else value for value in values])
        is_text = pa.types.is_string(cells.type)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or is_text:
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None
