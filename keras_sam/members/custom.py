"""A model that the user's own function builds. It is trained whole, and left as it was made."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.layers import Preprocessor
from keras_sam.runtime.keras_network import Runner
from keras_sam.settings import Settings
from keras_sam.tasks import Regression
from keras_sam.training.data import TrainingData
from keras_sam.training.descent.fitting import descend
from keras_sam.training.descent.optimizers import encoders_in
from keras_sam.training.descent.supervisor import Outcome
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.network import documents_course, fitted_network
from keras_sam.training.spec import Inputs, ModelSpec, seeded

_PIECES = "encoder_ids"


class EncoderWanted(Exception):
    """The user's model reads the pieces of an encoder that the training was not told of."""

    def __init__(self, name: str) -> None:
        self.name = name


class Custom(Member):
    def __init__(self, builder: Callable[..., keras.Model]) -> None:
        self._builder, self.name = builder, "the model"

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted:
        model, outcome, settings = data.once(self, lambda: self._train(data))
        fitted = fitted_network(self, data, outcome, settings, Branch(None))
        fitted.whole = model
        return fitted

    def _train(self, data: TrainingData) -> tuple[keras.Model, Outcome, Settings]:
        spec = data.spec
        with seeded(data.settings.seed):
            model = self._checked(spec)

        def scorer(trainee: keras.Model) -> Callable[[np.ndarray], np.ndarray]:
            runner = Runner(trainee, spec.preprocessor)
            return lambda rows: data.task.logits(runner(data.documents, rows))

        course = documents_course(
            data, self.name, lambda: _wrapped(self._checked(spec), spec), scorer
        )
        outcome = descend(_wrapped(model, spec), course, data)
        shipped = _wrapped(model, spec) if isinstance(data.task, Regression) else model
        return shipped, outcome, course.settings

    def _checked(self, spec: ModelSpec) -> keras.Model:
        try:
            model = self._built(spec, spec.preprocessor)
        except KeyError as error:
            if error.args != (_PIECES,) or spec.preprocessor.pieces:
                raise
            model = self._built(spec, _WithPieces.from_config(spec.preprocessor.get_config()))
            if not any(each.preset for each in encoders_in(model)):
                raise KerasSamError(
                    f"{catalog.name_of(self._builder)} reads {_PIECES}. Name their encoder with "
                    "encoder=."
                ) from error
        for preset in {each.preset for each in encoders_in(model) if each.preset}:
            if (read := spec.preprocessor.encoder) is None:
                raise EncoderWanted(preset)
            if read.removeprefix("hf://") != str(preset).removeprefix("hf://"):
                raise KerasSamError(
                    f'The rows are cut into the pieces of "{read}", but the model has the encoder '
                    f'"{preset}". Use one encoder, and name the same in encoder= or leave that out.'
                )
        return model

    def _built(self, spec: ModelSpec, preprocessor: Preprocessor) -> keras.Model:
        name, width = catalog.name_of(self._builder), spec.task.width
        model = self._builder(preprocessor, width, spec.task.multi_label)
        if not isinstance(model, keras.Model):
            raise KerasSamError(f"{name} must return a keras.Model, but returned {model!r}.")
        shape = getattr(model(preprocessor.make_inputs()), "shape", None)
        if shape is None or tuple(shape[1:]) != (width,):
            raise KerasSamError(
                f"The model from {name} must return probabilities of shape (batch, {width}), but "
                f"returns {shape or 'several outputs'}."
            )
        return model


class _WithPieces(Preprocessor):
    """Lets a builder run, so that its encoder can be found."""

    def make_inputs(self) -> Inputs:
        pieces = keras.Input((None, None), dtype="int32", name=_PIECES)
        return super().make_inputs() | {_PIECES: pieces}


def _wrapped(model: keras.Model, spec: ModelSpec) -> keras.Model:
    """A model over the same layers, so that the optimizer's state is never saved with them."""
    if isinstance(getattr(model, "input", None), dict):
        return keras.Model(model.input, model.output, name=model.name)
    inputs = spec.preprocessor.make_inputs()
    return keras.Model(inputs, model(inputs))
