"""CSV and its relatives.

The standard library parses them: unlike pyarrow and pandas, it refuses a stray quote instead of
guessing, and lets us bound a row before it is in memory.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.formulas import is_our_output, unescaped
from keras_sam.tables.readers.grid import SAMPLE_ROWS, Grid, find_header, used_width
from keras_sam.tables.readers.rows import Row
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import TEXT_NAMES, ReadOptions, folded

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\ud800"  # No line holds a lone surrogate.
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r|\n|$)', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')


class Delimited(Grid):
    too_wide_remedy = "Put quotes around text that holds the delimiter, or pass --delimiter."

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        super().__init__(str(file.path))
        csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
        self._file, self.is_live = file, file.is_live
        self._quote = None if options.quote == "none" else options.quote or '"'
        start = file.start()
        declared = _DECLARATION.match(start)
        self._skipped_lines = 1 if declared else 0
        given = options.delimiter or (declared and declared[1])
        self._delimiter = given or self._sniff(start, not options.no_header)
        self.implies_decimal_point = self._delimiter in (",", _ONE_COLUMN)
        # In `a, "b, c"` the space is padding; anywhere else it may be part of the text.
        padding = rf'(?m)^[^"\n]*{re.escape(self._delimiter)} "[^",;\r\n]'
        self._padded = self._delimiter in ",;" and bool(re.search(padding, start[:20_000]))
        is_in_doubt = self._delimiter not in ",;" and not options.quote and not self.is_live
        if is_in_doubt and self._has_stray_quotes() and not self._parses_with_quoting():
            self._quote = None
        self.read_header(self._first_rows(), options)

    def rows(self) -> Iterator[Row]:
        if not is_our_output(self.columns):
            return super().rows()
        return ((row, size, list(map(unescaped, cells))) for row, size, cells in super().rows())

    def _first_rows(self) -> Iterator[Row]:
        rows = self.raw_rows(self._file.beginning())
        yield from islice(rows, 1)
        # What has arrived so far may end inside a quoted cell.
        with suppress(*[KerasSamError] * self.is_live):
            yield from rows

    def _dialect(self, delimiter: str) -> dict[str, Any]:
        quoting = csv.QUOTE_MINIMAL if self._quote else csv.QUOTE_NONE
        return {"delimiter": delimiter, "quotechar": self._quote, "quoting": quoting}

    def _sniff(self, start: str, has_header: bool) -> str:
        first_line = start.lstrip().partition("\n")[0].strip().strip('"')
        if folded(first_line) in TEXT_NAMES:
            return _ONE_COLUMN
        fits = {each: _fit(start, self._dialect(each), has_header) for each in _DELIMITERS}
        best = max(fits.values())
        rivals = [delimiter for delimiter in _DELIMITERS if fits[delimiter] == best]
        if not best[0]:
            return _ONE_COLUMN
        if "\t" in rivals:
            return "\t"
        if len(rivals) > 1:
            raise KerasSamError(
                f"{self.name} could be separated by any of {listed(rivals)}. Pass --delimiter."
            )
        return rivals[0]

    def _has_stray_quotes(self) -> bool:
        """Many TSV files never quote: each line is a whole row, and a cell may start with "."""
        width, stray_quote = 0, False
        for line in islice(self._file.lines(), self._skipped_lines, None):
            if not line.strip():
                continue
            cells = line.rstrip("\r\n").split(self._delimiter)
            if width > 1 and len(cells) != width:
                return False
            width = len(cells)
            if '"' in line and not stray_quote:
                # A lone column has no width to show a quoted line break, so it needs more proof.
                stray_quote = any(
                    cell.startswith('"')
                    and not _QUOTED_CELL.fullmatch(cell)
                    and (width > 1 or bool(_QUOTED_CELL.match(cell)))
                    for cell in cells
                )
        return stray_quote

    def _parses_with_quoting(self) -> bool:
        """Stray quotes may also pair up into cells that hold the delimiter and a line break."""
        try:
            for _ in self.raw_rows():
                pass
        except KerasSamError:
            return False
        return True

    def raw_rows(self, file: TextFile | None = None) -> Iterator[Row]:
        number, size = self._skipped_lines, 0
        row_lines: list[str] = []
        joined: dict[int, int] = {}  # How many lines, for the rows that look like several.

        def lines() -> Iterator[str]:
            nonlocal size
            for line in islice((file or self._file).lines(), self._skipped_lines, None):
                size += len(line)
                if size > limits.ROW_CHARACTERS:
                    raise limits.too_long(self.where(number + 1))
                if line != "\x1a":  # The end-of-file mark of old Windows programs.
                    row_lines.append(line)
                    yield line

        dialect = self._dialect(self._delimiter)
        try:
            for cells in csv.reader(lines(), skipinitialspace=self._padded, strict=True, **dialect):
                number += 1
                if len(row_lines) > 1 and self._look_like_rows(row_lines, len(cells)):
                    joined[number] = sum(map(bool, map(str.strip, row_lines)))
                # Quotes show that an empty cell was meant, so its row keeps its place.
                blank = (self._quote or '"') not in row_lines[-1] and not any(map(str.strip, cells))
                yield number, size, [] if blank else cells
                size = 0
                row_lines.clear()
        except csv.Error as error:
            raise KerasSamError(
                f"{self.where(number + 1)} has a quote that is not closed where its cell ends. "
                'Write a quote inside a quoted cell twice (""), or check --delimiter. If quotes '
                "are only text in this file, pass --quote none."
            ) from error
        if joined:
            self.warn_once(
                f"{self.name}: quotes join {sum(joined.values()):,} lines into "
                f"{counted(len(joined), 'row')} (first: row {min(joined)}). If they are only text, "
                "and each line is a row, pass --quote none."
            )

    def _look_like_rows(self, lines: list[str], width: int) -> bool:
        """Commas and semicolons are too common in text to show that."""
        counts = {line.count(self._delimiter) for line in lines if line.strip()}
        return self._delimiter not in ",;" and width > 1 and counts == {width - 1}


def _fit(start: str, dialect: dict[str, Any], has_header: bool) -> tuple[float, bool, int]:
    """How well a delimiter explains the start of a file; the greatest wins."""
    reader = csv.reader(io.StringIO(start, newline=""), skipinitialspace=True, **dialect)
    rows = list(islice(filter(used_width, reader), SAMPLE_ROWS))
    if not rows:
        return 0, False, 0
    position = find_header(rows) if has_header else 0
    header, *body = rows[position:]
    if len(header) < 2:
        return 0, False, 0
    fitting = sum(used_width(row) <= len(header) <= len(row) for row in body)
    share = (1 + fitting) / (1 + len(body))
    if (position and not body) or (share < 0.8 and (position or not has_header)):
        return 0, False, 0  # More likely one column of text than a table.
    # A header in the first row beats an equally regular table further down.
    return share - position / 1000, not any('"' in name for name in header), len(header)
