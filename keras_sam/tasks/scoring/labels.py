"""Scoring the two tasks with classes.

The task may have more classes than the model has outputs: the last are then labels that it never
saw. They count as classes that it never gives.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from keras_sam.tasks.scoring.bootstrap import share_interval
from keras_sam.tasks.scoring.scorer import Listing, Outcomes, Scorer, Scores
from keras_sam.tasks.task import Predictions

_BINS = 10
_CONFIDENCE_CUTS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SMALLEST = 1e-7  # of a probability in the log loss; an unseen label has this


class LabelScorer(Scorer):
    titles: ClassVar = {
        "accuracy": "Accuracy",
        "macro_f1": "Macro-F1",
        "micro_f1": "Micro-F1",
        "log_loss": "Log loss",
        "calibration_error": "Calibration error",
    }
    constant = "Commonest class"
    page = "labels.html"
    shares: ClassVar[tuple[str, ...]]  # the figures that are the share of right rows

    @abstractmethod
    def _bins(self, outcomes: Outcomes) -> np.ndarray:
        """`(3, bins)`, as `binned` gives for each row."""

    def answers(self, predictions: Predictions) -> dict[str, Any]:
        labels = np.array(self.task.texts(predictions.decisions), object)
        return {"predicted_label": labels, "confidence": predictions.confidence}

    def gains(self, now: Outcomes, before: Outcomes) -> np.ndarray:
        return np.sign(before["errors"]) - np.sign(now["errors"])

    def headline(self, outcomes: Outcomes, groups: np.ndarray | None = None) -> Scores:
        scores = super().headline(outcomes, groups)
        for name in self.shares if groups is None else ():
            scores["intervals"][name] = share_interval(scores[name], scores["rows"])
        return scores

    def details(self, outcomes: Outcomes) -> Scores:
        count, predicted, observed = self._bins(outcomes)
        right, confidence = outcomes["errors"] == 0, outcomes["confidence"]
        return {
            "log_loss": float(outcomes["losses"].mean()),
            "calibration_error": float(np.abs(predicted - observed).sum() / count.sum()),
            "per_label": {
                name: {
                    "precision": hits / max(given, 1),
                    "recall": hits / max(wanted, 1),
                    "f1": 2 * hits / max(wanted + given, 1),
                    "support": wanted,
                }
                for name, (hits, wanted, given) in self._counts(outcomes).items()
            },
            "calibration": [
                {"predicted": float(p / n), "observed": float(o / n), "count": int(n)}
                for n, p, o in zip(count, predicted, observed, strict=True)
                if n
            ],
            "coverage": [
                {
                    "confidence": cut,
                    "coverage": float(sure.mean()),
                    "accuracy": float(right[sure].mean()),
                }
                for cut in _CONFIDENCE_CUTS
                if (sure := confidence >= cut).any()
            ],
        }

    def listings(self, scores: Scores) -> list[Listing]:
        labels = sorted(
            ([name, *each.values()] for name, each in scores["per_label"].items()),
            key=lambda row: (not row[4], row[3], -row[4]),
        )
        cuts = [
            [f"{c['confidence']:.2f}", c["coverage"], c["accuracy"]] for c in scores["coverage"]
        ]
        return [
            Listing(
                "labels",
                "Labels, worst first",
                ["Label", "Precision", "Recall", "F1", "Rows"],
                labels,
            ),
            Listing(
                "coverage",
                "Answering only when sure",
                ["Confidence from", "Coverage", "Accuracy"],
                cuts,
            ),
        ]

    def _counts(self, outcomes: Outcomes) -> dict[str, list[int]]:
        """For each label, the rows where it is rightly given, wanted, and given."""
        totals = outcomes["tallies"].sum(axis=0)[2:].reshape(3, -1).T.astype(int)
        return dict(zip(self.task.names, totals.tolist(), strict=True))

    def _tallies(self, right: np.ndarray, truth: Any, chosen: Any) -> sparse.csr_array:
        """Each row's count, whether it is right, and its hits, wanted labels and given labels."""
        for matrix in (truth, chosen):
            matrix.resize(len(right), self.task.width)
        rows = sparse.csr_array(np.column_stack([np.ones_like(right), right]))
        return sparse.hstack([rows, truth.multiply(chosen), truth, chosen], "csr", np.float64)


def binned(probabilities: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """`(rows, 3, bins)`: the count, summed probability and events in bins of equal width."""
    rows = len(probabilities)
    bins = np.minimum((probabilities * _BINS).astype(np.int32), _BINS - 1)
    bins += _BINS * np.arange(rows, dtype=np.int32)[:, None]
    sums = [
        np.bincount(bins.ravel(), weights, rows * _BINS).reshape(rows, _BINS)
        for weights in (None, probabilities.ravel(), happened.ravel())
    ]
    return np.stack(sums, axis=1)
