"""Chosen rows of a table, in an order of our own, as the files that the commands write."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.tables import Table

_ROWS_AT_ONCE = 50_000  # The table is read once for each such share, which bounds memory.
_DECIMALS = 6


def listed_rows(
    table: Table,
    positions: np.ndarray,
    kept: Sequence[str],
    ours: Mapping[str, Any],
    label_column: Any = None,
) -> Iterator[pd.DataFrame]:
    """`row` (from 1), the `kept` columns, then `ours`, which hold a value for each position.

    A kept column that has one of our names gets the prefix `input_`.
    """
    added = pd.DataFrame({"row": positions + 1} | dict(ours))
    added = added.astype(dict.fromkeys(added.select_dtypes("float32"), float)).round(_DECIMALS)
    kept = [name for name in kept if not name == label_column == "label"]  # Ours says the same.
    names = []
    for name in kept:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    for start in range(0, max(len(positions), 1), _ROWS_AT_ONCE):
        share = added[start : start + _ROWS_AT_ONCE].reset_index(drop=True)
        cells = cells_at(table, positions[start : start + _ROWS_AT_ONCE], kept)
        parts = [share[["row"]], cells.set_axis(names, axis=1), share.drop(columns="row")]
        yield pd.concat(parts, axis=1)


def cells_at(table: Table, positions: np.ndarray, columns: Sequence[str]) -> pd.DataFrame:
    """The cells as given, in the order of `positions`."""
    if not len(positions) or not columns:
        return pd.DataFrame(index=range(len(positions)), columns=list(columns))
    frames = [chunk.frame for chunk in table.located_chunks(columns, np.sort(positions))]
    return pd.concat(frames).iloc[np.argsort(np.argsort(positions))].reset_index(drop=True)
