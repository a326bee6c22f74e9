"""Each category's mean answers and its count, which no row's own answer is a part of."""

import numpy as np
from scipy import sparse

from keras_sam.training.data import TrainingData

_PRIOR_ROWS = 5.0  # that pull a category's mean towards that of all rows


class CategoryMeans:
    def __init__(
        self,
        data: TrainingData,
        rows: np.ndarray,
        weights: np.ndarray,
        answers: np.ndarray,
        learnt: np.ndarray,
    ) -> None:
        sizes = category_sizes(data)
        self._ids = data.documents.values("categories", rows) + np.cumsum([0, *sizes[:-1]])
        owners = np.indices(self._ids.shape)[0].ravel()
        self.marks = marks_of(owners, self._ids.ravel(), (len(rows), sum(sizes)))
        self._weights, self._answers, self._folds = weights, answers, data.folds.ids[rows]
        self._total = weights @ learnt
        whole = self._table(learnt)
        # All statistics get one range, so that quantising treats them alike.
        self._largest = np.abs(whole).max(axis=0) + 1e-9
        self.table = whole / self._largest

    def out_of_fold(self, inside: np.ndarray) -> np.ndarray:
        """From the rows marked `inside`, of which each sees only the other folds."""
        values = self._table(inside)[self._ids]
        for fold in np.unique(self._folds[inside]):
            own = inside & (self._folds == fold)
            values[own] = self._table(inside & ~own)[self._ids[own]]
        return (values / self._largest).reshape(len(values), -1)

    def _table(self, used: np.ndarray) -> np.ndarray:
        weights = self._weights * used
        total, counts = max(weights.sum(), 1e-9), (self.marks.T @ weights)[:, None]
        centred = self._answers - weights @ self._answers / total
        means = self.marks.T @ (centred * weights[:, None]) / (counts + _PRIOR_ROWS)
        # Scaled up to all rows, so that a count does not show the size of its fold.
        return np.hstack([means, np.log1p(counts * self._total / total)], dtype=np.float32)


def category_sizes(data: TrainingData) -> list[int]:
    """Id 0, which is missing, is a category like any other."""
    return [len(values) + 1 for values in data.spec.preprocessor.learnt.categories]


def marks_of(rows: np.ndarray, ids: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(ids), bool), (rows, ids)), shape).astype(np.float32)
