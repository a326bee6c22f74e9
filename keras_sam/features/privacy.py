"""What a model may keep of its training rows: nothing that points to one of them."""

import math
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from keras_sam.tables import Columns, Schema

LEAST_ROWS = 2  # that must share a word, a word pair or a category
CROWD = 10  # rows: what so many share is no longer one person's
_SLOTS = 1 << 24
_SHORT_BYTES, _OFTEN = 32, 3
_DIGITS = re.compile(rb"[0-9]+")
_IDENTIFIER = re.compile(r".@|\d{6}|\d{3}[.,:/]\d{3}[.,:/]\d")
_NEIGHBOURS = 2  # on each side, among which a quantile hides


class Copies:
    """Tells a new row from a copy of an earlier one, in 16 MB.

    Rarely, two rows share a slot, and the second passes for a copy, which is the safe mistake.
    """

    def __init__(self) -> None:
        self._seen = np.zeros(_SLOTS, np.uint8).data

    def is_new(self, key: int, short: bool, often: int = _OFTEN) -> bool:
        """A short text that comes `often`, such as "not bad", has several writers."""
        seen = self._seen[key % _SLOTS]
        self._seen[key % _SLOTS] = min(seen + 1, CROWD)
        return not seen or (short and seen + 1 >= often)

    def is_new_text(self, cells: Iterable[str | bytes]) -> bool:
        text = essence(cells)
        return self.is_new(zlib.crc32(text), len(text) <= _SHORT_BYTES)

    def new_rows(self, columns: Columns, schema: Schema) -> np.ndarray:
        """Which rows differ from all earlier ones in their text or in another column."""
        texts = map(essence, zip(*(columns[name] for name in schema.text), strict=True))
        rows = len(columns[schema.text[0]])
        numbers = np.empty((rows, len(schema.numeric)), np.float32)
        for index, name in enumerate(schema.numeric):
            numbers[:, index] = columns[name]
        cells = [columns[name] for name in (*schema.categorical, *schema.dates)]
        new = np.zeros(rows, bool)
        for row, text in enumerate(texts):
            short = len(text) <= _SHORT_BYTES
            others = "\0".join(column[row] for column in cells).encode(errors="replace")
            key = zlib.crc32(text + others + numbers[row].tobytes())
            new[row] = self.is_new(key, short, often=CROWD)
        return new


def essence(cells: Iterable[str | bytes]) -> bytes:
    """A row's text without what copies differ in: case, spacing, and a ticket number or two."""
    parts = (c if isinstance(c, bytes) else c.lower().encode(errors="replace") for c in cells)
    text = b" ".join(parts).lower()
    bare = text.translate(None, b"0123456789")
    words = max(text.count(b" ") + 1, len(text) // 8)
    # There are no more numbers than digits, which are far quicker to count.
    digits = len(text) - len(bare)
    if are_incidental(digits, words) or are_incidental(len(_DIGITS.findall(text)), words):
        text = bare
    return text.translate(None, b" \t\r\n")


def are_incidental(numbers: Any, words: Any) -> Any:
    """Whether a text is more than its numbers."""
    return 2 * numbers < words


def rows_needed(word: str) -> int:
    """One customer may write twice, so an address or an account number needs more rows."""
    return CROWD if len(word) > 5 and _IDENTIFIER.search(word) else LEAST_ROWS


def round_quantiles(values: np.ndarray, shares: Sequence[float] | np.ndarray) -> np.ndarray:
    """A round number near each quantile, which is never the value of just one row.

    Shares 0 and 1 give numbers near the ends, which a few values may pass. Nothing decreases.
    """
    ordered = np.sort(values).astype(np.float64)
    last, reach = len(ordered) - 1, max(_NEIGHBOURS, len(ordered) // 400)
    found = []
    for share in shares:
        start = max(min(round(share * last) - reach, last - 2 * reach), 0)
        low, high = ordered[start], ordered[min(start + 2 * reach, last)]
        # The outermost value may be a lone giant, whose size must not show.
        if last >= 2 * reach:
            low, high = max(low, ordered[1]), min(high, ordered[last - 1])
        middle = ordered[round(share * last)]
        found.append(
            middle if _rows_with(middle, ordered) > reach else _roundest(low, high, ordered)
        )
    return np.maximum.accumulate(found)


def _roundest(low: float, high: float, ordered: np.ndarray) -> float:
    """The number of fewest digits from `low` to `high` that is not one row's value."""
    if low == high and _rows_with(low, ordered) > 1:
        return low
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    exponent = math.floor(math.log10(max(abs(low), abs(high))))
    while True:
        step = 10.0**exponent
        nearest = round((low + high) / 2 / step)
        for multiple in (nearest, nearest - 1, nearest + 1):
            number = float(f"{multiple}e{exponent}")
            if low <= number <= high and _rows_with(number, ordered) != 1:
                return number
        if step < np.spacing(max(abs(low), abs(high))):
            return number
        exponent -= 1


def _rows_with(number: float, ordered: np.ndarray) -> int:
    """Columns are float32, so 19.99 may stand there as 19.98999977."""
    low, high = sorted((number, float(np.float32(min(max(number, -3e38), 3e38)))))
    return int(ordered.searchsorted(high, "right") - ordered.searchsorted(low, "left"))
