"""`LinearSVC`'s problem, solved from a nearby solution, which `LinearSVC` itself cannot do."""

import numpy as np
from scipy import linalg

_MOST_STEPS = 30
_SETTLED = 0.002


def refit_svms(
    features: np.ndarray, truth: np.ndarray, costs: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """For each label, the `w` that minimises `|w|² / 2 + sum(costs * max(0, 1 - y w·x)²)`.

    That is a ridge regression on the rows inside the margin, so each Newton step solves one and
    looks again at which rows those are. The first guess at them comes from `margins`, a similar
    model's scores for the same rows.
    """
    roots = np.sqrt(2 * costs)
    weighted = features * roots[:, None]
    kernel = np.zeros((features.shape[1], truth.shape[1]))
    for label, signs in enumerate(np.where(truth, 1.0, -1.0).T):
        inside = signs * margins[:, label] < 1
        gram = _gram(weighted[inside]) + np.eye(features.shape[1])
        for _ in range(_MOST_STEPS):
            pull = (signs * roots * inside) @ weighted
            kernel[:, label] = linalg.cho_solve(linalg.cho_factor(gram), pull)
            now = signs * (features @ kernel[:, label]) < 1
            if np.sum(now != inside) <= _SETTLED * inside.sum():
                break
            gram += _gram(weighted[now & ~inside]) - _gram(weighted[inside & ~now])
            inside = now
    return kernel


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows
