"""What a member is given to fit on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_sam.features.documents import Documents
from keras_sam.runtime.keras_network import Runner
from keras_sam.settings import Settings
from keras_sam.tasks import Classification, Task
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.checkpoints import Checkpoints
from keras_sam.training.options import TrainingOptions
from keras_sam.training.spec import Inputs, ModelSpec

History = dict[str, list[float]]


@dataclass(frozen=True)
class TrainingRun:
    """Row numbers refer to `documents`, which never holds a test row."""

    options: TrainingOptions  # what the user asked for
    spec: ModelSpec
    inputs: Inputs  # which all members' branches share
    documents: Documents
    targets: np.ndarray
    weights: np.ndarray  # sample weights times class weights
    train: np.ndarray
    valid: np.ndarray
    # With few rows, each one's fold for cross-validation; -1 for rows that may not be learnt from.
    folds: np.ndarray | None = None
    soft_truth: np.ndarray | None = None  # with a teacher

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @property
    def task(self) -> Task:
        return self.spec.task

    @property
    def callbacks(self) -> Sequence[keras.callbacks.Callback]:
        return self.options.callbacks

    @property
    def checkpoints(self) -> Checkpoints | None:
        return self.options.checkpoints

    @property
    def strategy(self) -> tf.distribute.Strategy | None:
        return self.options.strategy

    @property
    def learnable(self) -> np.ndarray:
        """`train`, and with folds also the rows that we held out ourselves."""
        return self.train if self.folds is None else np.flatnonzero(self.folds >= 0)

    @property
    def only_described(self) -> np.ndarray:
        """For each output, whether it is a class with a description and no row to learn from."""
        found = np.zeros(self.task.width, bool)
        if isinstance(task := self.task, Classification) and self.settings.class_descriptions:
            found[list(map(task.index, self.settings.class_descriptions))] = True
            found &= task.counts(self.targets[self.learnable]) == 0
        return found

    def blend(
        self, branches: Sequence[np.ndarray], rows: np.ndarray, *start_and_pull: Any
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """`fit_blend` on held-out rows, which say nothing against a class that has no rows."""
        judged = ~self.only_described
        held_out = HeldOut(self.truth(rows)[:, judged], self.weights[rows], self.task)
        own, own_bias, loss = fit_blend([b[:, judged] for b in branches], held_out, *start_and_pull)
        scale = np.repeat(own.mean(axis=1, keepdims=True), len(judged), axis=1)
        bias = np.full(len(judged), own_bias.mean())
        scale[:, judged], bias[judged] = own, own_bias
        return scale, bias, loss

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fold of the learnable rows, those to learn from and those to score."""
        if self.folds is None:
            return []
        rows = self.learnable
        folds = self.folds[rows]
        pairs = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
        return pairs if len(pairs) > 1 else []

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """With a member's own defaults, over which the user's settings still win."""
        chosen = {name for name, value in self.options.settings.items() if value is not None}
        own = {name: value for name, value in defaults.items() if name not in chosen}
        return replace(self, spec=self.spec.but(settings=replace(self.settings, **own)))

    def as_helper(self) -> Self:
        """For a member beside TextSAM, which the user's settings and callbacks are meant for."""
        return replace(self, options=replace(self.options, settings={}, callbacks=()))

    def truth(self, rows: np.ndarray) -> np.ndarray:
        return self.task.truth(self.targets[rows])

    def taught(self, rows: np.ndarray) -> np.ndarray:
        """What to learn for these rows. Validation uses `truth`."""
        return self.truth(rows) if self.soft_truth is None else self.soft_truth[rows]

    def base_logits(self) -> np.ndarray:
        return self.task.base_logits(self.targets[self.train])

    def one_hot_categories(self, rows: np.ndarray) -> sparse.csr_matrix:
        """A column for each row of a `CategoryEmbedding`'s table."""
        sizes = [len(values) for values in self.spec.preprocessor.learnt.categories]
        ids = self.documents.values("categories", rows)
        cells = (np.nonzero(ids)[0], (ids + np.cumsum([0, *sizes[:-1]]))[ids > 0])
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_matrix((ones, cells), (len(rows), sum(sizes) + 1))

    def held_out(self, rows: np.ndarray) -> HeldOut:
        return HeldOut(self.truth(rows), self.weights[rows], self.task)

    def predict(self, model: keras.Model, rows: np.ndarray) -> np.ndarray:
        return Runner(model, self.spec.preprocessor)(self.documents, rows)
