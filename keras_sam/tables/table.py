"""One or several sources as a single table that streams."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import listed, quoted, values_of
from keras_sam.cells.conventions import Fitted
from keras_sam.cells.dates import DAY_FIRST, MONTH_FIRST, DateColumn
from keras_sam.cells.numbers import NumberColumn
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.tables.source import ReadOptions, Source, folded


@dataclass(frozen=True)
class Chunk:
    """Some rows of one source. The frame's index holds their row numbers there."""

    source: Source
    frame: pd.DataFrame

    def values(self, column: str) -> list[Any]:
        return values_of(self.frame[column])

    def cell(self, column: str, position: int) -> str:
        """The opening of a message about one cell."""
        where, value = self.source.where(self.frame.index[position]), self.values(column)[position]
        return f"{where}: column {quoted(column)} holds {quoted(value)}"

    def whole_column(self, column: str) -> Iterator[str]:
        for other in (
            [self] if self.source.is_live else Table([self.source]).located_chunks([column])
        ):
            yield from dict.fromkeys(c for c in other.values(column) if isinstance(c, str))

    def numbers(self, readers: Sequence[NumberColumn]) -> np.ndarray:
        """`(columns, rows)` in one go, since pandas costs much for each column."""
        frame = self.frame[[reader.name for reader in readers]]
        typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
        numbers = np.empty(frame.shape[::-1])
        if typed.any():
            numbers[typed] = frame.loc[:, typed].to_numpy(np.float64, na_value=np.nan).T
        if not typed.all():
            cells = frame.loc[:, ~typed].to_numpy(object)
            columns = np.where(pd.isna(cells), np.array(None), cells).T.tolist()
            for position, values in zip(np.flatnonzero(~typed).tolist(), columns, strict=True):
                numbers[position] = readers[position].read(self, values)
        return np.where(np.isfinite(numbers), numbers, np.nan)


class Table:
    """The rows of its sources in order, under the columns that all of them have."""

    def __init__(self, sources: Sequence[Source], options: ReadOptions | None = None) -> None:
        self.sources, self.options = list(sources), options or ReadOptions()
        first, *others = self.sources
        self.name = f"{first.name} and {len(others):,} more" if others else first.name
        known = [set(map(folded, source.columns)) for source in others]
        self.columns = [c for c in first.columns if all(folded(c) in names for names in known)]

    def with_text(self, names: Sequence[str]) -> "Table":
        """The table for a model with these text columns. Bare documents take the name of one."""
        return Table([source.with_text(names) for source in self.sources], self.options)

    def numbers(
        self, name: str, fitted: Fitted | None = None, learning: bool = False
    ) -> NumberColumn:
        return NumberColumn(name, fitted, self.options.decimal, learning)

    def dates(self, name: str, fitted: Fitted | None = None, learning: bool = False) -> DateColumn:
        told = {True: DAY_FIRST, False: MONTH_FIRST, None: None}[self.options.day_first]
        return DateColumn(name, fitted, told, learning)

    def resolve(self, values: Sequence[str]) -> list[str]:
        """The headers that flag values name. A value that is no header is split at commas."""
        first = self.sources[0]
        headers = set(map(folded, [*first.columns, *first.repeated]))
        names = [
            name
            for value in ([values] if isinstance(values, str) else map(str, values))
            for name in ([value] if folded(value) in headers else value.split(","))
            if name.strip() or name in first.columns
        ]
        resolved = [_headers(source, names) for source in self.sources]
        return list(dict.fromkeys(resolved[0]))

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Frames of the cells as given, indexed by position in the table."""
        start = 0
        for chunk in self.located_chunks(self.columns if columns is None else columns):
            yield chunk.frame.set_axis(pd.RangeIndex(start, start + len(chunk.frame)))
            start += len(chunk.frame)

    def located_chunks(
        self, columns: Sequence[str], positions: np.ndarray | None = None
    ) -> Iterator[Chunk]:
        """Chunks under the names asked for; with `positions` (sorted), only those rows."""
        names = list(dict.fromkeys(columns))
        headers = [_headers(source, names) for source in self.sources]
        chunks = (
            Chunk(source, frame.set_axis(names, axis=1))
            for source, wanted in zip(self.sources, headers, strict=True)
            for frame in source.read(wanted)
        )
        if positions is None:
            return chunks
        return self._select(chunks, positions) if len(positions) else iter(())

    def _select(self, chunks: Iterator[Chunk], positions: np.ndarray) -> Iterator[Chunk]:
        start = 0
        for chunk in chunks:
            low, high = np.searchsorted(positions, [start, start + len(chunk.frame)])
            if high > low:
                yield replace(chunk, frame=chunk.frame.iloc[positions[low:high] - start])
            if high == len(positions):
                return
            start += len(chunk.frame)
        raise KerasSamError(f"{self.name} changed while it was being read. Run again.")


def _headers(source: Source, names: Sequence[str]) -> list[str]:
    if set(names) <= set(source.columns):
        return list(names)
    spellings: dict[str, list[str]] = {}
    for header in source.columns:
        spellings.setdefault(folded(header), []).append(header)
    missing = [name for name in names if folded(name) not in spellings]
    for name, count in source.repeated.items():
        if folded(name) in map(folded, missing):
            raise KerasSamError(
                f"{source.name} has {count} columns named {quoted(name)}. Rename all but one."
            )
    if missing:
        close = difflib.get_close_matches(folded(missing[0]), spellings)
        near = suggestion(missing[0], source.columns) or "".join(
            f" Did you mean {quoted(spellings[key][0])}?" for key in close[:1]
        )
        headerless = source.has_header and (not near or missing[0].isdigit())
        raise KerasSamError(
            f"{source.name} has no column {listed(missing)}.{near} "
            f"Its columns are {listed(source.columns, 30)}."
            + " If that row is data, pass --no-header, and call the columns 1, 2, 3."
            * headerless
        )
    headers = []
    for name in names:
        matches = spellings[folded(name)]
        if name not in matches and len(matches) > 1:
            raise KerasSamError(
                f"{source.name}: {quoted(name)} could be any of the columns {listed(matches)}. "
                "Spell it exactly, or rename one."
            )
        headers.append(name if name in matches else matches[0])
    return headers
