"""JSON Lines and JSON arrays, read one record at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from keras_sam.cells import listed, quoted, text_of
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import Progress
from keras_sam.tables import limits
from keras_sam.tables.readers.rows import Row, RowSource, Spool
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import folded, part_named_in

Record = dict[str, Any]
# A record's number in its file, its size in characters, and the record.
Located = tuple[int, int, Record]
_BETWEEN_VALUES = re.compile(r"[\s,\x1a\x1e]*")


class Records(RowSource):
    """Flat records as a table. Any of them may bring a new key, so opening reads them all."""

    def __init__(self, name: str, records: Iterable[Located], spool: Spool) -> None:
        super().__init__(name)
        self._records: Iterable[Located] = records
        self.set_columns(self._keys(spool))
        if not self.columns:
            raise KerasSamError(f"{name} is empty.")

    def _keys(self, spool: Spool) -> list[str]:
        self.keep_rows(spool)
        keys: Record = {}
        with Progress(f"Scanning {self.name}") as progress:
            for _, _, record in self._kept or ():
                keys.update(dict.fromkeys(record))
                limits.check_columns(self.name, len(keys))
                progress.advance()
        return list(keys)

    def where(self, row: int) -> str:
        return f"{self.name}, record {row}"

    def rows(self) -> Iterator[Row]:
        return iter(self._records)

    def picked(self, rows: Iterable[Row], columns: Sequence[str]) -> Iterator[Row]:
        return ((number, size, list(map(record.get, columns))) for number, size, record in rows)


class LiveRecords(Records):
    """Its columns are the first record's keys, and `optional`, which later ones may bring."""

    is_live = True

    def __init__(self, file: TextFile, optional: Sequence[str], spool: Spool) -> None:
        self._optional = optional
        super().__init__(str(file.path), json_records(file), spool)

    def _keys(self, spool: Spool) -> list[str]:
        first = list(islice(self._records, 1))
        self._records = chain(first, self._records)
        keys = [key for _, _, record in first for key in record]
        known = set(map(folded, keys))
        if absent := [name for name in self._optional if folded(name) not in known]:
            warn(f"{self.where(1)} has no {listed(absent)}. Where absent, that counts as missing.")
        return keys + absent


def json_records(file: TextFile) -> Iterator[Located]:
    """The file's records, with nested objects flattened to keys such as "votes.useful"."""
    values = _json_values(file)
    first = list(islice(values, 1))
    if first and (rows := _unwrapped(first[0][2], str(file.path))):
        size = first[0][1]
        second = list(islice(values, 1))
        first = first + second if second else [(0, size // len(rows), row) for row in rows]
    for number, (line, size, value) in enumerate(chain(first, values), 1):
        where = f"{file.path}, line {line}" if line else f"{file.path}, record {number}"
        yield number, size, flattened(_record(value, where), where)


def _record(value: Any, where: str) -> Record:
    if isinstance(value, list):
        return {str(position): cell for position, cell in enumerate(value, 1)}
    if not isinstance(value, str | dict):
        raise KerasSamError(
            f"{where} holds {quoted(value)}, which is not a record. Write each row as an "
            'object, such as {"text": "...", "label": "..."}.'
        )
    return {"text": value} if isinstance(value, str) else value


def _json_values(file: TextFile) -> Iterator[tuple[int, int, Any]]:
    """Each with its line, if it has one to itself, and its size. Only JSON Lines can stream."""
    start = file.start()
    has_a_row_to_a_line = re.match(r"\s*(\{.*\},?\s*\n|\[.*\]\s*\n\s*\[)", start)
    has_a_long_row = ".jsonl" in file.path.suffixes and re.fullmatch(r"\{.*", start)
    if has_a_row_to_a_line or has_a_long_row or file.is_live:
        for number, line in enumerate(file.lines(), 1):
            yield from ((number, len(line), value) for value in _decoded(line, file, number))
        return
    if len(text := file.start(limits.JSON_CHARACTERS + 2)) > limits.JSON_CHARACTERS:
        raise KerasSamError(
            f"{file.path} is past the limit of {limits.JSON_CHARACTERS:,} characters for one JSON "
            "document. Save it as JSON Lines, with one record to a line."
        )
    rows = [r for v in _decoded(text, file, 1) for r in (v if isinstance(v, list) else [v])]
    yield from ((0, len(text) // len(rows), row) for row in rows)


def _decoded(text: str, file: TextFile, line: int) -> Iterator[Any]:
    end = 0
    try:
        while (start := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = _DECODER.raw_decode(text, start)
            yield value
    except RecursionError:
        raise limits.too_deep(f"{file.path}, line {line}") from None
    except ValueError as error:
        line += text.rstrip().count("\n", 0, getattr(error, "pos", 0))
        reason = getattr(error, "msg", str(error)[:80]).removesuffix(" at")
        raise KerasSamError(
            f"{file.path}, line {line}: the record is not valid JSON ({reason}), or is cut short. "
            "Fix or remove it."
        ) from error


def _object(pairs: list[tuple[str, Any]]) -> Record:
    if len(record := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} appears twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _unwrapped(value: Any, where: str) -> list[Any] | None:
    """The rows of a file that is one object: pandas' layouts, {"data": ...} or {"train": ...}."""
    if not isinstance(value, dict) or not value:
        return None
    members = list(value.values())
    if all(isinstance(m, dict) and all(map(str.isdigit, m)) for m in members):
        return [{name: cells.get(row) for name, cells in value.items()} for row in members[0]]
    if all(map(str.isdigit, value)) and all(isinstance(m, dict) for m in members):
        return members
    lists = {key: m for key, m in value.items() if isinstance(m, list) and m}
    tables = {key: m for key, m in lists.items() if all(isinstance(r, dict | list) for r in m)}
    if "columns" in lists and "data" in tables and value.keys() <= {"columns", "index", "data"}:
        names = list(map(text_of, lists["columns"]))
        if {len(row) for row in tables["data"]} == {len(names)} == {len(set(names))}:
            return [dict(zip(names, row, strict=True)) for row in tables["data"]]
    if tables and all(map(part_named_in, tables)):
        parts = {key: part_named_in(key) for key in tables}
        return [{"split": parts[key]} | _record(r, where) for key in tables for r in tables[key]]
    wrapped = [rows for rows in tables.values() if isinstance(rows[0], dict)]
    if len(wrapped) == 1 and "text" not in value:
        return wrapped[0]
    if len(lists) == len(value) and len(set(map(len, members))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*members, strict=True)]
    return None


def flattened(record: Record, where: str, prefix: str = "", depth: int = 1) -> Record:
    if depth > limits.NESTING:
        raise limits.too_deep(where)
    flat: Record = {}
    for key, value in record.items():
        name = prefix + text_of(key)
        if isinstance(value, str) and len(value) > limits.ROW_CHARACTERS:
            raise limits.too_long(where)
        if isinstance(value, list):
            _check_depth(value, where, depth)
        cells = flattened(value, where, name + ".", depth + 1) if type(value) is dict else None
        for column, cell in ((name, value),) if cells is None else cells.items():
            if column in flat:
                raise KerasSamError(f"{where} has the key {quoted(column)} twice. Rename one.")
            flat[column] = cell
    return flat


def _check_depth(level: list[Any], where: str, depth: int) -> None:
    for _ in range(depth, limits.NESTING):
        inner = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := list(chain.from_iterable(inner))):
            return
    raise limits.too_deep(where)
