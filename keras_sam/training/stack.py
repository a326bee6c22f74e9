"""Two levels: the text's members, weighed and pruned; then the member that corrects them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from keras_sam.tasks import Task, metrics
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores
from keras_sam.training.member import Fitted, Member

_PULL_TO_START = 10.0
_LEAST_SHARE = 0.02  # of the members' weights, for one to be worth its time in every prediction


@dataclass(frozen=True)
class Stack:
    data: TrainingData
    fitted: list[Fitted]
    kept: list[Fitted]  # a member that corrects comes last
    scale: np.ndarray  # (kept, outputs)
    bias: np.ndarray
    scores: Scores  # of the whole
    task: Task  # with its rule of decision

    @property
    def stand_in(self) -> np.ndarray:
        return reduce(np.union1d, (each.stand_in for each in self.kept))

    def weight_of(self, fitted: Fitted) -> float:
        weights = zip(self.kept, self.scale.mean(axis=1).tolist(), strict=True)
        return next((weight for each, weight in weights if each is fitted), 0.0)


def stack(data: TrainingData, members: Sequence[Member]) -> Stack:
    """Fit the members, and keep those that earn a weight on held-out rows."""
    fitted = [found for m in members if not m.corrects and (found := m.fit(data, ()))]
    kept = list(fitted)
    while len(kept) > 1 and (shares := _shares(_weigh(data, kept)[0])).min() <= _LEAST_SHARE:
        del kept[int(shares.argmin())]
    for member in members:
        if member.corrects and (correction := member.fit(data, kept)):
            fitted.append(correction)
            if not kept or _shares(_weigh(data, [*kept, correction])[0])[-1] > _LEAST_SHARE:
                kept.append(correction)

    scale, bias = _weigh(data, kept)
    rows = reduce(np.intersect1d, (each.scores.rows for each in kept))
    logits = np.einsum("bnk,bk->nk", [each.scores.at(rows) for each in kept], scale) + bias
    scores, own = Scores(rows, logits), data.telling(_own_rows(kept))
    task = members[0].decision_rule(data, bias) if len(members) == 1 else data.task
    outputs = task.outputs_of(scores.at(own))
    task = metrics.serving(task, data.settings.metric, data.targets(own), outputs)
    return Stack(data, fitted, kept, scale, bias, scores, task)


def _weigh(data: TrainingData, fitted: Sequence[Fitted]) -> tuple[np.ndarray, np.ndarray]:
    """A scale for each member and a bias, from the rows that all of them have held out."""
    if fitted[0].whole:
        return np.ones((1, data.task.width)), np.zeros(data.task.width)
    own = _own_rows(fitted)
    start = [each.member.first_weight(data.spec) for each in fitted]
    scores = [each.scores.only(own) for each in fitted]
    scale, bias, _ = data.blend(scores, *([start, _PULL_TO_START] if len(fitted) > 1 else []))
    if data.settings.calibrate:
        return scale, bias
    # Only the members' shares are taken from the rows.
    return np.broadcast_to(_shares(scale)[:, None], scale.shape), np.zeros_like(bias)


def _shares(scale: np.ndarray) -> np.ndarray:
    weights = scale.mean(axis=1) + 1e-9
    return weights / weights.sum()


def _own_rows(fitted: Sequence[Fitted]) -> np.ndarray:
    """Those with no stand-in's score, if there are any."""
    rows = reduce(np.intersect1d, (each.scores.rows for each in fitted))
    own = reduce(np.intersect1d, (each.own_scores().rows for each in fitted))
    return own if len(own) else rows
