"""A member that learns by gradient descent, once, and stops by the validation rows."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import keras
import numpy as np

from keras_sam.progress import note
from keras_sam.runtime.keras_network import Runner
from keras_sam.settings import Settings
from keras_sam.training.data import TrainingData
from keras_sam.training.descent.fitting import Course, descend
from keras_sam.training.descent.optimizers import optimizer_for
from keras_sam.training.descent.supervisor import Outcome
from keras_sam.training.folds import TRAIN_FOLDS, Scores
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import Inputs, ModelSpec, seeded

_BATCH_TOKENS, _LEAST_BATCH = 20_000, 4


class Network(Member):
    @abstractmethod
    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        """New layers from the preprocessor's outputs to logits."""

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted | None:
        if data.folds.hides in TRAIN_FOLDS:
            return None
        branch, outcome, settings = data.once(self, lambda: self._train(data))
        return fitted_network(self, data, outcome, settings, branch)

    def _train(self, data: TrainingData) -> tuple[Branch, Outcome, Settings]:
        with seeded(data.settings.seed):
            branch = self.build(data.spec, data.inputs)
        # With rare labels, the first epoch would otherwise go into learning that they are rare.
        if branch.head and data.task.independent and not data.settings.paper:
            branch.head.bias.assign(data.base_logits())

        def activated(inputs: Inputs, branch: Branch) -> keras.Model:
            activation = keras.layers.Activation(data.task.activation, dtype="float32")
            return keras.Model(inputs, activation(branch.logits))

        def twin() -> keras.Model:
            inputs = data.spec.preprocessor.make_inputs()
            return activated(inputs, self.build(data.spec, inputs))

        def scorer(model: keras.Model) -> Callable[[np.ndarray], np.ndarray]:
            runner = Runner(
                keras.Model(model.input, model.layers[-1].input), data.spec.preprocessor
            )
            return lambda rows: runner(data.documents, rows)

        course = documents_course(data, self.name, twin, scorer)
        return branch, descend(activated(data.inputs, branch), course, data), course.settings


def documents_course(
    data: TrainingData,
    name: str,
    twin: Callable[[], keras.Model],
    scorer: Callable[[keras.Model], Callable[[np.ndarray], np.ndarray]],
) -> Course:
    """For a model from the preprocessor's outputs to the task's."""
    documents, train = data.documents, data.folds.train
    settings, over_encoder = data.settings, data.options.encoder_reads_words
    if not (settings.paper or data.options.changed("batch_size")):
        settings = _sized_for(documents.token_counts[train].mean(), settings)
    return Course(
        name=name,
        twin=twin,
        settings=settings,
        rows=train,
        lengths=documents.token_counts if over_encoder else documents.sentence_counts,
        batch=lambda rows, _: (documents.inputs(rows), data.taught(rows), data.weights(rows)),
        input_specs=data.spec.preprocessor.output_specs(),
        width=data.task.width,
        loss=data.task.loss,
        optimizer=lambda model, steps: optimizer_for(model, settings, steps),
        scorer=scorer,
    )


def fitted_network(
    member: Member, data: TrainingData, outcome: Outcome, settings: Settings, branch: Branch
) -> Fitted:
    """At the epoch that the visible validation rows chose."""
    epoch, logits = outcome.chosen[data.folds.hides]
    own = {k: v for k, v in asdict(settings).items() if v != getattr(data.options.resolved, k)}
    scores = Scores(data.folds.outside, logits)
    return Fitted(
        member,
        scores,
        lambda _: branch,
        outcome.history,
        {"best epoch": epoch},
        own,
    )


def _sized_for(mean_tokens: float, settings: Settings) -> Settings:
    """Long documents get smaller batches, which bounds memory and gives more steps an epoch."""
    size = settings.batch_size
    while size > _LEAST_BATCH and size * mean_tokens > _BATCH_TOKENS:
        size //= 2
    if size != settings.batch_size:
        note(f"Batch size: {size}, since the documents are long.")
    return replace(settings, batch_size=size)
