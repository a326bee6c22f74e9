"""95% intervals that hold on a few dozen rows too, where a plain bootstrap is far too narrow.

Each takes a weight for every row, and a group: rows of one group are not independent.
"""

import numpy as np
from scipy import optimize, sparse, special

from keras_sam.tasks.classification import macro_f1
from keras_sam.tasks.scoring import bootstrap

Interval = list[float]
_TAIL = (1 - bootstrap.LEVEL) / 2


def independent_rows(weights: np.ndarray, groups: np.ndarray | None) -> float:
    """Kish's effective sample size, if the rows of a group were copies."""
    totals = _by_group(weights, groups)
    return float(totals.sum() ** 2 / np.square(totals).sum())


def of_share(right: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> Interval:
    """Wilson's, for as many independent rows as would vary this much."""
    share, rows = float(np.average(right, weights=weights)), independent_rows(weights, groups)
    if groups is not None and (variance := _variance_of_mean(right, weights, groups)):
        rows = float(np.clip(share * (1 - share) / variance, rows, independent_rows(weights, None)))
    return bootstrap.share_interval(share, rows)


def of_mean(
    losses: np.ndarray, weights: np.ndarray, groups: np.ndarray | None, worst: float = 0.0
) -> Interval:
    """Student's, on a log scale. Its upper end allows for one more row as bad as the `worst`.

    Losses are skewed, and a small sample that lacks a large one looks both better and surer.
    """
    rows, mean = independent_rows(weights, groups), float(np.average(losses, weights=weights))
    variance, worst = _variance_of_mean(losses, weights, groups), max(worst, float(losses.max()))
    step = (worst - mean) / (rows + 1)
    return [
        mean / _factor(mean, variance, rows),
        (mean + step) * _factor(mean + step, variance + step**2, rows),
    ]


def of_r2(
    r2: float,
    errors: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
) -> Interval:
    """From the logarithm of 1 - R², which is a ratio of two means of squares."""
    squares = np.square([errors, targets - np.average(targets, weights=weights)])
    means, rows = np.average(squares, axis=1, weights=weights), independent_rows(weights, groups)
    if not (means.all() and np.ptp(targets)):
        return [min(r2, 0.0), 1.0] if means[0] else [r2, r2]
    influence = squares[0] / means[0] - squares[1] / means[1]
    unseen = (np.abs(influence).max() / (rows + 1)) ** 2  # of one more row like the farthest
    factor = _factor(1.0, _variance_of_mean(influence, weights, groups) + unseen, rows)
    return [1 - (1 - r2) * factor, 1 - (1 - r2) / factor]


def of_macro_f1(
    tallies: sparse.csr_array, weights: np.ndarray, groups: np.ndarray | None
) -> Interval:
    """A bootstrap in which each class also gets a little of a miss, or for the upper end of a hit.

    As in Clopper and Pearson's interval, a class that is never wrong, or never found, is then not
    taken to be so for certain. `tallies` are each row's hits, wanted labels and given labels.
    """
    scale = independent_rows(weights, groups) / weights.sum()
    tallies = sparse.csr_array(sparse.diags_array(weights * scale) @ tallies)
    totals = np.split(tallies.sum(axis=0), 3)
    present = totals[1] + totals[2] > 0
    random, shape = np.random.default_rng(0), max(present.sum(), 1) ** -0.5

    def ends(resampled: np.ndarray) -> bootstrap.Figures:
        hits, wanted, given = np.split(resampled, 3)
        more = random.gamma(shape, size=hits.shape) * present[:, None]
        return {
            "low": macro_f1(hits, wanted + more, given),
            "high": macro_f1(hits + more, wanted + more, given + more),
        }

    (draws,), value = bootstrap.resampled(ends, [tallies], groups), float(macro_f1(*totals))
    return [bootstrap.interval(draws["low"], value)[0], bootstrap.interval(draws["high"], value)[1]]


def of_roc_auc(area: float, positives: float, negatives: float) -> Interval:
    """Newcombe's score interval, with Hanley and McNeil's variance."""

    def beyond(true: float) -> float:
        pairs = (positives + negatives) / 2 - 1
        overlap = 1 + pairs * ((1 - true) / (2 - true) + true / (1 + true))
        variance = true * (1 - true) * overlap / (positives * negatives)
        return (true - area) ** 2 - bootstrap.Z**2 * variance

    inside = min(max(area, 1e-9), 1 - 1e-9)
    return [end if area == end else optimize.brentq(beyond, end, inside) for end in (0.0, 1.0)]


def _by_group(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if groups is None:
        return values
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def _variance_of_mean(values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    deviations = _by_group(weights * (values - np.average(values, weights=weights)), groups)
    correction = len(deviations) / max(len(deviations) - 1, 1)
    return float(np.square(deviations).sum() / weights.sum() ** 2 * correction)


def _factor(mean: float, variance: float, rows: float) -> float:
    """How many times larger or smaller a positive mean could be."""
    quantile = special.stdtrit(max(rows - 1, 1), 1 - _TAIL)
    return float(np.exp(quantile * np.sqrt(variance) / mean)) if mean else 1.0
