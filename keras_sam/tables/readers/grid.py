"""What CSV files and spreadsheets share: a header somewhere near the top, then rows of cells."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from keras_sam.cells import counted, quoted, text_of
from keras_sam.errors import KerasSamError
from keras_sam.progress import note
from keras_sam.tables import limits
from keras_sam.tables.source import Row, Source

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def used_width(cells: Sequence[Any]) -> int:
    return next((i for i in range(len(cells), 0, -1) if not is_blank(cells[i - 1])), 0)


def find_header(rows: Sequence[Sequence[Any]]) -> int:
    """The position of the header among a file's first rows, none of which is blank."""
    widths = [used_width(row) for row in rows]
    usual = max(Counter(widths).items(), key=lambda item: item[::-1])[0]
    if usual == 1 and len(rows) > 1 and len(rows[0]) == len(rows[1]) == widths[1]:
        usual = widths[1]  # A padded title above a table whose last columns are mostly empty.
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        names = [cell for cell in row if not is_blank(cell)]
        if widths[position] >= usual and (len(names) > 1 or usual == 1 or is_blank(row[0])):
            return position if _could_be_names(names) else 0
    return 0


def _could_be_names(cells: Sequence[Any]) -> bool:
    words = sum(any(map(str.isalpha, text_of(cell)[:100])) for cell in cells)
    return words > 0 and all(len(text_of(cell)) < 200 for cell in cells)


class Grid(Source):
    """Subclasses give the raw rows, and call `read_header` once they can."""

    too_wide_remedy = "Give that column a name, or clear the cell."

    @abstractmethod
    def raw_rows(self) -> Iterator[Row]:
        """Every row, titles included. A blank row has no cells."""

    def read_header(self) -> None:
        sample, size = [], 0
        for number, characters, cells in (row for row in self.raw_rows() if row[2]):
            limits.check_columns(self.name, used_width(cells))
            sample.append((number, cells))
            size += characters + len(cells)
            if len(sample) == SAMPLE_ROWS or size > limits.ROW_CHARACTERS:
                break
        if not sample:
            raise KerasSamError(f"{self.name} is empty.")
        position = find_header([cells for _, cells in sample])
        self._header_row, header = sample[position]
        if position:
            note(f"{self.name}: the header is row {self._header_row}; what is above it is skipped.")
        below = [cells for _, cells in sample[position:]]
        width = min(len(header), max(map(used_width, below)))
        self.set_columns([text_of(header[i]).strip() or f"Unnamed: {i}" for i in range(width)])
        self._header = list(header)

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        return self.frames(self._rows([self.columns.index(name) for name in columns]), columns)

    def _rows(self, wanted: list[int]) -> Iterator[Row]:
        width = len(self.columns)
        odd: dict[str, list[int]] = {}  # The first row and the count of each kind.

        def record(kind: str, number: int, count: int = 1) -> None:
            odd.setdefault(kind, [number, 0])[1] += count

        last = self._header_row
        for number, size, cells in self.raw_rows():
            if number <= self._header_row or not cells:
                continue
            if number > last + 1:
                record("blank, and skipped", last + 1, number - last - 1)
            last = number
            if cells == self._header and width > 1:
                record("a repeat of the header, and skipped", number)
                continue
            if len(cells) < width:
                record("shorter than the header, and filled with empty cells", number)
                cells = [*cells, *[""] * (width - len(cells))]
            elif len(cells) > width and (used := used_width(cells)) > width:
                raise KerasSamError(
                    f"{self.where(number)} has {used:,} cells but the header has {width:,}; the "
                    f"last is {quoted(cells[used - 1])}. {self.too_wide_remedy}"
                )
            yield number, size, [cells[i] for i in wanted]
        for kind, (first, count) in odd.items():
            self.warn_once(f"{self.name}: {counted(count, 'row')} {kind} (first: row {first}).")
