"""How well one class's probability sets its rows apart from the rest, at any cut-off."""

from typing import NamedTuple, Self

import numpy as np


class Curve(NamedTuple):
    """What each cut-off flags, from the highest. Rows with equal probabilities go together."""

    cutoffs: np.ndarray
    hits: np.ndarray
    alarms: np.ndarray  # the false ones

    @classmethod
    def of(
        cls, positive: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
    ) -> Self:
        negated, places = np.unique(-probabilities, return_inverse=True)
        weights = np.ones(len(places)) if weights is None else weights
        hits, alarms = (np.bincount(places, weights * own) for own in (positive, ~positive))
        return cls(-negated, np.cumsum(hits), np.cumsum(alarms))

    @property
    def precision(self) -> np.ndarray:
        return self.hits / np.maximum(self.hits + self.alarms, 1e-30)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / max(self.hits[-1], 1e-30)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row outranks another, ties counting half. 0.5 with no pair."""
        if not (self.hits[-1] and self.alarms[-1]):
            return 0.5
        heights = self.recall - np.diff(self.recall, prepend=0) / 2
        return min(float(np.diff(self.alarms, prepend=0) @ heights / self.alarms[-1]), 1.0)
