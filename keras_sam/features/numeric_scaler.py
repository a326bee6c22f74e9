"""How raw numbers become a model's input. `layers.graph.columns` has the twin for graphs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from keras_sam.features.privacy import round_quantiles

LARGEST_RAW = 1e30
_LARGEST_UNSCALED = 1e9
_MOST_DEVIATIONS = 8.0
_QUANTILE_BINS = 16


@dataclass(frozen=True)
class NumericScaler:
    """`(sign(x) log(1 + |x - origin| / unit) - mean) / deviation` for each column, bounded.

    `origin` is 0 unless the values sit in a narrow band far from it, as years and timestamps do:
    there the logarithm would leave float32 too few digits to tell them apart.
    """

    logarithm: bool
    origin: list[float]
    unit: list[float]
    mean: list[float]
    deviation: list[float]
    quantiles: list[list[float]]  # of each column's scaled values

    @classmethod
    def fit(cls, values: np.ndarray, scale: bool) -> Self:
        """`values` is `(rows, columns)` with NaN for missing. Without `scale` they stay raw."""
        statistics = [_column_statistics(column, scale) for column in values.T]
        return cls(scale, *map(list, zip(*statistics, strict=True)))

    @property
    def bound(self) -> float:
        return _MOST_DEVIATIONS if self.logarithm else _LARGEST_UNSCALED

    @cached_property
    def constants(self) -> np.ndarray:
        """`origin`, `unit`, `mean` and `deviation`, as the rows of a float32 array."""
        return np.array([self.origin, self.unit, self.mean, self.deviation], np.float32)

    @np.errstate(over="ignore")
    def __call__(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """A missing value becomes 0, which after scaling is the training mean."""
        raw = np.asarray(raw, np.float32)
        present = np.isfinite(raw)
        values = np.where(present, raw, 0)
        if self.logarithm:
            origin, unit, mean, deviation = self.constants
            values = (values - origin) / unit
            logarithms = np.log(1 + np.minimum(np.abs(values), LARGEST_RAW))
            values = (np.where(values < 0, -logarithms, logarithms) - mean) / deviation
        return {
            "numeric": np.where(present, values.clip(-self.bound, self.bound), 0),
            "numeric_missing": (~present).astype(np.float32),
        }


def _column_statistics(column: np.ndarray, scale: bool) -> tuple:
    """None of them is a single row's value: they come from round numbers and from means."""
    values = column[np.isfinite(column)].astype(np.float64)
    if len(values) < 2:
        values = np.repeat(round_quantiles(values, [0.5]) if len(values) else 0.0, 2)
    quantiles = round_quantiles(values, np.linspace(0, 1, _QUANTILE_BINS + 1))
    quantiles[[0, -1]] = _round_bounds(values)
    quantiles = quantiles.clip(quantiles[0], quantiles[-1])
    if not scale:
        return 0.0, 1.0, 0.0, 1.0, quantiles.tolist()
    origin, unit = 0.0, 1.0
    low, middle, high = round_quantiles(values, [0.01, 0.5, 0.99])
    if np.ptp(np.quantile(values, [0.01, 0.99], method="nearest")) < abs(middle) / 10:
        origin, unit = middle, (high - low) or _power_of_ten(np.ptp(values))
    elif values.any():
        unit = min(1.0, round_quantiles(np.abs(values[values != 0]), [0.5])[0] or 1.0)
    unit = max(unit, 1 / LARGEST_RAW)

    def logarithms(raw: np.ndarray) -> np.ndarray:
        return np.sign(raw - origin) * np.log1p(np.abs(raw - origin) / unit)

    scaled = logarithms(values)
    mean, deviation = scaled.mean(), scaled.std() if np.ptp(scaled) else 1.0
    # One or two values could be worked out from these, also beside many equal ones.
    if len(values) - np.unique_counts(values).counts.max() <= 2:
        ends = logarithms(quantiles[[0, -1]])
        mean, deviation = logarithms(np.array(middle)), np.ptp(ends) / 2 or 1.0
    quantiles = (logarithms(quantiles) - mean) / deviation
    edges = quantiles.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).tolist()
    return float(origin), float(unit), float(mean), float(deviation), edges


def _round_bounds(values: np.ndarray) -> list[float]:
    """Numbers around all the values. They equal the outermost only where several rows do."""
    low, high = values.min(), values.max()
    step = _power_of_ten(high - low)
    below = low if np.sum(values == low) > 1 else (np.ceil(low / step - 1e-3) - 1) * step
    above = high if np.sum(values == high) > 1 else (np.floor(high / step + 1e-3) + 1) * step
    return [max(below, 0) if low > 0 else below, above]


def _power_of_ten(size: float) -> float:
    return 10.0 ** np.floor(np.log10(size)) if size else 1.0
