"""The one definition of how raw numbers become a model's input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf

_LARGEST_RAW = 1e30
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

    def __call__(self, raw: tf.Tensor) -> dict[str, tf.Tensor]:
        """A missing value becomes 0, which after scaling is the training mean."""
        raw = tf.cast(raw, tf.float32)
        present = tf.abs(raw) <= np.finfo(np.float32).max  # false for NaN too
        values = tf.where(present, raw, 0.0)
        if self.logarithm:
            values = (values - self.origin) / self.unit
            logarithms = tf.math.log(1 + tf.minimum(tf.abs(values), _LARGEST_RAW))
            values = (tf.where(values < 0, -logarithms, logarithms) - self.mean) / self.deviation
        bound = _MOST_DEVIATIONS if self.logarithm else _LARGEST_UNSCALED
        return {
            "numeric": tf.where(present, tf.clip_by_value(values, -bound, bound), 0.0),
            "numeric_missing": 1 - tf.cast(present, tf.float32),
        }


def _column_statistics(column: np.ndarray, scale: bool) -> tuple:
    values = column[np.isfinite(column)].astype(np.float64)
    if not len(values):
        values = np.zeros(1)
    origin, unit, mean, deviation = 0.0, 1.0, 0.0, 1.0
    if scale:
        low, middle, high = np.quantile(values, [0.01, 0.5, 0.99], method="nearest")
        if high - low < abs(middle) / 10:
            origin, unit = middle, (high - low) or np.ptp(values) or 1.0
        elif values.any():
            unit = min(1.0, float(np.median(np.abs(values[values != 0]))))
        unit = max(unit, 1 / _LARGEST_RAW)
        values = np.sign(values - origin) * np.log1p(np.abs(values - origin) / unit)
        mean, deviation = values.mean(), values.std() if np.ptp(values) else 1.0
        values = ((values - mean) / deviation).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    quantiles = np.quantile(values, np.linspace(0, 1, _QUANTILE_BINS + 1))
    return float(origin), float(unit), float(mean), float(deviation), quantiles.tolist()
