"""One class for each row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sam.tasks.classification import SMALLEST, Classification
from keras_sam.tasks.task import Predictions

if TYPE_CHECKING:
    from keras_sam.tasks.scoring.scorer import Scorer


@dataclass(frozen=True)
class SingleLabel(Classification):
    """Targets are class ids, with -1 for a label that is not one of the classes."""

    description = "one label a row"
    metric = "accuracy"
    activation = "softmax"
    loss = "categorical_crossentropy"
    independent = False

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
        return Predictions(outputs, ops.argmax(outputs, axis=1), ops.max(outputs, axis=1))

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
        return {"labels": labels, "thresholds": None}
