"""The documents, answers and weights that members are fitted on, in one numbering of rows."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import keras
import numpy as np
from scipy import sparse

from keras_sam.features.documents import Documents
from keras_sam.runtime.keras_network import Runner
from keras_sam.settings import Settings
from keras_sam.tasks import Classification, Regression, SingleLabel, Task
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.folds import TRAIN_FOLDS, Folds, Scores
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan import Plan
from keras_sam.training.spec import Inputs, ModelSpec
from keras_sam.training.target import scaled_for
from keras_sam.training.weights import with_class_weights

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Answers:
    """An entry for each row that has a fold."""

    targets: np.ndarray
    weights: np.ndarray  # without the classes'
    teacher: np.ndarray | None = None  # its outputs
    taught_from: int = 0  # the first row whose target is only the teacher's guess


@dataclass(frozen=True)
class TrainingData:
    """`documents` holds the rows with a fold, and then the unlabelled ones, but no test row.

    All that follows from labels, such as a target's scale, comes from `folds.train` alone.
    """

    options: TrainingOptions
    blank_spec: ModelSpec  # whose task has seen no answer
    inputs: Inputs  # which all members' branches share
    documents: Documents
    folds: Folds
    _answers: Answers
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    def hiding(self, fold: int) -> Self:
        """The same without that fold's labels, so that it can judge a fit."""
        return replace(self, folds=self.folds.hiding(fold))

    def for_choosing(self) -> Self:
        return replace(self, folds=self.folds.for_choosing())

    def with_spec(self, **changes: Any) -> Self:
        return replace(self, blank_spec=self.blank_spec.but(**changes))

    def once(self, key: Hashable, work: Callable[[], _Result]) -> _Result:
        """Shared with the fits that hide a fold, so `key` must stand for every label it reads."""
        if key not in self._memory:
            self._memory[key] = work()
        return self._memory[key]

    def digest(self, rows: np.ndarray) -> bytes:
        """Stands for all that a model could learn from these rows."""
        parts = (rows, self.targets(rows), self.weights(rows))
        return hashlib.sha256(b"".join(map(np.ndarray.tobytes, parts)) + self._task_key).digest()

    @property
    def ships(self) -> bool:
        """Whether this fit makes the model, and is not there to judge a fold."""
        return self.folds.hides is None

    @property
    def hurried(self) -> bool:
        """Whether this fit may save time in ways that make its score err low."""
        return not (self.ships or self.folds.thorough)

    @cached_property
    def spec(self) -> ModelSpec:
        task, train = self.blank_spec.task, self.folds.train
        if isinstance(task, Regression):
            given = train[self.is_labelled(train)]
            task = self.once(
                ("scale", given.tobytes()),
                lambda: scaled_for(self.targets(given), self.documents, given, self.settings),
            )
        return self.blank_spec.but(task=task)

    @property
    def settings(self) -> Settings:
        return self.blank_spec.settings

    @property
    def plan(self) -> Plan:
        return self.blank_spec.plan

    @property
    def task(self) -> Task:
        return self.spec.task

    @property
    def answered(self) -> np.ndarray:
        return np.arange(len(self.folds.ids))

    @property
    def pool(self) -> np.ndarray:
        """The unlabelled rows, in random order."""
        return np.arange(len(self.folds.ids), len(self.documents))

    def is_labelled(self, rows: np.ndarray) -> np.ndarray:
        """As against answered by a teacher."""
        return rows < (self._answers.taught_from or len(self.folds.ids))

    def visible(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows' labels may be read."""
        return self.folds.ids[rows] != self.folds.hides

    def targets(self, rows: np.ndarray) -> np.ndarray:
        if not self.visible(rows).all():
            raise ValueError("The labels of the fold that is being judged are hidden.")
        return self._answers.targets[rows]

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Sample weights times class weights."""
        return self._weigh(self.targets(rows), self._answers.weights[rows])

    def truth(self, rows: np.ndarray) -> np.ndarray:
        """What to validate on: the label, or without one the teacher's answer."""
        return self._mixed(rows, 0.0)

    def taught(self, rows: np.ndarray) -> np.ndarray:
        """What to learn."""
        return self._mixed(rows, self.settings.teacher_weight)

    def base_logits(self) -> np.ndarray:
        return self.task.base_logits(self.targets(self.folds.train))

    @property
    def only_described(self) -> np.ndarray:
        """For each output, whether it is a class with a description and no row to learn from."""
        found = np.zeros(self.task.width, bool)
        if isinstance(task := self.task, Classification) and self.settings.class_descriptions:
            found[list(map(task.index, self.settings.class_descriptions))] = True
            found &= task.counts(self.targets(self.folds.train)) == 0
        return found

    def telling(self, rows: np.ndarray) -> np.ndarray:
        """Those of the scored rows to choose on: not hidden, and of a class that was learnt."""
        rows, train, ids = rows[self.visible(rows)], self.folds.train, self.folds.ids
        if not isinstance(self.task, SingleLabel):
            return rows
        counts = np.zeros((ids.max(initial=max(TRAIN_FOLDS)) + 1, self.task.width), int)
        np.add.at(counts, (ids[train], self.targets(train)), 1)
        return rows[(counts.sum(axis=0) - counts)[ids[rows], self.targets(rows)] > 0]

    def held_out(self, rows: np.ndarray) -> HeldOut:
        return HeldOut(self.truth(rows), self.weights(rows), self.task)

    def blend(
        self, branches: Sequence[Scores], *start_and_pull: Any
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """`fit_blend` on the first's rows, which say nothing against a class that has no rows."""
        rows, judged = self.telling(branches[0].rows), ~self.only_described
        judged |= not judged.any()
        held_out = HeldOut(self.truth(rows)[:, judged], self.weights(rows), self.task)
        logits = [each.at(rows)[:, judged] for each in branches]
        own, own_bias, loss = fit_blend(logits, held_out, *start_and_pull)
        scale = np.repeat(own.mean(axis=1, keepdims=True), len(judged), axis=1)
        bias = np.full(len(judged), own_bias.mean())
        scale[:, judged], bias[judged] = own, own_bias
        return scale, bias, loss

    def one_hot_categories(self, rows: np.ndarray) -> sparse.csr_matrix:
        """A column for each row of a `CategoryEmbedding`'s table."""
        sizes = [len(values) for values in self.spec.preprocessor.learnt.categories]
        ids = self.documents.values("categories", rows)
        cells = (np.nonzero(ids)[0], (ids + np.cumsum([0, *sizes[:-1]]))[ids > 0])
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_matrix((ones, cells), (len(rows), sum(sizes) + 1))

    def predict(self, model: keras.Model, rows: np.ndarray) -> np.ndarray:
        return Runner(model, self.spec.preprocessor)(self.documents, rows)

    @cached_property
    def _task_key(self) -> bytes:
        return repr(self.task).encode()

    @cached_property
    def _weigh(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        train = self.folds.train
        targets, weights = self.targets(train), self._answers.weights[train]
        return with_class_weights(self.task, targets, weights, self.settings.class_weight)

    def _mixed(self, rows: np.ndarray, teacher_weight: float) -> np.ndarray:
        truth, answers = self.task.truth(self.targets(rows)), self._answers
        if answers.teacher is None:
            return truth
        told = answers.teacher[rows]
        told = self.task.truth(told[:, 0]) if isinstance(self.task, Regression) else told
        share = np.where(self.is_labelled(rows), teacher_weight, 1)[:, None]
        return ((1 - share) * truth + share * told).astype(np.float32)
