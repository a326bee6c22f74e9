"""Algorithm 1's choice of attributes: a chi-squared ranking, then its best prefix."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import keras
import numpy as np
from scipy import stats
from sklearn.preprocessing import normalize

from keras_sam.features.numbers import number_names
from keras_sam.members.numeric_paper.coordinates import Coordinates
from keras_sam.members.numeric_paper.member import (
    DEFAULT_C,
    NumericEmbedding,
    fit_svms,
    mean_word_vector,
)
from keras_sam.progress import Progress, note
from keras_sam.tasks import MultiLabel, Regression
from keras_sam.tasks.calibration import fit_blend
from keras_sam.training.data import TrainingData
from keras_sam.training.member import Member
from keras_sam.training.spec import seeded

_BINS = 10
_ENOUGH_HELD_OUT = 100
_PREFIXES_A_ROUND = 24
_MOST_ROWS = 30_000  # Bounds the time and memory, however large the table.


def select_attributes(
    data: TrainingData, members: Sequence[Member]
) -> tuple[TrainingData, dict[str, Any]]:
    """The data with only the numeric columns that help, and the choice for the record."""
    if not (data.settings.select_numeric and number_names(data.spec.preprocessor.schema)):
        return data, {}
    projected = any(isinstance(member, NumericEmbedding) for member in members)
    key = ("selection", projected, data.digest(data.folds.train))
    columns, selection = data.once(key, lambda: _select(data, projected))
    return data.with_spec(selected_numeric=columns), selection


def _select(data: TrainingData, projected: bool) -> tuple[list[int] | None, dict[str, Any]]:
    """Folds of the training rows decide, which leaves the validation rows free to judge."""
    names, train = number_names(data.spec.preprocessor.schema), _sample(data, data.folds.train)
    ids = data.folds.ids[train]
    folds, sizes = np.unique(ids, return_counts=True)
    if len(folds) < 2:
        note("There are too few rows to select numeric columns on, so all of them are kept.")
        return None, {}
    folds = folds[sizes.cumsum() - sizes < _ENOUGH_HELD_OUT]
    values, missing = (data.documents.values(n, train) for n in ("numeric", "numeric_missing"))
    classes = data.truth(train)
    if isinstance(data.task, Regression):
        deciles = data.task.strata(data.targets(train))
        classes = (deciles[:, None] == np.unique(deciles)).astype(np.float32)
    statistics = chi_squared(np.where(missing > 0, np.nan, values), classes)
    ranking = np.argsort(-statistics, kind="stable")
    with Progress("Selecting numeric columns", unit="sets tried") as progress:
        trials = [
            _Trials(data, train[ids != fold], train[ids == fold], ranking, projected, progress)
            for fold in folds
        ]
        scores = snowball(len(names), lambda n: fmean(each.score(n) for each in trials))
    kept = best_prefix(scores)
    selection = {
        "chi_squared": {names[column]: float(statistics[column]) for column in ranking},
        "kept": [names[column] for column in ranking[:kept]],
        "metric": data.task.metric,
        "scores": {str(count): scores[count] for count in sorted(scores)},
    }
    return ranking[:kept].tolist(), {"selection": selection}


def chi_squared(values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each column, Pearson's statistic of its quantile bins against each label, summed.

    Equal values share a bin, and NaN has one of its own.
    """
    rates = truth.mean(axis=0, dtype=np.float64)
    variances = rates * (1 - rates)
    residuals = (truth - rates)[:, variances > 0] / np.sqrt(variances[variances > 0])
    statistics = []
    for column in values.T:
        present = ~np.isnan(column)
        bins = np.full(len(column), _BINS)
        bins[present] = (stats.rankdata(column[present]) - 0.5) * _BINS // max(present.sum(), 1)
        members = bins == np.unique(bins)[:, None]
        statistics.append(np.sum((members @ residuals) ** 2 / members.sum(axis=1, keepdims=True)))
    return np.array(statistics)


def snowball(attributes: int, score: Callable[[int], float]) -> dict[int, float]:
    """The scores of prefixes, by length from zero: all of them, or if many, from coarse to fine."""
    scores: dict[int, float] = {}
    if attributes <= _PREFIXES_A_ROUND:
        lengths = np.arange(attributes + 1)
    else:  # The first attributes matter most, so the steps start small.
        lengths = np.geomspace(1, attributes + 1, _PREFIXES_A_ROUND).round().astype(int) - 1
    while untried := sorted(set(lengths.tolist()) - set(scores)):
        scores |= {length: score(length) for length in untried}
        best = best_prefix(scores)
        below = max((length for length in scores if length < best), default=best)
        above = min((length for length in scores if length > best), default=best)
        lengths = np.array([(below + best) // 2, (best + above + 1) // 2])
    return scores


def best_prefix(scores: dict[int, float]) -> int:
    """A tie goes to fewer attributes."""
    return max(sorted(scores), key=scores.__getitem__)


class _Trials:
    """Scores `numeric_embedding` with the first attributes of the ranking, on validation rows.

    It stands in for other models too, with the plain numbers: a network for each prefix would
    take hours.
    """

    def __init__(
        self,
        data: TrainingData,
        train: np.ndarray,
        valid: np.ndarray,
        ranking: np.ndarray,
        own: bool,
        bar: Progress,
    ) -> None:
        self._data, self._train, self._valid, self._progress = data, train, valid, bar
        self._c = (data.settings.c if own else None) or DEFAULT_C
        self._directions = None
        if own and data.settings.combine == "average":
            self._directions = normalize(data.spec.subject_vectors[ranking])
        rows = np.concatenate([train, valid])
        self._values = data.documents.values("numeric", rows)[:, ranking]
        with seeded(data.settings.seed):
            model = keras.Model(data.inputs, mean_word_vector(data.spec, data.inputs))
        vectors = data.predict(model, rows)
        text = Coordinates.of_text(vectors[: len(train)])(vectors)
        self._text = np.column_stack([text, np.ones(len(rows))])
        self._text_kernel = np.zeros((self._text.shape[1], data.task.width))

    def score(self, length: int) -> float:
        data, train = self._data, self._train
        learnt, held = np.split(self._features(length), [len(train)])
        start = np.pad(self._text_kernel, ((0, learnt.shape[1] - len(self._text_kernel)), (0, 0)))
        kernel = fit_svms(data, train, learnt.astype(np.float32), self._c, start=start)
        self._text_kernel = kernel[: len(self._text_kernel)]
        self._progress.advance()
        decisions = self._decisions(held @ kernel)
        return data.task.score(data.targets(self._valid), decisions, data.weights(self._valid))

    def _features(self, length: int) -> np.ndarray:
        if not length:
            return self._text
        values = self._values[:, :length]
        learnt = values[: len(self._train)]
        if self._directions is None:
            numbers = Coordinates.of_plain_numbers(learnt)
        else:
            numbers = Coordinates.of_averaged_numbers(learnt, self._directions[:length])
        return np.hstack([self._text, numbers(values)])

    def _decisions(self, logits: np.ndarray) -> np.ndarray:
        """As the fitted model would make them."""
        held_out = self._data.held_out(self._valid)
        if isinstance(held_out.task, MultiLabel) and self._data.settings.paper:
            return logits > 0
        scale, bias, _ = fit_blend([logits], held_out)
        outputs = held_out.task.outputs_of(logits * scale + bias)
        task = held_out.task.settled(self._data.targets(self._valid), outputs)
        return task.decide(outputs).decisions


def _sample(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(data.settings.seed).permutation(rows[data.weights(rows) > 0])
    return np.sort(shuffled[:_MOST_ROWS])
