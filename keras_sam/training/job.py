"""What a way of fitting is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.features.documents import Documents
from keras_sam.models.blueprint import OUTPUT, Blueprint
from keras_sam.models.zoo import build_seeded
from keras_sam.runtime.keras_network import Runner
from keras_sam.settings import Settings
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.tasks.scores import indicators
from keras_sam.training.checkpoints import Checkpoints

_LEAST_SHARE = 0.02  # of a soft target, to be worth a row in a solver
History = dict[str, list[float]]


@dataclass(frozen=True)
class Job:
    """Row numbers refer to `documents`, which never holds a test row."""

    model: Any  # a zoo name, or the user's function
    blueprint: Blueprint
    documents: Documents
    targets: np.ndarray
    weights: np.ndarray  # sample weights times class weights
    train: np.ndarray
    valid: np.ndarray
    # With few rows, each one's fold for cross-validation; -1 for rows that may not be learnt from.
    folds: np.ndarray | None = None
    callbacks: Sequence[keras.callbacks.Callback] = ()
    checkpoints: Checkpoints | None = None
    strategy: tf.distribute.Strategy | None = None
    lessons: np.ndarray | None = None  # with a teacher, each row's soft targets

    @property
    def settings(self) -> Settings:
        return self.blueprint.settings

    def with_settings(self, **changes: Any) -> "Job":
        blueprint = replace(self.blueprint, settings=replace(self.settings, **changes))
        return replace(self, blueprint=blueprint)

    def build(self) -> keras.Model:
        return build_seeded(self.model, self.blueprint)

    def truth(self, rows: np.ndarray) -> np.ndarray:
        return indicators(self.targets[rows], self.blueprint.num_classes).astype(np.float32)

    def goals(self, rows: np.ndarray) -> np.ndarray:
        """What to learn for these rows. Validation uses `truth`."""
        return self.truth(rows) if self.lessons is None else self.lessons[rows]

    def binary_problem(
        self, features: Any, positive: np.ndarray, rows: np.ndarray, label: int
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """A solver's X, y and weights. A soft target becomes a weighted row on either side."""
        if self.lessons is None:
            return features, positive, self.weights[rows]
        shares = np.stack([1 - self.lessons[rows, label], self.lessons[rows, label]], axis=1)
        places, sides = np.nonzero(shares >= np.minimum(_LEAST_SHARE, shares.max(axis=0)))
        return features[places], sides > 0, shares[places, sides] * self.weights[rows[places]]

    def base_rates(self) -> np.ndarray:
        """Each class's share of the labelled training rows, kept off 0 and 1."""
        targets = self.targets[self.train[self.train < len(self.targets)]]
        if targets.ndim == 1:
            counts = np.bincount(targets[targets >= 0], minlength=self.blueprint.num_classes)
        else:
            counts = targets.sum(axis=0, dtype=np.int64)
        return ((counts + 0.5) / (len(targets) + 1)).astype(np.float32)

    def held_out(self, rows: np.ndarray) -> HeldOut:
        return HeldOut(self.truth(rows), self.weights[rows], self.blueprint.task)

    def run(self, model: keras.Model, rows: np.ndarray) -> np.ndarray:
        return Runner(model, self.blueprint.preprocessor)(self.documents, rows)


@dataclass
class Fit:
    model: keras.Model
    rows: np.ndarray  # those with an honest prediction, from which thresholds are chosen
    probabilities: np.ndarray
    history: History = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)  # JSON; shown to the user and saved
    baseline: np.ndarray | None = None  # `ngram`'s probabilities for the same rows
    thresholds: np.ndarray | None = None  # of a multi-label method that has its own rule


def branch_of(model: keras.Model, index: int = 0) -> keras.Model:
    """A zoo model up to the logits of one of its branches."""
    return keras.Model(model.input, keras.tree.flatten(model.get_layer(OUTPUT).input)[index])


def calibrated(job: Job, model: keras.Model, rows: np.ndarray, logits: np.ndarray) -> Fit:
    """Calibrate a zoo model of one branch on its logits for held-out rows."""
    held_out = job.held_out(rows)
    if job.settings.calibrate:
        scale, bias, _ = fit_blend([logits], held_out)
        model.get_layer(OUTPUT).set_weights([scale, bias])
        logits = logits * scale + bias
    return Fit(model, rows, held_out.task.activate(logits))
