"""A member: one branch of a model, which is fitted by itself and then weighed against the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np

from keras_sam.layers.masking import Tensor
from keras_sam.settings import Settings
from keras_sam.tasks import Task
from keras_sam.training.descent import descend
from keras_sam.training.run import History, TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec, seeded

ENOUGH_TO_WEIGH = 200  # held-out rows


class Branch(NamedTuple):
    logits: Tensor  # (batch, task.width)
    embedding: Tensor | None = None  # from `as_embedding`, on the way to the logits
    head: Any = None  # the layer whose `bias` is added to the logits


class Scores(NamedTuple):
    """Logits for sorted rows, each from a model that did not learn from that row."""

    rows: np.ndarray
    logits: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.logits[np.searchsorted(self.rows, rows)]


@dataclass
class FittedMember:
    member: "Member"
    branch: Branch  # on the run's inputs, with its weights set
    scores: Scores
    settings: Settings  # those that it ran with
    history: History = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)  # JSON; shown to the user and saved
    baseline: Scores | None = None  # the `ngram` model's calibrated logits, for the summary
    # The branch's embedding for any of the run's rows, where that saves reading them again.
    embeddings: Callable[[np.ndarray], np.ndarray] | None = None
    # Rows whose scores come from a cheaper model than the branch, such as an encoder before tuning.
    stand_in: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    account: str = ""  # how it was fitted, in words for the user

    def own_scores(self) -> Scores:
        """Without the stand-in's, unless those are all there is."""
        own = np.setdiff1d(self.scores.rows, self.stand_in)
        return Scores(own, self.scores.at(own)) if len(own) else self.scores


class Member(ABC):
    """Only `build` is needed: by default the branch is fitted by gradient descent."""

    name: str  # as the user reads it
    # Its weight among other members until held-out rows say otherwise.
    starting_weight: ClassVar[float] = 0.0
    reads_ngrams: ClassVar[bool] = False  # whether the preprocessor must count them
    reads_pieces: ClassVar[bool] = False  # whether it needs `encoder_ids`
    cross_validates: ClassVar[bool] = False  # whether it uses the run's folds

    def applies(self, spec: ModelSpec) -> bool:
        """Whether the preprocessor gives it anything to read."""
        return True

    def reason_to_skip(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> str | None:
        """Why it is not worth fitting beside the other members, in words for the user."""
        return None

    def first_weight(self, spec: ModelSpec) -> float:
        """`starting_weight`, given the other members that are planned."""
        return self.starting_weight

    def embedding_width(self, spec: ModelSpec) -> int:
        """That of its branch's embedding. The widest among a model's members is the model's."""
        return 0

    @abstractmethod
    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        """New layers from the preprocessor's outputs to logits."""

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        """`earlier` holds the members fitted before it, whose scores and logits it may read."""
        branch = self.new_branch(run)
        # With rare labels, the first epoch would otherwise go into learning that they are rare.
        if branch.head and run.task.independent and not run.settings.paper:
            branch.head.bias.assign(run.base_logits())

        def twin() -> keras.Model:
            inputs = run.spec.preprocessor.make_inputs()
            return _activated(run.task, inputs, self.build(run.spec, inputs))

        state = descend(run, _activated(run.task, run.inputs, branch), twin, self.name)
        choices = {"best epoch": state.best_epoch}
        scores = validation_scores(run, branch)
        return FittedMember(self, branch, scores, run.settings, state.history, choices)

    def new_branch(self, run: TrainingRun) -> Branch:
        with seeded(run.settings.seed):
            return self.build(run.spec, run.inputs)

    def decision_rule(self, run: TrainingRun, bias: np.ndarray) -> Task:
        """For a model of this member alone, whose calibration adds `bias` to the logits."""
        return run.task


def validation_scores(run: TrainingRun, branch: Branch) -> Scores:
    return Scores(run.valid, run.predict(keras.Model(run.inputs, branch.logits), run.valid))


def _activated(task: Task, inputs: Inputs, branch: Branch) -> keras.Model:
    activation = keras.layers.Activation(task.activation, dtype="float32")
    return keras.Model(inputs, activation(branch.logits))
