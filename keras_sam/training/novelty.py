"""Learning what familiar rows look like. `runtime.abstention` applies the result.

Only centres of embeddings and a few numbers are kept, never a text.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse, stats

from keras_sam.runtime import abstention
from keras_sam.runtime.names import EMBEDDING, NOVELTY, PROBABILITIES
from keras_sam.runtime.outputs import Outputs
from keras_sam.tasks import Task

_DOUBT_WEIGHT = 0.7  # beside 1 for the distance, each in its own standard deviations
# Tuning changes the doubts among a few classes most, so there they would spoil the scale. Among
# many, they tell a stranger far better than the distance in the blocks that were left frozen.
_UNTUNED_DOUBT_WEIGHTS, _UNTUNED_AT = (0.1, 2.0), (8, 77)  # at so many classes
_OUT_OF_SCOPE_WEIGHTS = (0.15, 0.3, 0.6, 1.2, 2.4)
_LEAST_SPREAD = 0.1
_ROWS_A_CENTRE, _MOST_CENTRES, _ROUNDS = 20, 600, 5
_FOLDS, _FOLDS_OF_FEW, _FEW_ROWS = 5, 20, 1000  # Fewer rows make worse centres, so few lose few.
_FEWEST_ROWS = 3  # of a centre, which would otherwise be one person's row
_KNOTS = 200
_TAIL = 20.0  # how far past the strangest held-out row the order of rows is still kept


class Learnt(NamedTuple):
    """Rows that the model learnt from."""

    rows: np.ndarray
    strata: np.ndarray
    embeddings: np.ndarray
    centred: bool = False  # whether these rows' own mean was taken from every embedding


def fit_novelty(
    task: Task,
    rows: np.ndarray,
    held_out: Outputs,
    learnt: Learnt | None,
    out_of_scope: Outputs | None = None,
    before_tuning: bool = False,
) -> dict[str, Any]:
    """The model's extras. `held_out` holds the outputs for `rows`, which set the scale.

    `before_tuning` says that their probabilities are from an encoder that was tuned afterwards.
    """
    doubts = abstention.doubt(task, held_out[PROBABILITIES])
    untuned = np.interp(np.log(task.width), np.log(_UNTUNED_AT), _UNTUNED_DOUBT_WEIGHTS)
    weight = float(untuned) if before_tuning else _DOUBT_WEIGHT
    weights: dict[str, Any] = {"doubt": weight / _spread(doubts)}
    extras: dict[str, Any] = {NOVELTY: weights}
    usual = weights["doubt"] * doubts
    if learnt:
        extras[abstention.CENTRES] = _centres(learnt, np.ones(len(learnt.rows), bool))
        distances = _held_out_distances(rows, held_out[EMBEDDING], learnt, extras)
        weights["distance"] = 1 / _spread(distances)
        usual = usual + weights["distance"] * distances
    if out_of_scope:
        strange = abstention.strangeness(task, extras, out_of_scope)
        positions, others = (abstention.position(e, bool(learnt)) for e in (held_out, out_of_scope))
        direction = _direction(positions, usual, others, strange)
        weights["out_of_scope"] = direction.tolist()
        usual = usual + positions @ direction
    count = min(len(usual), _KNOTS)
    shares = (np.arange(count) + 0.5) / count
    knots = np.quantile(usual, shares, method="hazen").tolist()
    weights["knots"] = [knots[0] - 1, *knots, knots[-1] + _TAIL]
    weights["shares"] = [0, *shares.tolist(), 1]
    return extras


def _spread(values: np.ndarray) -> float:
    return max(float(values.std()), _LEAST_SPREAD)


def _centres(learnt: Learnt, used: np.ndarray) -> np.ndarray:
    """Spherical k-means within each class. The smallest classes count as one."""
    points, strata = abstention.unit(learnt.embeddings[used]), learnt.strata[used]
    strata = np.where(np.bincount(strata)[strata] < _FEWEST_ROWS, -1, strata)
    rows_a_centre, found = max(_ROWS_A_CENTRE, len(points) / _MOST_CENTRES), []
    for stratum in np.unique(strata):
        own = points[strata == stratum]
        count = max(round(len(own) / rows_a_centre), 1)
        centres = own[np.linspace(0, len(own) - 1, count).astype(int)]
        for _ in range(_ROUNDS):
            nearest = np.unique((own @ centres.T).argmax(axis=1), return_inverse=True)[1]
            members = sparse.csr_array((np.ones(len(own), np.float32), (nearest, range(len(own)))))
            centres = abstention.unit(members @ own)
        found.append(centres[np.bincount(nearest) >= _FEWEST_ROWS])
    centres = np.concatenate(found).astype(np.float32)
    return centres if len(centres) else np.zeros((1, points.shape[1]), np.float32)


def _held_out_distances(
    rows: np.ndarray, embeddings: np.ndarray, learnt: Learnt, extras: dict[str, Any]
) -> np.ndarray:
    """A row that was learnt from is measured against centres that were made without it."""
    distances = abstention.distance(abstention.unit(embeddings), extras[abstention.CENTRES])
    count = _FOLDS_OF_FEW if len(learnt.rows) <= _FEW_ROWS else _FOLDS
    folds = np.empty(len(learnt.rows), int)
    folds[np.argsort(learnt.strata, kind="stable")] = np.arange(len(folds)) % count
    for fold in range(count):
        inside = np.isin(rows, learnt.rows[folds == fold])
        if inside.any() and (folds != fold).any():
            # Taking away a mean that holds a row has pushed the other rows away from it.
            shift = learnt.embeddings[folds != fold].mean(axis=0) - learnt.embeddings.mean(axis=0)
            shift *= learnt.centred
            centres = _centres(learnt._replace(embeddings=learnt.embeddings - shift), folds != fold)
            own = abstention.unit(embeddings[inside] - shift)
            distances[inside] = abstention.distance(own, centres)
    return distances


def _direction(
    positions: np.ndarray, usual: np.ndarray, others: np.ndarray, strange: np.ndarray
) -> np.ndarray:
    """Fisher's discriminant, at the weight that best finds out-of-scope rows left out of it."""
    mean, width = positions.mean(axis=0), positions.shape[1]
    covariance = (positions - mean).T @ (positions - mean) / len(positions)
    covariance += (np.trace(covariance) / width + 1e-6) * np.eye(width, dtype=np.float32)
    whitened = linalg.solve(covariance, (others - mean).T, assume_a="pos").T
    direction = whitened.mean(axis=0)
    scale = 1 / max(float((positions @ direction).std()), 1e-6)
    without_itself = (whitened.sum(axis=0) - whitened) / max(len(others) - 1, 1)
    inside = (positions - mean) @ direction * scale
    outside = ((others - mean) * without_itself).sum(axis=1) * scale

    def separation(weight: float) -> float:
        return stats.mannwhitneyu(strange + weight * outside, usual + weight * inside).statistic

    return direction * scale * max(_OUT_OF_SCOPE_WEIGHTS, key=separation)
