"""Telling the rows that a model learnt from new ones, whose scores alone can be trusted.

A row is known by its text. But a stock text, such as a merchant's name, comes again and again with
other values in the other columns, and there only the whole row tells.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from keras_sam.tables import Columns, Schema, text_fingerprints

# The extra: a Bloom filter of the stock texts and of all rows. One guess in 256 at a row's values
# matches by chance, so trying every value does not give them away.
STOCK_ROWS = "stock_rows"
_BYTES_A_KEY = 32


def stock_rows(chunks: Iterable[Columns], schema: Schema) -> dict[str, np.ndarray]:
    """The extras for a model that learnt these rows: none, unless some texts are stock."""
    pairs = [
        np.column_stack([text_fingerprints(columns, schema), _row_fingerprints(columns, schema)])
        for columns in chunks
    ]
    texts, rows = np.unique(np.vstack([np.zeros((0, 2), np.uint64), *pairs]), axis=0).T
    texts, counts = np.unique(texts, return_counts=True)
    if not (repeated := counts > 1).any():
        return {}
    # Where most rows have a stock text, one that came only once is a rare stock text.
    mostly = counts[repeated].sum() > counts.sum() / 2
    keys = np.concatenate([texts[repeated | mostly], rows])
    bits = np.zeros(len(keys) * _BYTES_A_KEY, np.uint8)
    np.bitwise_or.at(bits, *_places(keys, bits))
    return {STOCK_ROWS: bits}


class LearntRows:
    """Looks at rows chunk by chunk. `fingerprints` are those of the texts that the model learnt."""

    def __init__(self, schema: Schema, fingerprints: np.ndarray, extras: Mapping[str, Any]) -> None:
        self._schema, self._texts, self._bits = (
            schema,
            np.sort(fingerprints),
            extras.get(STOCK_ROWS),
        )
        self._marks: list[np.ndarray] = []

    def look_at(self, columns: Columns) -> Columns:
        texts = text_fingerprints(columns, self._schema)
        first, last = (np.searchsorted(self._texts, texts, side) for side in ("left", "right"))
        seen = (last > first) & (texts != 0)
        stock = matched = np.zeros_like(seen)
        if self._bits is not None:
            stock = seen & _holds(self._bits, texts)
            matched = stock & _holds(self._bits, _row_fingerprints(columns, self._schema))
        self._marks.append(np.array([seen, stock, matched]))
        return columns

    def found(self) -> np.ndarray:
        """Which of the rows so far. Matches that are few enough to be chance do not count."""
        seen, stock, matched = np.hstack(self._marks)
        by_chance = stock.sum() / (8 * _BYTES_A_KEY)
        return (seen & ~stock) | (matched & (matched.sum() > by_chance + 5 * np.sqrt(by_chance)))


def _row_fingerprints(columns: Columns, schema: Schema) -> np.ndarray:
    spelt = {name: np.array(list(map(str, columns[name])), object) for name in schema.columns}
    return text_fingerprints(spelt, Schema(schema.columns))


def _places(keys: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's byte, and its bit there."""
    return (keys // 8 % len(bits)).astype(np.intp), (1 << keys % 8).astype(np.uint8)


def _holds(bits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    places, masks = _places(keys, bits)
    return bits[places] & masks > 0
