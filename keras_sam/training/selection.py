"""Algorithm 1's choice of attributes: a chi-squared ranking, then its best prefix."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats
from sklearn.preprocessing import normalize

from keras_sam.models.blueprint import Blueprint
from keras_sam.models.zoo import build_seeded
from keras_sam.progress import Progress, note
from keras_sam.tasks.calibration import fit_blend
from keras_sam.training.job import Job
from keras_sam.training.newton import refit_svms
from keras_sam.training.svm_features import DEFAULT_C, Coordinates, mean_word_vectors

_SVM_MODEL = "numeric_embedding"
_BINS = 10
_PREFIXES_A_ROUND = 24
_MOST_ROWS = 30_000  # Bounds the time and memory, however large the table.


def select_attributes(job: Job) -> tuple[Job, dict[str, Any]]:
    """The job with only the numeric columns that help, and the choice for the record."""
    names = job.blueprint.preprocessor.schema.numeric
    if not (job.settings.select_numeric and names):
        return job, {}
    train, valid = _sample(job, job.train), _sample(job, job.valid)
    if not (len(train) and len(valid)):
        note("No rows were held out to select numeric columns on, so all of them are kept.")
        return job, {}
    values, missing = (job.documents.values(n, train) for n in ("numeric", "numeric_missing"))
    statistics = chi_squared(np.where(missing > 0, np.nan, values), job.truth(train))
    ranking = np.argsort(-statistics, kind="stable")
    with Progress("Selecting numeric columns", unit="sets tried") as progress:
        scores = snowball(len(names), _Trials(job, train, valid, ranking, progress).score)
    kept = best_prefix(scores)
    selection = {
        "chi_squared": {names[column]: float(statistics[column]) for column in ranking},
        "kept": [names[column] for column in ranking[:kept]],
        "metric": job.blueprint.task.metric,
        "scores": {str(count): scores[count] for count in sorted(scores)},
    }
    blueprint = _keeping(job.blueprint, ranking[:kept].tolist())
    return replace(job, blueprint=blueprint), {"selection": selection}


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
        self, job: Job, train: np.ndarray, valid: np.ndarray, ranking: np.ndarray, bar: Progress
    ) -> None:
        self._job, self._train, self._valid, self._progress = job, train, valid, bar
        own = job.model == _SVM_MODEL
        self._c = (job.settings.c if own else None) or DEFAULT_C
        self._directions = None
        if own and job.settings.combine == "average":
            self._directions = normalize(job.blueprint.subject_vectors[ranking])
        rows = np.concatenate([train, valid])
        self._values = job.documents.values("numeric", rows)[:, ranking]
        model = build_seeded(_SVM_MODEL, _keeping(job.blueprint, []))
        vectors = mean_word_vectors(job, model, rows)
        text = Coordinates.of_text(vectors[: len(train)])(vectors)
        self._text = np.column_stack([text, np.ones(len(rows))])
        self._margins = np.zeros((len(train), job.blueprint.num_classes))

    def score(self, length: int) -> float:
        job, train = self._job, self._train
        learnt, held = np.split(self._features(length), [len(train)])
        truth = job.truth(train) > 0.5
        kernel = refit_svms(learnt, truth, self._c * job.weights[train], self._margins)
        self._margins = learnt @ kernel
        self._progress.advance()
        decisions = self._decisions(held @ kernel)
        return job.blueprint.task.score(
            job.targets[self._valid], decisions, job.weights[self._valid]
        )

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
        held_out = self._job.held_out(self._valid)
        if held_out.task.independent and self._job.settings.paper:
            return logits > 0
        scale, bias, _ = fit_blend([logits], held_out)
        outputs = held_out.task.activate(logits * scale + bias)
        task = held_out.task.settled(self._job.targets[self._valid], outputs)
        return task.decide(outputs).decisions


def _sample(job: Job, rows: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(job.settings.seed).permutation(rows[job.weights[rows] > 0])
    return np.sort(shuffled[:_MOST_ROWS])


def _keeping(blueprint: Blueprint, columns: Sequence[int]) -> Blueprint:
    """Unlike `replace`, a copy keeps the vectors that the blueprint has already looked up."""
    narrowed = copy.copy(blueprint)
    object.__setattr__(narrowed, "selected_numeric", columns)
    return narrowed
