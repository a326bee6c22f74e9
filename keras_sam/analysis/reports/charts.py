"""The geometry of a line chart. A template draws it as SVG, in the page's own colours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

Point = tuple[float, float]
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


class Chart(NamedTuple):
    """Every position is a share of its axis, from 0 to 1."""

    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: dict[str, list[Point]]


def line_chart(
    lines: Mapping[str, Sequence[Point]], whole_x: bool = False, shares: bool = False
) -> Chart:
    """Points that are not finite, such as the loss of an epoch that diverged, are left out.

    With `shares`, both axes run from 0 to 1.
    """
    finite = {name: [p for p in line if np.isfinite(p).all()] for name, line in lines.items()}
    points = [point for line in finite.values() for point in line] or [(0, 0)]
    xs, ys = np.transpose([(0, 0), (1, 1)] if shares else points)
    x_ticks, y_ticks = _ticks(xs, whole_x), _ticks(ys, whole=False)

    def share(value: float, ticks: np.ndarray) -> float:
        return float((value - ticks[0]) / (ticks[-1] - ticks[0]))

    return Chart(
        {label: share(tick, x_ticks) for label, tick in _labelled(x_ticks)},
        {label: share(tick, y_ticks) for label, tick in _labelled(y_ticks)},
        {
            name: [(share(x, x_ticks), share(y, y_ticks)) for x, y in line]
            for name, line in finite.items()
        },
    )


def _ticks(values: np.ndarray, whole: bool) -> np.ndarray:
    """Round numbers that span the values."""
    low, high = values.min(), values.max()
    if high - low <= max(1e-6 * abs(high), 1e-12):
        room = abs(high) / 100 or 0.01
        low, high = (low, low + 1) if whole else (low - room, high + room)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    return np.round(ticks, 2 - int(np.log10(ticks[1] - ticks[0]))) + 0.0


def _labelled(ticks: np.ndarray) -> list[tuple[str, float]]:
    """Without exponents. From 10,000 on, in thousands, millions and so on."""
    largest = np.abs(ticks).max()
    size, suffix = next((u for u in _UNITS if largest >= max(u[0], 1e4)), (1, ""))
    return [
        (
            np.format_float_positional(tick / size, 12, fractional=False, trim="-")
            + suffix * bool(tick),
            tick,
        )
        for tick in ticks
    ]
