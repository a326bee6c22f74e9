"""From each row's labels to classes and targets."""

import itertools
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_sam.cells import (
    SEQUENCES,
    category_of,
    counted,
    has_text,
    listed,
    plain,
    quoted,
    text_of,
    trimmed,
)
from keras_sam.cells.numbers import readings
from keras_sam.errors import KerasSamError, warn
from keras_sam.tables import limits
from keras_sam.tables.labels.advice import report_spellings, warn_of_joined_labels
from keras_sam.tables.labels.notation import ONE_A_ROW, Notation, NotLabelsError
from keras_sam.tables.table import Chunk
from keras_sam.tasks import Classification, MultiLabel, classification_task

_ROWS_TO_JUDGE_DISTINCT = 30
_NEARLY_ALL = 0.8
_CELLS_JUDGED = 100
_MOST_NUMBERS_AS_CLASSES = 50


class LabelCells:
    """Collects each row's labels as numbers into a list of the distinct spellings."""

    def __init__(
        self, subject: str, separator: str | None = None, task: Classification | None = None
    ) -> None:
        """`task` is a trained model's, where the labels are only for scoring it."""
        self.subject, self._notation = subject, Notation(separator, task)
        self._codes: dict[tuple[type, Any], int] = {}
        self._labels, self._counts, self._answered = array("i"), array("i"), array("b")

    def __len__(self) -> int:
        return len(self._counts)

    def add(self, cells: Sequence[Any], chunk: Chunk | None = None) -> None:
        """`chunk` is where the cells came from, for messages."""
        start = len(self)
        try:
            for labels in self._notation.read(cells):
                codes = [] if labels is None else [c for c in map(self._code, labels) if c >= 0]
                if self._notation.one_a_row and len(set(codes)) > 1:
                    raise NotLabelsError("but the model gives one label to a row. Keep only one.")
                self._labels.extend(codes)
                self._counts.append(len(codes))
                self._answered.append(labels is not None)
        except NotLabelsError as error:
            row = len(self) - start
            where = chunk.source.where(chunk.frame.index[row]) if chunk else f"Row {row + 1}"
            column = self.subject.removeprefix(f"{chunk.source.name}: " if chunk else "")
            raise KerasSamError(f"{where}: {column} holds {quoted(cells[row])}, {error}") from None

    @property
    def multi_label(self) -> bool:
        notation = self._notation
        if notation.one_a_row or notation.separator or notation.declared:
            return not notation.one_a_row
        return max(self._counts, default=0) > 1 or (notation.has_lists and notation.form == "lists")

    def _code(self, label: Any) -> int:
        if type(label) not in (str, int, float, bool):
            label = plain(label)
            if isinstance(label, (*SEQUENCES, dict)) or not has_text(label):
                raise NotLabelsError(
                    "which is not a label or a list of labels. Give those a column of their own."
                )
            label = label.item() if isinstance(label, np.generic) else label
            label = label if type(label) in (int, float, bool) else text_of(label)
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
            f"classes. Check that it is the right column, or merge the rare classes.{self._hint()}"
        )

    def _hint(self) -> str:
        if all(readings(value) for _, value in itertools.islice(self._codes, _CELLS_JUDGED)):
            return " To predict a number, pass --task regression, or use DocumentRegressor."
        return ""

    def labelled(self) -> np.ndarray:
        """Which rows are examples. In a multi-label task, having no label is an answer.

        An empty cell is not, where the other rows write out that answer as zeros.
        """
        notation = self._notation
        if not self.multi_label or notation.form == "choices":
            return np.array(self._counts) > 0
        return np.array(self._answered, bool) | (
            notation.form != "matrix" and not notation.has_zeros
        )

    def learn(
        self, visible: np.ndarray, described: Sequence[Any] = (), *, as_given: bool = False
    ) -> Classification:
        """The classes of the rows where `visible` is true, or with none the `described` ones.

        They come in the order of `np.unique`. With `as_given`, a string keeps its outer spaces.
        """
        self._report_notation()
        if self._notation.declared and self.multi_label:
            declared = tuple(
                c if isinstance(c, int) else text_of(c) for c in self._notation.declared
            )
            self._check_classes(list(map(str, declared)), 0)
            form = "matrix" if self._notation.form == "matrix" else "frame"
            return MultiLabel(declared, tuple(map(trimmed, declared)), form=form)
        codes = np.array(self._labels, np.intp)[np.repeat(visible, self._counts)]
        values = [value for _, value in self._codes]
        spellings: dict[str, list[Any]] = {}
        for code in np.unique(codes):
            spellings.setdefault(category_of(values[code]), []).append(values[code])
        if not self.multi_label and not self._notation.one_a_row:
            warn_of_joined_labels(self.subject, list(spellings))
        spellings = spellings or {category_of(name): [name] for name in described}
        vouched = set(map(category_of, described))
        self._check_classes(
            list({*spellings, *vouched}), len(codes) * (not vouched >= {*spellings})
        )
        fractions = sum("." in name for name in spellings)
        if fractions > _MOST_NUMBERS_AS_CLASSES and (hint := self._hint()):
            warn(f"{self.subject} has {len(spellings):,} numbers, each learnt as a class.{hint}")
        report_spellings(self.subject, spellings)
        chosen = [min(same, key=lambda value: len(text_of(value))) for same in spellings.values()]
        kinds = set(map(type, chosen))
        classes: list[Any]
        if kinds in ({int}, {bool}, {float}, {int, float}):
            chosen.sort()
            classes = [float(value) for value in chosen] if float in kinds else chosen
        else:
            classes = chosen = sorted(map(text_of if as_given else trimmed, chosen))
        names = tuple(map(trimmed, chosen))
        return classification_task(
            classes, names, self.multi_label, self._notation.separator or ";"
        )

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
                + self._hint()
            )
        if len(names) > limits.CLASSES:
            raise self._too_many()

    def _report_notation(self) -> None:
        notation, empty = self._notation, self._counts.count(0)
        lone = (
            notation.form == "lists"
            and not notation.separator
            and max(self._counts, default=0) == 1
        )
        if lone and empty and self.multi_label:
            warn(
                f"{self.subject} has {counted(empty, 'row')} with an empty list, learnt as having "
                "no label, and no row has two labels. If those rows are just not labelled yet, "
                f"pass --multi-label {ONE_A_ROW} (in Python, give each row its one label or None)."
            )
        if notation.gaps and notation.has_zeros:
            warn(f"{self.subject}: {counted(notation.gaps, 'row')} with empty cells, read as 0.")
        if notation.disputes:
            warn(
                f"{self.subject}: the annotations of {counted(notation.disputes, 'row')} disagree. "
                "The one marked as ground truth counts, or else the last."
            )

    def widened(self, task: Classification) -> Classification:
        """A model's task, with the labels that it never saw as classes that it never gives."""
        self._ids(task, "counted as mistakes")
        return task.including(value for _, value in self._codes)

    def encode(self, labels: Classification) -> np.ndarray:
        """Targets for every row: -1, or no mark in the matrix, for a missing or unseen label."""
        fate = "left out of their rows" if labels.multi_label else "counted as mistakes"
        rows, ids = self._ids(labels, fate)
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
        matrix[rows[ids >= 0], ids[ids >= 0]] = 1
        return matrix

    def _ids(self, task: Classification, fate: str) -> tuple[np.ndarray, np.ndarray]:
        """The row and the class of every label. A warning tells the `fate` of unseen ones."""
        values = [value for _, value in self._codes]
        codes = np.array(self._labels, dtype=np.intp)
        ids = np.array([task.find(value) for value in values], dtype=np.int32)[codes]
        rows = np.repeat(np.arange(len(self)), self._counts)
        if (unseen := ids < 0).any():
            warn(
                f"{self.subject} has labels not seen in training in "
                f"{counted(len(np.unique(rows[unseen])), 'row')}: "
                f"{listed(values[code] for code in np.unique(codes[unseen]))}. They are {fate}."
            )
        return rows, ids
