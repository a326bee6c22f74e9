"""What every reader offers: named columns, and rows in chunks that know where they came from."""

import codecs
import itertools
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from keras_sam.cells import quoted
from keras_sam.cells.conventions import Origin
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits

# Headers that mark a column as the documents, likeliest first.
TEXT_NAMES = ("text", "review", "reviewtext", "document", "content", "body", "comment", "sentence")

# The words for the parts of a split, and the usual word for each.
PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class ReadOptions:
    """What the user has settled about a file. None means that the reader works it out."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    no_header: bool = False
    header_rows: int | None = None
    quote: str | None = None  # a character, or "none"
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise KerasSamError(
                f'--delimiter is {quoted(self.delimiter)}. Give one character, or "tab".'
            )
        if self.quote not in (None, "none") and (
            len(self.quote or "") != 1 or self.quote in (self.delimiter, *",;|\t\r\n ")
        ):
            raise KerasSamError(
                f'--quote is {quoted(self.quote)}. Give the character around a cell, or "none".'
            )
        if self.header_rows is not None and not 1 <= self.header_rows <= limits.HEADER_ROWS:
            raise KerasSamError(
                f"--header-rows is {self.header_rows}. Give 1 to {limits.HEADER_ROWS}, or pass "
                "--no-header."
            )
        if self.decimal not in (None, ".", ","):
            raise KerasSamError(f'--decimal is {quoted(self.decimal)}. Give "." or ",".')
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise KerasSamError(
                    f"--encoding is {quoted(self.encoding)}, which is not a known encoding. "
                    "Give one such as utf-8, cp1252, cp1251 or shift_jis."
                ) from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


class Source(Origin, ABC):
    """One file, folder or frame, which can be read any number of times."""

    # Whether the names came from a row of cells, which might have been data.
    has_header = False
    # Whether rows are still arriving, so that they can be read only once.
    is_live = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.columns: list[str] = []
        self.repeated: dict[str, int] = {}

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Frames indexed by row number, whose boundaries do not depend on `columns`."""

    def with_text(self, names: Sequence[str]) -> "Source":
        """This source for a model with these text columns. Only one without names changes."""
        return self

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def set_columns(self, names: Sequence[str]) -> None:
        """A repeated name gets a number, so that the plain name is refused only if it is used."""
        limits.check_columns(self.name, len(names))
        self.repeated = {name: count for name, count in Counter(names).items() if count > 1}
        self.columns, taken = list(names), set(names)
        for position, name in enumerate(names):
            if name in self.repeated:
                numbered = (f"{name} ({number})" for number in itertools.count(1))
                self.columns[position] = next(each for each in numbered if each not in taken)
                taken.add(self.columns[position])


def folded(name: str) -> str:
    """A header without the differences that nobody means: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def part_named_in(name: str) -> str | None:
    """The part of a split that a name such as "news-train" or "oos_val" stands for."""
    parts = {PART_WORDS.get(word) for word in re.split(r"[\W_]+", name.lower())} - {None}
    return parts.pop() if len(parts) == 1 else None
