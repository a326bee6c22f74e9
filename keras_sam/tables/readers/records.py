"""JSON Lines and JSON arrays, read one record at a time."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pandas as pd

from keras_sam.cells import quoted, text_of
from keras_sam.errors import KerasSamError
from keras_sam.progress import Progress
from keras_sam.tables import limits
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import Source

Record = dict[str, Any]
# A record's number in its file, its size in characters, and the record.
Located = tuple[int, int, Record]

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1a\x1e]*")


class Records(Source):
    """Flat records as a table. Any of them may bring a new key, so opening reads them all."""

    def __init__(self, name: str, records: Callable[[], Iterator[Located]]) -> None:
        super().__init__(name)
        self._records = records
        keys: Record = {}
        with Progress(f"Scanning {name}") as progress:
            for _, _, record in records():
                keys.update(dict.fromkeys(record))
                limits.check_columns(name, len(keys))
                progress.advance()
        if not keys:
            raise KerasSamError(f"{name} is empty.")
        self.set_columns(list(keys))

    def where(self, row: int) -> str:
        return f"{self.name}, record {row}"

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        rows = ((n, size, list(map(record.get, columns))) for n, size, record in self._records())
        return self.frames(rows, columns)


def json_records(file: TextFile) -> Iterator[Located]:
    """The file's records, with nested objects flattened to keys such as "votes.useful"."""
    values = _Scanner(file).values()
    first = list(islice(values, 2))
    if len(first) == 1 and (rows := _unwrapped(first[0][2])):
        line, size, _ = first[0]
        first = [(line, size // len(rows), row) for row in rows]
    for number, (line, size, value) in enumerate(chain(first, values), 1):
        where = f"{file.path}, line {line}"
        if isinstance(value, str):
            value = {"text": value}
        if not isinstance(value, dict):
            raise KerasSamError(
                f"{where} holds {quoted(value)}, which is not a record. Write each row as an "
                'object, such as {"text": "...", "label": "..."}.'
            )
        yield number, size, flattened(value, where)


def _unwrapped(value: Any) -> list[Record] | None:
    """The rows of a file that is one object: {"data": [...]}, or pandas' default layout."""
    if not isinstance(value, dict) or not value:
        return None
    members = list(value.values())
    if all(isinstance(m, dict) and all(map(str.isdigit, m)) for m in members):
        return [{name: cells.get(row) for name, cells in value.items()} for row in members[0]]
    lists = [m for m in members if isinstance(m, list) and m and isinstance(m[0], dict)]
    return lists[0] if len(lists) == 1 and "text" not in value else None


def flattened(record: Record, where: str, prefix: str = "", depth: int = 1) -> Record:
    if depth > limits.NESTING:
        raise limits.too_deep(where)
    flat: Record = {}
    for key, value in record.items():
        name = prefix + text_of(key)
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


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} appears twice")
    return record


class _Scanner:
    """Decodes top-level values, or the items of a top-level array, through a sliding buffer."""

    def __init__(self, file: TextFile) -> None:
        self._path, self._blocks = file.path, file.blocks()
        self._decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode
        self._buffer, self._position, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[int, int, Any]]:
        in_array = False
        while character := self._next_character():
            if character == ("]" if in_array else "["):
                in_array = not in_array
                self._position += 1
                continue
            value, end = self._value()
            yield self._line, end - self._position, value
            self._advance(end)
        if in_array:
            raise KerasSamError(f"{self._path} ends before its closing ]. It may be cut short.")

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._position, end)
        self._position = end

    def _refill(self) -> bool:
        block = next(self._blocks, "")
        if block:
            self._buffer, self._position = self._buffer[self._position :] + block, 0
        return bool(block)

    def _next_character(self) -> str:
        skipped = 0
        while True:
            gap = _BETWEEN_VALUES.match(self._buffer, self._position)
            assert gap is not None
            if (skipped := skipped + len(gap[0])) > limits.ROW_CHARACTERS:
                raise limits.too_long(f"The blank space at {self._where()}")
            self._advance(gap.end())
            if self._position < len(self._buffer) or not self._refill():
                return self._buffer[self._position : self._position + 1]

    def _value(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = self._decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # Only a value that runs to the end of the buffer may be whole after a refill.
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                self._check_length(len(self._buffer) if cut else 0)
                if not (cut and self._refill()):
                    raise self._invalid(error.msg.removesuffix(" at").lower()) from error
            except RecursionError:
                raise limits.too_deep(self._where()) from None
            except ValueError as error:
                raise self._invalid(str(error)[:80]) from error
            else:
                self._check_length(end)
                return value, end

    def _check_length(self, end: int) -> None:
        if end - self._position > limits.ROW_CHARACTERS:
            raise limits.too_long(f"The record at {self._where()}")

    def _where(self) -> str:
        return f"{self._path}, line {self._line}"

    def _invalid(self, reason: str) -> KerasSamError:
        return KerasSamError(
            f"{self._where()}: the record is not valid JSON ({reason}). Fix or remove it."
        )
