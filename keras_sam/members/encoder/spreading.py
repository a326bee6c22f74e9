"""Learning from unlabelled rows: spread first guesses over neighbours, and fit discriminants.

Plain self-training drifts towards the rows' own clusters, which follow their subject even where
the classes do not. So every round is anchored to the first guesses.
"""

import numpy as np
from scipy import linalg, sparse, special
from sklearn.preprocessing import normalize

_NEIGHBOURS, _ROWS_AT_ONCE = 10, 1000
_ROUNDS = 5
_FIRST_SHARPNESS = 2.5  # logits for each standard deviation among a row's first ones
_SOFTENING = 0.3  # Discriminants are far too sure of themselves.
_SHARPENING = 2.0  # the power of the neighbours' guess
_LEAN, _LEANING_STEPS = 0.5, 5  # how far the classes' totals move towards the expected ones
_SHRINKAGE = 0.6
_POOL_WEIGHT = 0.5  # of a guess, beside a label
_TINY = 1e-9


class Pool:
    """`points` are the unlabelled rows, about their centre and of about unit length."""

    def __init__(self, points: np.ndarray) -> None:
        self._points, self._scatter = points, points.T @ points
        self._neighbours = _neighbours(normalize(points))

    def discriminants(
        self,
        first: np.ndarray,
        trust: float,
        examples: np.ndarray,
        truth: np.ndarray,
        shares: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """A kernel and a bias, whose logits for the pool are as far apart as `first` has them.

        `trust` is the power of the first guesses in each round. `examples` are labelled points, and
        each row of `truth` adds up to one's weight. `shares` are those expected of the classes.
        """
        scatter = _POOL_WEIGHT * self._scatter + (examples.T * truth.sum(axis=1)) @ examples
        anchor = special.log_softmax(first * (_FIRST_SHARPNESS / _spread(first)), axis=1)
        logits = anchor / _SOFTENING
        for _ in range(_ROUNDS):
            around = self._neighbours @ special.softmax(_SOFTENING * logits, axis=1)
            guesses = _SHARPENING * np.log(around + _TINY) + trust * anchor
            guesses = _POOL_WEIGHT * _leant(special.softmax(guesses, axis=1), shares)
            sums = guesses.T @ self._points + truth.T @ examples
            kernel, bias = _discriminants(sums, guesses.sum(axis=0) + truth.sum(axis=0), scatter)
            logits = self._points @ kernel + bias
        scale = _spread(first) / _spread(logits)
        return kernel * scale, bias * scale


def _spread(logits: np.ndarray) -> float:
    """How far apart the logits of a row usually are."""
    return max(float(logits.std(axis=1).mean()), _TINY)


def _neighbours(points: np.ndarray) -> sparse.csr_array:
    """Averages each row with its nearest."""
    count = min(_NEIGHBOURS, len(points) // _NEIGHBOURS) + 1
    parts = np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
    nearest = np.vstack([np.argpartition(part @ points.T, -count)[:, -count:] for part in parts])
    shares = np.full(nearest.size, 1 / count, np.float32)
    starts = np.arange(len(points) + 1) * count
    return sparse.csr_array((shares, nearest.ravel(), starts), (len(points),) * 2)


def _leant(guesses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Or a class with a vague name would starve, and a broad one take its rows."""
    factors = np.ones(len(shares), np.float32)
    for _ in range(_LEANING_STEPS):
        found = factors * ((1 / (guesses @ factors)) @ guesses) / len(guesses)
        factors *= np.minimum(shares / (found + _TINY), 100)
    return normalize(guesses * factors**_LEAN, "l1")


def _discriminants(
    sums: np.ndarray, totals: np.ndarray, scatter: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Linear discriminants with one shrunk covariance, from each class's sum of points."""
    means = sums / (totals[:, None] + _TINY)
    within = (scatter - means.T @ sums) / totals.sum()
    usual = np.trace(scatter) / totals.sum() / len(scatter) + _TINY
    within = (1 - _SHRINKAGE) * within + _SHRINKAGE * usual * np.eye(len(within), dtype=np.float32)
    kernel = linalg.cho_solve(linalg.cho_factor(within), means.T)
    return kernel, -np.sum(kernel * means.T, axis=0) / 2
