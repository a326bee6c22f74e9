"""What is predicted, and everything that follows from that."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from keras_sam.tasks.scoring.scorer import Scorer


class Predictions(NamedTuple):
    probabilities: np.ndarray  # the model's output, (rows, width)
    decisions: np.ndarray  # in the form of targets
    confidence: np.ndarray  # (rows,)
    interval: Any = None  # (rows, 2), for a number


class Task(ABC):
    """A row's answer takes four forms.

    *Targets* are the compact form that a table is read into, such as class ids. *Truth* is the
    `(rows, width)` matrix that a model learns. A model gives *logits* of that shape, and
    `activate` turns those into its estimate of the truth. That is also the model's *outputs*,
    except for a number, which `outputs_of` puts back into the user's units.
    """

    description: ClassVar[str]  # as in "the data has ..."
    metric: ClassVar[str]  # the score that models are ranked by
    activation: ClassVar[str]  # Keras's names for `activate` and `losses`
    loss: ClassVar[str]
    # Whether each output is a question of its own, and does not compete with the others.
    independent: ClassVar[bool]
    multi_label: ClassVar[bool] = False  # for label parsing and the released signatures only

    names: tuple[str, ...]  # of the outputs

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def spread(self) -> float:
        """How much outputs differ between rows, to judge a difference between two by."""
        return 1.0

    @abstractmethod
    def truth(self, targets: np.ndarray) -> np.ndarray:
        """As float32."""

    def known(self, targets: np.ndarray) -> np.ndarray:
        """Which rows have an answer that a model could give."""
        return np.ones(len(targets), bool)

    @abstractmethod
    def strata(self, targets: np.ndarray) -> np.ndarray:
        """A number from 0 for each row. A split deals out each stratum evenly, the lowest first."""

    @abstractmethod
    def activate(self, logits: np.ndarray) -> np.ndarray: ...

    def outputs_of(self, logits: np.ndarray) -> np.ndarray:
        return self.activate(logits)

    @abstractmethod
    def logits(self, outputs: np.ndarray) -> np.ndarray:
        """The inverse of `activate`, finite even where that saturates."""

    @abstractmethod
    def losses(self, truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Each row's loss, summed over the outputs. Its gradient is `activate(logits) - truth`."""

    @abstractmethod
    def base_logits(self, targets: np.ndarray) -> np.ndarray:
        """`(width,)`: the best answer for a row of which nothing is known."""

    @abstractmethod
    def decide(self, outputs: Any, ops: Any = np) -> Predictions:
        """`ops` has NumPy's `argmax`, `max`, `min` and `where`, so that exports trace this too."""

    def outputs(self, outputs: Any, ops: Any = np) -> dict[str, Any]:
        """What a model answers, by the names that the command and the exports give."""
        probabilities, decisions, confidence, _ = self.decide(outputs, ops)
        return {"probabilities": probabilities, "decisions": decisions, "confidence": confidence}

    def settled(self, targets: np.ndarray, outputs: np.ndarray) -> Self:
        """The task with its rule of decision chosen on a model's outputs for held-out rows."""
        return self

    @abstractmethod
    def score(self, targets: np.ndarray, decisions: np.ndarray, weights: Any = None) -> float:
        """The value of `metric`."""

    @abstractmethod
    def scorer(self) -> "Scorer":
        """For all other scores. It is imported here, so that predicting does not wait for SciPy."""

    @abstractmethod
    def decode(self, decisions: np.ndarray) -> Any:
        """Decisions in the form that the user's `y` had."""

    @abstractmethod
    def texts(self, decisions: np.ndarray) -> list[str]:
        """Each row's decision as text."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Its entries in a model folder's description, which `task_from_json` reads."""
