"""A regression's far values are learnt as usual ones, unless the rows foretell them."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from keras_sam.features.documents import Documents
from keras_sam.settings import Settings
from keras_sam.tasks import Regression
from keras_sam.tasks.target_scale import TargetScale
from keras_sam.training import solver

_MOST_ROWS, _FOLDS, _C = 10_000, 5, 10.0
_CLEAR_GAIN = 0.8  # of the squared error


def scaled_for(
    targets: np.ndarray, documents: Documents, rows: np.ndarray, settings: Settings
) -> Regression:
    """The task with a scale for `targets`, which are those of `rows`."""
    whole = TargetScale.fit(targets, clip=False)
    if not settings.clip_outliers or (clipped := TargetScale.fit(targets, clip=True)) == whole:
        return Regression(whole)
    # The far values first, so that a sample has them, and each fold its share.
    order = np.argsort(-np.abs(targets - clipped.without_outliers(targets)), kind="stable")
    sample = order[:: -(-len(order) // _MOST_ROWS)]
    features = _features(documents, rows[sample])
    errors = [_error(scale, features, targets[sample]) for scale in (whole, clipped)]
    return Regression(whole if errors[0] < _CLEAR_GAIN * errors[1] else clipped)


def _features(documents: Documents, rows: np.ndarray) -> sparse.csr_array:
    owners = np.repeat(np.arange(len(rows)), documents.token_counts[rows])
    blocks = [
        TfidfTransformer().fit_transform(_marks(owners, documents.token_ids(rows), len(rows)))
    ]
    others = documents.inputs(rows[:1])
    if "numeric" in others:
        numbers = documents.values("numeric", rows)
        blocks.append((numbers - numbers.mean(axis=0)) / (numbers.std(axis=0) + 1e-6))
    if "categories" in others:
        ids = documents.values("categories", rows)
        blocks += [_marks(np.arange(len(rows)), column, len(rows)) for column in ids.T]
    return sparse.hstack([*blocks, np.ones((len(rows), 1))], "csr", np.float32)


def _marks(rows: np.ndarray, ids: np.ndarray, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(ids)), (rows, ids)), (count, ids.max(initial=0) + 1))


def _error(scale: TargetScale, features: sparse.csr_array, targets: np.ndarray) -> float:
    """Of ridge regression, out of fold and in the target's units."""
    truth, error = scale.scaled(targets)[:, None], 0.0
    for fold in range(_FOLDS):
        held = np.arange(len(targets)) % _FOLDS == fold
        costs = np.full((~held).sum(), _C)
        kernel = solver.solve(features[~held], truth[~held], costs, solver.squares)
        error += np.square(scale.values(features[held] @ kernel)[:, 0] - targets[held]).sum()
    return error
