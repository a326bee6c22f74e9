"""A column of numbers as counts on each side of some round cuts, which no single row's value is."""

from typing import Any, NamedTuple, Self

import numpy as np

from keras_sam.features.privacy import round_quantiles

PERCENTS = [1, *range(5, 100, 5), 99]


class Distribution(NamedTuple):
    """`cuts` lie near the `PERCENTS`, and may repeat. `below` and `above` count rows."""

    rows: int
    cuts: list[float]
    below: list[int]
    above: list[int]

    @classmethod
    def of(cls, values: np.ndarray, distinct: np.ndarray | None = None) -> Self:
        """`distinct` marks the rows that are not copies."""
        own = values if distinct is None or not distinct.any() else values[distinct]
        return cls.around(round_quantiles(own, np.array(PERCENTS) / 100).tolist(), values)

    @classmethod
    def around(cls, cuts: list[float], values: np.ndarray) -> Self:
        ordered = np.sort(values).astype(np.float64)
        above = len(values) - ordered.searchsorted(cuts, "right")
        return cls(len(values), cuts, ordered.searchsorted(cuts).tolist(), above.tolist())

    def at(self, percent: int) -> float:
        return self.cuts[PERCENTS.index(percent)]

    def mean_rank(self, values: np.ndarray) -> float:
        """From 0 to 1, among these rows. Their own is 0.5."""
        cuts, places = np.unique(self.cuts, return_index=True)
        sides = np.stack([self.below, self.rows - np.array(self.above)], axis=1)[places]
        ends = np.concatenate([[0], sides.ravel(), [self.rows]]) / self.rows
        bins = cuts.searchsorted(values, "left") + cuts.searchsorted(values, "right")
        return float(np.mean(ends[bins] + ends[bins + 1]) / 2)

    def to_json(self) -> dict[str, Any]:
        return self._asdict()
