"""What CSV files and spreadsheets share: a header somewhere near the top, then rows of cells."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from keras_sam.cells import counted, quoted, text_of
from keras_sam.errors import KerasSamError
from keras_sam.progress import note
from keras_sam.tables import limits
from keras_sam.tables.readers.rows import Row, RowSource
from keras_sam.tables.source import ReadOptions

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20
_QUALTRICS_ID = re.compile(r"""\{["']ImportId["']:""")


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


class Grid(RowSource):
    """Subclasses give the raw rows, and call `read_header` once they can."""

    too_wide_remedy = "Give that column a name, or clear the cell."

    @abstractmethod
    def raw_rows(self) -> Iterator[Row]:
        """Every row, titles included. A blank row has no cells."""

    def read_header(self, rows: Iterable[Row], options: ReadOptions) -> None:
        sample, size = {}, 0
        for number, characters, cells in (row for row in rows if row[2]):
            limits.check_columns(self.name, used_width(cells))
            sample[number] = cells
            size += characters + len(cells)
            if len(sample) == SAMPLE_ROWS or size > limits.ROW_CHARACTERS:
                break
        if not sample:
            raise KerasSamError(f"{self.name} is empty.")
        self.has_header = not options.no_header
        if options.no_header:
            self._last_header_row = min(sample) - 1 + (options.header_rows or 0)
            below = [cells for row, cells in sample.items() if row > self._last_header_row] or [[]]
            self._header: list[Any] = [None] * self.usual_length(below)
            width = max(1, min(len(self._header), max(map(used_width, below))))
            self.set_columns([str(i + 1) for i in range(width)])
            self.is_bare = width == 1
            return
        first, last = self._header_rows(sample, options.header_rows)
        self._header, self._last_header_row = list(sample[first]), last
        used = max(used_width(cells) for row, cells in sample.items() if row >= first)
        header = [cells for row, cells in sample.items() if first <= row <= last]
        names = (_name(header, i) for i in range(min(len(self._header), used)))
        self.set_columns([name or f"Unnamed: {i}" for i, name in enumerate(names)])

    def usual_length(self, rows: list[Sequence[Any]]) -> int:
        return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]

    def _header_rows(self, sample: dict[int, Sequence[Any]], count: int | None) -> tuple[int, int]:
        """The numbers of the header's first and last rows."""
        if count and count > 1:  # Its first row may have gaps, which `find_header` would pass over.
            first = min(sample)
        else:
            first = list(sample)[find_header(list(sample.values()))]
        last = first + (count or 1) - 1
        for row in () if count else (first + 1, first + 2):
            if any(_QUALTRICS_ID.match(text_of(cell)) for cell in sample.get(row, ())):
                last = row
        if first > min(sample):
            note(f"{self.name}: the header is row {first}; what is above it is skipped.")
        if last > first and not count:
            note(f"{self.name}: rows {first} to {last} are Qualtrics's header.")
        return first, last

    def rows(self) -> Iterator[Row]:
        width = len(self.columns)
        odd: dict[str, list[int]] = {}  # The first row and the count of each kind.

        def record(kind: str, number: int, count: int = 1) -> None:
            odd.setdefault(kind, [number, 0])[1] += count

        last = self._last_header_row
        for number, size, cells in self.raw_rows():
            # A lone column writes an empty cell as a blank row. Those at a file's end are padding.
            if number <= self._last_header_row or not (cells or (width == 1 and self.is_live)):
                continue
            if width == 1:
                yield from ((blank, 0, [""]) for blank in range(last + 1, number))
                cells = cells or [""]
            elif number > last + 1:
                record("blank, and skipped", last + 1, number - last - 1)
            last = number
            if cells == self._header and width > 1:
                record("a repeat of the header, and skipped", number)
                continue
            if len(cells) < width:
                record("shorter than the header, and filled with empty cells", number)
                cells = [*cells, *[""] * (width - len(cells))]
            elif len(cells) > width and (used := used_width(cells)) > width:
                if used > len(self._header):
                    usual = "the header has" if self.has_header else "the first rows have"
                    raise KerasSamError(
                        f"{self.where(number)} has {used:,} cells but {usual} "
                        f"{len(self._header):,}; the last is {quoted(cells[used - 1])}. "
                        + self.too_wide_remedy
                    )
                record("with cells in last columns that have no name, which are left out", number)
            yield number, size, cells
        for kind, (first, count) in odd.items():
            self.warn_once(f"{self.name}: {counted(count, 'row')} {kind} (first: row {first}).")


def _name(header: list[Sequence[Any]], column: int) -> str:
    """From the first of the header's rows that has one."""
    names = (text_of(row[column]).strip() for row in header if column < len(row))
    return next(filter(None, names), "")
