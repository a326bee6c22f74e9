"""The geometry of a line chart. A template draws it as SVG, in the page's own colours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

Point = tuple[float, float]


class Chart(NamedTuple):
    """Every position is a share of its axis, from 0 to 1."""

    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: dict[str, list[Point]]


def line_chart(lines: Mapping[str, Sequence[Point]], whole_x: bool = False) -> Chart:
    """Points that are not finite, such as the loss of an epoch that diverged, are left out."""
    finite = {name: [p for p in line if np.isfinite(p).all()] for name, line in lines.items()}
    xs, ys = np.transpose([point for line in finite.values() for point in line] or [(0, 0)])
    x_ticks, y_ticks = _ticks(xs, whole_x), _ticks(ys, whole=False)

    def share(value: float, ticks: np.ndarray) -> float:
        return float((value - ticks[0]) / (ticks[-1] - ticks[0]))

    return Chart(
        {f"{tick:g}": share(tick, x_ticks) for tick in x_ticks},
        {f"{tick:g}": share(tick, y_ticks) for tick in y_ticks},
        {
            name: [(share(x, x_ticks), share(y, y_ticks)) for x, y in line]
            for name, line in finite.items()
        },
    )


def _ticks(values: np.ndarray, whole: bool) -> np.ndarray:
    """Round numbers that span the values."""
    low, high = values.min(), values.max()
    if high - low < 1e-3:
        low, high = (low, low + 1) if whole else (low - 0.01, high + 0.01)
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole)
    return np.round(locator.tick_values(low, high), 10) + 0.0
