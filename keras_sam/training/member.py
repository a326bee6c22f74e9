"""A member: one branch of a model, which is fitted by itself and then weighed against the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np

from keras_sam.layers.masking import Tensor
from keras_sam.tasks import Task
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores
from keras_sam.training.spec import ModelSpec

History = dict[str, list[float]]


class Branch(NamedTuple):
    logits: Tensor  # (batch, task.width)
    embedding: Tensor | None = None  # from `as_embedding`, on the way to the logits
    head: Any = None  # the layer whose `bias` is added to the logits
    aside: bool = False  # whether the embedding is not on that way after all


class Components(NamedTuple):
    """A few numbers that describe each row's text, and that no label has shaped."""

    values: Callable[[np.ndarray], np.ndarray]  # for any of the data's rows
    tensor: Callable[[], Tensor]  # on the data's inputs


@dataclass
class Fitted:
    member: "Member"
    scores: Scores  # out of fold, for the hidden rows too
    # The branch with its weights, on the data's inputs. It gets the logits of the earlier members,
    # and is called only for the model that ships.
    build: Callable[[Sequence[Tensor]], Branch]
    history: History = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)  # JSON; shown to the user and saved
    settings: dict[str, Any] = field(default_factory=dict)  # where it differs from the data's
    # The branch's embedding for any of the data's rows, where that saves reading them again.
    embeddings: Callable[[np.ndarray], np.ndarray] | None = None
    components: Components | None = None  # for the member that corrects this one
    # Rows whose scores come from a cheaper model than the branch, such as an encoder before tuning.
    stand_in: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    account: str = ""  # how it was fitted, in words for the user
    whole: keras.Model | None = None  # a model that is shipped as it is, without calibration

    def own_scores(self) -> Scores:
        """Without the stand-in's, unless those are all there is."""
        own = np.setdiff1d(self.scores.rows, self.stand_in)
        return self.scores.only(own) if len(own) else self.scores


class Member(ABC):
    name: str  # as the user reads it
    corrects: ClassVar[bool] = False  # whether it builds on the text's members
    reads_pieces: ClassVar[bool] = False  # whether it needs `encoder_ids`

    def first_weight(self, spec: ModelSpec) -> float:
        """Its weight among the planned members, until held-out rows say otherwise."""
        return 0.0

    def embedding_width(self, spec: ModelSpec) -> int:
        """That of its branch's embedding. The widest among a model's members is the model's."""
        return 0

    @abstractmethod
    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted | None:
        """Called for the model that ships, and after that for each fold that judges it.

        `earlier` has the members that it corrects. It gives `None` if it has learnt hidden rows.
        """

    def decision_rule(self, data: TrainingData, bias: np.ndarray) -> Task:
        """For a model of this member alone, whose calibration adds `bias` to the logits."""
        return data.task
