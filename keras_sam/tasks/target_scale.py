"""From a number to predict to what a model learns, and back."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

# The upper tail against the lower, and the tail against the shoulder. A normal distribution has
# 1 and 0.59, an exponential one 3.6 and 0.91.
_SKEWED, _LONG_TAILED = 1.8, 0.65
_EVEN_ENOUGH = 1.15
_FENCE = 3.0  # times the range of the middle 80%, beyond that range
_MOST_OUTLIERS = 0.05  # More than this share are a part of the data.
_TIED_END = 0.02  # This share of the rows on the least or greatest value makes that a limit.
_REACH = 2.0  # deviations beyond the training values
_MARKS = 8  # in a deviation, for its ends
_GAINS = (0.5, 4.0)
_LARGEST = 1e30


@dataclass(frozen=True)
class TargetScale:
    """Truth is `(warp((value - origin) / unit) - mean) / deviation`, between `low` and `high`.

    The warp is arcsinh if `skewed`: a logarithm that also takes zero and negative numbers. The
    defaults change nothing.
    """

    origin: float = 0.0
    unit: float = 1.0
    skewed: bool = False
    mean: float = 0.0
    deviation: float = 1.0
    low: float = -_LARGEST
    high: float = _LARGEST
    # Undoing a logarithm gives the median. This factor makes it the mean again.
    gain: float = 1.0
    least: float = -_LARGEST  # of an answer
    most: float = _LARGEST

    @classmethod
    def fit(cls, values: np.ndarray, clip: bool = True, milder: float = 1) -> Self:
        """A `milder` warp keeps straight for so many times as far."""
        middle = float(np.median(values))
        scale = cls(middle, float(np.abs(values - middle).max()) or 1.0)
        for side in (1, -1):
            if found := _warp_for(side * values):
                scale = cls(side * found[0], found[1] * milder, skewed=True)
        # All that is kept is rounded, so that no row's own value can be worked out from it.
        unit = float(f"{scale.unit:.2g}")
        grain = unit / milder if scale.skewed else float(np.median(np.abs(values - middle))) or unit
        digits = 1 - int(np.floor(np.log10(grain)))
        scale = replace(scale, origin=round(scale.origin, digits), unit=unit)
        warped = scale._warped(values)
        usual = _usual(warped) if clip else np.ones(len(values), bool)
        warped = warped.clip(warped[usual].min(), warped[usual].max())
        mean, deviation = float(warped.mean()), float(warped.std()) or 1.0
        low, high = ((float(end(warped)) - mean) / deviation for end in (np.min, np.max))
        low, high = math.floor(low * _MARKS) / _MARKS, math.ceil(high * _MARKS) / _MARKS
        kept = values[usual]
        scale = replace(scale, least=_limit(kept), most=0.0 - _limit(-kept))
        return replace(scale, mean=mean, deviation=deviation, low=low, high=high)

    @property
    def spread(self) -> float:
        """About one standard deviation of the usual values, in their own units."""
        below, above = self.values(np.array([-1.0, 1.0]))
        return float(above - below) / 2

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return ((self._warped(values) - self.mean) / self.deviation).clip(self.low, self.high)

    def values(self, scaled: Any, ops: Any = np) -> Any:
        """The way back. `ops` may be `keras.ops`."""
        bounded = ops.minimum(ops.maximum(scaled, self.low - _REACH), self.high + _REACH)
        distance = bounded * self.deviation + self.mean
        if self.skewed:
            distance = (ops.exp(distance) - ops.exp(-distance)) / 2
        return self.limited(distance * (self.unit * self.gain) + self.origin, ops)

    def limited(self, values: Any, ops: Any = np) -> Any:
        return ops.minimum(ops.maximum(values, self.least), self.most)

    def outliers(self, values: np.ndarray) -> np.ndarray:
        """Which of them `scaled` moves."""
        unbounded = (self._warped(values) - self.mean) / self.deviation
        return ~np.isclose(unbounded, self.scaled(values))

    def without_outliers(self, values: np.ndarray) -> np.ndarray:
        return values.clip(*replace(self, gain=1.0).values(np.array([self.low, self.high])))

    def unbiased(self, targets: np.ndarray, answers: np.ndarray) -> Self:
        """With the gain under which these held-out answers add up to their targets."""
        if not self.skewed or not (given := answers - self.origin).any():
            return self
        wanted = np.sign(given) @ (self.without_outliers(targets) - self.origin)
        return replace(self, gain=float(np.clip(self.gain * wanted / np.abs(given).sum(), *_GAINS)))

    def _warped(self, values: np.ndarray) -> np.ndarray:
        distance = (np.asarray(values, np.float64) - self.origin) / self.unit
        return np.arcsinh(distance) if self.skewed else distance


def _warp_for(values: np.ndarray) -> tuple[float, float] | None:
    """The origin and unit of the mildest warp that evens out a long upper tail, if there is one."""
    origin, *marks = np.quantile(values, [0.01, 0.05, 0.15, 0.5, 0.85, 0.95], method="nearest")
    foot, knee, middle, shoulder, tail = np.array(marks) - origin
    # A logarithm would set a heap of equal values, such as zeros, far apart from all others.
    if knee == 0 or middle == knee or tail - middle < _SKEWED * (middle - foot):
        return None
    if tail - shoulder < _LONG_TAILED * (shoulder - middle):
        return None
    units = np.geomspace(tail, knee / 2, 30)
    lower, centre, upper = np.arcsinh(np.array([[foot], [middle], [tail]]) / units)
    even = upper - centre <= _EVEN_ENOUGH * (centre - lower)
    return float(origin), float(units[even.argmax() if even.any() else -1])


def _usual(values: np.ndarray) -> np.ndarray:
    # Where most values are the same, the others show what is usual.
    middle = np.median(values)
    others = values[values != middle]
    low, high = np.quantile(others if len(others) else values, [0.1, 0.9], method="nearest")
    low, high = min(low, middle), max(high, middle)
    usual = np.abs(values - (low + high) / 2) <= (_FENCE + 0.5) * (high - low)
    return usual if (~usual).sum() <= max(1, _MOST_OUTLIERS * len(values)) else usual | True


def _limit(values: np.ndarray) -> float:
    """What no answer goes below: a value that many rows stop at, as with ratings, or else zero."""
    least = values.min()
    if (values == least).sum() >= max(5, _TIED_END * len(values)):
        return float(least)
    return 0.0 if least >= 0 else -_LARGEST
