"""CSV and its relatives.

The standard library parses them: unlike pyarrow and pandas, it refuses a stray quote instead of
guessing, and lets us bound a row before it is in memory.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from keras_sam.cells import listed
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.readers.grid import SAMPLE_ROWS, Grid, find_header, used_width
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import TEXT_NAMES, Row, folded

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\ud800"  # No line holds a lone surrogate.
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r|\n|$)', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')


class Delimited(Grid):
    too_wide_remedy = "Put quotes around text that holds the delimiter, or pass --delimiter."

    def __init__(self, file: TextFile, delimiter: str | None) -> None:
        super().__init__(str(file.path))
        csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
        self._file = file
        start = file.start()
        declared = _DECLARATION.match(start)
        self._skipped_lines = 1 if declared else 0
        self._delimiter = delimiter or (declared[1] if declared else self._sniff(start))
        self.implies_decimal_point = self._delimiter in (",", _ONE_COLUMN)
        # In `a, "b, c"` the space is padding; anywhere else it may be part of the text.
        padding = rf'(?m)^[^"\n]*{re.escape(self._delimiter)} "[^",;\r\n]'
        self._padded = self._delimiter in ",;" and bool(re.search(padding, start[:20_000]))
        self._plain = False
        if self._delimiter not in ",;" and self._has_stray_quotes():
            self._plain = not self._parses_with_quoting()
        self.read_header()

    def _sniff(self, start: str) -> str:
        first_line = start.lstrip().partition("\n")[0].strip().strip('"')
        if folded(first_line) in TEXT_NAMES:
            return _ONE_COLUMN
        fits = {delimiter: _fit(start, delimiter) for delimiter in _DELIMITERS}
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
        self.warn_once(
            f"{self.name}: quotes join some lines into one row. If they are only text, and each "
            "line is a row, save the file as CSV."
        )
        return True

    def raw_rows(self) -> Iterator[Row]:
        number, size, last_line = self._skipped_lines, 0, ""

        def lines() -> Iterator[str]:
            nonlocal size, last_line
            for last_line in islice(self._file.lines(), self._skipped_lines, None):
                size += len(last_line)
                if size > limits.ROW_CHARACTERS:
                    raise limits.too_long(self.where(number + 1))
                if last_line != "\x1a":  # The end-of-file mark of old Windows programs.
                    yield last_line

        reader = csv.reader(
            lines(),
            delimiter=self._delimiter,
            quoting=csv.QUOTE_NONE if self._plain else csv.QUOTE_MINIMAL,
            skipinitialspace=self._padded,
            strict=True,
        )
        try:
            for cells in reader:
                number += 1
                # Quotes show that an empty cell was meant, so its row keeps its place.
                blank = '"' not in last_line and not any(map(str.strip, cells))
                yield number, size, [] if blank else cells
                size = 0
        except csv.Error as error:
            raise KerasSamError(
                f"{self.where(number + 1)} has a quote that is not closed where its cell ends. "
                'Write a quote inside a quoted cell twice (""), or check --delimiter.'
            ) from error


def _fit(start: str, delimiter: str) -> tuple[float, bool, int]:
    """How well a delimiter explains the start of a file; the greatest wins."""
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(filter(used_width, reader), SAMPLE_ROWS))
    if not rows:
        return 0, False, 0
    position = find_header(rows)
    header, *body = rows[position:]
    if len(header) < 2:
        return 0, False, 0
    fitting = sum(used_width(row) <= len(header) <= len(row) for row in body)
    share = (1 + fitting) / (1 + len(body))
    if position and (share < 0.8 or not body):
        return 0, False, 0  # More likely one column of text than a title above a table.
    # A header in the first row beats an equally regular table further down.
    return share - position / 1000, not any('"' in name for name in header), len(header)
