"""Weighing and calibrating logits on held-out rows.

Every fit is pulled towards a starting point, so that a handful of rows changes little.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from keras_sam.tasks.task import Task

_SCALE_PULL = 2.0
_LABEL_SCALE_PULL = 10.0
_BIAS_PULL = 3.0
_MIXING_PULL = 30.0


@dataclass(frozen=True)
class HeldOut:
    """The answers for rows that a model was not trained on."""

    truth: np.ndarray  # (rows, classes), as the task gives it
    weights: np.ndarray  # (rows,)
    task: Task

    def loss(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss and its gradient."""
        gradient = (self.task.activate(logits) - self.truth) * self.weights[:, None]
        return float(self.task.losses(self.truth, logits) @ self.weights), gradient


def fit_blend(
    branches: Sequence[np.ndarray],
    held_out: HeldOut,
    start: Sequence[float] | None = None,
    pull: float = _SCALE_PULL,
) -> tuple[np.ndarray, np.ndarray, float]:
    """`scale` (branches, classes), `bias` and the loss of `sum(scale * logits) + bias`.

    A branch has one scale, never negative; each of several labels may stray a little from it.
    """
    logits = np.stack(branches, axis=1).astype(np.float64)
    count, classes = logits.shape[1:]
    origin = np.concatenate([start or np.ones(count), np.zeros(classes + count * classes)])

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shared, bias, own = np.split(values, [count, count + classes])
        return shared[:, None] + own.reshape(count, classes) * held_out.task.independent, bias

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        scale, bias = unpack(values)
        loss, gradient = held_out.loss(np.einsum("nbk,bk->nk", logits, scale) + bias)
        by_scale = np.einsum("nbk,nk->bk", logits, gradient)
        parts = [by_scale.sum(axis=1), gradient.sum(axis=0), by_scale * held_out.task.independent]
        return loss, np.concatenate(parts, axis=None)

    pulls = np.repeat([pull, _BIAS_PULL, _LABEL_SCALE_PULL], [count, classes, count * classes])
    least = np.where(np.arange(len(origin)) < count, 0, -np.inf)
    values, loss = _minimise(objective, origin, pulls, least)
    return *unpack(values), loss


def fit_mixing(logits: np.ndarray, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and a bias through which each class also learns from the others' logits.

    That is how three stars profit from what the model knows about two and four.
    """
    scale, bias, _ = fit_blend([logits], held_out)
    classes = logits.shape[1]
    centre = logits.mean(axis=0)
    centred = np.column_stack([(logits - centre) * scale[0], np.ones(len(logits))])
    origin = np.vstack([np.eye(classes), bias + centre * scale[0]])

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = held_out.loss(centred @ values.reshape(origin.shape))
        return loss, (centred.T @ gradient).ravel()

    values, _ = _minimise(objective, origin.ravel(), _MIXING_PULL * max(1, classes / 5), -np.inf)
    matrix = scale[0][:, None] * values.reshape(origin.shape)[:-1]
    return matrix, values[-classes:] - centre @ matrix


def _minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    origin: np.ndarray,
    pull: np.ndarray | float,
    least: np.ndarray | float,
) -> tuple[np.ndarray, float]:
    def pulled(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(values)
        away = values - origin
        return loss + float(np.sum(pull * away**2)) / 2, gradient + pull * away

    result = optimize.minimize(
        pulled,
        origin,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(least, np.inf),
        options={"maxiter": 200, "ftol": 1e-7},
    )
    return result.x, float(result.fun)
