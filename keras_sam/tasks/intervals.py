"""Prediction intervals by split conformal prediction, wider where the errors are larger."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

COVERAGE = 0.9
_TAIL = (1 - COVERAGE) / 2
_FEWEST_FOR_QUANTILES = round(1 / _TAIL) - 1
_FEWEST = 10  # Of fewer errors, even the largest is passed too often.
_PULL_TO_EVEN = 1.0


@dataclass(frozen=True)
class Intervals:
    """From `value + below * size` to `value + above * size`.

    The size of an error is a straight line in the value, which is `size` at `start` and never
    below `least`.
    """

    below: float
    above: float
    start: float = 0.0
    size: float = 1.0
    slope: float = 0.0
    least: float = 1.0

    @classmethod
    def fit(cls, answers: np.ndarray, targets: np.ndarray, usual: np.ndarray) -> Self | None:
        """From held-out rows. `usual` is `targets` without outliers, which shapes the line."""
        errors = targets - answers
        if len(errors) < _FEWEST:
            return None
        if len(errors) < _FEWEST_FOR_QUANTILES:
            from scipy import stats

            reach = float(stats.t.ppf(1 - _TAIL, len(errors)) * np.sqrt(np.mean(errors**2)))
            reach = max(reach, float(np.abs(errors).max()))
            return cls(-reach, reach)
        line = _line(answers, np.abs(usual - answers))
        sizes = cls(0, 0, *line)._sizes(answers, np)
        # At these places, a further row falls between the two with the probability COVERAGE.
        below, above = np.quantile(errors / sizes, [_TAIL, 1 - _TAIL], method="weibull").tolist()
        return cls(min(below, 0.0), max(above, 0.0), *line)

    def around(self, values: Any, ops: Any = np) -> tuple[Any, Any]:
        sizes = self._sizes(values, ops)
        return values + sizes * self.below, values + sizes * self.above

    def _sizes(self, values: Any, ops: Any) -> Any:
        return ops.maximum((values - self.start) * self.slope + self.size, self.least)


def _line(answers: np.ndarray, errors: np.ndarray) -> tuple[float, ...]:
    """The likeliest scale of Laplace errors at each end of the answers, joined by a line."""
    from scipy import optimize

    first, last = np.quantile(answers, [0.02, 0.98]).tolist()
    if not (last > first and (typical := float(errors.mean())) > 0):
        return ()
    along = (answers - first) / (last - first)

    def loss(logarithms: np.ndarray) -> float:
        left, right = np.exp(logarithms)
        sizes = np.maximum(left + (right - left) * along, min(left, right))
        misfit = np.sum(np.log(sizes) + (errors / typical + 0.01) / sizes)
        return float(misfit + _PULL_TO_EVEN * np.ptp(logarithms) ** 2)

    best = optimize.minimize(loss, np.zeros(2), method="Powell", bounds=[(-5, 5)] * 2).x
    left, right = (np.exp(best) * typical).tolist()
    return first, left, (right - left) / (last - first), min(left, right)
