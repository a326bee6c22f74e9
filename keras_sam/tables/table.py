"""One or several sources as a single table that streams."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from keras_sam.cells import listed, quoted, values_of
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.tables import limits
from keras_sam.tables.source import Source, folded


@dataclass(frozen=True)
class Chunk:
    """Some rows of one source. The frame's index holds their row numbers there."""

    source: Source
    frame: pd.DataFrame

    def values(self, column: str) -> list[Any]:
        return values_of(self.frame[column])

    def cell(self, column: str, position: int) -> str:
        """The opening of a message about one cell."""
        where = self.source.where(self.frame.index[position])
        value = self.frame[column].iloc[position]
        return f"{where}: column {quoted(column)} holds {quoted(value)}"


class Table:
    """The rows of its sources in order, under the columns that all of them have."""

    def __init__(self, sources: Sequence[Source], decimal: str | None = None) -> None:
        self.sources, self.decimal = list(sources), decimal
        first, *others = self.sources
        self.name = f"{first.name} and {len(others):,} more" if others else first.name
        known = [set(map(folded, source.columns)) for source in others]
        self.columns = [c for c in first.columns if all(folded(c) in names for names in known)]

    def resolve(self, values: Sequence[str]) -> list[str]:
        """The headers that flag values name. A value that is no header is split at commas."""
        first = self.sources[0]
        headers = set(map(folded, first.columns))
        names = [
            name
            for value in ([values] if isinstance(values, str) else map(str, values))
            for name in ([value] if folded(value) in headers else value.split(","))
            if name.strip() or name in first.columns
        ]
        resolved = [_headers(source, names) for source in self.sources]
        return list(dict.fromkeys(names if _takes_any_name(first, names) else resolved[0]))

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
        return chunks if positions is None else self._select(chunks, positions)

    def _select(self, chunks: Iterator[Chunk], positions: np.ndarray) -> Iterator[Chunk]:
        start = 0
        for chunk in chunks:
            low, high = np.searchsorted(positions, [start, start + len(chunk.frame)])
            if high > low:
                yield replace(chunk, frame=chunk.frame.iloc[positions[low:high] - start])
            if high == len(positions):
                return
            start += len(chunk.frame)
        if len(positions):
            raise KerasSamError(f"{self.name} changed while it was being read. Run again.")


class _Frame(Source):
    def __init__(self, name: str, frame: pd.DataFrame, unnamed: bool = False) -> None:
        super().__init__(name)
        self.set_columns([str(column) for column in frame.columns])
        self.unnamed = unnamed
        self._frame = frame.set_axis(self.columns, axis=1).set_axis(range(1, len(frame) + 1))

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        frame = self._frame[list(columns)]
        step = limits.CHUNK_ROWS
        return (frame.iloc[start : start + step] for start in range(0, len(frame), step))


def as_table(X: Any, name: str = "X") -> Table:
    """A DataFrame, a dict of columns, a list of records or a sequence of strings as a table."""
    if isinstance(X, Table):
        return X
    if hasattr(X, "to_pandas"):  # Arrow, Polars and their like.
        X = X.to_pandas()
    expected = f"{name} must be a DataFrame, a dict of columns or a list of strings"
    if isinstance(X, str | bytes | PurePath):
        raise KerasSamError(f"{expected}, not a single string or path. Put one text in a list.")
    if isinstance(X, set | frozenset) or sparse.issparse(X) or not hasattr(X, "__iter__"):
        raise KerasSamError(f"{expected}; received {type(X).__name__}.")
    try:
        frame, unnamed = _frame_of(X)
    except (TypeError, ValueError) as error:
        raise KerasSamError(f"{expected}: {error}.") from error
    return Table([_Frame(name, frame, unnamed)])


def _frame_of(X: Any) -> tuple[pd.DataFrame, bool]:
    if isinstance(X, pd.DataFrame):
        return X, False
    if isinstance(X, Mapping):
        if any(isinstance(cells, str | bytes) for cells in X.values()):
            raise ValueError("each column must be a list, even for one row")
        if len({len(cells) for cells in X.values()}) > 1:
            raise ValueError("the columns differ in length")
        return pd.DataFrame({name: _series(cells) for name, cells in X.items()}), False
    rows = X if isinstance(X, pd.Series | np.ndarray) else list(X)
    if not isinstance(next(iter(rows), ""), dict | list | tuple | np.ndarray):
        return pd.DataFrame({"text": _series(rows)}), True
    frame = pd.DataFrame(list(rows), dtype=object)
    if list(frame.columns) == [0]:
        return frame.set_axis(["text"], axis=1), True
    return frame, False


def _series(cells: Any) -> pd.Series:
    if isinstance(cells, pd.Series):
        return cells.reset_index(drop=True)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM":
        return pd.Series(cells)
    return pd.Series(list(cells), dtype=object)


def _takes_any_name(source: Source, names: Sequence[str]) -> bool:
    return isinstance(source, _Frame) and source.unnamed and len(names) == 1


def _headers(source: Source, names: Sequence[str]) -> list[str]:
    if _takes_any_name(source, names):
        return source.columns
    spellings: dict[str, list[str]] = {}
    for header in source.columns:
        spellings.setdefault(folded(header), []).append(header)
    missing = [name for name in names if folded(name) not in spellings]
    if missing:
        close = difflib.get_close_matches(folded(missing[0]), spellings)
        near = suggestion(missing[0], source.columns) or "".join(
            f" Did you mean {quoted(spellings[key][0])}?" for key in close[:1]
        )
        raise KerasSamError(
            f"{source.name} has no column {listed(missing)}.{near} "
            f"Its columns are {listed(source.columns, 30)}."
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
