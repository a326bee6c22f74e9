"""One sheet of an xlsx workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from keras_sam.cells import listed, quoted, text_of
from keras_sam.errors import KerasSamError
from keras_sam.progress import note
from keras_sam.tables import limits
from keras_sam.tables.readers.grid import SAMPLE_ROWS, Grid, is_blank, used_width
from keras_sam.tables.readers.rows import Row
from keras_sam.tables.readers.streams import BLOCK, damaged
from keras_sam.tables.source import ReadOptions, folded

# How Excel stores the characters that XML cannot hold.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|FFF[EF])_")


class Sheet(Grid):
    implies_decimal_point = False

    def __init__(self, path: Path, options: ReadOptions, wanted: set[str]) -> None:
        super().__init__(str(path))
        self._path = path
        self._has_bare_formulas = self._inspect()
        with self._open() as book:
            self._title = self._choose(book, options.sheet, wanted)
        self.read_header(self.raw_rows(), options)

    def usual_length(self, rows: list[Sequence[Any]]) -> int:
        return max(map(len, rows))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KerasSamError:
            raise
        except Exception as error:  # openpyxl meets a damaged file with any kind of exception.
            raise damaged(self._path, error) from error

    @contextmanager
    def _open(self, *, formulas: bool = False) -> Iterator[Any]:
        from openpyxl import load_workbook

        with self._reading(), self._path.open("rb") as stream:
            with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
                book = load_workbook(stream, read_only=True, data_only=not formulas)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a size that is too small.
            yield book

    def _inspect(self) -> bool:
        """Refuse what openpyxl would hold in memory, and tell if a formula has no saved result."""
        bare_formulas = False
        with self._reading(), zipfile.ZipFile(self._path) as archive:
            for member in archive.infolist():
                if not member.filename.endswith(".xml"):
                    continue
                streamed = member.filename.startswith("xl/worksheets/")
                if not streamed and member.file_size > limits.SHARED_STRINGS_BYTES:
                    raise KerasSamError(
                        f"{self.name} holds more text than the limit of "
                        f"{limits.SHARED_STRINGS_BYTES:,} bytes for xlsx. Save it as CSV."
                    )
                with archive.open(member) as stream:
                    run, tail = 0, b""
                    while block := stream.read(BLOCK):
                        run = 0 if b"<" in block else run + len(block)
                        if run > 4 * limits.ROW_CHARACTERS:
                            raise limits.too_long(f"A cell of {self.name}")
                        bare_formulas |= bool(
                            re.search(rb"</f>(<v ?/>|<v></v>|</c>)", tail + block)
                        )
                        tail = block[-16:]
        return bare_formulas

    def _choose(self, book: Any, name: str | None, wanted: set[str]) -> str:
        titles = [sheet.title for sheet in book.worksheets]
        if name is not None:
            for title in titles:
                if folded(title) == folded(name):
                    return title
            raise KerasSamError(
                f"{self.name} has no sheet {quoted(name)}, only {listed(titles, 100)}."
            )
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        tops = {sheet.title: list(islice(sheet.values, SAMPLE_ROWS)) for sheet in visible}
        filled = [title for title, rows in tops.items() if any(map(used_width, rows))]
        fitting = [
            title
            for title in filled
            if wanted and any(wanted <= {folded(text_of(c)) for c in row} for row in tops[title])
        ]
        # Beside a real table, a sheet with one column is taken for notes.
        tables = fitting or [t for t in filled if max(map(used_width, tops[t])) > 1] or filled
        if len(tables) > 1:
            raise KerasSamError(
                f"{self.name} has the sheets {listed(tables, 100)}. Pass --sheet NAME."
            )
        if len(filled) > 1:
            note(f"{self.name}: reading the sheet {quoted(tables[0])}; --sheet chooses another.")
        return (tables or titles)[0]

    def _cells(self, *, formulas: bool) -> Iterator[tuple[Any, ...]]:
        with self._open(formulas=formulas) as book:
            rows = iter(book[self._title].iter_rows())
            yield from islice(rows, limits.EXCEL_ROWS)
            if next(rows, None) is not None:
                raise ValueError("it has more rows than a sheet can hold")

    def raw_rows(self) -> Iterator[Row]:
        formulas = self._cells(formulas=True) if self._has_bare_formulas else repeat(())
        rows = zip(self._cells(formulas=False), formulas, strict=False)
        for number, (row, typed) in enumerate(rows, 1):
            cells = [_value(cell) for cell in row]
            for i, cell in enumerate(typed):
                if cell.data_type == "f" and cells[i] is None and row[i].data_type == "n":
                    cells[i] = str(cell.value)
                    self.warn_once(
                        f"{self.name} has formulas with no saved result, which are read as text. "
                        "To use their results, open and save the file in a spreadsheet program."
                    )
            size = sum(len(cell) for cell in cells if isinstance(cell, str))
            if size > limits.ROW_CHARACTERS:
                raise limits.too_long(self.where(number))
            # A sheet does not store a row's last cells if they are empty.
            cells += [None] * (len(self.columns) - len(cells))
            yield number, size, [] if all(map(is_blank, cells)) else cells


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # A code that is shown as 007.
    return value
