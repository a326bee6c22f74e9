"""The numeric-attribute-powered embedding, in the coordinates that the SVMs are solved in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_WIDEST_SPREAD = 4.0
# Below this share of a vector's size, float32 holds rounding errors and little else.
_RESOLUTION = 1e-5


@dataclass(frozen=True)
class Coordinates:
    """An affine view of one half of the embedding: `(values - centre) @ matrix`.

    `values` are mean word vectors or attribute values. `to_embedding` turns weights on the
    coordinates into weights on the embedding that give the same scores.
    """

    centre: np.ndarray
    matrix: np.ndarray
    to_embedding: np.ndarray

    @classmethod
    def of_text(cls, vectors: np.ndarray) -> Self:
        """Standardised, so that one C suits word vectors of any length.

        They are then turned to their principal axes: an SVM does not notice, but its solver does.
        """
        spread = vectors.std(axis=0, dtype=np.float64)
        varies = spread > _RESOLUTION * np.abs(vectors).max()
        matrix = np.diag(np.divide(1, spread, out=np.zeros_like(spread), where=varies))
        centre = vectors.mean(axis=0, dtype=np.float64)
        standard = (vectors - centre) * matrix.diagonal()
        matrix = matrix @ np.linalg.eigh(standard.T @ standard).eigenvectors
        return cls(centre, matrix, matrix)

    @classmethod
    def of_plain_numbers(cls, values: np.ndarray) -> Self:
        """Joined projections are orthogonal, so their coordinates are the numbers themselves."""
        matrix = np.diag(_restraint(values.std(axis=0, dtype=np.float64)))
        return cls(values.mean(axis=0, dtype=np.float64), matrix, matrix)

    @classmethod
    def of_averaged_numbers(cls, values: np.ndarray, directions: np.ndarray) -> Self:
        """The principal axes of the projections' sum.

        They are a rotation, which an SVM does not notice, and at most as many as the attributes.
        """
        centre = values.mean(axis=0, dtype=np.float64)
        triangle = np.linalg.qr((values - centre) / np.sqrt(len(values)), mode="r")
        _, spread, axes = np.linalg.svd(triangle @ directions, full_matrices=False)
        clear = spread > _RESOLUTION * max(spread[0], np.abs(centre).max())
        axes = axes[clear].T * _restraint(spread[clear])
        return cls(centre, directions @ axes, axes * len(directions))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) @ self.matrix

    def offset(self, kernel: np.ndarray) -> np.ndarray:
        """What the centring adds to the bias."""
        return -self.centre @ self.matrix @ kernel


def _restraint(spread: np.ndarray) -> np.ndarray:
    """Raw counts in the thousands would stall the solver, and are barely regularised either way."""
    return _WIDEST_SPREAD / np.maximum(spread, _WIDEST_SPREAD)
