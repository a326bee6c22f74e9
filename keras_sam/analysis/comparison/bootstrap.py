"""How much the scores would vary with another draw of test rows."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from keras_sam.tasks.scores import correct, indicators

METRICS = ("accuracy", "macro_f1", "micro_f1")
RESAMPLES = 2_000
LEVEL = 0.95
_CELLS_AT_ONCE = 5_000_000


def resampled_scores(
    targets: np.ndarray, decisions: Sequence[np.ndarray], classes: int, units: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """For each metric, `(models, resamples)`. All models see the same resamples.

    Rows with the same entry in `units` are drawn together.
    """
    _, owners = np.unique(units, return_inverse=True)
    by_unit = sparse.csr_matrix((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    tallies = [(by_unit @ _tallies(targets, each, classes)).T for each in decisions]
    count, random = by_unit.shape[0], np.random.default_rng(seed)
    blocks = []
    for block in np.array_split(np.arange(RESAMPLES), RESAMPLES * count // _CELLS_AT_ONCE + 1):
        draws = np.zeros((count, len(block)))
        for column in draws.T:
            column += np.bincount(random.integers(count, size=count), minlength=count)
        blocks.append([_scores(each @ draws, targets.ndim == 2) for each in tallies])
    return dict(zip(METRICS, np.concatenate(blocks, axis=2).swapaxes(0, 1), strict=True))


def interval(resampled: np.ndarray) -> list[float]:
    return np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()


def _tallies(targets: np.ndarray, decisions: np.ndarray, classes: int) -> sparse.csr_matrix:
    """What each row adds to: the rows, the right rows, each label's hits, and its mentions."""
    truth, chosen = (sparse.csr_matrix(indicators(x, classes) * 1.0) for x in (targets, decisions))
    rows = np.column_stack([np.ones(len(targets)), correct(targets, decisions)])
    return sparse.hstack([sparse.csr_matrix(rows), truth.multiply(chosen), truth + chosen], "csr")


def _scores(totals: np.ndarray, multi_label: bool) -> list[np.ndarray]:
    """`metrics.scores.score`'s three figures for every column of summed tallies at once."""
    accuracy = totals[1] / totals[0]
    hits, mentions = np.split(totals[2:], 2)
    f1 = 2 * hits / np.maximum(mentions, 1)
    if not multi_label:
        return [accuracy, f1.sum(axis=0) / (mentions > 0).sum(axis=0), accuracy]
    return [accuracy, f1.mean(axis=0), 2 * hits.sum(axis=0) / np.maximum(mentions.sum(axis=0), 1)]
