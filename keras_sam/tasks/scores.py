"""How good a set of predictions is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from keras_sam.tasks.task import Predictions

_CALIBRATION_BINS = 10
_CONFIDENCE_CUTS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SMALLEST = 1e-7


def indicators(targets: np.ndarray, classes: int) -> np.ndarray:
    """Class ids as a boolean matrix, in which -1 is an empty row. A matrix stays as it is."""
    return targets.astype(bool) if targets.ndim == 2 else targets[:, None] == np.arange(classes)


def correct(targets: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Whether each row is right; a multi-label row only if all of its decisions are."""
    return (targets == decisions).reshape(len(targets), -1).all(axis=1)


def log_loss(truth: np.ndarray, probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """Each row's cross-entropy against a matrix; the mean over the labels if multi-label."""
    p = probabilities.astype(np.float64).clip(_SMALLEST, 1 - _SMALLEST)
    if multi_label:
        return -(truth * np.log(p) + (1.0 - truth) * np.log1p(-p)).mean(axis=1)
    return -(truth * np.log(p)).sum(axis=1)


def score(targets: np.ndarray, predictions: Predictions, names: Sequence[str]) -> dict[str, Any]:
    """All scores, as JSON. As in scikit-learn, macro-F1 of single labels skips absent classes."""
    multi_label = targets.ndim == 2
    truth = indicators(targets, len(names))
    chosen = indicators(predictions.decisions, len(names))
    precision, recall, f1, support = _by_label(truth, chosen)
    right = correct(targets, predictions.decisions)
    counted = multi_label | truth.any(axis=0) | chosen.any(axis=0)
    micro = 2 * (truth & chosen).sum() / max(truth.sum() + chosen.sum(), 1)
    if multi_label:
        bins = reliability(predictions.probabilities.ravel(), truth.ravel())
    else:
        bins = reliability(predictions.confidence, right)
    gaps = [abs(each["predicted"] - each["observed"]) for each in bins]
    return {
        "rows": len(targets),
        "accuracy": float(right.mean()),
        "macro_f1": float(f1[counted].mean()),
        "micro_f1": float(micro if multi_label else right.mean()),
        "log_loss": float(log_loss(truth, predictions.probabilities, multi_label).mean()),
        "calibration_error": float(np.average(gaps, weights=[each["count"] for each in bins])),
        "per_label": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(n)}
            for name, p, r, f, n in zip(names, precision, recall, f1, support, strict=True)
        },
        "calibration": bins,
        "coverage": coverage(predictions.confidence, right),
    }


def reliability(probabilities: np.ndarray, outcomes: np.ndarray) -> list[dict[str, float]]:
    """The mean probability beside how often the event happened, in bins of equal width."""
    bins = np.minimum((probabilities * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return [
        {
            "predicted": float(probabilities[bins == each].mean(dtype=np.float64)),
            "observed": float(outcomes[bins == each].mean()),
            "count": int((bins == each).sum()),
        }
        for each in np.unique(bins)
    ]


def coverage(confidence: np.ndarray, right: np.ndarray) -> list[dict[str, float]]:
    """For each least confidence, the share of rows that reach it and the accuracy on those."""
    return [
        {"confidence": cut, "coverage": float(sure.mean()), "accuracy": float(right[sure].mean())}
        for cut in _CONFIDENCE_CUTS
        if (sure := confidence >= cut).any()
    ]


def _by_label(truth: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """Each label's precision, recall, F1 and support."""
    # A spare column keeps scikit-learn from taking a single label for a binary task.
    padded = (np.pad(each, ((0, 0), (0, 1))) for each in (truth, chosen))
    figures = precision_recall_fscore_support(*padded, zero_division=0)
    return [each[:-1] for each in figures]
