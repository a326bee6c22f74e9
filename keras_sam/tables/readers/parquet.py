"""Parquet files, a batch at a time and with their own types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from keras_sam.cells import quoted
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.readers.streams import BLOCK, damaged
from keras_sam.tables.source import Source


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path
        with self._open() as file:
            self._fields = file.schema_arrow.names
            self.set_columns(names := _flat(file.schema_arrow.empty_table()).column_names)
            self.columns = [name for name in names if name not in self.repeated]  # Read by name.
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
        if row_bytes > 4 * limits.ROW_CHARACTERS:
            raise limits.too_long(f"A row of {path}")
        fitting = max(1, limits.CHUNK_CHARACTERS // max(row_bytes, 1))
        self._batch_rows = min(fitting, limits.rows_per_chunk(len(self.columns)))

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self._path, buffer_size=BLOCK, pre_buffer=False) as file:
                yield file
        except KerasSamError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(self._path, error) from error

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        prefixes = {name[:i] for name in columns for i, c in enumerate(name + ".") if c == "."}
        fields = [field for field in self._fields if field in prefixes]
        start = 1
        with self._open() as file:
            # A group at a time, or the batches' boundaries could depend on the columns' types.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(self._batch_rows, [group], fields, False):
                    rows = pd.RangeIndex(start, start + batch.num_rows)
                    start = rows.stop
                    table = _flat(pa.Table.from_batches([batch]))
                    cells = {i: self._series(table, name, rows) for i, name in enumerate(columns)}
                    yield pd.DataFrame(cells, rows).set_axis(list(columns), axis=1)

    def _series(self, table: pa.Table, name: str, rows: pd.RangeIndex) -> pd.Series:
        cells = table[name]
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        cells.validate(full=True)
        if cells.type in (pa.string(), pa.large_string()) and cells.nbytes > limits.ROW_CHARACTERS:
            row = pc.index(pc.greater(pc.utf8_length(cells), limits.ROW_CHARACTERS), True).as_py()
            if row >= 0:
                raise limits.too_long(f"{self.where(rows[row])}, column {quoted(name)}")
        # Arrow's own types keep a column of large integers exact when some are missing.
        return pd.Series(pd.arrays.ArrowExtensionArray(cells), rows)


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
