"""Dates as people write them, with one order, language and century for each column."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any

import numpy as np

from keras_sam.cells import category_of
from keras_sam.cells.conventions import Cells, ColumnReader, Fitted, UnreadableError
from keras_sam.cells.date_words import ENGLISH, Written, locales, written
from keras_sam.cells.numbers import NUMBER_WORDS
from keras_sam.errors import KerasSamError
from keras_sam.progress import note

DAY_FIRST, MONTH_FIRST = "day", "month"
_ISO_8601 = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d(:\d\d)?)?)?", re.ASCII
)
# Since 1970 and from 1973 on, in seconds or their thousandths. Twelve digits may be a time of day.
_UNIX_TIME = re.compile(r"(?!(?:19|20)\d\d[01]\d[0-3]\d{5}$)(\d{9,10})(?:\d{3}|\d{6}|\d{9}|\.\d+)?")
_SPREADSHEET_DAY, _SPREADSHEET_1970 = re.compile(r"[1-6]\d{4}([.,]\d+)?"), 25_569
_MISSING = {word for word, number in NUMBER_WORDS.items() if math.isnan(number)}
_MISSING |= {"nat", "0000-00-00", "0000-00-00 00:00:00"}
_LONGEST, _CELLS_SURVEYED = 100, 50_000
_DAY, _YEAR = 86_400, 365
_YEARS_AHEAD = 20  # that two digits may mean, unless the column shows more


class DateColumn(ColumnReader):
    """`fitted` may hold the `first` field, the `language`, and the days that are `placeholders`.

    For years of two digits it holds the `last_year` that they mean, and perhaps `year_first`.
    """

    KEY = "first"
    MISFIT = "the {} comes first. Write the whole column one way, or as 2024-03-31."

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._days: set[float] = set()
        self._surveyed: set[tuple[Any, str]] = set()

    def read(self, chunk: Cells) -> np.ndarray:
        """ISO 8601 strings in UTC, with "" for missing."""
        seconds = self.seconds(chunk)
        days = seconds // _DAY
        if self.learning:
            self._days.update(np.unique(days[~np.isnan(days)]).tolist())
        known = ~np.isnan(seconds) & ~np.isin(days, placeholder_days(self.fitted))
        moments = np.floor(np.where(known, seconds, 0)).astype(np.int64).astype("M8[s]")
        return np.where(known, moments.astype(str), "").astype(object)

    def seconds(self, chunk: Cells) -> np.ndarray:
        """Since 1970 in UTC, with NaN for missing."""
        return self._values(list(map(category_of, chunk.values(self.name))), chunk)

    def fits(self, texts: list[str], chunk: Cells) -> bool:
        """Whether most of the first few are dates, in either order."""
        sample = islice(dict.fromkeys(t for t in texts if t.lower() not in _MISSING), 9)
        read = [bool(self._readings(text, chunk)) for text in sample]
        return sum(read) > len(read) * 2 / 3

    def learnt(self) -> dict[str, Any]:
        if placeholders := _placeholders(np.array(sorted(self._days))):
            self.fitted["placeholders"] = placeholders
            note(f'Column "{self.name}": {", ".join(placeholders)} stands for no date.')
        self.fitted.setdefault("last_year", date.today().year + _YEARS_AHEAD)
        return super().learnt()

    def _readings(self, cell: Any, chunk: Cells) -> dict[str, float]:
        with suppress(ValueError):
            if _ISO_8601.fullmatch(cell):
                moment = datetime.fromisoformat(cell)
                return _either(
                    (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
                )
        if cell.lower() in _MISSING:
            return _either(math.nan)
        if unix := _UNIX_TIME.fullmatch(cell):
            return _either(float(unix[1]))
        if _SPREADSHEET_DAY.fullmatch(cell):
            return _either(round((float(cell.replace(",", ".")) - _SPREADSHEET_1970) * _DAY))
        if not (parts := self._written(cell, chunk)):
            return {}
        if len(parts.year) == 2:
            parts = self._in_its_century(parts, chunk)
        orders = {MONTH_FIRST: (parts.month, parts.day), DAY_FIRST: (parts.day, parts.month)}
        found = {}
        for order in orders:
            with suppress(ValueError):
                day = orders[MONTH_FIRST if parts.in_order else order]
                found[order] = datetime(
                    int(parts.year), *day, *parts.clock, 0, parts.zone
                ).timestamp()
        return found

    def _written(self, cell: str, chunk: Cells) -> Written | None:
        if len(cell) > _LONGEST:
            return None
        cell = f"{cell}-01" if re.fullmatch(r"[12]\d{3}", cell) else cell
        parts = written(cell, self.fitted.get("language", ENGLISH))
        words = re.sub(r"[\W\d]", "", cell)
        if parts or not words or not re.search(r"\d{4}|\d\D+\d", cell):
            return parts
        if (chunk.source, words) not in self._surveyed:
            self._surveyed.add((chunk.source, words))
            self._find_language(cell, chunk)
        return written(cell, self.fitted.get("language", ENGLISH))

    def _find_language(self, cell: str, chunk: Cells) -> None:
        """The one that reads this cell and most of the others, if its rivals all agree with it."""
        fitting = (
            found for names in locales() if (found := [n for n in names if written(cell, n)])
        )
        if not (rivals := next(fitting, [])):
            return
        texts = islice(chunk.whole_column(self.name), _CELLS_SURVEYED)
        kinds = {re.sub(r"[\W\d]", "", text): text for text in texts if len(text) <= _LONGEST}
        sample = [cell, *islice(kinds.values(), 200)]
        dates = {name: [written(text, name) for text in sample] for name in rivals}
        fewest = min(each.count(None) for each in dates.values())
        best = [name for name, each in dates.items() if each.count(None) == fewest]
        if len({tuple(each and each[:3] for each in dates[name]) for name in best}) == 1:
            # A word for p.m. in one of them may be a mere filler in another.
            self.fitted["language"] = max(
                best, key=lambda name: sum(d.clock[0] for d in dates[name] if d)
            )

    def _in_its_century(self, parts: Written, chunk: Cells) -> Written:
        if self.learning and "last_year" not in self.fitted:
            self._survey_short_years(chunk)
        year = int(parts.year)
        if self.fitted.get("year_first") and not parts.in_order and not self._told:
            year, parts = parts.month, parts._replace(month=parts.day, day=year, in_order=True)
        # A model that recorded no century was trained with the nearest one.
        last = self.fitted.get("last_year", date.today().year + 49)
        return parts._replace(year=str(last - (last - year) % 100))

    def _survey_short_years(self, chunk: Cells) -> None:
        cells = (
            self._written(text, chunk)
            for text in islice(chunk.whole_column(self.name), _CELLS_SURVEYED)
        )
        dates = [each for each in cells if each and len(each.year) == 2]
        years = {int(each.year) for each in dates}
        firsts = {each.month for each in dates if not each.in_order}
        fills_a_month = 28 <= max(years, default=0) <= 31 and 1 <= min(years) <= 7
        if fills_a_month and firsts and len(years) > 2 * len(firsts) + 2 and not self._told:
            self.fitted["year_first"] = True
        years = firsts if self.fitted.get("year_first") and not self._told else years
        last = self.fitted["last_year"] = _last_year(years)
        note(f'Column "{self.name}": years of two digits are in the century up to {last}.')

    def _unreadable(self, chunk: Cells, position: int) -> UnreadableError:
        return UnreadableError(
            f"{chunk.cell(self.name, position)}, which is not a whole date with its year",
            "Write it as 2024-03-31, or pass the column with --numeric or --categorical.",
        )

    def _default(self, chunk: Cells, position: int) -> str:
        raise KerasSamError(
            f"{chunk.cell(self.name, position)}, and the column does not show whether the day or "
            "the month comes first. Pass --day-first or --month-first, or write the dates as "
            "2024-03-31."
        )


def _last_year(years: set[int]) -> int:
    """Years that would lie both far back and ahead are births, or else run on from the present."""
    now = date.today().year
    usual, past, ahead = (
        np.array([last - (last - year) % 100 for year in years] or [now])
        for last in (now + _YEARS_AHEAD, now, now + 50)
    )
    if usual.min() > now - 30 or usual.max() <= now + 1:
        return now + _YEARS_AHEAD
    return now + 50 if past.max() > now - 10 and np.ptp(ahead) < np.ptp(past) - 10 else now


def placeholder_days(fitted: Fitted) -> list[int]:
    return np.array(fitted.get("placeholders", ()), "M8[D]").astype(np.int64).tolist()


def _either(seconds: float) -> dict[str, float]:
    return {DAY_FIRST: seconds, MONTH_FIRST: seconds}


def _placeholders(days: np.ndarray) -> list[str]:
    """Days such as 9999-12-31 and 1900-01-01, which lie far from all the column's others."""
    if len(days) < 3:
        return []
    distances = np.abs(days - np.median(days))
    names = days.astype(np.int64).astype("M8[D]").astype(str)
    at_new_year = np.array([name[-5:] in ("12-30", "12-31", "01-01", "01-02") for name in names])
    least = np.maximum(np.where(at_new_year, 20, 200) * _YEAR, 10 * np.median(distances))
    return names[distances > least].tolist()
