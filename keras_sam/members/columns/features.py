"""What the trees and the network learn from, as arrays for the run's rows and as layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from scipy import sparse

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.blend import Blend
from keras_sam.layers.parts.evidence import CategoryStatistics, Indicators, Standardise
from keras_sam.layers.parts.tabular import ColumnSelection
from keras_sam.members.columns.categories import CategoryMeans, category_sizes, marks_of
from keras_sam.training.data import TrainingData
from keras_sam.training.member import Fitted

_MOST_OUTPUTS = 16  # that get features and trees of their own; the network learns all
_BOUND = 8.0
_MOST_WORDS, _MOST_CATEGORIES = 1000, 1000
_FEWEST_ROWS = 6  # that have a word or category, for the network to learn a vector for it
_PULL_TO_START = 10.0
_NUMBERS = ("numeric", "numeric_missing")


def fixed(layer: Any, inputs: Any, *weights: np.ndarray) -> Tensor:
    """The layer's output, once it has these weights."""
    outputs = layer(inputs)
    layer.set_weights(list(weights))
    return outputs


@dataclass(frozen=True)
class Features:
    """Each array has an entry for each of the member's rows, which has not seen its answer."""

    truth: np.ndarray  # zeros for a hidden row, as is its weight
    weights: np.ndarray
    start: np.ndarray  # the logits to be corrected
    base: np.ndarray | None  # the logits of no evidence, if `dense` has all that `start` says
    outputs: np.ndarray  # those that most rows have
    dense: np.ndarray  # standardised
    numbers: int  # how many of the first columns of `dense` are the table's numbers
    marks: sparse.csr_array  # common words and categories
    hurried: bool  # A fit that only judges takes fewer and longer steps.


class Reader:
    """Gives the features as arrays for the member's rows, and as layers for any row."""

    def __init__(
        self, data: TrainingData, rows: np.ndarray, learnt: np.ndarray, text: Sequence[Fitted]
    ) -> None:
        """`learnt` marks those of `rows` that may be learnt from; `text` has scores for all."""
        self._data, visible = data, data.visible(rows)
        truth = np.zeros((len(rows), data.task.width), np.float32)
        weights = np.zeros(len(rows), np.float32)
        truth[visible], weights[visible] = data.taught(rows[visible]), data.weights(rows[visible])
        outputs = np.sort(np.argsort(-data.base_logits(), kind="stable")[:_MOST_OUTPUTS])
        # Of two classes that compete, one says it all.
        self._told = outputs[: 1 if data.task.width == 2 and not data.task.independent else None]
        self._plain: list[np.ndarray] = []
        if columns := data.spec.numeric_columns:
            self._plain += [data.documents.values(name, rows)[:, columns] for name in _NUMBERS]

        start, self._blend = np.broadcast_to(data.base_logits(), truth.shape), None
        if text:
            scores = [each.scores.only(rows[learnt]) for each in text]
            first = [each.member.first_weight(data.spec) for each in text]
            scale, bias = self._blend = data.blend(scores, first, _PULL_TO_START)[:2]
            start = np.einsum("bnk,bk->nk", [each.scores.at(rows) for each in text], scale) + bias
            self._plain.append(start[:, self._told])
        self._components = [each.components for each in text if each.components]
        self._plain += [each.values(rows) for each in self._components]

        marks, self._categories = [_word_marks(data, rows)], None
        if "categories" in data.inputs:
            answers = [truth, truth - data.task.activate(start)][: 1 + bool(text)]
            told = np.hstack([each[:, self._told] for each in answers])
            self._categories = CategoryMeans(data, rows, weights, told, learnt)
            marks.append(self._categories.marks)
        limits = zip(marks, (_MOST_WORDS, _MOST_CATEGORIES), strict=False)
        marks, self._slots = zip(*(_commonest(m, learnt, most) for m, most in limits), strict=True)
        # At unit length, so that a long text does not drown the columns.
        words = marks[0].multiply(np.maximum(marks[0].sum(axis=1), 1)[:, None] ** -0.5)

        values = self._values(learnt)
        self._kept, self._mean, self._factor = _standardising(values[learnt])
        self._learnt, numbers = learnt, int((self._kept < len(columns)).sum())
        matrix = sparse.hstack([words, *marks[1:]], "csr", np.float32)
        start, dense = start.astype(np.float32), self._standard(values)
        base = data.base_logits() if text and len(outputs) == data.task.width else None
        self.features = Features(
            truth, weights, start, base, outputs, dense, numbers, matrix, data.hurried
        )

    def for_bag(self, inside: np.ndarray) -> Features:
        """With the categories' statistics of these rows alone, so that the others can judge it."""
        if self._categories is None or len(inside) == self._learnt.sum():
            return self.features
        values = self._values(np.isin(np.arange(len(self._learnt)), inside))
        return replace(self.features, dense=self._standard(values))

    def layers(self, text_logits: Sequence[Tensor]) -> tuple[Tensor | None, Tensor, list[Tensor]]:
        """The tensors of `start` if it is the text's, of `dense`, and of the parts of `marks`."""
        spec, inputs = self._data.spec, self._data.inputs
        parts = [spec.numbers(inputs, name) for name in _NUMBERS] if spec.numeric_columns else []
        start = None
        if self._blend:
            blend = Blend("linear", dtype="float32", name="text_logits")
            start = fixed(blend, list(text_logits), *self._blend)
            parts.append(ColumnSelection(self._told.tolist())(start))
        parts += [each.tensor() for each in self._components]
        size, (words, *categories) = spec.preprocessor.vectorizer.vocabulary_size(), self._slots
        layer = Indicators([size], max(int(words.max()), 1), name="common_words")
        marks = [keras.layers.UnitNormalization()(fixed(layer, inputs["token_ids"], words))]
        if self._categories:
            sizes, table = category_sizes(self._data), self._categories.table
            layer = CategoryStatistics(sizes, table.shape[1], name="category_statistics")
            parts.append(fixed(layer, inputs["categories"], table))
            layer = Indicators(sizes, max(int(categories[0].max()), 1), name="common_categories")
            marks.append(fixed(layer, inputs["categories"], categories[0]))
        chosen = ColumnSelection(self._kept.tolist())(keras.layers.Concatenate()(parts))
        standardise = Standardise(_BOUND, name="column_evidence")
        return start, fixed(standardise, chosen, self._mean, self._factor), marks

    def _values(self, inside: np.ndarray) -> np.ndarray:
        statistics = [self._categories.out_of_fold(inside)] if self._categories else []
        return np.hstack([*self._plain, *statistics], dtype=np.float32)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        standard = (values[:, self._kept] - self._mean) * self._factor
        return np.ascontiguousarray(standard.clip(-_BOUND, _BOUND))


def _standardising(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that neither are constant nor repeat another, with their means and factors."""
    firsts = {column.tobytes(): place for place, column in reversed(list(enumerate(seen.T)))}
    deviations = seen.std(axis=0, dtype=np.float64)
    kept = np.array(sorted(p for p in firsts.values() if deviations[p] > 1e-5) or [0])
    mean = seen[:, kept].mean(axis=0, dtype=np.float64).astype(np.float32)
    factor = np.where(deviations > 1e-5, 1 / (deviations + 1e-12), 0)[kept].astype(np.float32)
    return kept, mean, factor


def _word_marks(data: TrainingData, rows: np.ndarray) -> sparse.csr_array:
    size, parts = data.spec.preprocessor.vectorizer.vocabulary_size(), []
    for some in np.array_split(rows, len(rows) // 1000 + 1):
        ids = data.documents.token_ids(some)
        owners = np.repeat(np.arange(len(some)), data.documents.token_counts[some])
        parts.append(marks_of(owners[ids > 1], ids[ids > 1], (len(some), size)))
    return sparse.vstack(parts, "csr")


def _commonest(marks: Any, learnt: np.ndarray, most: int) -> tuple[Any, np.ndarray]:
    """The columns that most rows have, at least one, and each id's place among them from 1."""
    counts = learnt @ marks
    chosen = np.argsort(-counts, kind="stable")[: np.clip((counts >= _FEWEST_ROWS).sum(), 1, most)]
    slots = np.zeros(marks.shape[1], np.int32)
    slots[chosen] = np.where(counts[chosen] > 0, np.arange(len(chosen)) + 1, 0)
    return marks[:, chosen], slots
