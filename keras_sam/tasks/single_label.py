"""One class for each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_sam.tasks.classification import SMALLEST, Classification
from keras_sam.tasks.task import Predictions

if TYPE_CHECKING:
    from keras_sam.tasks.scoring.scorer import Scorer

_FIRST, _LAST = np.float32(1e6), np.float32(-1e6)  # merits beyond any other
_ROUNDS = 30


@dataclass(frozen=True)
class SingleLabel(Classification):
    """Targets are class ids, with -1 for a label that is not one of the classes.

    A row gets the class with the most merit, which is its probability times its weight, less its
    offset. A class with a cut-off is given from that probability on, and never below it.
    """

    weights: tuple[float, ...] | None = None
    offsets: tuple[float, ...] | None = None
    cutoff: tuple[int, float] | None = None  # a class id, and a probability

    description = "one label a row"
    metric = "accuracy"
    activation = "softmax"
    loss = "categorical_crossentropy"
    independent = False

    @classmethod
    def from_json(cls, description: Mapping[str, Any]) -> Self:
        labels, rule = description["labels"], description.get("decision", {})
        stored: dict[str, Any] = {name: tuple(values) for name, values in rule.items()}
        return cls(tuple(labels["classes"]), tuple(labels["names"]), **stored)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, None] == np.arange(self.width)).astype(np.float32)

    def known(self, targets: np.ndarray) -> np.ndarray:
        return targets >= 0

    def counts(self, targets: np.ndarray) -> np.ndarray:
        return np.bincount(targets[targets >= 0], minlength=self.width)

    def has(self, targets: np.ndarray, class_id: int) -> np.ndarray:
        return targets == class_id

    def row_weights(self, targets: np.ndarray, by_class: np.ndarray) -> np.ndarray:
        return by_class[targets]

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """The class's rank from the rarest."""
        return np.argsort(np.argsort(self.counts(targets), kind="stable"))[targets]

    def activate(self, logits: np.ndarray) -> np.ndarray:
        powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(outputs, SMALLEST))

    def losses(self, truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return (truth * (np.log(np.exp(shifted).sum(axis=1, keepdims=True)) - shifted)).sum(axis=1)

    def decide(self, outputs: Any, ops: Any = np) -> Predictions:
        """A row's confidence is the probability of the class that it gets."""
        if not (self.weights or self.cutoff):
            return Predictions(outputs, ops.argmax(outputs, axis=1), ops.max(outputs, axis=1))
        ids, merits = np.arange(outputs.shape[1], dtype=np.int32), outputs
        if self.weights:
            weights, offsets = np.array([self.weights, self.offsets], np.float32)
            merits = outputs * weights - offsets
        if self.cutoff:
            positive, least = self.cutoff
            forced = ops.where(outputs >= np.float32(least), _FIRST, _LAST)
            merits = ops.where(ids == positive, forced, merits)
        decisions = ops.argmax(merits, axis=1)
        chosen = ops.equal(ops.expand_dims(decisions, 1), ids)
        confidence = ops.max(ops.where(chosen, outputs, np.float32(0)), axis=1)
        return Predictions(outputs, decisions, confidence)

    def leading(self, outputs: Any, ops: Any = np) -> Any:
        return self.decide(outputs, ops).decisions

    def with_cutoff(self, class_id: int, probability: float) -> Self:
        return replace(self, cutoff=(class_id, probability))

    def cutoff_of(self, class_id: int) -> float | None:
        if self.cutoff and self.cutoff[0] == class_id:
            return self.cutoff[1]
        if self.width != 2:
            return None
        if self.cutoff:
            return 1 - self.cutoff[1]
        weights, offsets = self.weights or (1, 1), self.offsets or (0, 0)
        other = 1 - class_id
        return (weights[other] + offsets[class_id] - offsets[other]) / sum(weights)

    def for_macro_f1(self, targets: np.ndarray, outputs: np.ndarray) -> Self:
        """With the weights and offsets under which no row's change of class would raise macro-F1.

        Giving a row a class adds `(2p - F1) / (wanted + given)` to that class's F1. The totals
        depend on the decisions, so the two are found in turn. Labels and probabilities count half
        each, which steadies the classes with few rows.
        """
        truth = (self.truth(targets) + outputs) / 2
        wanted, rows = truth.sum(axis=0, dtype=float), np.arange(len(truth))
        task, totals = type(self)(self.classes, self.names), np.zeros((2, self.width))
        for done in range(1, _ROUNDS + 1):
            decisions = task.decide(outputs).decisions
            totals[0] += np.bincount(decisions, truth[rows, decisions], self.width)
            totals[1] += np.bincount(decisions, minlength=self.width)
            hits, given = totals / done  # Without the mean over rounds, they would swing.
            sizes = wanted + given + 1
            weights = sizes.min() / sizes
            offsets = weights * (hits + 0.25) / sizes
            task = replace(task, weights=tuple(weights.tolist()), offsets=tuple(offsets.tolist()))
        return task

    def doubt(self, outputs: Any, ops: Any = np) -> Any:
        """Entropy, damped where a probability is near 1 and would be mostly rounding."""
        return ops.sum(outputs * (outputs - 1) * ops.log(outputs + 1e-12), axis=1)

    def score(self, targets: np.ndarray, decisions: np.ndarray, weights: Any = None) -> float:
        return float(np.average(targets == decisions, weights=weights))

    def scorer(self) -> "Scorer":
        from keras_sam.tasks.scoring.ordered import OrderedScorer, are_ordered
        from keras_sam.tasks.scoring.single_label import SingleLabelScorer

        return (OrderedScorer if are_ordered(self.names) else SingleLabelScorer)(self)

    def decode(self, decisions: np.ndarray) -> np.ndarray:
        kind = object if isinstance(self.classes[0], str) else None
        return np.array(self.classes, dtype=kind)[np.asarray(decisions, dtype=np.intp)]

    def texts(self, decisions: np.ndarray) -> list[str]:
        return np.array(self.names, dtype=object)[np.asarray(decisions, dtype=np.intp)].tolist()

    def to_json(self) -> dict[str, Any]:
        labels = {"classes": list(self.classes), "names": list(self.names), "multi_label": False}
        rule = {"weights": self.weights, "offsets": self.offsets, "cutoff": self.cutoff}
        decision = {name: list(values) for name, values in rule.items() if values}
        return {"labels": labels, "thresholds": None, "decision": decision}
