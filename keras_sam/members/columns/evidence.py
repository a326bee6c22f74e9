"""What the trees and the network learn from, as arrays for the run's rows and as layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
from scipy import sparse

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.blend import Blend
from keras_sam.layers.parts.evidence import CategoryStatistics, Indicators, Standardise
from keras_sam.layers.parts.tabular import ColumnSelection
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.member import FittedMember
from keras_sam.training.run import TrainingRun

_MOST_OUTPUTS = 16  # that get features and trees of their own; the network learns all
_PRIOR_ROWS = 5.0  # that pull a category's mean towards that of all rows
_FOLDS = 10
_BOUND = 8.0
_MOST_WORDS, _MOST_CATEGORIES = 1000, 1000
_FEWEST_ROWS = 6  # that have a word or category, for the network to learn a vector for it
_PULL_TO_START = 10.0

Feature = tuple[np.ndarray, Tensor]  # its values in the rows, and the same in the model


def fixed(layer: Any, inputs: Any, *weights: np.ndarray) -> Tensor:
    """The layer's output, once it has these weights."""
    outputs = layer(inputs)
    layer.set_weights(list(weights))
    return outputs


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for each of the member's rows, which has not seen its answer."""

    truth: np.ndarray
    weights: np.ndarray
    start: np.ndarray  # the logits to be corrected
    outputs: np.ndarray  # those that most rows have
    dense: Feature  # standardised
    numbers: int  # how many of the first columns of `dense` are the table's numbers
    marks: tuple[sparse.csr_array, list[Tensor]]  # common words and categories

    @classmethod
    def gather(
        cls, run: TrainingRun, rows: np.ndarray, learnt: np.ndarray, text: Sequence[FittedMember]
    ) -> Self:
        """`learnt` marks those of `rows` that may be learnt from; `text` has scores for all."""
        truth, weights = run.taught(rows), run.weights[rows]
        outputs = np.sort(np.argsort(-run.base_logits(), kind="stable")[:_MOST_OUTPUTS])
        # Of two classes that compete, one says it all.
        telling = outputs[: 1 if run.task.width == 2 and not run.task.independent else None]
        features, marks = [], [_common_words(run, rows, learnt)]
        if columns := run.spec.numeric_columns:
            features += [
                (run.documents.values(name, rows)[:, columns], run.spec.numbers(run.inputs, name))
                for name in ("numeric", "numeric_missing")
            ]
        start = np.broadcast_to(run.base_logits(), truth.shape)
        if text:
            held_out = HeldOut(truth, weights * learnt, run.task)
            start, logits = _text_logits(run, text, rows, held_out)
            features.append((start[:, telling], ColumnSelection(telling.tolist())(logits)))
        if "categories" in run.inputs:
            answers = [truth, truth - run.task.activate(start)][: 1 + bool(text)]
            told = np.hstack([each[:, telling] for each in answers])
            features.append(_category_statistics(run, rows, weights * learnt, told))
            marks.append(_common_categories(run, rows, learnt))
        dense, kept = _standardised(features, learnt)
        matrix = sparse.hstack([values for values, _ in marks], "csr", np.float32)
        numbers, tensors = int((kept < len(columns)).sum()), [tensor for _, tensor in marks]
        start = start.astype(np.float32)
        return cls(truth, weights, start, outputs, dense, numbers, (matrix, tensors))


def _text_logits(
    run: TrainingRun, text: Sequence[FittedMember], rows: np.ndarray, held_out: HeldOut
) -> Feature:
    logits = [each.scores.at(rows) for each in text]
    start = [each.member.first_weight(run.spec) for each in text]
    scale, bias, _ = fit_blend(logits, held_out, start, _PULL_TO_START)
    # A member that adds next to nothing would still cost its time in every prediction.
    used = np.flatnonzero(scale.mean(axis=1) >= 0.02 * scale.mean(axis=1).max()).tolist()
    blend = Blend("linear", dtype="float32", name="text_logits")
    tensor = fixed(blend, [text[each].branch.logits for each in used], scale[used], bias)
    return sum(scale[each] * logits[each] for each in used) + bias, tensor


def _category_sizes(run: TrainingRun) -> list[int]:
    """Id 0, which is missing, is a category like any other."""
    return [len(values) + 1 for values in run.spec.preprocessor.learnt.categories]


def _category_rows(run: TrainingRun, rows: np.ndarray) -> np.ndarray:
    return run.documents.values("categories", rows) + np.cumsum([0, *_category_sizes(run)[:-1]])


def _category_statistics(
    run: TrainingRun, rows: np.ndarray, weights: np.ndarray, answers: np.ndarray
) -> Feature:
    """Each category's mean answers and its count. A row sees only those of the other folds."""
    sizes, ids = _category_sizes(run), _category_rows(run, rows)
    marks = _marks(np.indices(ids.shape)[0].ravel(), ids.ravel(), (len(rows), sum(sizes)))
    centred = answers - np.average(answers, axis=0, weights=weights)

    def table(weights: np.ndarray) -> np.ndarray:
        counts = (marks.T @ weights)[:, None]
        means = marks.T @ (centred * weights[:, None]) / (counts + _PRIOR_ROWS)
        # Scaled up to all rows, so that a count does not show the size of its fold.
        return np.hstack([means, np.log1p(counts * total / max(weights.sum(), 1e-9))])

    total = weights.sum()
    whole = table(weights)
    values = whole[ids].astype(np.float32)
    random = np.random.default_rng(run.settings.seed)
    folds = random.permutation(len(rows)) % _FOLDS if run.folds is None else run.folds[rows]
    for fold in np.unique(folds[weights > 0]):
        own = (folds == fold) & (weights > 0)
        values[own] = table(weights * ~own)[ids[own]]
    # All statistics get one range, so that quantising treats them alike.
    largest = np.abs(whole).max(axis=0) + 1e-9
    layer = CategoryStatistics(sizes, whole.shape[1], name="category_statistics")
    tensor = fixed(layer, run.inputs["categories"], whole / largest)
    return (values / largest).reshape(len(rows), -1), tensor


def _standardised(features: list[Feature], learnt: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Without the columns that are constant or repeat another. Also returns those kept."""
    values = np.hstack([values for values, _ in features], dtype=np.float32)
    seen = values[learnt]
    firsts = {column.tobytes(): place for place, column in reversed(list(enumerate(seen.T)))}
    deviations = seen.std(axis=0, dtype=np.float64)
    kept = np.array(sorted(p for p in firsts.values() if deviations[p] > 1e-5) or [0])
    mean = seen[:, kept].mean(axis=0, dtype=np.float64).astype(np.float32)
    factor = np.where(deviations > 1e-5, 1 / (deviations + 1e-12), 0)[kept].astype(np.float32)
    joined = keras.layers.Concatenate()([tensor for _, tensor in features])
    chosen = ColumnSelection(kept.tolist())(joined)
    tensor = fixed(Standardise(_BOUND, name="column_evidence"), chosen, mean, factor)
    standard = ((values[:, kept] - mean) * factor).clip(-_BOUND, _BOUND)
    return (np.ascontiguousarray(standard), tensor), kept


def _common_words(run: TrainingRun, rows: np.ndarray, learnt: np.ndarray) -> tuple[Any, Tensor]:
    """At unit length, so that a long text does not drown the columns."""
    size, parts = run.spec.preprocessor.vectorizer.vocabulary_size(), []
    for some in np.array_split(rows, len(rows) // 1000 + 1):
        ids = run.documents.token_ids(some)
        owners = np.repeat(np.arange(len(some)), run.documents.token_counts[some])
        parts.append(_marks(owners[ids > 1], ids[ids > 1], (len(some), size)))
    marks, slots = _commonest(sparse.vstack(parts, "csr"), learnt, _MOST_WORDS)
    layer = Indicators([size], marks.shape[1], name="common_words")
    tensor = keras.layers.UnitNormalization()(fixed(layer, run.inputs["token_ids"], slots))
    return marks.multiply(np.maximum(marks.sum(axis=1), 1)[:, None] ** -0.5), tensor


def _common_categories(
    run: TrainingRun, rows: np.ndarray, learnt: np.ndarray
) -> tuple[Any, Tensor]:
    sizes, ids = _category_sizes(run), _category_rows(run, rows)
    marks = _marks(np.indices(ids.shape)[0].ravel(), ids.ravel(), (len(rows), sum(sizes)))
    marks, slots = _commonest(marks, learnt, _MOST_CATEGORIES)
    layer = Indicators(sizes, marks.shape[1], name="common_categories")
    return marks, fixed(layer, run.inputs["categories"], slots)


def _marks(rows: np.ndarray, ids: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(ids), bool), (rows, ids)), shape).astype(np.float32)


def _commonest(marks: Any, learnt: np.ndarray, most: int) -> tuple[Any, np.ndarray]:
    """The columns that most rows have, at least one, and each id's place among them from 1."""
    counts = learnt @ marks
    chosen = np.argsort(-counts, kind="stable")[: np.clip((counts >= _FEWEST_ROWS).sum(), 1, most)]
    slots = np.zeros(marks.shape[1], np.int32)
    slots[chosen] = np.where(counts[chosen] > 0, np.arange(len(chosen)) + 1, 0)
    return marks[:, chosen], slots
