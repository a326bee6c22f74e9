"""A model that the user's own function builds. It is trained whole, and left as it was made."""

from collections.abc import Callable

import keras

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.tasks import Regression
from keras_sam.training.descent import descend
from keras_sam.training.member import Scores
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import ModelSpec, seeded
from keras_sam.training.stack import TrainedModel, in_target_units

Builder = Callable[..., keras.Model]


def fit_own(run: TrainingRun, builder: Builder) -> TrainedModel:
    with seeded(run.settings.seed):
        model = _built(builder, run.spec)
    state = descend(
        run,
        _wrapped(model, run.spec),
        lambda: _wrapped(_built(builder, run.spec), run.spec),
        "the model",
    )
    outputs = run.predict(model, run.valid)
    task, scores = run.task, Scores(run.valid, run.task.logits(outputs))
    if isinstance(task, Regression):
        model, outputs = _wrapped(model, run.spec), task.outputs_of(outputs)
    task, choices = task.settled(run.targets[run.valid], outputs), {"best epoch": state.best_epoch}
    model = in_target_units(model, task)
    return TrainedModel(model, task, scores, run.settings, state.history, choices)


def _built(builder: Builder, spec: ModelSpec) -> keras.Model:
    name, width = catalog.name_of(builder), spec.task.width
    model = builder(spec.preprocessor, width, spec.task.multi_label)
    if not isinstance(model, keras.Model):
        raise KerasSamError(f"{name} must return a keras.Model, but returned {model!r}.")
    shape = getattr(model(spec.preprocessor.make_inputs()), "shape", None)
    if shape is None or tuple(shape[1:]) != (width,):
        raise KerasSamError(
            f"The model from {name} must return probabilities of shape (batch, {width}), but "
            f"returns {shape or 'several outputs'}."
        )
    return model


def _wrapped(model: keras.Model, spec: ModelSpec) -> keras.Model:
    """A model over the same layers, so that the optimizer's state is never saved with them."""
    if isinstance(getattr(model, "input", None), dict):
        return keras.Model(model.input, model.output, name=model.name)
    inputs = spec.preprocessor.make_inputs()
    return keras.Model(inputs, model(inputs))
