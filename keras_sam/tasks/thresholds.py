"""A decision threshold for each label of a multi-label model."""

import numpy as np

DEFAULT_THRESHOLD = 0.5
_LOWEST = 0.02


def choose_thresholds(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Half of each label's best F1 on held-out rows.

    For calibrated probabilities that is the threshold which maximises F1 (Lipton, Elkan and
    Naryanaswamy, 2014). The height of the F1 curve is much steadier than the place of its peak,
    which matters for rare labels. A label with no positive row keeps the default.
    """
    thresholds = np.full(truth.shape[1], DEFAULT_THRESHOLD, np.float32)
    for label in np.flatnonzero(truth.any(axis=0)):
        hits = np.cumsum(truth[np.argsort(-probabilities[:, label], kind="stable"), label])
        best_f1 = np.max(2 * hits / (np.arange(1, len(hits) + 1) + hits[-1]))
        thresholds[label] = max(best_f1 / 2, _LOWEST)
    return thresholds
