"""Any number of labels for each row."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_sam.tasks.classification import SMALLEST, Classification, macro_f1
from keras_sam.tasks.task import Predictions

if TYPE_CHECKING:
    from keras_sam.tasks.scoring.scorer import Scorer

DEFAULT_THRESHOLD = 0.5
_LOWEST_THRESHOLD = 0.02
_FLOAT32_STEP = 2.0**-25  # No float32 below 1 is nearer to it than twice this.


@dataclass(frozen=True)
class MultiLabel(Classification):
    """Targets are a 0/1 matrix, `(rows, labels)`."""

    separator: str = ";"
    form: str = "lists"  # how `y` was given: "lists", "matrix", "frame" or "sparse"
    thresholds: tuple[float, ...] | None = None  # the probability from which a label is chosen

    description = "several labels a row"
    metric = "macro_f1"
    activation = "sigmoid"
    loss = "binary_crossentropy"
    independent = True
    multi_label = True

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(np.float32)

    def counts(self, targets: np.ndarray) -> np.ndarray:
        return targets.sum(axis=0, dtype=np.int64)

    def has(self, targets: np.ndarray, class_id: int) -> np.ndarray:
        return targets[:, class_id] > 0

    def row_weights(self, targets: np.ndarray, by_class: np.ndarray) -> np.ndarray:
        """The largest weight among a row's labels, or 1 if it has none."""
        return np.where(targets.any(axis=1), (targets * by_class).max(axis=1), 1)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """The rank of the row's rarest label. Rows without a label come last."""
        rarest_first = np.argsort(self.counts(targets), kind="stable")
        return np.where(targets.any(axis=1), targets[:, rarest_first].argmax(axis=1), self.width)

    def activate(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(outputs, SMALLEST)) - np.log(
            np.maximum(1 - outputs, _FLOAT32_STEP)
        )

    def losses(self, truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, logits) - truth * logits).sum(axis=1)

    def decide(self, outputs: Any, ops: Any = np) -> Predictions:
        """A row's confidence is that of its least certain decision."""
        selected = outputs >= np.array(self.thresholds or [DEFAULT_THRESHOLD], np.float32)
        certainty = ops.where(selected, outputs, 1 - outputs)
        return Predictions(outputs, selected, ops.min(certainty, axis=1))

    def leading(self, outputs: Any, ops: Any = np) -> Any:
        return ops.argmax(outputs, axis=1)

    def with_cutoff(self, class_id: int, probability: float) -> Self:
        thresholds = [self.cutoff_of(each) for each in range(self.width)]
        thresholds[class_id] = probability
        return replace(self, thresholds=tuple(thresholds))

    def cutoff_of(self, class_id: int) -> float:
        return self.thresholds[class_id] if self.thresholds else DEFAULT_THRESHOLD

    def outputs(self, outputs: Any, ops: Any = np) -> dict[str, Any]:
        named = super().outputs(outputs, ops)
        return named | {"selected": named["decisions"]}

    def doubt(self, outputs: Any, ops: Any = np) -> Any:
        """How far the likeliest label is from certain, kept off 0 where it is mostly rounding."""
        return 1.01 - ops.max(outputs, axis=1)

    def settled(self, targets: np.ndarray, outputs: np.ndarray) -> Self:
        """Each threshold is half of its label's best F1, unless the task already has some.

        For calibrated probabilities that is the threshold which maximises F1 (Lipton, Elkan and
        Naryanaswamy, 2014). The height of the F1 curve is much steadier than the place of its
        peak, which matters for rare labels. A label with no positive row keeps the default.
        """
        if self.thresholds:
            return self
        thresholds = np.full(self.width, DEFAULT_THRESHOLD, np.float32)
        for label in np.flatnonzero(targets.any(axis=0)):
            hits = np.cumsum(targets[np.argsort(-outputs[:, label], kind="stable"), label] > 0)
            best_f1 = np.max(2 * hits / (np.arange(1, len(hits) + 1) + hits[-1]))
            thresholds[label] = max(best_f1 / 2, _LOWEST_THRESHOLD)
        return replace(self, thresholds=tuple(thresholds.tolist()))

    def score(self, targets: np.ndarray, decisions: np.ndarray, weights: Any = None) -> float:
        truth, chosen = targets > 0, np.asarray(decisions, bool)
        chosen = np.pad(chosen, [(0, 0), (0, truth.shape[1] - chosen.shape[1])])  # unseen labels
        hits, wanted, given = (
            each.sum(axis=0) if weights is None else np.asarray(weights, float) @ each
            for each in (truth & chosen, truth, chosen)
        )
        return float(macro_f1(hits, wanted, given))

    def scorer(self) -> "Scorer":
        from keras_sam.tasks.scoring.multi_label import MultiLabelScorer

        return MultiLabelScorer(self)

    def decode(self, decisions: np.ndarray) -> Any:
        if self.form == "lists":
            return [[self.classes[i] for i in np.flatnonzero(row)] for row in decisions]
        import pandas as pd
        from scipy import sparse

        matrix = np.asarray(decisions).astype(int)
        if self.form == "frame":
            return pd.DataFrame(matrix, columns=list(self.classes))
        return sparse.csr_matrix(matrix) if self.form == "sparse" else matrix

    def texts(self, decisions: np.ndarray) -> list[str]:
        names = np.array(self.names, dtype=object)
        return [self.separator.join(names[row]) for row in np.asarray(decisions, dtype=bool)]

    def to_json(self) -> dict[str, Any]:
        labels = {"classes": list(self.classes), "names": list(self.names), "multi_label": True}
        return {
            "labels": labels | {"separator": self.separator, "form": self.form},
            "thresholds": self.thresholds and list(self.thresholds),
        }
