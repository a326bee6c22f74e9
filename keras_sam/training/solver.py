"""Regularised linear models for many outputs at once, by Newton steps with conjugate gradients.

All outputs share each pass over the features, which is what makes many classes quick.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse, special

# From scores and truth to each cell's loss, slope and curvature.
Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

_OUTPUTS_AT_ONCE = 16  # More would push the weights out of the processor's cache.
_MOST_THREADS = 4
_MOST_STEPS, _MOST_INNER_STEPS, _MOST_HALVINGS = 50, 40, 20
_INNER_TOLERANCE = 0.15
_DIAGONAL_SHARE = 0.01  # The whole diagonal is a worse preconditioner for sparse text than none.


def logistic(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    p = special.expit(scores)
    losses = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))) - truth * scores
    return losses, p - truth, p * (1 - p)


def hinge(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The squared hinge of an SVM. A soft truth weighs its two sides."""
    short, over = np.maximum(1 - scores, 0), np.maximum(1 + scores, 0)
    return (
        truth * short**2 + (1 - truth) * over**2,
        2 * ((1 - truth) * over - truth * short),
        2 * (truth * (short > 0) + (1 - truth) * (over > 0)),
    )


def squares(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (scores - truth) ** 2 / 2, scores - truth, np.ones_like(scores)


def solve(
    features: Any,
    truth: np.ndarray,
    costs: np.ndarray,
    loss: Loss,
    *,
    penalty: np.ndarray | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
) -> np.ndarray:
    """For each column of `truth`, the `w` that minimises `sum(penalty w²) / 2 + costs · loss(Xw)`.

    `features` is dense or sparse. `penalty`, `start` and the result are `(features, outputs)`.
    It stops when a step gains less than `tolerance` of the objective.
    """
    shape, dtype = (features.shape[1], truth.shape[1]), features.dtype
    squared = features.power(2) if sparse.issparse(features) else features**2
    kernel = np.zeros(shape, dtype) if start is None else start.astype(dtype)
    penalties = np.broadcast_to(1 if penalty is None else penalty, shape)

    def solve_block(first: int) -> None:
        block = np.s_[:, first : first + _OUTPUTS_AT_ONCE]
        own = (np.ascontiguousarray(each[block], dtype) for each in (truth, penalties, kernel))
        kernel[block] = _newton(features, squared, costs.astype(dtype), loss, tolerance, *own)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        firsts = range(0, shape[1], _OUTPUTS_AT_ONCE)
        list((pool.map if len(firsts) > 1 else map)(solve_block, firsts))
    return kernel


def _newton(
    features: Any,
    squared: Any,
    costs: np.ndarray,
    loss: Loss,
    tolerance: float,
    truth: np.ndarray,
    penalty: np.ndarray,
    kernel: np.ndarray,
) -> np.ndarray:
    def evaluate(kernel: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        losses, slopes, curvatures = (each * costs[:, None] for each in loss(scores, truth))
        total = losses.sum(axis=0, dtype=np.float64) + _dots(kernel * penalty, kernel) / 2
        return total, slopes, curvatures

    scores = features @ kernel
    objective, slopes, curvatures = evaluate(kernel, scores)
    for _ in range(_MOST_STEPS):
        gradient = features.T @ slopes + penalty * kernel
        diagonal = penalty + _DIAGONAL_SHARE * (squared.T @ curvatures)
        step, moved = _conjugate_gradients(features, curvatures, penalty, diagonal, -gradient)
        before, length = objective, np.ones(len(objective), kernel.dtype)
        for _ in range(_MOST_HALVINGS):
            trial = kernel + length * step, scores + length * moved
            objective, slopes, curvatures = evaluate(*trial)
            if not (worse := objective > before * (1 + 1e-6)).any():
                break
            length[worse] /= 2
        kernel, scores = trial
        if (before - objective <= tolerance * length * objective).all():
            break
    return kernel


def _conjugate_gradients(
    features: Any, curvatures: np.ndarray, penalty: np.ndarray, diagonal: np.ndarray, rest: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Roughly the step that the Hessian turns into `rest`, and how it moves the scores."""
    step, moved = np.zeros_like(rest), np.zeros_like(curvatures)
    direction = rest / diagonal
    size = first_size = _dots(rest, direction)
    tiny = np.finfo(rest.dtype).tiny
    for _ in range(_MOST_INNER_STEPS):
        along = features @ direction
        bent = features.T @ (curvatures * along) + penalty * direction
        length = size / np.maximum(_dots(direction, bent), tiny)
        step += length * direction
        moved += length * along
        rest -= length * bent
        eased = rest / diagonal
        size, previous = _dots(rest, eased), size
        if (size <= _INNER_TOLERANCE**2 * first_size).all():
            break
        direction = eased + size / np.maximum(previous, tiny) * direction
    return step, moved


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("fk,fk->k", first, second)
