"""Tables to CSV, JSON Lines, Parquet and xlsx, a chunk at a time."""

import csv
import datetime
import json
import math
import operator
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pyarrow as pa

from keras_sam.cells import counted, json_form, quoted, text_of, values_of
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file
from keras_sam.progress import note
from keras_sam.tables.formulas import escaped
from keras_sam.tables.limits import EXCEL_ROWS
from keras_sam.tables.predictions import DECIMALS, PROBABILITY_COLUMNS

Frames = Iterable[pd.DataFrame]

_EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_WHOLE = 16_384, 32_767, 10**15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_ARROW_ERRORS = (pa.ArrowException, OverflowError, UnicodeError, TypeError)


def write_table(chunks: Frames, path: Path | None, *, overwrite: bool, kind: str = "csv") -> None:
    """Write in the format of the path's suffix, or for None as `kind` on standard output."""
    if path is None:
        _print(_json_blocks(chunks) if kind == "jsonl" else _csv_blocks(chunks, ","))
        return
    write = writer_for(path)
    with atomic_file(path, overwrite=overwrite) as draft:
        write(chunks, draft)


def writer_for(path: Path) -> Callable[[Frames, Path], None]:
    if write := _WRITERS.get(Path(path).suffix.lower()):
        return write
    raise KerasSamError(f"Cannot write {path}: end the name with one of {', '.join(_WRITERS)}.")


def _columns(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy them for every column.
    return ((str(name), column) for name, column in frame.items())


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*(values_of(column) for _, column in _columns(frame)), strict=True)


def _csv_blocks(chunks: Frames, delimiter: str) -> Iterator[str]:
    # The writer quotes either half of its own line end, so that is shortened only afterwards.
    lines, changed = SimpleNamespace(write=lambda line: line[:-2] + "\n"), 0
    line_of = csv.writer(lines, delimiter=delimiter).writerow
    # Quotes keep a row of empty cells from passing for a blank line.
    quoted_line_of = csv.writer(lines, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerow
    for number, frame in enumerate(chunks):
        fixed, columns = set(frame.attrs.get(PROBABILITY_COLUMNS, ())), []
        for name, column in _columns(frame):
            if name in fixed:
                columns.append([f"{value:.{DECIMALS}f}" for value in column.tolist()])
                continue
            texts = list(map(text_of, values_of(column)))
            columns.append(list(map(escaped, texts)))
            changed += sum(map(operator.ne, texts, columns[-1]))
        header = [] if number else [[escaped(text_of(name)) for name in frame.columns]]
        rows = (*header, *zip(*columns, strict=True))
        yield "".join((line_of if any(row) else quoted_line_of)(row) for row in rows)
    if changed:
        note(
            f"{counted(changed, 'cell')} that a spreadsheet would run as a formula got a leading "
            "apostrophe. The formats .jsonl, .parquet and .xlsx change nothing."
        )


def _print(blocks: Iterable[str]) -> None:
    for block in blocks:
        sys.stdout.write(block)
        sys.stdout.flush()


def _write_csv(chunks: Frames, path: Path, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(_csv_blocks(chunks, delimiter))


def _json_blocks(chunks: Frames) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=json_form).encode
    for frame in chunks:
        names = list(map(str, frame.columns))
        rows = ((str(cell) if _is_infinite(cell) else cell for cell in row) for row in _rows(frame))
        yield "".join(encode(dict(zip(names, cells, strict=True))) + "\n" for cells in rows)


def _write_json_lines(chunks: Frames, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        stream.writelines(_json_blocks(chunks))


def _is_infinite(value: Any) -> bool:
    return isinstance(value, float) and math.isinf(value)


def _write_parquet(chunks: Frames, path: Path) -> None:
    import pyarrow.parquet as pq

    # A column's type is known only after its last chunk, so the chunks wait on disk.
    types: dict[str, pa.DataType] = {}
    sizes = []
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for frame in chunks:
            table = pa.table({name: _arrow(column) for name, column in _columns(frame)})
            for field in table.schema:
                types[field.name] = _common_type(types.get(field.name, field.type), field.type)
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as stream:
                stream.write_table(table)
            sizes.append(spool.write(sink.getvalue()))
        spool.seek(0)
        with pq.ParquetWriter(path, pa.schema(types)) as writer:
            for size in sizes:
                table = pa.ipc.open_stream(spool.read(size)).read_all()
                writer.write_table(pa.table({n: _cast(table[n], t) for n, t in types.items()}))


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except _ARROW_ERRORS:
        return _arrow_text(values_of(column))


def _arrow_text(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else text_of(value) for value in values], pa.string())


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"cell": kind}) for kind in (first, second)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except _ARROW_ERRORS:
        return pa.string()


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> Any:
    if kind == pa.string() and cells.type != kind:
        return _arrow_text(cells.to_pylist())
    return cells.cast(kind, safe=False)


def _write_xlsx(chunks: Frames, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    written = 0

    def cell_for(value: Any) -> Any:
        if _excel_holds(value):
            return value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text_of(value))
        if len(text) > _EXCEL_CHARACTERS:
            raise _past_excel(f"{_EXCEL_CHARACTERS:,} characters in a cell ({quoted(text)})")
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # Or text that starts with = would become a formula.
        return cell

    try:
        for frame in chunks:
            header = [] if written else [tuple(frame.columns)]
            written += len(header) + len(frame)
            if written > EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
                raise _past_excel(f"{EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns")
            for row in (*header, *_rows(frame)):
                sheet.append([cell_for(value) for value in row])
    finally:
        book.save(path)  # Also the only way to have openpyxl remove its temporary file.


def _excel_holds(value: Any) -> bool:
    if isinstance(value, int | float | Decimal):
        return -_EXCEL_WHOLE < value < _EXCEL_WHOLE
    return value is None or (
        isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
    )


def _past_excel(limit: str) -> KerasSamError:
    return KerasSamError(f"An xlsx file holds at most {limit}. Write .csv or .parquet instead.")


_WRITERS: dict[str, Callable[[Frames, Path], None]] = {
    ".csv": partial(_write_csv, delimiter=","),
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
