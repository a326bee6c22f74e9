"""From the cells of a label column, or Python's y, to the numbers that a regression learns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells.conventions import Fitted, UnreadableError
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.in_memory import as_table, unwrapped
from keras_sam.tables.table import Chunk, Table

TARGET = "(target)"  # Its key among a schema's readers, whatever its column is called.
_ONE_NUMBER = "a regression predicts one number for each row. Train a model for each column."
_FEWEST_STEPS = 4  # of float32 between the least and the greatest value


class ValueCells:
    """Collects each row's number, or NaN. It stands in for `LabelCells`."""

    def __init__(
        self,
        subject: str,
        table: Table,
        names: Sequence[str],
        fitted: Fitted | None = None,
        learning: bool = True,
    ) -> None:
        if len(names) > 1:
            raise KerasSamError(f"--label names {len(names)} columns, but {_ONE_NUMBER}")
        self.subject, self._name = subject, names[0]
        self.column, self._parts = (
            table.numbers(names[0], fitted, learning),
            [np.zeros(0)],
        )

    def add(self, cells: Any, chunk: Chunk) -> None:
        try:
            values = chunk.numbers([self.column])[0]
        except UnreadableError as error:
            raise KerasSamError(
                f"{error.fault}, but a regression needs one. Fix the cell, or predict classes: "
                "leave out --task regression, or use DocumentClassifier."
            ) from None
        if (huge := np.abs(values) > limits.NUMBER).any():
            raise KerasSamError(
                f"{chunk.cell(self._name, int(huge.argmax()))}, past the limit of "
                f"{limits.NUMBER:.0e} for a target. Fix the cell, or use a larger unit."
            )
        self._parts.append(values)

    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.encode())

    def encode(self, task: Any = None) -> np.ndarray:
        return np.concatenate(self._parts)


def values_from(
    y: Any, subject: str = "y", fitted: Fitted | None = None, learning: bool = True
) -> ValueCells:
    """Python's y, read as a column of a table is."""
    y = unwrapped(y)
    if isinstance(y, str | bytes | dict | set) or not (np.iterable(y) or hasattr(y, "__array__")):
        raise KerasSamError(
            f"{subject} should be a 1d array, with a number for each row; received "
            f"{type(y).__name__}."
        )
    cells = np.asarray(y if hasattr(y, "__array__") else list(y), object)
    if cells.shape[1:] not in ((), (1,)) or not cells.ndim:
        raise KerasSamError(f"{subject} has the shape {cells.shape}, but {_ONE_NUMBER}")
    table = as_table(pd.DataFrame({"target": cells.ravel()}).infer_objects(), subject)
    values = ValueCells(subject, table, ["target"], fitted, learning)
    for chunk in table.located_chunks(["target"]):
        values.add(None, chunk)
    return values


def check_values(values: np.ndarray, subject: str) -> None:
    """That the training rows' targets, of which some may be missing, have something to teach."""
    values = values[~np.isnan(values)]
    if not len(values):
        raise KerasSamError(f"{subject} has no numbers to learn from. Fill in some rows.")
    least, greatest = values.min(), values.max()
    if least == greatest:
        rows = "1 sample" if len(values) == 1 else "every training row"
        raise KerasSamError(
            f"{subject} is constant: it is {least:g} in {rows}. Training needs at least two "
            "different values."
        )
    size = max(-least, greatest, 1 / limits.NUMBER)
    if greatest - least < _FEWEST_STEPS * float(np.spacing(np.float32(size))):
        raise KerasSamError(
            f"{subject} varies only by {greatest - least:g} around {least:g}, which a model's "
            "seven digits cannot show. Subtract a constant, or use a smaller unit."
        )
