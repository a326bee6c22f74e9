"""How much scores would vary with another draw of rows."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

RESAMPLES = 2_000
LEVEL = 0.95
Z = 1.959964  # the normal quantile for LEVEL
_MOST_UNITS = 2_000
_RESAMPLES_AT_ONCE = 100
Figures = dict[str, np.ndarray]


def resampled(
    figures: Callable[[np.ndarray], Figures],
    tallies: Sequence[sparse.csr_array],
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> list[Figures]:
    """For each model's tallies, each figure in every resample. All see the same resamples.

    Many rows are first bundled at random. That leaves the variance of a sum as it is, and makes
    the time independent of their number.
    """
    random, rows = np.random.default_rng(seed), tallies[0].shape[0]
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    units = (random.permutation(units.max() + 1) % _MOST_UNITS)[units]
    by_unit = sparse.csr_array((np.ones(rows), (units, np.arange(rows))))
    summed, count = [(by_unit @ each).T for each in tallies], by_unit.shape[0]
    blocks = []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = random.integers(count, size=(_RESAMPLES_AT_ONCE, count))
        draws = np.column_stack([np.bincount(each, minlength=count) for each in drawn])
        blocks.append([figures(each @ draws.astype(float)) for each in summed])
    return [
        {name: np.concatenate([block[name] for block in own]) for name in own[0]}
        for own in zip(*blocks, strict=True)
    ]


def interval(values: np.ndarray, estimate: float) -> list[float]:
    """Stretched to hold the estimate: with very rare classes, most resamples lie on one side."""
    low, high = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return [float(min(low, estimate)), float(max(high, estimate))]


def share_interval(share: float, rows: float) -> list[float]:
    """Wilson's. Unlike a bootstrap, it does not take 20 of 20 for certainty."""
    centre = share + Z**2 / (2 * rows)
    half = Z * np.sqrt(share * (1 - share) / rows + Z**2 / (4 * rows**2))
    ends = np.array([centre - half, centre + half]) / (1 + Z**2 / rows)
    return [max(min(float(ends[0]), share), 0.0), min(max(float(ends[1]), share), 1.0)]
