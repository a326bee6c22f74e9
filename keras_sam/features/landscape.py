"""Where the training rows lie among embeddings, and which groups of new rows lie elsewhere.

A share `p` of the training rows cannot lie much farther than `1 / sqrt(p)` standard deviations out
in any direction (Cantelli's inequality). So a group's share of the new rows, times its squared
Mahalanobis distance, stays near 1 for any subject that training had, and passes that for a new one.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

LANDSCAPE = "landscape"  # its name among a model's extras, and in its profile
_LEAST_ROWS, _ROWS_A_CENTRE, _MOST_AXES = 30, 3, 256
_RIDGE, _RIDGE_A_DIMENSION = 0.02, 0.3  # in mean variances; the second is divided by the rows
_GROUP_SHARE, _LEAST_GROUP, _MOST_GROUPS = 0.05, 10, 3
_ODD_RANK = 0.8  # the mean rank in oddness at which a group's distance counts in full
_FEW_ROWS = 800
# The score that chance seldom reaches is a floor, plus a term over each of three counts: the
# training rows, those of an average centre, and the new rows.
_FLOOR, _BY_TRAINING_ROWS, _BY_CENTRE_ROWS, _BY_NEW_ROWS = 0.85, 80, 3, 300
_BY_LOG_CENTRES = 0.18  # Each class is another chance of a false alarm.


class Group(NamedTuple):
    rows: np.ndarray  # the most typical first
    strength: float  # from 1 up, chance does not explain it


class Landscape(NamedTuple):
    """Means and principal axes, each of which takes several rows to make."""

    rows: int
    mean: np.ndarray
    centres: np.ndarray  # of the classes, from the mean
    axes: np.ndarray
    variances: list[float]  # along each axis, and last along any other direction

    @classmethod
    def of(cls, vectors: np.ndarray, strata: np.ndarray) -> Self | None:
        distinct = _distinct(vectors)
        points, strata = _unit(vectors[distinct]), strata[distinct]
        if len(points) < _LEAST_ROWS:
            return None
        points -= (mean := points.mean(axis=0))
        variances, axes = np.linalg.eigh(points.T @ points / len(points))
        variances, axes = variances[::-1].clip(0), axes.T[::-1]
        # With every axis of a small table, a text's place in their span would give it away.
        kept = min(_MOST_AXES, len(points) // 2, len(axes) - 1)
        used = np.count_nonzero(points.any(axis=0))  # Some embeddings are padded.
        ridge = variances.sum() / used * (_RIDGE + _RIDGE_A_DIMENSION * used / len(points))
        rest = variances[kept:].sum() / max(used - kept, 1)
        centres = _centres(points, strata)
        if len(centres) < 2:  # A regression has no classes, so the first axes make regions.
            centres = _centres(points, np.packbits(points @ axes[:3].T > 0, axis=1)[:, 0])
        variances = np.append(variances[:kept], rest) + ridge
        return cls(len(points), mean, centres, axes[:kept], variances.tolist())

    def stored(self) -> tuple[dict[str, Any], np.ndarray]:
        """As JSON and one array."""
        array = np.vstack([self.mean, self.centres, self.axes]).astype(np.float16)
        return {"rows": self.rows, "variances": self.variances}, array

    @classmethod
    def restored(cls, summary: Mapping[str, Any], array: np.ndarray) -> Self:
        variances = summary["variances"]
        mean, centres, axes = np.split(
            array.astype(np.float32), [1, len(array) + 1 - len(variances)]
        )
        return cls(summary["rows"], mean[0], centres, axes, variances)

    def unfamiliar_groups(self, vectors: np.ndarray) -> list[Group]:
        """Groups of similar rows that share no row, the least like the training rows first."""
        distinct = _distinct(vectors)
        points = _unit(vectors[distinct]) - self.mean
        size = max(_LEAST_GROUP, round(_GROUP_SHARE * len(points)))
        if len(points) < 3 * size:
            return []
        members, residuals = _neighbourhoods(_unit(points), size), self._residuals(points)
        scores = _distances(members, residuals) * size / len(points)
        # A subject that few training rows missed by chance still lies in its class's direction.
        oddness = np.argsort(np.argsort(-(_unit(points) @ _unit(self.centres).T).max(axis=1)))
        ranks = members @ oddness / (size * len(points))
        scores *= (ranks / _ODD_RANK) ** min(2, _FEW_ROWS / self.rows)
        scores /= self._chance(len(points))

        groups: list[Group] = []
        free = np.ones(len(points), bool)
        while len(groups) < _MOST_GROUPS and scores.max() > 0:
            best = scores.argmax()
            rows = _gathered(members[best] > 0, residuals, free)
            groups.append(Group(distinct[rows], float(scores[best])))
            free[rows], scores[best] = False, 0
            scores[members @ ~free > size / 4] = 0
        return groups

    def _chance(self, new_rows: int) -> float:
        centres = max(len(self.centres), 4)
        uncertainty = (_BY_TRAINING_ROWS + _BY_CENTRE_ROWS * centres) / self.rows
        return _FLOOR + _BY_LOG_CENTRES * np.log(centres) + uncertainty + _BY_NEW_ROWS / new_rows

    def _residuals(self, points: np.ndarray) -> np.ndarray:
        """From each point's nearest centre, in standard deviations."""
        points, centres = self._whitened(points), self._whitened(self.centres)
        nearest = (points @ centres.T - np.sum(centres**2, axis=1) / 2).argmax(axis=1)
        residuals = points - centres[nearest]
        # Few training rows understate the spread of ordinary new ones.
        spread = np.median(np.sum(residuals**2, axis=1)) / np.count_nonzero(self.mean)
        return residuals / np.sqrt(max(spread, 1))

    def _whitened(self, points: np.ndarray) -> np.ndarray:
        scales = np.array(self.variances, np.float32) ** -0.5
        return points * scales[-1] + (points @ self.axes.T * (scales[:-1] - scales[-1])) @ self.axes


def _neighbourhoods(points: np.ndarray, size: int) -> np.ndarray:
    """For each point a 0/1 row: the points nearest to the mean of its nearest ones."""
    members, targets = np.zeros((len(points), len(points)), np.float32), points
    for _ in range(2):
        members[:] = 0
        nearest = np.argpartition(-targets @ points.T, size, axis=1)[:, :size]
        np.put_along_axis(members, nearest, 1, axis=1)
        targets = members @ points
    return members


def _distances(members: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The squared length of each group's mean, from pairs of rows, so that noise adds nothing."""
    size = members[0].sum()
    products = np.sum((members @ residuals) ** 2, axis=1) - members @ np.sum(residuals**2, axis=1)
    return products / (size * (size - 1))


def _gathered(core: np.ndarray, residuals: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The free rows that lie at least half as far in the core's direction as the core does."""
    along = residuals @ residuals[core].sum(axis=0) - core * np.sum(residuals**2, axis=1)
    rows = np.flatnonzero(free & (along >= along[core & free].mean() / 2))
    return rows[np.argsort(-along[rows], kind="stable")]


def _centres(points: np.ndarray, strata: np.ndarray) -> np.ndarray:
    kinds, counts = np.unique(strata, return_counts=True)
    means = [points[strata == kind].mean(axis=0) for kind in kinds[counts >= _ROWS_A_CENTRE]]
    return np.array(means, np.float32).reshape(-1, points.shape[1])


def _distinct(vectors: np.ndarray) -> np.ndarray:
    """The first of each set of rows that the model cannot tell apart."""
    return np.sort(np.unique(_unit(vectors).round(3), axis=0, return_index=True)[1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-9)).astype(np.float32)
