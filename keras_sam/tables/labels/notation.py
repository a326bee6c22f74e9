"""The one place that knows how a cell may write a row's labels."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from keras_sam.cells import SEQUENCES, is_missing, quoted, text_of
from keras_sam.cells.numbers import readings
from keras_sam.errors import KerasSamError
from keras_sam.tables.labels.literals import is_from_label_studio, label_studio_answers, literal
from keras_sam.tables.source import folded
from keras_sam.tasks import Classification, MultiLabel, SingleLabel

ONE_A_ROW = "none"  # The value of --multi-label that makes lists of one label into classes.
_CELLS_TO_JUDGE = 4096


class NotLabelsError(KerasSamError):
    """What is wrong with a cell. The catcher adds where it is."""


class Notation:
    """Reads a column's cells as labels. Its first cells settle the `form`.

    | Form | A cell |
    |---|---|
    | "plain" | A label, or several joined by the separator |
    | "lists" | `["a", "c"]` |
    | "matrix" | `[1, 0, 1]`, for labels by position |
    | "frame" | `{"a": 1, "b": 0, "c": 1}`, which is also what several columns give |
    | "choices" | Label Studio's annotations |

    `task` is the trained model's, where the labels are only for scoring it.
    """

    def __init__(self, separator: str | None = None, task: Classification | None = None) -> None:
        self.one_a_row = separator == ONE_A_ROW or isinstance(task, SingleLabel)
        self.separator = None if self.one_a_row else getattr(task, "separator", separator)
        self.form: str | None = None
        self.declared: dict[Any, None] = {}  # The labels that a matrix or a frame has places for.
        self.has_lists = self.has_zeros = False
        self.gaps = self.disputes = 0  # Rows with some 0/1 cells empty; with annotators at odds.
        self._task, self._text_holds_lists = task, False
        self._spellings = {folded(name): name for name in task.names} if task else {}

    def read(self, cells: Sequence[Any]) -> Iterator[Collection[Any] | None]:
        """Each cell's labels, or None for a cell that gives no answer."""
        if self.form is None:
            self._settle(list(islice((c for c in cells if not _is_empty(c)), _CELLS_TO_JUDGE)))
        return map(self._labels, cells)

    def _settle(self, sample: list[Any]) -> None:
        if not sample:
            return
        texts = [cell for cell in sample if isinstance(cell, str)]
        self._text_holds_lists = self._are_lists(texts)
        values = list(map(self._value, sample))
        if any(map(is_from_label_studio, values)):
            self.form = "choices"
        elif all(isinstance(value, dict) for value in values):
            self.form = "frame"
        elif all(map(_is_vector, values)) and len(set(map(len, values))) == 1:
            self._settle_vectors(len(values[0]))
        else:
            self.form = "lists" if any(isinstance(v, SEQUENCES) for v in values) else "plain"

    def _are_lists(self, texts: list[str]) -> bool:
        """Classes too may have brackets: "[urgent]" beside "later", or ranges such as "[5, 9]"."""
        values = list(map(literal, texts))
        if not all(isinstance(value, (*SEQUENCES, dict)) for value in values):
            return False
        if self._task and any(self._task.find(text) >= 0 for text in texts):
            return False
        ranges = all(_is_range(value) for value in values) and not isinstance(
            self._task, MultiLabel
        )
        return not ranges

    def _settle_vectors(self, width: int) -> None:
        task = self._task
        if isinstance(task, MultiLabel) and task.form == "lists" and task.find(1) >= 0:
            self.form = "lists"  # [0, 1] may also be a list of the labels 0 and 1.
        elif task and (self.one_a_row or task.width != width):
            raise NotLabelsError(
                f"but the model has {task.width} {'classes' if self.one_a_row else 'labels'} and "
                f"{task.description}. Write the labels in the form used for training."
            )
        else:
            self.form, self.declared = "matrix", dict.fromkeys(task.names if task else range(width))

    def _value(self, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        if cell.strip() == "[]" and (self.form is None or self._text_holds_lists):
            return []
        value = literal(cell)
        return value if self._text_holds_lists or is_from_label_studio(value) else cell

    def _labels(self, cell: Any) -> Collection[Any] | None:
        value = self._value(cell)
        if isinstance(value, str) and value.strip() and self.form != "matrix":
            return [p.strip() for p in value.split(self.separator)] if self.separator else (value,)
        if is_from_label_studio(value):
            answers = label_studio_answers(value)
            self.disputes += len({frozenset(map(text_of, answer)) for answer in answers}) > 1
            return answers[-1] if answers else None
        if isinstance(value, dict):
            return self._marked(value)
        if self.form == "matrix" and not _is_empty(value):
            if not _is_vector(value) or len(value) != len(self.declared):
                raise NotLabelsError(
                    f"but the first rows hold {len(self.declared)} values of 0 or 1. Fix the cell."
                )
            return [label for label, mark in zip(self.declared, value, strict=True) if mark]
        if isinstance(value, SEQUENCES):
            self.has_lists = True
            return value if len(value) else None
        return None if _is_empty(value) else (value,)

    def _marked(self, marks: dict[Any, Any]) -> list[Any] | None:
        labels, empty = [], 0
        for name, mark in marks.items():
            number = _mark(mark if isinstance(mark, str | Real | None) else text_of(mark))  # type: ignore[arg-type]
            if number not in (0, 1) and not math.isnan(number):
                raise NotLabelsError(
                    f"and {quoted(name)} is {quoted(mark)}, not 0 or 1. Several label columns, or "
                    "an object's keys, each say whether the row has that label. For classes, name "
                    "one column."
                )
            self.declared.setdefault(name)
            self.has_zeros |= number == 0
            empty += math.isnan(number)
            if number == 1:
                labels.append(self._spellings.get(folded(str(name)), name))
        self.gaps += 0 < empty < len(marks)
        return labels if empty < len(marks) else None


@lru_cache(maxsize=256)
def _mark(value: Any) -> float:
    """NaN for an empty cell, and infinity for one that is no number."""
    return next(iter(readings(value).values()), math.inf)


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in ("", "[]")
    return not len(cell) if isinstance(cell, (*SEQUENCES, dict)) else is_missing(cell)


def _is_vector(value: Any) -> bool:
    is_row = isinstance(value, list | tuple | np.ndarray) and len(value) > 1
    return is_row and all(isinstance(mark, Real | np.bool_) and mark in (0, 1) for mark in value)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, list) and len(value) == 2
    return is_pair and all(isinstance(end, Real) for end in value) and value[0] < value[1]
