"""The scores that a user can name with `--metric`: their values, intervals and floors.

`targets` and `outputs` are as `Task` defines them. A `metric` of `None` is the task's own.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from keras_sam.errors import KerasSamError, suggestion
from keras_sam.tasks import MultiLabel, Predictions, Regression, SingleLabel, Task, with_classes
from keras_sam.tasks.multi_label import DEFAULT_THRESHOLD
from keras_sam.tasks.scoring import margins
from keras_sam.tasks.scoring.bootstrap import share_interval
from keras_sam.tasks.scoring.ranking import Curve
from keras_sam.tasks.scoring.scorer import Outcomes

_Task = TypeVar("_Task", bound=Task)


class Metric(NamedTuple):
    title: str  # as within a sentence
    higher_is_better: bool = True
    for_numbers: bool = False
    for_one_class: bool = False  # It ranks the rows by one class's probability.

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def sign(self) -> int:
        """Times a value, so that more is better."""
        return 1 if self.higher_is_better else -1


METRICS = {
    "accuracy": Metric("accuracy"),
    "macro_f1": Metric("macro-F1"),
    "log_loss": Metric("log loss", higher_is_better=False),
    "average_precision": Metric("average precision", for_one_class=True),
    "roc_auc": Metric("ROC AUC", for_one_class=True),
    "r2": Metric("R²", for_numbers=True),
    "mae": Metric("mean absolute error", higher_is_better=False, for_numbers=True),
}


class Estimate(NamedTuple):
    value: float
    interval: list[float]  # 95%


def checked(task: Task, metric: str | None, positive: int | None = None) -> str:
    """The metric's name, if the task can be scored by it."""
    if metric is None:
        return task.metric
    suitable = [n for n, m in METRICS.items() if m.for_numbers == isinstance(task, Regression)]
    if metric not in suitable:
        hint = "" if metric in METRICS else suggestion(str(metric), suitable)
        raise KerasSamError(
            f'"{metric}" is not a metric for {task.description}.{hint} '
            f"Choose from {', '.join(suitable)}."
        )
    if METRICS[metric].for_one_class and positive is None and not is_binary(task):
        raise KerasSamError(
            f"{metric} sets one class against the rest, and there are {task.width:,}. In evaluate, "
            "name it with --positive. To train for rare classes, use --metric macro_f1 or log_loss."
        )
    return metric


def is_binary(task: Task) -> bool:
    return not isinstance(task, Regression) and task.width == (1 if task.multi_label else 2)


def rarest(task: Task, targets: np.ndarray) -> int:
    """The id of the class with the fewest rows. Of equals, the last: "yes", "true" or 1."""
    counts = with_classes(task).counts(targets)[: task.width]
    return task.width - 1 - int(counts[::-1].argmin())


def serving(task: _Task, metric: str | None, targets: np.ndarray, outputs: np.ndarray) -> _Task:
    """`task.settled`, with the decisions that serve the metric, from outputs for held-out rows."""
    if isinstance(task, SingleLabel) and metric == "macro_f1" and len(targets):
        return task.for_macro_f1(targets, outputs)
    if isinstance(task, MultiLabel) and metric == "accuracy" and not task.thresholds:
        return task.with_cutoff(0, DEFAULT_THRESHOLD)  # and so every label
    return task.settled(targets, outputs)


def value(
    task: Task,
    metric: str | None,
    targets: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray | None = None,
) -> float:
    """With the task's own decisions. Of two classes, the rarer is the positive one."""
    metric = checked(task, metric)
    return value_of(task, metric, _outcomes(task, targets, task.decide(outputs)), weights)


def estimate(
    task: Task,
    metric: str | None,
    targets: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Estimate:
    """`value` with its interval. Rows of one group, such as copies, are not independent."""
    outcomes = _outcomes(task, targets, task.decide(outputs))
    return estimate_of(task, checked(task, metric), outcomes, weights, groups)


def majority(
    task: Task,
    metric: str | None,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    positive: int | None = None,
) -> float:
    """What one answer for all rows would score: the commonest, the mean, or for MAE the median."""
    metric = checked(task, metric, positive)
    weights = np.ones(len(targets)) if weights is None else np.asarray(weights, float)
    if isinstance(task, Regression):
        median = np.quantile(targets, 0.5, weights=weights, method="inverted_cdf")
        return float(
            np.average(np.abs(targets - median), weights=weights) if metric == "mae" else 0
        )
    # Equal answers are scored once, so that memory does not grow with rows times classes.
    answers, places = np.unique(targets, axis=0, return_inverse=True)
    totals = np.bincount(places.ravel(), weights)
    rates = np.average(task.truth(answers), axis=0, weights=totals)
    constant = Predictions(
        np.broadcast_to(rates, (len(answers), len(rates))),
        np.broadcast_to(answers[np.argmax(totals * task.known(answers))], answers.shape),
        np.ones(len(answers)),
    )
    if METRICS[metric].for_one_class and positive is None:
        positive = rarest(task, targets)
    return value_of(task, metric, _outcomes(task, answers, constant, positive), totals)


def ranked(task: Task, targets: np.ndarray, predictions: Predictions, positive: int) -> Outcomes:
    """The further outcomes that setting one class against the rest needs."""
    has = with_classes(task).has
    return {
        "positive": has(targets, positive),
        "flagged": has(predictions.decisions, positive),
        "probability": predictions.probabilities[:, positive].copy(),
    }


def value_of(task: Task, metric: str, outcomes: Outcomes, weights: Any = None) -> float:
    """From the outcomes that the task's scorer gives."""
    if METRICS[metric].for_one_class:
        return getattr(Curve.of(outcomes["positive"], outcomes["probability"], weights), metric)
    if metric == "log_loss":
        return float(np.average(outcomes["losses"], weights=weights))
    tallies = outcomes["tallies"]
    totals = tallies.sum(axis=0) if weights is None else weights @ tallies
    return float(task.scorer().figures(totals[:, None])[metric][0])


def estimate_of(
    task: Task, metric: str, outcomes: Outcomes, weights: Any = None, groups: Any = None
) -> Estimate:
    errors = outcomes["errors"]
    weights = np.ones(len(errors)) if weights is None else np.asarray(weights, float)
    found = value_of(task, metric, outcomes, weights)
    match metric:
        case "accuracy":
            interval = margins.of_share(errors == 0, weights, groups)
        case "macro_f1":
            interval = margins.of_macro_f1(outcomes["tallies"][:, 2:], weights, groups)
        case "log_loss":
            # The loss of an answer so unlikely that this many rows may well lack one.
            rows = margins.independent_rows(weights, groups)
            worst = np.log(rows + 1) / (task.width if task.independent else 1)
            interval = margins.of_mean(outcomes["losses"], weights, groups, worst)
        case "mae":
            interval = margins.of_mean(errors, weights, groups)
        case "r2":
            interval = margins.of_r2(found, errors, outcomes["targets"], weights, groups)
        case _:
            interval = _ranking_interval(metric, found, outcomes["positive"], weights, groups)
    return Estimate(found, [float(min(interval[0], found)), float(max(interval[1], found))])


def _ranking_interval(
    metric: str, found: float, positive: np.ndarray, weights: np.ndarray, groups: Any
) -> list[float]:
    """Average precision is taken as a share of the positive rows (Boyd, Eng and Page, 2013)."""
    sides = [weights * positive, weights * ~positive]
    if not all(side.any() for side in sides):
        return [0.0, 1.0]
    positives, negatives = (margins.independent_rows(side, groups) for side in sides)
    if metric == "roc_auc":
        return margins.of_roc_auc(found, positives, negatives)
    return share_interval(found, positives)


def _outcomes(
    task: Task, targets: np.ndarray, predictions: Predictions, positive: int | None = None
) -> Outcomes:
    outcomes = task.scorer().outcomes(targets, predictions)
    if positive is None and is_binary(task):
        positive = rarest(task, targets)
    if positive is not None:
        outcomes |= ranked(task, targets, predictions, positive)
    return outcomes
