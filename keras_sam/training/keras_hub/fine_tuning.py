"""What differs when gradient descent reaches into a pretrained backbone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import warn
from keras_sam.layers.parts.keras_hub_encoder import PretrainedEncoder
from keras_sam.optimizers import LazyAdam
from keras_sam.settings import Settings
from keras_sam.training.run import TrainingRun

_WARM_UP = 0.06  # of the steps
_RATE_TIMES_WIDTH = 0.0384  # 1e-4 for MiniLM, 5e-5 for BERT base
_MANY_TOKENS = 20_000  # A batch's activations are all held at once: 0.5 MB a token in MiniLM.


class _TwoRateAdam(LazyAdam):
    """Moves the `slow` variables at `factor` times the rate of the rest."""

    def __init__(self, slow: Sequence[keras.Variable], factor: float, **kwargs: Any) -> None:
        super().__init__(name="two_rate_adam", **kwargs)
        self._slow, self._factor = frozenset(map(self._var_key, slow)), factor

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        factor = self._factor if self._var_key(variable) in self._slow else 1.0
        super().update_step(gradient, variable, learning_rate * factor)


class _WarmedUp(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, schedule: Any, steps: float) -> None:
        self._schedule, self._steps = schedule, steps

    def __call__(self, step: Any) -> Any:
        share = (keras.ops.cast(step, "float32") + 1) / self._steps
        return self._schedule(step) * keras.ops.minimum(share, 1.0)


def in_quickest_precision(settings: Settings) -> Settings:
    """bfloat16 for fine-tuning on a CPU that has instructions for it."""
    processor = Path("/proc/cpuinfo")
    native = processor.exists() and "avx512_bf16" in processor.read_text("utf-8")
    if native and not settings.freeze_encoder and not tf.config.list_physical_devices("GPU"):
        return replace(settings, precision="mixed_bfloat16")
    return settings


def fine_tuning_optimizer(
    run: TrainingRun, model: keras.Model, steps: int
) -> keras.Optimizer | None:
    """`None` unless `model` has a backbone to train. `steps` are those of one epoch."""
    tuned = [each for each in model.layers if isinstance(each, PretrainedEncoder)]
    if not tuned or tuned[0].frozen:
        return None
    _warn_of_long_batches(run)
    settings, schedules = run.settings, keras.optimizers.schedules
    rate, total = settings.learning_rate, steps * (settings.epochs or 1)
    if settings.epochs:
        decay = schedules.PolynomialDecay(rate, total, end_learning_rate=0.0)
    else:
        decay = schedules.ExponentialDecay(rate, steps, settings.rate_decay)
    backbone_rate = settings.encoder_learning_rate or _RATE_TIMES_WIDTH / tuned[0].width
    return _TwoRateAdam(
        tuned[0].backbone.trainable_weights,
        backbone_rate / rate,
        learning_rate=_WarmedUp(decay, _WARM_UP * total),
        global_clipnorm=settings.clip_norm or None,
    )


def _warn_of_long_batches(run: TrainingRun) -> None:
    longest = np.sort(run.documents.token_counts[run.train])[-run.settings.batch_size :].sum()
    if longest > _MANY_TOKENS:
        warn(
            f"A batch may hold {longest:,} tokens, which takes a lot of memory in fine-tuning. If "
            "it runs out, lower --batch-size or max_sentences, or set freeze_encoder=true."
        )
