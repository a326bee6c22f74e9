"""Python's X as a table."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Number
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_sam.cells import is_missing, plain
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.source import Source, folded
from keras_sam.tables.table import Table


class _Frame(Source):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        super().__init__(name)
        self.set_columns([str(column) for column in frame.columns.tolist()])
        self._frame = frame.set_axis(self.columns, axis=1).set_axis(range(1, len(frame) + 1))

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        frame = self._frame[list(columns)]
        step = limits.CHUNK_ROWS
        return (frame.iloc[start : start + step] for start in range(0, len(frame), step))


class _Sequence(_Frame):
    """Cells with no column name: documents, unless a Series turns out to be a frame's row."""

    def __init__(self, name: str, cells: Any) -> None:
        self._given = cells
        super().__init__(name, pd.DataFrame({"text": _column(cells)}))

    def with_text(self, names: Sequence[str]) -> Source:
        if _is_row(given := self._given, names):
            return _Frame(self.name, pd.DataFrame([given.tolist()], None, given.index, object))
        cells = (cell for cell in self._frame["text"] if not is_missing(cell))
        if isinstance(next(cells, ""), Number) and all(isinstance(cell, Number) for cell in cells):
            raise KerasSamError(
                f"{self.name} holds only numbers, but the model reads text. Pass the texts, or a "
                "DataFrame with all the model's columns."
            )
        return _Frame(self.name, self._frame.set_axis(names, axis=1)) if len(names) == 1 else self


def _is_row(cells: Any, names: Sequence[str]) -> bool:
    if not isinstance(cells, pd.Series) or len(cells) > limits.COLUMNS:
        return False
    return set(map(folded, names)) <= {folded(key) for key in cells.index if isinstance(key, str)}


def as_table(X: Any, name: str = "X") -> Table:
    """A DataFrame, a dict of columns, a list of records or a sequence of strings as a table."""
    if isinstance(X, Table):
        return X
    X = unwrapped(X)
    expected = f"{name} must be a DataFrame, a dict of columns or a list of strings"
    if isinstance(X, str | bytes | PurePath):
        raise KerasSamError(f"{expected}, not a single string or path. Put one text in a list.")
    if isinstance(X, set | frozenset) or hasattr(X, "toarray") or not np.iterable(X):
        raise KerasSamError(f"{expected}; received {type(X).__name__}.")
    try:
        return Table([_source(name, X)])
    except KerasSamError:
        raise
    except (TypeError, ValueError) as error:
        raise KerasSamError(f"{expected}: {error}.") from error


def unwrapped(data: Any) -> Any:
    """Arrow, polars, tensors and masked arrays as pandas or NumPy, with None where missing."""
    if isinstance(data, pd.DataFrame | pd.Series | pd.Index | list):
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), None, data.data.astype(object))  # type: ignore[call-overload]
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        if hasattr(data, "schema"):
            table = pa.table(data)
            columns = dict(enumerate(map(_from_arrow, table.columns)))
            return pd.DataFrame(columns).set_axis(table.column_names, axis=1)
        cells = data if isinstance(data, pa.Array) else pa.chunked_array(data)
        return _from_arrow(cells).rename(getattr(data, "name", None) or None)
    return data.to_pandas() if hasattr(data, "to_pandas") else plain(data)


def _from_arrow(cells: Any) -> pd.Series:
    """Through Python's own values, since `to_pandas` makes floats of whole numbers with gaps."""
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    if is_number:
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    return pd.Series(cells.to_pylist(), dtype=object)


def _source(name: str, X: Any) -> Source:
    if isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.dtype.names):
        return _Frame(name, X if isinstance(X, pd.DataFrame) else pd.DataFrame(X))
    if isinstance(X, Mapping):
        return _Frame(name, _frame_of_columns(X))
    rows = X if isinstance(X, pd.Series | np.ndarray) else list(X)
    first = unwrapped(next(iter(rows), ""))
    if isinstance(first, pd.DataFrame):
        return _Frame(name, pd.concat(map(unwrapped, rows)))
    is_row = isinstance(rows, pd.Series) and any(isinstance(cell, str) for cell in rows)
    if is_row or not isinstance(first, dict | list | tuple | np.ndarray | pd.Series):
        return _Sequence(name, rows)
    records = [dict(row) if isinstance(row, pd.Series) else plain(row) for row in rows]
    frame = pd.DataFrame(records, dtype=object)
    return _Sequence(name, frame[0]) if list(frame.columns) == [0] else _Frame(name, frame)


def _frame_of_columns(X: Mapping[Any, Any]) -> pd.DataFrame:
    columns = list(map(unwrapped, X.values()))
    if columns and all(isinstance(cells, Mapping) for cells in columns):  # From `to_dict()`.
        index = dict.fromkeys(key for cells in columns for key in cells)
        columns = [list(map(cells.get, index)) for cells in columns]
    if any(isinstance(c, str | bytes | Mapping) or not np.iterable(c) for c in columns):
        raise ValueError("each column must be a list, even for one row")
    if len(set(map(len, columns))) > 1:
        raise ValueError("the columns differ in length")
    if columns and len(columns[0]) < len(columns):  # One block costs less than many columns.
        cells = np.fromiter((plain(cell) for column in columns for cell in column), object)
        return pd.DataFrame(cells.reshape(len(columns), -1).T, columns=list(X), dtype=object)
    return pd.DataFrame(dict(zip(X, map(_column, columns), strict=True)))


def _column(cells: Any) -> pd.Series:
    if isinstance(cells, pd.Series):
        return cells.reset_index(drop=True)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM":
        return pd.Series(cells)
    return pd.Series(list(map(plain, cells)), dtype=object)
