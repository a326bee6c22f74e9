"""Scoring one class for each row."""

from typing import Any

import numpy as np
from scipy import sparse

from keras_sam.tasks.classification import macro_f1
from keras_sam.tasks.scoring.labels import SMALLEST, LabelScorer, binned
from keras_sam.tasks.scoring.scorer import OTHERS, Listing, Outcomes, Scores
from keras_sam.tasks.task import Predictions

_CONFUSIONS_LISTED = 10
_MOST_IN_MATRIX = 20
_USUAL_ROWS = 10  # A class with fewer rows is taken to be mostly like the others.


class SingleLabelScorer(LabelScorer):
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
            "leading": decisions,
            "targets": targets,
            "confidence": confidence,
            "losses": -np.log(given.clip(SMALLEST, 1 - SMALLEST)),
        }

    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        accuracy, macro = totals[1] / totals[0], macro_f1(*np.split(totals[2:], 3))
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

    def suspicion(self, targets: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class is held to how sure the model usually is of it, or hard ones would lead."""
        rows, known = np.arange(len(targets)), targets >= 0
        own = outputs[rows, targets][known]
        sums = np.bincount(targets[known], own, self.task.width) + _USUAL_ROWS * own.mean()
        adjusted = outputs / (sums / (self.task.counts(targets) + _USUAL_ROWS)).astype(np.float32)
        return 1 - known * adjusted[rows, targets] / adjusted.sum(
            axis=1, dtype=float
        ), adjusted.argmax(axis=1)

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
        return binned(outcomes["confidence"][None], outcomes["errors"][None] == 0)[0]

    def _marks(self, ids: np.ndarray) -> sparse.csr_array:
        """The id -1 gives an empty row."""
        rows = np.flatnonzero(ids >= 0)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, ids[rows])), (len(ids), self.task.width)
        )
