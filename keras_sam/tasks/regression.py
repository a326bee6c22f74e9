"""A number for each row."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_sam.tasks.intervals import Intervals
from keras_sam.tasks.target_scale import TargetScale
from keras_sam.tasks.task import Predictions, Task

if TYPE_CHECKING:
    from keras_sam.tasks.scoring.scorer import Scorer

_STRATA = 10


@dataclass(frozen=True)
class Regression(Task):
    """Targets and outputs are in the user's units, and truth and logits in those of `scale`."""

    scale: TargetScale = field(default_factory=TargetScale)
    intervals: Intervals | None = None  # None where too few rows were held out

    description = "a number for each row"
    metric = "r2"
    activation = "linear"
    loss = "mean_squared_error"
    independent = True
    names = ("value",)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        intervals = stored["intervals"] and Intervals(**stored["intervals"])
        return cls(TargetScale(**stored["scale"]), intervals)

    @property
    def spread(self) -> float:
        return self.scale.spread

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return self.scale.scaled(targets)[:, None].astype(np.float32)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Deciles."""
        return np.searchsorted(np.sort(targets), targets) * _STRATA // max(len(targets), 1)

    def activate(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def outputs_of(self, logits: np.ndarray) -> np.ndarray:
        return self.scale.values(logits)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def losses(self, truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
        return np.square(logits - truth).sum(axis=1) / 2

    def base_logits(self, targets: np.ndarray) -> np.ndarray:
        return self.truth(targets).mean(axis=0)

    def decide(self, outputs: Any, ops: Any = np) -> Predictions:
        """The narrower a row's interval, the higher its confidence."""
        values = outputs[:, 0]
        if self.intervals is None:
            return Predictions(outputs, values, values * 0)
        lower, upper = (self.scale.limited(end, ops) for end in self.intervals.around(values, ops))
        return Predictions(outputs, values, lower - upper, ops.stack([lower, upper], axis=1))

    def outputs(self, outputs: Any, ops: Any = np) -> dict[str, Any]:
        _, values, _, interval = self.decide(outputs, ops)
        ends = {} if interval is None else {"lower": interval[:, 0], "upper": interval[:, 1]}
        return {"value": values, **ends}

    def doubt(self, outputs: Any, ops: Any = np) -> Any:
        """From 1: how far the value lies from the usual ones."""
        usual = float(self.scale.values(np.zeros(1))[0])
        distance = (outputs[:, 0] - usual) / (self.spread or 1.0)
        return 1 + distance * distance

    def settled(self, targets: np.ndarray, outputs: np.ndarray) -> Self:
        """With a scale whose answers are right on average."""
        if not len(targets):
            return self
        return replace(self, scale=self.scale.unbiased(targets, outputs[:, 0].astype(np.float64)))

    def with_intervals(self, targets: np.ndarray, answers: np.ndarray) -> Self:
        """From the answers of models that never saw these rows."""
        usual = self.scale.without_outliers(targets)
        return replace(self, intervals=Intervals.fit(answers.astype(np.float64), targets, usual))

    def score(self, targets: np.ndarray, decisions: np.ndarray, weights: Any = None) -> float:
        """As in scikit-learn, equal targets score 1 if they are met exactly, and otherwise 0."""
        missed = np.average(np.square(targets - decisions), weights=weights)
        total = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
        return float(1 - missed / total if np.ptp(targets) and total else not missed)

    def scorer(self) -> "Scorer":
        from keras_sam.tasks.scoring.values import RegressionScorer

        return RegressionScorer(self)

    def decode(self, decisions: np.ndarray) -> np.ndarray:
        return np.asarray(decisions, np.float32)

    def texts(self, decisions: np.ndarray) -> list[str]:
        return [f"{value:.7g}" for value in np.asarray(decisions).tolist()]

    def to_json(self) -> dict[str, Any]:
        return {"regression": asdict(self)}
