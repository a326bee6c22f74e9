"""The columns that "auto" stands for."""

import datetime
import re
from typing import Any

import numpy as np

from keras_sam.cells import SEQUENCES, category_of, listed
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import note
from keras_sam.tables.examples.keys import PARTS
from keras_sam.tables.numbers import NUMBER_WORDS, NotANumberError, NumberColumn, readings
from keras_sam.tables.table import Table

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key)|^(index|idx|row|row.?(no|num|number)|#|level_0|unnamed: \d+|))$"
    r"|[a-z](Id|ID)$|^(?i:id_|asin$|__index_level_)"
)
_ROWS_TO_JUDGE_COUNTER = 20
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b")
_MOST_CATEGORIES = 1_000
_LONGEST_CATEGORY = 100


class _Candidate:
    """What one pass shows about a column that may be numeric."""

    def __init__(self, table: Table, name: str) -> None:
        self.reader = NumberColumn(table, name)
        self.count = self.steps_of_one = 0
        self.lowest, self.highest = np.inf, -np.inf
        self.whole = True

    def add(self, numbers: np.ndarray) -> None:
        numbers = numbers[~np.isnan(numbers)]
        self.count += len(numbers)
        self.steps_of_one += int((np.diff(numbers) == 1).sum())
        self.lowest = numbers.min(initial=self.lowest)
        self.highest = numbers.max(initial=self.highest)
        self.whole &= bool((numbers % 1 == 0).all()) and len(np.unique(numbers)) == len(numbers)

    def counts_rows(self) -> bool:
        """Distinct whole numbers that mostly rise by one, or that fill their range."""
        if not self.whole or self.count < _ROWS_TO_JUDGE_COUNTER:
            return False
        return self.steps_of_one > self.count / 2 or self.highest - self.lowest + 1 == self.count


def numeric_columns(table: Table, free: list[str]) -> list[str]:
    candidates = {name: _Candidate(table, name) for name in free}
    for chunk in table.located_chunks(free):
        for name, candidate in list(candidates.items()):
            try:
                candidate.add(candidate.reader.read(chunk))
            except NotANumberError as error:
                del candidates[name]
                sample = [readings(value) for value in chunk.values(name)[:200]]
                numbers = sum(not np.isnan([*found.values()]).all() for found in sample)
                if candidate.count or numbers > 2 * sample.count({}):
                    warn(f"Not taken as a numeric column: {error}")
            except KerasSamError:
                if not _IDENTIFIER.search(name):
                    raise
                del candidates[name]
    numeric = [name for name, candidate in candidates.items() if candidate.count]
    identifiers = [n for n in numeric if _IDENTIFIER.search(n) or candidates[n].counts_rows()]
    chosen = [name for name in numeric if name not in identifiers]
    note(f"Numeric columns ({len(chosen)}): {listed(chosen, len(chosen)) or 'none found'}.")
    if identifiers:
        note(f"Left out as row identifiers: {listed(identifiers)}. Name one to use it.")
    return chosen


def categorical_columns(table: Table, free: list[str]) -> list[str]:
    """Columns of short names that repeat. Numbers count only in a column typed as categorical."""
    names: dict[str, set[str]] = {name: set() for name in free}
    filled = dict.fromkeys(free, 0)
    typed, varied = set(), []
    for chunk in table.located_chunks(free):
        for name, seen in list(names.items()):
            if chunk.frame[name].dtype == "category":
                typed.add(name)
            cells = chunk.values(name)
            if chunk.frame[name].dtype.kind in "iuf" or any(map(_is_no_category, cells)):
                del names[name]
                continue
            categories = list(filter(None, map(category_of, cells)))
            filled[name] += len(categories)
            seen.update(categories)
            if len(seen) > _MOST_CATEGORIES or max(map(len, seen), default=0) > _LONGEST_CATEGORY:
                varied += [name] * _are_names(names.pop(name))
    chosen: list[str] = []
    for name, seen in names.items():
        if len(seen) > 1 and (name in typed or _are_names(seen)):
            repeats = len(seen) <= filled[name] / 2 and not _IDENTIFIER.search(name)
            (chosen if repeats else varied).append(name)
    note(f"Categorical columns ({len(chosen)}): {listed(chosen, len(chosen)) or 'none found'}.")
    if varied:
        note(f"Left out as identifiers or free text: {listed(varied)}. Name one to use it.")
    return chosen


def _is_no_category(cell: Any) -> bool:
    return isinstance(cell, (*SEQUENCES, dict, datetime.date))


def _are_names(categories: set[str]) -> bool:
    """Not numbers, dates or the parts of a split, which each have a flag of their own."""
    words = {category.lower() for category in categories}
    if words <= PARTS.keys():
        return False
    words -= {word for word, number in NUMBER_WORDS.items() if np.isnan(number)}
    others = [w for w in words if w not in NUMBER_WORDS and (readings(w) or _DATE.match(w))]
    return len(others) < len(words) / 2
