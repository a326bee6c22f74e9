"""Scoring any number of labels for each row."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from keras_sam.tasks.classification import macro_f1
from keras_sam.tasks.scoring.labels import SMALLEST, LabelScorer, binned
from keras_sam.tasks.scoring.scorer import Listing, Outcomes
from keras_sam.tasks.task import Predictions


class MultiLabelScorer(LabelScorer):
    titles: ClassVar = LabelScorer.titles | {"accuracy": "Accuracy (all labels right)"}
    constant = "Commonest labels"
    second = "micro_f1"
    shares = ("accuracy",)

    def outcomes(self, targets: np.ndarray, predictions: Predictions) -> Outcomes:
        probabilities, decisions, confidence = predictions[:3]
        width = probabilities.shape[1]
        truth, unseen = targets[:, :width] > 0, targets[:, width:].sum(axis=1, dtype=int)
        doubt = np.abs(truth - probabilities)
        errors = np.where(truth != decisions, doubt, 0)
        right = (truth == decisions).all(axis=1) & (unseen == 0)
        fit = np.where(truth, probabilities, 1 - probabilities).clip(SMALLEST, 1 - SMALLEST)
        # Divided by the model's own labels, so that an unseen one can only add to the loss.
        losses = -(np.log(fit).sum(axis=1, dtype=np.float64) + unseen * np.log(SMALLEST)) / width
        return {
            "tallies": self._tallies(right, *map(sparse.csr_array, (targets > 0, decisions))),
            "errors": np.where(right, 0, errors.max(axis=1).clip(SMALLEST)),
            "focus": np.where(errors.any(axis=1), errors.argmax(1), probabilities.argmax(1)),
            "confidence": confidence,
            "leading": self.task.leading(probabilities),
            "losses": losses,
            "bins": binned(probabilities, truth).astype(np.float32),
        }

    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        hits, wanted, given = np.split(totals[2:], 3)
        return {
            "accuracy": totals[1] / totals[0],
            "macro_f1": macro_f1(hits, wanted, given),
            "micro_f1": 2 * hits.sum(axis=0) / np.maximum((wanted + given).sum(axis=0), 1),
        }

    def guess(self, targets: np.ndarray, rows: int, random: np.random.Generator) -> Predictions:
        rates = np.broadcast_to(self.task.counts(targets) / len(targets), (rows, self.task.width))
        decisions = random.random(rates.shape) < rates
        return Predictions(rates, decisions, np.where(decisions, rates, 1 - rates).min(axis=1))

    def uncertainty(self, predictions: Predictions) -> np.ndarray:
        return (predictions.probabilities * (1 - predictions.probabilities)).sum(axis=1)

    def suspicion(self, targets: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """That of the worst label, with each one's threshold counting as even odds."""
        task = self.task
        margins = task.logits(outputs) - task.logits(np.array(task.thresholds or 0.5))
        against = np.where(targets > 0, -margins, margins).max(axis=1)
        return task.activate(against), task.decide(outputs).decisions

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
