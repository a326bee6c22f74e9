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
_SMALLEST = 1e-7  # of a probability in the log loss; an unseen label has this
_CONFUSIONS_LISTED = 10
_MOST_IN_MATRIX = 20
OTHERS = "(others)"


class _LabelScorer(Scorer):
    titles: ClassVar = {
        "accuracy": "Accuracy",
        "macro_f1": "Macro-F1",
        "micro_f1": "Micro-F1",
        "log_loss": "Log loss",
        "calibration_error": "Calibration error",
    }
    page = "labels.html"
    shares: ClassVar[tuple[str, ...]]  # the figures that are the share of right rows

    @abstractmethod
    def _bins(self, outcomes: Outcomes) -> np.ndarray:
        """`(3, bins)`, as `_binned` gives for each row."""

    def answers(self, predictions: Predictions) -> dict[str, Any]:
        labels = np.array(self.task.texts(predictions.decisions), object)
        return {"predicted_label": labels, "confidence": predictions.confidence}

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


class SingleLabelScorer(_LabelScorer):
    second = "macro_f1"
    shares = ("accuracy", "micro_f1")

    def outcomes(self, targets: np.ndarray, predictions: Predictions) -> Outcomes:
        probabilities, decisions, confidence = predictions[:3]
        right, rows = targets == decisions, np.arange(len(targets))
        known = (targets >= 0) & (targets < probabilities.shape[1])
        given = np.where(known, probabilities[rows, targets * known], 0).astype(np.float64)
        return {
            "tallies": self._tallies(right, self._marks(targets), self._marks(decisions)),
            "errors": np.where(right, 0, confidence),
            "focus": decisions,
            "likeliest": decisions,
            "targets": targets,
            "confidence": confidence,
            "losses": -np.log(given.clip(_SMALLEST, 1 - _SMALLEST)),
        }

    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        """As in scikit-learn, macro-F1 skips the classes that are neither wanted nor given."""
        accuracy, (hits, wanted, given) = totals[1] / totals[0], np.split(totals[2:], 3)
        f1 = 2 * hits / np.maximum(wanted + given, 1)
        macro = f1.sum(axis=0) / (wanted + given > 0).sum(axis=0)
        return {"accuracy": accuracy, "macro_f1": macro, "micro_f1": accuracy}

    def guess(self, targets: np.ndarray, rows: int, random: np.random.Generator) -> Predictions:
        counts = self.task.counts(targets)
        rates = counts / counts.sum()
        decisions = random.choice(len(rates), rows, p=rates)
        return Predictions(np.broadcast_to(rates, (rows, len(rates))), decisions, rates[decisions])

    def uncertainty(self, predictions: Predictions) -> np.ndarray:
        """How close the second class is to the first."""
        second, first = np.partition(predictions.probabilities, -2, axis=1)[:, -2:].T
        return 1 - (first - second)

    def details(self, outcomes: Outcomes) -> Scores:
        wrong = (outcomes["errors"] > 0) & (outcomes["targets"] >= 0)
        pairs = np.column_stack([outcomes["targets"], outcomes["focus"]])[wrong]
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        names = self.task.names
        confusions = [
            {"label": names[pairs[i, 0]], "predicted": names[pairs[i, 1]], "rows": int(counts[i])}
            for i in np.argsort(-counts, kind="stable")[:_CONFUSIONS_LISTED]
        ]
        return super().details(outcomes) | {"confusions": confusions}

    def listings(self, scores: Scores) -> list[Listing]:
        rows = [list(each.values()) for each in scores["confusions"]]
        header = ["Label", "Taken for", "Rows"]
        confusions = Listing("confusions", "Commonest confusions", header, rows, left=2)
        return [confusions] * bool(rows) + super().listings(scores)

    def exhibits(self, outcomes: Outcomes) -> dict[str, Any]:
        """The confusion matrix of the labels in most mistakes. The rest count as `OTHERS`."""
        targets, decisions, width = outcomes["targets"], outcomes["focus"], self.task.width
        wrong = targets != decisions
        mistakes = np.bincount(np.concatenate([targets[wrong], decisions[wrong]]), minlength=width)
        shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_IN_MATRIX])
        place = np.full(width, len(shown))
        place[shown] = np.arange(len(shown))
        names = [self.task.names[each] for each in shown] + [OTHERS] * (len(shown) < width)
        counts = np.zeros((len(names), len(names)), int)
        np.add.at(counts, (place[targets], place[decisions]), 1)
        axes = ("Confidence", "Accuracy")
        return {"names": names, "matrix": counts, "lumped": len(shown) < width, "axes": axes}

    def _bins(self, outcomes: Outcomes) -> np.ndarray:
        return _binned(outcomes["confidence"][None], outcomes["errors"][None] == 0)[0]

    def _marks(self, ids: np.ndarray) -> sparse.csr_array:
        """The id -1 gives an empty row."""
        rows = np.flatnonzero(ids >= 0)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, ids[rows])), (len(ids), self.task.width)
        )


class MultiLabelScorer(_LabelScorer):
    titles: ClassVar = _LabelScorer.titles | {"accuracy": "Accuracy (all labels right)"}
    second = "micro_f1"
    shares = ("accuracy",)

    def outcomes(self, targets: np.ndarray, predictions: Predictions) -> Outcomes:
        probabilities, decisions, confidence = predictions[:3]
        width = probabilities.shape[1]
        truth, unseen = targets[:, :width] > 0, targets[:, width:].sum(axis=1, dtype=int)
        doubt = np.abs(truth - probabilities)
        errors = np.where(truth != decisions, doubt, 0)
        right = (truth == decisions).all(axis=1) & (unseen == 0)
        fit = np.where(truth, probabilities, 1 - probabilities).clip(_SMALLEST, 1 - _SMALLEST)
        # Divided by the model's own labels, so that an unseen one can only add to the loss.
        losses = -(np.log(fit).sum(axis=1, dtype=np.float64) + unseen * np.log(_SMALLEST)) / width
        return {
            "tallies": self._tallies(right, *map(sparse.csr_array, (targets > 0, decisions))),
            "errors": np.where(right, 0, errors.max(axis=1).clip(_SMALLEST)),
            "focus": np.where(errors.any(axis=1), errors.argmax(1), probabilities.argmax(1)),
            "confidence": confidence,
            "likeliest": probabilities.argmax(axis=1),
            "losses": losses,
            "bins": _binned(probabilities, truth).astype(np.float32),
        }

    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        hits, wanted, given = np.split(totals[2:], 3)
        return {
            "accuracy": totals[1] / totals[0],
            "macro_f1": (2 * hits / np.maximum(wanted + given, 1)).mean(axis=0),
            "micro_f1": 2 * hits.sum(axis=0) / np.maximum((wanted + given).sum(axis=0), 1),
        }

    def guess(self, targets: np.ndarray, rows: int, random: np.random.Generator) -> Predictions:
        rates = np.broadcast_to(self.task.counts(targets) / len(targets), (rows, self.task.width))
        decisions = random.random(rates.shape) < rates
        return Predictions(rates, decisions, np.where(decisions, rates, 1 - rates).min(axis=1))

    def uncertainty(self, predictions: Predictions) -> np.ndarray:
        return (predictions.probabilities * (1 - predictions.probabilities)).sum(axis=1)

    def exhibits(self, outcomes: Outcomes) -> dict[str, Any]:
        header = ["Label", "Found", "Missed", "Wrongly given", "Rightly left out"]
        rows = [
            [
                name,
                hits,
                wanted - hits,
                given - hits,
                len(outcomes["errors"]) - wanted - given + hits,
            ]
            for name, (hits, wanted, given) in self._counts(outcomes).items()
        ]
        return {
            "matrix": None,
            "by_label": Listing("confusion", "Confusion matrix", header, rows),
            "axes": ("Probability of a label", "Share that have it"),
        }

    def _bins(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes["bins"].sum(axis=0, dtype=np.float64)


def _binned(probabilities: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """`(rows, 3, bins)`: the count, summed probability and events in bins of equal width."""
    rows = len(probabilities)
    bins = np.minimum((probabilities * _BINS).astype(np.int32), _BINS - 1)
    bins += _BINS * np.arange(rows, dtype=np.int32)[:, None]
    sums = [
        np.bincount(bins.ravel(), weights, rows * _BINS).reshape(rows, _BINS)
        for weights in (None, probabilities.ravel(), happened.ravel())
    ]
    return np.stack(sums, axis=1)
