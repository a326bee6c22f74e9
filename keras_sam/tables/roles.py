"""Which column does what: from the user's flags to a checked schema."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_sam.cells import listed, quoted
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import note
from keras_sam.tables.features import Schema
from keras_sam.tables.numbers import NotANumberError, NumberColumn, readings
from keras_sam.tables.source import TEXT_NAMES, folded
from keras_sam.tables.table import Table

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key)|^(index|idx|row|row.?(no|num|number)|#|level_0|unnamed: \d+|))$"
    r"|[a-z](Id|ID)$|^(?i:id_|asin$|__index_level_)"
)
_ROWS_TO_JUDGE_COUNTER = 20
_WORDS_IN_A_DOCUMENT = 3


@dataclass(frozen=True)
class Roles:
    """The flags' values as typed. `multi_label` is the separator between a row's labels."""

    text: Sequence[str]
    label: str
    numeric: Sequence[str] | str = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    multi_label: str | None = None
    split: str | None = None
    group: str | None = None
    time: str | None = None


def one_column(table: Table, value: str, flag: str) -> str:
    names = table.resolve([value])
    if len(names) != 1:
        raise KerasSamError(f"{flag} takes one column; received {quoted(value)}.")
    return names[0]


def choose_schema(
    table: Table,
    text: Sequence[str] | None,
    numeric: Sequence[str] | str,
    categorical: Sequence[str],
    *,
    label: str | None,
    ignore: Sequence[str] = (),
    reserved: Sequence[str] = (),
) -> Schema:
    """Resolve the features. `reserved` columns have another role, so "auto" leaves them out."""
    auto = numeric == "auto" or list(numeric) == ["auto"]
    roles = {
        "the label": [] if label is None else [label],
        "numeric": [] if auto else table.resolve(numeric),
        "categorical": table.resolve(categorical),
        "ignored": table.resolve(ignore),
    }
    taken = {*reserved, *(name for names in roles.values() for name in names)}
    roles["text"] = [_obvious_text(table, taken)] if text is None else table.resolve(text)
    if not roles["text"]:
        raise KerasSamError(f"Name a text column. {table.name} has {listed(table.columns, 30)}.")
    role_of: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if role_of.setdefault(name, role) != role:
                raise KerasSamError(
                    f"Column {quoted(name)} is named both as {role_of[name]} and as {role}. "
                    "Give it one role."
                )
    if auto:
        free = [name for name in table.columns if name not in taken and name not in role_of]
        roles["numeric"] = _numeric_columns(table, free)
    return Schema(tuple(roles["text"]), tuple(roles["numeric"]), tuple(roles["categorical"]))


def _obvious_text(table: Table, taken: set[str]) -> str:
    free = [name for name in table.columns if name not in taken]
    strings, prose = [], []
    for chunk in table.located_chunks(free):
        for name in free:
            texts = [v for v in chunk.values(name) if isinstance(v, str) and not readings(v)]
            if texts:
                strings.append(name)
                if np.mean([len(text.split()) for text in texts]) >= _WORDS_IN_A_DOCUMENT:
                    prose.append(name)
        break
    named = [name for name in free if folded(name) in TEXT_NAMES]
    for candidates in (free, strings, named, prose):
        if len(candidates) == 1:
            if len(strings) > 1:
                note(f"Using column {quoted(candidates[0])} as the text; text= chooses others.")
            return candidates[0]
    raise KerasSamError(
        f"Cannot tell which column of {table.name} holds the text. Pass text= with one or more "
        f"of {listed(strings or table.columns, 30)}."
    )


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


def _numeric_columns(table: Table, free: list[str]) -> list[str]:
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
