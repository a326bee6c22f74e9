"""Parquet and Arrow files, a batch at a time and with their own types."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from keras_sam.cells import quoted
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.readers.streams import BLOCK, damaged
from keras_sam.tables.source import Source


class _Columnar(Source):
    def __init__(self, path: Path, split: str | None = None) -> None:
        """`split` is the part of a data set that the file holds, which becomes a column."""
        super().__init__(str(path))
        self._path, self._split = path, split
        with self._reading():
            schema = self._schema()
            self._fields = schema.names
            self.set_columns(names := self._flat(schema.empty_table()).column_names)
            self.columns = [name for name in names if name not in self.repeated]  # Read by name.
            about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
            features = about.get("info", {}).get("features", {})
            self._class_names = {name: _class_names(each) for name, each in features.items()}

    @abstractmethod
    def _schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batches(self, fields: list[str]) -> Iterator[pa.RecordBatch]: ...

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KerasSamError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError, AttributeError) as error:
            raise damaged(self._path, error) from error

    def _batch_rows(self, row_bytes: int) -> int:
        if row_bytes > 4 * limits.ROW_CHARACTERS:
            raise limits.too_long(f"A row of {self.name}")
        fitting = max(1, limits.CHUNK_CHARACTERS // max(row_bytes, 1))
        return min(fitting, limits.rows_per_chunk(len(self.columns)))

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        prefixes = {name[:i] for name in columns for i, c in enumerate(name + ".") if c == "."}
        rows = pd.RangeIndex(1)
        with self._reading():
            for batch in self._batches([field for field in self._fields if field in prefixes]):
                rows = pd.RangeIndex(rows.stop, rows.stop + batch.num_rows)
                table = self._flat(pa.Table.from_batches([batch]))
                cells = {i: self._series(table, name, rows) for i, name in enumerate(columns)}
                yield pd.DataFrame(cells, rows).set_axis(list(columns), axis=1)

    def _flat(self, table: pa.Table) -> pa.Table:
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        if self._split and "split" not in self._fields:
            return table.append_column("split", pa.repeat(self._split, table.num_rows))
        return table

    def _series(self, table: pa.Table, name: str, rows: pd.RangeIndex) -> pd.Series:
        cells = table[name]
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        cells.validate(full=True)
        if names := self._class_names.get(name):
            return pd.Series([_named(cell, names) for cell in cells.to_pylist()], rows, object)
        if cells.type in (pa.string(), pa.large_string()) and cells.nbytes > limits.ROW_CHARACTERS:
            row = pc.index(pc.greater(pc.utf8_length(cells), limits.ROW_CHARACTERS), True).as_py()
            if row >= 0:
                raise limits.too_long(f"{self.where(rows[row])}, column {quoted(name)}")
        # Arrow's own types keep a column of large integers exact when some are missing.
        return pd.Series(pd.arrays.ArrowExtensionArray(cells), rows)


class Parquet(_Columnar):
    def _schema(self) -> pa.Schema:
        return pq.read_schema(self._path)

    def _batches(self, fields: list[str]) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(self._path, buffer_size=BLOCK, pre_buffer=False) as file:
            # A group at a time, or the batches' boundaries could depend on the columns' types.
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                rows = self._batch_rows(group.total_byte_size // max(group.num_rows, 1))
                yield from file.iter_batches(rows, [index], fields, False)


class Arrow(_Columnar):
    def _table(self) -> pa.Table:
        """Mapped, so it takes no memory. Hugging Face writes a stream, and pandas a file."""
        file = pa.memory_map(str(self._path))
        open_ipc = pa.ipc.open_file if file.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream
        return open_ipc(file).read_all()

    def _schema(self) -> pa.Schema:
        return self._table().schema

    def _batches(self, fields: list[str]) -> Iterator[pa.RecordBatch]:
        for batch in self._table().to_batches():
            rows = self._batch_rows(batch.nbytes // max(batch.num_rows, 1))
            yield from (batch.select(fields)[at : at + rows] for at in range(0, len(batch), rows))


def _class_names(feature: Any) -> list[str] | None:
    """Those of a Hugging Face `ClassLabel`, or of a list of them."""
    inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    return (
        inner["names"] if isinstance(inner, dict) and inner.get("_type") == "ClassLabel" else None
    )


def _named(cell: Any, names: list[str]) -> Any:
    if isinstance(cell, list):
        return [_named(each, names) for each in cell]
    return None if cell is None or cell < 0 else names[cell]
