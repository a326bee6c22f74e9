"""Text without a header: fastText's lines, and one document to a line."""

import re
from collections.abc import Iterator
from dataclasses import replace

from keras_sam.tables.readers.delimited import Delimited
from keras_sam.tables.readers.rows import Row, RowSource
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import ReadOptions

_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]?")
# A label in the first or the last cell of a CSV row.
_LABEL_CELL = re.compile(r'^"?__label__[^\s,;|"]+"?([,;|])|([,;|])"?__label__\S+$')


def is_fasttext(first_line: str) -> bool:
    return bool(_LABEL.search(first_line) or _LABEL_CELL.search(first_line))


class Lines(RowSource):
    """A document on each line."""

    is_bare = True

    def __init__(self, file: TextFile) -> None:
        super().__init__(str(file.path))
        self.set_columns(["text"])
        self._file, self.is_live = file, file.is_live

    def where(self, row: int) -> str:
        return f"{self.name}, line {row}"

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._file.lines(), 1):
            yield number, len(line), [line.rstrip("\r\n")]


class FastText(Lines):
    """A document on each line, with any number of `__label__` words."""

    is_bare = False

    def __init__(self, file: TextFile, first_line: str, options: ReadOptions) -> None:
        super().__init__(file)
        self.set_columns(["text", "label"])
        cell = _LABEL_CELL.search(first_line)
        self._delimiter = (cell[1] or cell[2]) if cell else ""
        options = replace(options, delimiter=self._delimiter or None, no_header=True)
        self._table = Delimited(file, options) if cell else None
        self._several = any(
            line.count("__label__") > 1 and len(set(_LABEL.findall(line))) > 1
            for _, line in self._lines(file.beginning())
        )

    def _lines(self, file: TextFile) -> Iterator[tuple[int, str]]:
        if self._table is None:
            yield from enumerate(file.lines(), 1)
            return
        for number, _, cells in self._table.raw_rows(file):
            labels = [cell for cell in cells if _LABEL.match(cell.lstrip())]
            yield (
                number,
                " ".join([*labels, self._delimiter.join(c for c in cells if c not in labels)]),
            )

    def rows(self) -> Iterator[Row]:
        for number, line in self._lines(self._file):
            if line.strip():
                labels = _LABEL.findall(line)
                label = labels if self._several or len(set(labels)) > 1 else "".join(labels[:1])
                yield number, len(line), [_LABEL.sub("", line).strip(), label]
