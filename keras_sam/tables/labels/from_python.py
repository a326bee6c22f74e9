"""Python's y."""

from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import SEQUENCES, plain, values_of
from keras_sam.errors import KerasSamError
from keras_sam.tables.in_memory import unwrapped
from keras_sam.tables.labels.collecting import LabelCells
from keras_sam.tasks import Classification, MultiLabel


def label_cells(y: Any) -> list[Any]:
    """A y that is not a 0/1 matrix, as one cell for each row."""
    y = unwrapped(y)
    if isinstance(y, str | bytes | dict | set) or not np.iterable(y) or hasattr(y, "toarray"):
        raise KerasSamError(f"y must hold a label for each row; received {type(y).__name__}.")
    if isinstance(y, pd.DataFrame):
        y = y.iloc[:, 0]
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    return list(map(plain, values_of(y) if isinstance(y, pd.Series) else y))


def label_matrix(y: Any) -> tuple[np.ndarray, MultiLabel] | None:
    """The targets and classes of a y that is a 0/1 matrix, or None for any other y."""
    y = unwrapped(y)
    if isinstance(y, list | tuple) and y and all(isinstance(row, SEQUENCES) for row in y):
        marks = all(not isinstance(row, set) and all(m in (0, 1) for m in row) for row in y)
        if not marks or len(set(map(len, y))) > 1:
            return None
        y = np.array(y)
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return None
    is_sparse = hasattr(y, "toarray")
    matrix = y.toarray() if is_sparse else np.asarray(y)
    if pd.isna(matrix).any() or not ((matrix == 0) | (matrix == 1)).all():
        raise KerasSamError(
            f"y has {shape[1]} columns, so it must hold only 0 and 1. For one label a row, pass "
            "one column; for several, a 0/1 matrix or a list of label lists."
        )
    classes: tuple[Any, ...] = tuple(range(shape[1]))
    form = "sparse" if is_sparse else "matrix"
    if isinstance(y, pd.DataFrame):
        classes, form = tuple(c if isinstance(c, int) else str(c) for c in y.columns), "frame"
    return matrix.astype(np.uint8), MultiLabel(classes, tuple(map(str, classes)), form=form)


def targets_for(
    y: Any, task: Classification, widen: bool = False
) -> tuple[np.ndarray, np.ndarray, Classification]:
    """y as the targets of a known task, which rows have an answer, and the task, widened or not."""
    given = None if isinstance(y, list | tuple) else label_matrix(y)
    if given is None:
        cells = LabelCells("y", task=task)
        cells.add(label_cells(y))
        task = cells.widened(task) if widen else task
        return cells.encode(task), cells.labelled(), task
    matrix, own = given
    if not isinstance(task, MultiLabel) or own.width != task.width:
        kind = "labels" if task.multi_label else "classes, one to a row"
        raise KerasSamError(
            f"y is a matrix of {own.width} columns, but the model has {task.width} {kind}. Pass y "
            "in the form used for training."
        )
    if own.form == "frame" and task.form in ("frame", "lists"):
        matrix = matrix[:, [own.index(name) for name in task.names]]
    return matrix, np.ones(len(matrix), bool), task


def encode_labels(y: Any, task: Classification) -> np.ndarray:
    """int32 (n,), or uint8 (n, k) if multi-label."""
    return targets_for(y, task)[0]
