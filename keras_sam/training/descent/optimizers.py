"""A network's optimizer. A pretrained encoder inside it learns more slowly, after a warm-up."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_sam.keras_internals import all_layers
from keras_sam.layers import PretrainedEncoder
from keras_sam.optimizers import LazyAdam, LazySGD
from keras_sam.settings import Settings

_LEAST_DECAY_STEPS = 200
_WARM_UP = 0.06  # of the steps
_RATE_TIMES_WIDTH = 0.0384  # 1e-4 for MiniLM, 5e-5 for BERT base


def optimizer_for(model: keras.Model, settings: Settings, steps: int) -> keras.Optimizer:
    """`steps` are those of one epoch."""
    schedules, clipping = keras.optimizers.schedules, settings.clip_norm or None
    # The paper's SGD learns only if its loss is summed over the batch, and Keras's is a mean.
    summed = settings.batch_size if settings.paper and settings.optimizer == "sgd" else 1
    rate = settings.learning_rate * summed
    decay = schedules.ExponentialDecay(rate, max(steps, _LEAST_DECAY_STEPS), settings.rate_decay)
    tuned = [each for each in encoders_in(model) if each.trainable_weights]
    if not tuned:
        kind = LazyAdam if settings.optimizer == "adam" else LazySGD
        return kind(decay, global_clipnorm=clipping)
    total = steps * (settings.epochs or 1)
    if settings.epochs:
        decay = schedules.PolynomialDecay(rate, total, end_learning_rate=0.0)
    return TwoRateAdam(
        [weight for each in tuned for weight in each.trainable_weights],
        (settings.encoder_learning_rate or _RATE_TIMES_WIDTH / tuned[0].width) / rate,
        learning_rate=WarmedUp(decay, _WARM_UP * total),
        global_clipnorm=clipping,
    )


def encoders_in(model: keras.Model) -> list[PretrainedEncoder]:
    return [each for each in all_layers(model) if isinstance(each, PretrainedEncoder)]


class TwoRateAdam(LazyAdam):
    """Moves the `slow` variables at `factor` times the rate of the rest."""

    def __init__(self, slow: Sequence[keras.Variable], factor: float, **kwargs: Any) -> None:
        super().__init__(name="two_rate_adam", **kwargs)
        self._slow, self._factor = frozenset(map(self._var_key, slow)), factor

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        factor = self._factor if self._var_key(variable) in self._slow else 1.0
        super().update_step(gradient, variable, learning_rate * factor)


class WarmedUp(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, schedule: Any, steps: float) -> None:
        self._schedule, self._steps = schedule, steps

    def __call__(self, step: Any) -> Any:
        share = (keras.ops.cast(step, "float32") + 1) / self._steps
        return self._schedule(step) * keras.ops.minimum(share, 1.0)
