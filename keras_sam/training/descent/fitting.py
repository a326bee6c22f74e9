"""Gradient descent by `model.fit`."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.memory import return_freed_memory
from keras_sam.settings import Settings
from keras_sam.training.data import TrainingData
from keras_sam.training.descent.datasets import from_batches, shuffled_batches
from keras_sam.training.descent.distribution import drive_steps
from keras_sam.training.descent.supervisor import Outcome, Supervisor
from keras_sam.training.plan import TEXT_SAM
from keras_sam.training.spec import seeded

_MOST_EPOCHS = 200


@dataclass(frozen=True)
class Course:
    """What one network learns, and how."""

    name: str
    twin: Callable[[], keras.Model]  # new layers of the same shapes
    settings: Settings  # its epochs, batch size, patience, averaging and precision
    rows: np.ndarray
    lengths: np.ndarray  # by row, so that a batch holds rows of similar length
    # For some rows in an epoch, their inputs, truth and weights.
    batch: Callable[[np.ndarray, int], tuple[Any, np.ndarray, np.ndarray]]
    input_specs: Any
    width: int  # of the truth
    loss: Any
    optimizer: Callable[[keras.Model, int], keras.Optimizer]  # given the steps of an epoch
    # For a model, its logits for any rows. Without this, nothing is validated.
    scorer: Callable[[keras.Model], Callable[[np.ndarray], np.ndarray]] | None = None


def descend(model: keras.Model, course: Course, data: TrainingData) -> Outcome:
    """Train `model`, and leave it with its best weights."""
    settings, strategy = course.settings, data.options.strategy
    steps = math.ceil(len(course.rows) / settings.batch_size)
    # Mirrored or half-precision training works on a twin, so that `model` stays plain.
    twinned = strategy is not None or settings.precision != "float32"
    with strategy.scope() if strategy else nullcontext():
        with _dtype_policy(settings.precision), seeded(settings.seed):
            trainee = course.twin() if twinned else model
        if twinned:
            trainee.set_weights(model.get_weights())
        optimizer = course.optimizer(trainee, steps)
        if settings.precision == "mixed_float16":  # Small gradients would round to zero.
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        trainee.compile(optimizer, course.loss, jit_compile=False)
        trainee.optimizer.build(trainee.trainable_weights)
    scorer = course.scorer(trainee) if course.scorer and len(data.folds.valid) else None
    supervisor = Supervisor(data, trainee, course.name, settings, steps, scorer)
    supervisor.resume()
    drive_steps(trainee)
    return_freed_memory()
    # Callbacks follow one network, the one in `history_`: TextSAM, if it is beside the encoder.
    followed = course.scorer or TEXT_SAM not in data.plan.members
    if not supervisor.finished:
        trainee.fit(
            _dataset(course, strategy, supervisor.state.epoch),
            initial_epoch=supervisor.state.epoch,
            epochs=settings.epochs or _MOST_EPOCHS,
            steps_per_epoch=steps,
            callbacks=[supervisor, *(data.options.callbacks if followed else ())],
            shuffle=False,
            verbose=0,
        )
    supervisor.restore_best()
    if twinned:
        model.set_weights(trainee.get_weights())
    return supervisor.outcome()


def _dataset(course: Course, strategy: tf.distribute.Strategy | None, first_epoch: int) -> Any:
    """Endless batches, whose order depends only on the seed and the epoch."""
    signature = (course.input_specs, tf.TensorSpec((None, course.width)), tf.TensorSpec((None,)))

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        return from_batches(lambda: _batches(course, first_epoch, context), signature)

    if strategy:
        return strategy.distribute_datasets_from_function(for_worker)
    return for_worker(tf.distribute.InputContext())


def _batches(
    course: Course, first_epoch: int, context: tf.distribute.InputContext
) -> Iterator[tuple]:
    replicas, settings = context.num_replicas_in_sync, course.settings
    own_replicas = range(context.input_pipeline_id, replicas, context.num_input_pipelines)
    for epoch in itertools.count(first_epoch):
        random = np.random.default_rng([settings.seed, epoch])
        for batch in shuffled_batches(course.rows, course.lengths, settings.batch_size, random):
            for replica in own_replicas:
                # A replica without rows of its own repeats one, with no weight.
                share = batch[replica::replicas]
                inputs, truth, weights = course.batch(share if len(share) else batch[:1], epoch)
                yield inputs, truth, weights * (len(share) * replicas / len(batch))


@contextmanager
def _dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
