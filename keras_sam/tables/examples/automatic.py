"""The columns that "auto" stands for, and why it leaves out each of the others."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from keras_sam.cells import SEQUENCES, category_of, listed
from keras_sam.cells.conventions import UnreadableError
from keras_sam.cells.numbers import NUMBER_WORDS, readings
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import note
from keras_sam.tables.examples.examples import TRAIN, Examples
from keras_sam.tables.source import PART_WORDS
from keras_sam.tables.table import Chunk, Table

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key)|^(index|idx|row|row.?(no|num|number)|#|level_0|unnamed: \d+|))$"
    r"|[a-z](Id|ID)$|^(?i:id_|asin$|__index_level_)"
)
# These name an identifier only if the column's numbers hardly repeat.
_NUMBERING = re.compile(
    r"(?i)(number|nummer|num[eé]ro|[#№]|编号|单号|番号|번호|(^|[\W_])(no|nr|num|ref|reference|code"
    r"|ticket|case|order|invoice|issue|phone))\W*$|^(n[uú]m[eé]ro?|n[°ºor]\.?|номер) (?!of)"
)
_ROWS_TO_JUDGE, _MOST_SAMPLED = 20, 10_000
_MOST_CATEGORIES, _LONGEST_CATEGORY = 1_000, 100
_MOST_MISMATCHED = 0.03
_TITLES = {"numeric": "Numeric", "categorical": "Categorical", "dates": "Date"}
_UNASKED = {
    "numeric": "numbers, which --numeric takes",
    "categorical": "categories, which --categorical takes",
    "dates": "dates, which --dates takes",
}


class _Candidate:
    """What one pass shows about a column."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, self.reader = name, table.numbers(name, learning=True)
        self.fault: KerasSamError | None = None  # why it is not numeric
        self.numbers, self.texts = np.zeros(0), dict[str, None]()  # the first ones
        self.filled, self.is_nested, self.is_typed_category = 0, False, False
        self.dates: bool | None = None
        self._date_reader = table.dates(name)

    def add(self, chunk: Chunk, wanted: Sequence[str]) -> None:
        self.is_typed_category |= chunk.frame[self.name].dtype == "category"
        try:
            numbers = np.zeros(0) if self.fault else chunk.numbers([self.reader])[0]
            if len(self.numbers) < _MOST_SAMPLED:
                self.numbers = np.append(self.numbers, numbers[~np.isnan(numbers)])
        except KerasSamError as error:
            self.fault = error
        is_settled = not self.fault and "numeric" in wanted
        is_text = chunk.frame[self.name].dtype.kind not in "iuf"
        if is_text and not is_settled and len(self.texts) <= _MOST_CATEGORIES:
            cells = chunk.values(self.name)
            self.is_nested |= any(isinstance(cell, (*SEQUENCES, dict)) for cell in cells)
            texts = [text[: _LONGEST_CATEGORY + 1] for text in map(category_of, cells) if text]
            self.filled += len(texts)
            self.texts.update(dict.fromkeys(texts))
            if self.fault and self.dates is None:
                typed = any(isinstance(cell, datetime.date) for cell in cells)
                self.dates = typed or self._date_reader.fits(texts, chunk)

    def verdict(self, wanted: Sequence[str]) -> str:
        """A role, or what the column is taken for instead."""
        words = {text.lower() for text in self.texts}
        words -= {word for word, number in NUMBER_WORDS.items() if np.isnan(number)}
        if self.dates:
            return "dates"
        if _IDENTIFIER.search(self.name) or (not self.fault and self._numbers_rows()):
            return "identifiers"
        if not self.fault and not len(self.numbers):
            return "empty"
        if not self.fault and "numeric" in wanted:
            return "numeric"
        numbers = sum(word not in NUMBER_WORDS and bool(readings(word)) for word in words)
        may_be_names = self.is_typed_category or numbers < len(words) / 2
        if not self.fault and not may_be_names:
            return "numeric"
        if self.fault and "numeric" in wanted and not isinstance(self.fault, UnreadableError):
            raise self.fault
        if self.is_nested:
            return "lists or objects"
        if not may_be_names and not any(re.fullmatch(r"v?\d+(\.\d+){2,}", w) for w in words):
            if "numeric" in wanted:
                warn(f"Not taken as a numeric column: {self.fault}")
            return "numbers mixed with other cells"
        if len(self.texts) < 2 or words <= PART_WORDS.keys():
            return "constant" if len(self.texts) < 2 else "the parts of a split"
        repeats = len(self.texts) <= min(self.filled / 2, _MOST_CATEGORIES)
        if repeats and max(map(len, self.texts)) <= _LONGEST_CATEGORY:
            return "categorical"
        return "free text, or names that seldom repeat" if self.fault else "numeric"

    def _numbers_rows(self) -> bool:
        """Distinct whole numbers that count the rows, lie close together or are named so."""
        numbers, distinct = self.numbers, len(np.unique(self.numbers))
        if len(numbers) < _ROWS_TO_JUDGE or (numbers % 1).any() or distinct < 0.9 * len(numbers):
            return False
        span = np.ptp(numbers) + 1
        counts = (
            (np.diff(numbers) == 1).mean() > 0.5 or span == distinct or span < min(numbers) / 20
        )
        return bool((counts and distinct == len(numbers)) or _NUMBERING.search(self.name))


def with_automatic(examples: Examples, free: Sequence[str], wanted: Sequence[str]) -> Examples:
    """With those of the `free` columns that suit one of the `wanted` roles."""
    if not wanted:
        return examples
    table, schema = examples.table, examples.schema
    candidates = [_Candidate(table, name) for name in free]
    for chunk in table.located_chunks(free):
        for candidate in candidates:
            candidate.add(chunk, wanted)
    verdicts = {each.name: each.verdict(wanted) for each in candidates}
    for name in _label_copies(
        examples, [each for each in candidates if verdicts[each.name] in wanted]
    ):
        verdicts[name] = "the label under another name"
    groups = defaultdict(list)
    for name, verdict in verdicts.items():
        groups[verdict].append(name)
    for role in wanted:
        names = groups.pop(role, [])
        note(
            f"{_TITLES[role]} columns ({len(names)}): {listed(names, len(names)) or 'none found'}."
        )
        schema = replace(schema, **{role: names})  # type: ignore[arg-type]
    for verdict, names in groups.items():
        note(f"Left out as {_UNASKED.get(verdict, verdict)}: {listed(names, len(names))}.")
    return examples.with_schema(schema)


def _label_copies(examples: Examples, candidates: list[_Candidate]) -> list[str]:
    """Columns that go nearly one to one with the label, or rank the rows as a target does."""
    rows = np.sort(np.random.default_rng(0).permutation(examples.rows(TRAIN))[:_MOST_SAMPLED])
    if len(rows) < _ROWS_TO_JUDGE / 2 or not candidates:
        return []
    names, targets = [each.name for each in candidates], examples.targets[rows]
    chunks = list(examples.table.located_chunks(names, examples.positions[rows]))
    labels = np.unique(targets, axis=0, return_inverse=True)[1].ravel()
    copies = []
    for each in candidates:
        if each.fault:
            cells = pd.Series([category_of(c) or None for k in chunks for c in k.values(each.name)])
        else:
            cells = pd.Series(np.concatenate([each.reader.read(chunk) for chunk in chunks]))
        codes, known = pd.factorize(cells)[0], cells.notna().to_numpy()
        is_copy = _one_to_one(codes + 1, labels)
        if known.sum() >= max(_ROWS_TO_JUDGE, len(rows) / 2) and codes.max() > 0:
            is_copy |= _one_to_one(codes[known], labels[known])
            if targets.dtype.kind == "f" and not each.fault and np.ptp(labels[known]):
                ranks = cells[known].rank(), pd.Series(labels[known]).rank()
                is_copy |= abs(np.corrcoef(*ranks)[0, 1]) > 0.9995
        copies += [each.name] * bool(is_copy)
    return copies


def _one_to_one(first: np.ndarray, second: np.ndarray) -> bool:
    """Each tells the other, far better than its commonest value does, and not by being unique."""
    pairs, counts = np.unique(first * (second.max() + 1) + second, return_counts=True)
    sides = np.divmod(pairs, second.max() + 1)
    wrong = len(first) - min(pd.Series(counts).groupby(side).max().sum() for side in sides)
    by_chance = len(second) - np.bincount(second).max()
    allowed = min(_MOST_MISMATCHED * len(first), by_chance / 10)
    return bool(wrong <= allowed and by_chance > 2 and len(pairs) <= len(first) / 2)
