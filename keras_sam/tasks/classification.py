"""What the two tasks with classes share: the classes, and finding one by any of its spellings."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_sam.cells import category_of, listed, quoted
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.tasks.task import Task

SMALLEST = 1e-37  # of a probability, before its logarithm is taken


def macro_f1(hits: np.ndarray, wanted: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Over the first axis. A class that is neither wanted nor given does not count."""
    present = (wanted + given > 0).sum(axis=0)
    total = (2 * hits / np.maximum(wanted + given, SMALLEST)).sum(axis=0)
    return np.where(present, total / np.maximum(present, 1), 1.0)


@dataclass(frozen=True)
class Classification(Task):
    classes: tuple[Any, ...]  # as the user gave them
    names: tuple[str, ...]

    @abstractmethod
    def counts(self, targets: np.ndarray) -> np.ndarray:
        """How many rows have each class."""

    @abstractmethod
    def has(self, targets: np.ndarray, class_id: int) -> np.ndarray:
        """Which rows have the class."""

    @abstractmethod
    def row_weights(self, targets: np.ndarray, by_class: np.ndarray) -> np.ndarray:
        """Each row's weight, given one for each class."""

    @abstractmethod
    def doubt(self, outputs: Any, ops: Any = np) -> Any:
        """From 0: how little each row looks like any class. Exports trace this too."""

    @abstractmethod
    def leading(self, outputs: Any, ops: Any = np) -> Any:
        """The id of the class that each row's answer is filed under. Exports trace this too."""

    @abstractmethod
    def with_cutoff(self, class_id: int, probability: float) -> Self:
        """The task that gives this class from that probability on, and never below it."""

    @abstractmethod
    def cutoff_of(self, class_id: int) -> float | None:
        """The probability from which the class is given, unless the other classes have a say."""

    def base_rates(self, targets: np.ndarray) -> np.ndarray:
        """Each class's share of the rows, kept off 0 and 1."""
        return ((self.counts(targets) + 0.5) / (len(targets) + 1)).astype(np.float32)

    def base_logits(self, targets: np.ndarray) -> np.ndarray:
        return self.logits(self.base_rates(targets))

    def find(self, label: Any) -> int:
        """The class id of a label in any of its spellings, or -1."""
        key = category_of(label)
        return self._ids.get(key, self._truth_ids.get(key.lower(), -1))

    def including(self, labels: Iterable[Any]) -> Self:
        """With the labels that it lacks as further classes, to score a model on them too."""
        new = tuple(sorted({category_of(label) for label in labels if self.find(label) < 0}))
        return replace(self, classes=self.classes + new, names=self.names + new)

    def index(self, label: Any) -> int:
        if (found := self.find(label)) < 0:
            raise KerasSamError(
                f"{quoted(label)} is not one of the classes.{suggestion(str(label), self.names)} "
                f"They are {listed(self.names, 30)}."
            )
        return found

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {category_of(name): i for i, name in enumerate(self.names)}

    @cached_property
    def _truth_ids(self) -> dict[str, int]:
        """Each format spells booleans in its own way: True, true, TRUE."""
        if sorted(name.lower() for name in self.names) != ["false", "true"]:
            return {}
        return {name.lower(): i for i, name in enumerate(self.names)}
