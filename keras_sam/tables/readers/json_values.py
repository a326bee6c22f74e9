"""JSON values from a stream.

The standard decoder accepts the NaN that Python writes, shows repeated keys, and lets us bound a
value before it is in memory and name its line. The streaming libraries do not.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from keras_sam.cells import quoted
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.readers.streams import TextFile

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1a\x1e]*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} appears twice")
    return record


class Scanner:
    """Decodes top-level values, or the items of a top-level array, through a sliding buffer."""

    def __init__(self, file: TextFile) -> None:
        self._path, self._blocks = file.path, file.blocks()
        self._decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode
        self._buffer, self._position, self._line = "", 0, 1

    def values(self, arrays_are_rows: bool) -> Iterator[tuple[int, int, Any]]:
        in_array = False
        while character := self._next_character():
            if character == ("]" if in_array else "[") and not arrays_are_rows:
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
            raise limits.too_long(
                f"The record at {self._where()}", "all rows in one object, not in JSON Lines,"
            )

    def _where(self) -> str:
        return f"{self._path}, line {self._line}"

    def _invalid(self, reason: str) -> KerasSamError:
        return KerasSamError(
            f"{self._where()}: the record is not valid JSON ({reason}). Fix or remove it."
        )
