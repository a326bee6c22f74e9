"""The printed score. Each row is scored by a fit that never saw its label, choices included."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from keras_sam.progress import Progress
from keras_sam.tasks import Predictions, Regression, SingleLabel, Task, metrics
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import FEWEST_TO_JUDGE, TRAIN_FOLDS
from keras_sam.training.member import Member
from keras_sam.training.stack import Stack

_UNEVEN = 3  # the commonest class against the rarest


@dataclass(frozen=True)
class Verdicts:
    rows: np.ndarray
    predictions: Predictions
    stand_in: bool = False  # whether a cheaper model scored some of the rows
    absent: tuple[str, ...] = ()  # the members that had learnt some of the rows

    def only(self, chosen: np.ndarray) -> Self:
        predictions = Predictions(*(each[chosen] for each in self.predictions[:3]))
        return type(self)(self.rows[chosen], predictions, self.stand_in, self.absent)


def judge(
    data: TrainingData,
    members: Sequence[Member],
    fit: Callable[[TrainingData, Sequence[Member]], Stack],
) -> Verdicts | None:
    parts, stand_in, absent = [], False, set()
    with Progress("Judging", len(data.folds.judged), "folds") as progress:
        for fold in data.folds.judged:
            view = data.hiding(fold)
            rows, found = view.folds.hidden, fit(view, members)
            outputs = found.task.outputs_of(found.scores.at(rows)).astype(np.float32)
            parts.append((rows, *found.task.decide(outputs)[:3]))
            stand_in |= bool(np.isin(rows, found.stand_in).any())
            absent |= {m.name for m in members} - {each.member.name for each in found.fitted}
            progress.advance()
    if not parts:
        return None
    rows, *predictions = map(np.concatenate, zip(*parts, strict=True))
    verdicts = Verdicts(rows, Predictions(*predictions), stand_in, tuple(sorted(absent)))
    return verdicts.only(np.argsort(rows))


def can_be_judged(data: TrainingData, verdicts: Verdicts) -> bool:
    """A handful of rows cannot, nor can rows that are mostly the only ones of their classes."""
    return len(data.telling(verdicts.rows)) >= max(FEWEST_TO_JUDGE, len(verdicts.rows) / 2)


def validation_of(
    data: TrainingData, verdicts: Verdicts, units: np.ndarray, baseline: Verdicts | None
) -> dict[str, Any]:
    """The record of the score. Rows of one unit are not independent of each other."""
    task, rows = data.task, verdicts.rows
    metric, targets = metrics.checked(task, data.settings.metric), data.targets(rows)
    own = _outcomes(task, targets, verdicts.predictions)
    score, interval = metrics.estimate_of(task, metric, own, groups=units[rows])
    result = {
        "metric": metric,
        "rows": len(rows),
        "score": score,
        "interval": interval,
        "majority": metrics.majority(task, metric, targets),
        "cross_validated": bool(np.isin(data.folds.ids[rows], TRAIN_FOLDS).any()),
        "refitted": data.folds.refits,
        "before_tuning": verdicts.stand_in,
        "without": list(verdicts.absent),
    }
    if isinstance(task, SingleLabel) and metric != "macro_f1":
        counts = task.counts(targets)
        if counts.max() > _UNEVEN * counts[counts > 0].min():
            result["macro_f1"] = metrics.value_of(task, "macro_f1", own)
    if baseline:
        plain = baseline.only(np.isin(baseline.rows, rows)).predictions
        result["baseline"] = metrics.value_of(task, metric, _outcomes(task, targets, plain))
    return result


def agreement_of(data: TrainingData, verdicts: Verdicts) -> dict[str, Any]:
    """How often a student gives its teacher's answer. For a number, its R² against that."""
    metric = "r2" if data.task.metric == "r2" else "accuracy"
    outcomes = _outcomes(data.task, data.targets(verdicts.rows), verdicts.predictions)
    score, interval = metrics.estimate_of(data.task, metric, outcomes)
    return {"metric": metric, "rows": len(verdicts.rows), "score": score, "interval": interval}


def _outcomes(task: Task, targets: np.ndarray, predictions: Predictions) -> Any:
    outcomes = task.scorer().outcomes(targets, predictions)
    if metrics.is_binary(task):
        positive = metrics.rarest(task, targets)
        outcomes |= metrics.ranked(task, targets, predictions, positive)
    return outcomes


def with_intervals(task: Task, data: TrainingData, verdicts: Verdicts | None) -> Task:
    """A regression's intervals are as wide as its errors on the judged rows."""
    if not isinstance(task, Regression):
        return task
    if verdicts is None:
        return replace(task, intervals=None)
    labelled = verdicts.only(data.is_labelled(verdicts.rows))
    return task.with_intervals(data.targets(labelled.rows), labelled.predictions.decisions)
