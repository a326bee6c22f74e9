"""From the cells of a label column, or Python's y, to classes and targets."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from keras_sam.cells import (
    SEQUENCES,
    category_of,
    counted,
    listed,
    quoted,
    text_of,
    trimmed,
    values_of,
)
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import note
from keras_sam.tables import limits
from keras_sam.tasks import Classification, MultiLabel, classification_task

_ROWS_TO_JUDGE_DISTINCT = 30
_NEARLY_ALL = 0.8
_DECIMAL = re.compile(r"[-+]?\d+(\.\d+)?")


class LabelCells:
    """Collects each row's labels as numbers into a list of the distinct spellings."""

    def __init__(self, subject: str, separator: str | None = None) -> None:
        self.subject, self.separator = subject, separator
        self.multi_label = separator is not None
        self._codes: dict[tuple[type, Any], int] = {}
        self._labels, self._counts = array("i"), array("i")

    def __len__(self) -> int:
        return len(self._counts)

    def add(self, cells: Iterable[Any]) -> None:
        for cell in cells:
            if isinstance(cell, SEQUENCES):
                self.multi_label, labels = True, cell
            elif self.separator and isinstance(cell, str):
                labels = [label.strip() for label in cell.split(self.separator)]
            else:
                labels = (cell,)
            codes = [code for label in labels if (code := self._code(label)) >= 0]
            self._labels.extend(codes)
            self._counts.append(len(codes))

    def _code(self, label: Any) -> int:
        if isinstance(label, np.generic):
            label = label.item()
        if type(label) not in (str, int, float, bool):
            label = text_of(label)
        key = (type(label), label)  # The type keeps True apart from 1.
        if key not in self._codes:
            if not trimmed(label):
                return -1
            self._check_room(label)
            self._codes[key] = len(self._codes)
        return self._codes[key]

    def _check_room(self, label: Any) -> None:
        if len(text_of(label)) > limits.LABEL_CHARACTERS:
            raise KerasSamError(
                f"{self.subject} holds {quoted(label)}, past the limit of "
                f"{limits.LABEL_CHARACTERS:,} characters for a label. Is it the right column?"
            )
        # Spellings may outnumber classes, so the exact limit waits for `learn`.
        if len(self._codes) > 3 * limits.CLASSES:
            raise self._too_many()

    def _too_many(self) -> KerasSamError:
        return KerasSamError(
            f"{self.subject} has more distinct values than the limit of {limits.CLASSES:,} "
            "classes. Check that it is the right column, or merge the rare classes."
        )

    def labelled(self) -> np.ndarray:
        """Which rows are examples. In a multi-label task, having no label is an answer."""
        return (np.array(self._counts) > 0) | self.multi_label

    def learn(self, visible: np.ndarray, *, natural_order: bool) -> Classification:
        """The classes of the rows where `visible` is true."""
        codes = np.array(self._labels)[np.repeat(visible, self._counts)]
        values = [value for _, value in self._codes]
        spellings: dict[str, list[Any]] = {}
        for code in np.unique(codes):
            spellings.setdefault(category_of(values[code]), []).append(values[code])
        self._check_classes(list(spellings), len(codes))
        self._report_spellings(spellings)
        chosen = [min(same, key=lambda value: len(trimmed(value))) for same in spellings.values()]
        kinds = set(map(type, chosen))
        classes: list[Any]
        if kinds in ({int}, {bool}, {float}, {int, float}):
            chosen.sort()
            classes = [float(value) for value in chosen] if float in kinds else chosen
        else:
            classes = chosen = sorted(map(trimmed, chosen))
            if natural_order and all(map(_DECIMAL.fullmatch, classes)):
                classes.sort(key=float)
        names = tuple(map(trimmed, chosen))
        return classification_task(classes, names, self.multi_label, self.separator or ";")

    def _check_classes(self, names: list[str], count: int) -> None:
        if not names:
            raise KerasSamError(f"{self.subject} has no labels to learn from. Label some rows.")
        if len(names) == 1:
            raise KerasSamError(
                f"{self.subject} has only one class, {quoted(names[0])}. Training needs examples "
                "of at least two."
            )
        if count >= _ROWS_TO_JUDGE_DISTINCT and len(names) > _NEARLY_ALL * count:
            raise KerasSamError(
                f"{self.subject} has {len(names):,} distinct values among {count:,}, so it looks "
                "like an identifier or a measurement. Choose a column of classes, or bin this one."
            )
        if len(names) > limits.CLASSES:
            raise self._too_many()

    def _report_spellings(self, spellings: dict[str, list[Any]]) -> None:
        merged = [
            value
            for same in spellings.values()
            if len(set(map(text_of, same))) > 1 or text_of(same[0]) != trimmed(same[0])
            for value in same
        ]
        if merged:
            note(
                f"{self.subject}: outer spaces and a final .0 do not make another class "
                f"({listed(merged)})."
            )
        cases = Counter(name.casefold() for name in spellings)
        if alike := sorted((n for n in spellings if cases[n.casefold()] > 1), key=str.casefold):
            warn(
                f"{self.subject} has labels that differ only in case: {listed(alike)}. Each is its "
                "own class; spell them alike if they are the same."
            )
        joined = [n for n in spellings if ";" in n and set(n.split(";")) & spellings.keys()]
        if joined and not self.multi_label:
            warn(
                f"{self.subject} has labels such as {quoted(joined[0])}, each read as one class. "
                'If they are lists of labels, pass --multi-label ";".'
            )

    def encode(self, labels: Classification) -> np.ndarray:
        """Targets for every row: -1, or no mark in the matrix, for a missing or unseen label."""
        if self.multi_label and not labels.multi_label:
            raise KerasSamError(
                f"{self.subject} holds lists of labels, but the model gives one label to a row."
            )
        values = [value for _, value in self._codes]
        codes = np.array(self._labels, dtype=np.intp)
        ids = np.array([labels.find(value) for value in values], dtype=np.int32)[codes]
        rows = np.repeat(np.arange(len(self)), self._counts)
        if (unseen := ids < 0).any():
            fate = "left out of their rows" if labels.multi_label else "counted as mistakes"
            warn(
                f"{self.subject} has labels not seen in training in "
                f"{counted(len(np.unique(rows[unseen])), 'row')}: "
                f"{listed(values[code] for code in np.unique(codes[unseen]))}. They are {fate}."
            )
        if not labels.multi_label:
            targets = np.full(len(self), -1, np.int32)
            targets[rows] = ids
            return targets
        if len(self) * len(labels.names) > limits.LABEL_MATRIX_CELLS:
            raise KerasSamError(
                f"{self.subject}: {len(self):,} rows times {len(labels.names):,} labels is past "
                f"the limit of {limits.LABEL_MATRIX_CELLS:,}. Use fewer rows or labels."
            )
        matrix = np.zeros((len(self), len(labels.names)), np.uint8)
        matrix[rows[~unseen], ids[~unseen]] = 1
        return matrix


def label_cells(y: Any) -> list[Any]:
    """Python's y, when it is not a 0/1 matrix, as one cell for each row."""
    if isinstance(y, str | bytes | dict | set) or not hasattr(y, "__iter__"):
        raise KerasSamError(f"y must hold a label for each row; received {type(y).__name__}.")
    if isinstance(y, pd.DataFrame):
        y = y.iloc[:, 0]
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    return values_of(y) if isinstance(y, pd.Series) else list(y)


def label_matrix(y: Any) -> tuple[np.ndarray, MultiLabel] | None:
    """The targets and classes of a y that is a 0/1 matrix, or None for any other y."""
    if isinstance(y, list | tuple) and y and all(isinstance(row, SEQUENCES) for row in y):
        regular = len({len(row) for row in y}) == 1
        if not regular or any(isinstance(row, set) or not set(row) <= {0, 1} for row in y):
            return None
        y = np.array(y)
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return None
    matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if pd.isna(matrix).any() or not ((matrix == 0) | (matrix == 1)).all():
        raise KerasSamError(
            f"y has {shape[1]} columns, so it must hold only 0 and 1. For one label a row, pass "
            "one column; for several, a 0/1 matrix or a list of label lists."
        )
    classes: tuple[Any, ...] = tuple(range(shape[1]))
    form = "sparse" if sparse.issparse(y) else "matrix"
    if isinstance(y, pd.DataFrame):
        classes, form = tuple(c if isinstance(c, int) else str(c) for c in y.columns), "frame"
    return matrix.astype(np.uint8), MultiLabel(classes, tuple(map(str, classes)), form=form)


def encode_labels(y: Any, labels: Classification) -> np.ndarray:
    """Python's y as targets for known classes: int32 (n,), or uint8 (n, k) if multi-label."""
    given = label_matrix(y)
    if (
        given
        and isinstance(labels, MultiLabel)
        and labels.form == "lists"
        and given[1].names != labels.names
    ):
        # [[0, 1], [1, 0]] may also be lists of the labels 0 and 1.
        given = None if isinstance(y, list) and labels.find(1) >= 0 else given
    if given is None:
        cells = LabelCells("y", getattr(labels, "separator", None))
        cells.add(label_cells(y))
        return cells.encode(labels)
    matrix, own = given
    if not isinstance(labels, MultiLabel) or len(own.names) != len(labels.names):
        kind = "labels" if labels.multi_label else "classes, one to a row"
        raise KerasSamError(
            f"y is a matrix of {len(own.names)} columns, but the model has "
            f"{len(labels.names)} {kind}. Pass y in the form used for training."
        )
    if own.form == "frame" and labels.form in ("frame", "lists"):
        return matrix[:, [own.index(name) for name in labels.names]]
    return matrix
