"""On which scale a regression learns. A quick linear model tries each on held-out rows.

Far values are learnt as usual ones, unless the rows foretell them. A logarithm evens out a long
tail, but then spends as much on small values as on the large ones that make up most of the error.
"""

from functools import cache

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from keras_sam.features.documents import Documents
from keras_sam.settings import Settings
from keras_sam.tasks import Regression
from keras_sam.tasks.target_scale import TargetScale
from keras_sam.training import solver

_MOST_ROWS, _FOLDS, _C = 10_000, 5, 10.0
_CLEAR_GAIN, _SOME_GAIN = 0.8, 0.97  # of the error, for far values and for a milder warp
_MILDER = (4, 16)


def scaled_for(
    targets: np.ndarray, documents: Documents, rows: np.ndarray, settings: Settings
) -> Regression:
    """The task with a scale for `targets`, which are those of `rows`."""
    whole, scale = (TargetScale.fit(targets, clip) for clip in (False, settings.clip_outliers))
    if scale == whole and not scale.skewed:
        return Regression(whole)
    # The far values first, so that a sample has them, and each fold its share.
    order = np.argsort(-np.abs(targets - scale.without_outliers(targets)), kind="stable")
    sample = order[:: -(-len(order) // _MOST_ROWS)]
    features, power = _features(documents, rows[sample]), 1 if settings.metric == "mae" else 2

    @cache
    def error(scale: TargetScale) -> float:
        return np.sum(np.abs(_misses(scale, features, targets[sample])) ** power)

    clip = scale != whole and error(whole) >= _CLEAR_GAIN * error(scale)
    scale = scale if clip else whole
    for milder in _MILDER if scale.skewed else ():
        other = TargetScale.fit(targets, clip, milder)
        scale = other if error(other) < _SOME_GAIN * error(scale) else scale
    return Regression(scale)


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


def _misses(scale: TargetScale, features: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Of ridge regression, out of fold and in the target's units."""
    truth = scale.scaled(targets)[:, None]
    scaled = np.zeros(len(targets))
    for fold in range(_FOLDS):
        held = np.arange(len(targets)) % _FOLDS == fold
        costs = np.full((~held).sum(), _C)
        kernel = solver.solve(features[~held], truth[~held], costs, solver.squares)
        scaled[held] = (features[held] @ kernel)[:, 0]
    return scale.unbiased(targets, scale.values(scaled)).values(scaled) - targets
