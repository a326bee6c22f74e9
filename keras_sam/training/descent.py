"""Gradient descent by `model.fit`."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.memory import return_freed_memory
from keras_sam.optimizers import LazyAdam, LazySGD
from keras_sam.settings import Settings
from keras_sam.training.datasets import from_batches, shuffled_batches
from keras_sam.training.distribution import describe_device, drive_steps
from keras_sam.training.keras_hub.fine_tuning import fine_tuning_optimizer
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import seeded
from keras_sam.training.supervisor import State, Supervisor

_LEAST_DECAY_STEPS = 200
_MOST_EPOCHS = 200


def descend(
    run: TrainingRun, model: keras.Model, build_twin: Callable[[], keras.Model], stage: str
) -> State:
    """Train `model`, which ends in the task's activation, and leave it with its best weights."""
    settings, strategy = run.settings, run.strategy
    steps = math.ceil(len(run.train) / settings.batch_size)
    # Mirrored or half-precision training works on a twin, so that `model` stays plain.
    twinned = strategy is not None or settings.precision != "float32"
    with strategy.scope() if strategy else nullcontext():
        with _dtype_policy(settings.precision), seeded(settings.seed):
            trainee = build_twin() if twinned else model
        if twinned:
            trainee.set_weights(model.get_weights())
        optimizer = fine_tuning_optimizer(run, trainee, steps) or _optimizer(settings, steps)
        if settings.precision == "mixed_float16":  # Small gradients would round to zero.
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        trainee.compile(optimizer, run.task.loss, jit_compile=False)
        trainee.optimizer.build(trainee.trainable_weights)
    describe_device(stage)
    supervisor = Supervisor(run, trainee, stage, steps)
    supervisor.resume()
    drive_steps(trainee)
    return_freed_memory()
    if not supervisor.state.finished:
        trainee.fit(
            _dataset(run, supervisor.state.epoch),
            initial_epoch=supervisor.state.epoch,
            epochs=settings.epochs or _MOST_EPOCHS,
            steps_per_epoch=steps,
            callbacks=[supervisor, *run.callbacks],
            shuffle=False,
            verbose=0,
        )
    supervisor.restore_best()
    if twinned:
        model.set_weights(trainee.get_weights())
    return supervisor.state


def _optimizer(settings: Settings, steps: int) -> keras.Optimizer:
    # The paper's SGD learns only if its loss is summed over the batch, and Keras's is a mean.
    summed = settings.batch_size if settings.paper and settings.optimizer == "sgd" else 1
    rate = keras.optimizers.schedules.ExponentialDecay(
        settings.learning_rate * summed, max(steps, _LEAST_DECAY_STEPS), settings.rate_decay
    )
    kind = LazyAdam if settings.optimizer == "adam" else LazySGD
    return kind(rate, global_clipnorm=settings.clip_norm or None)


def _dataset(run: TrainingRun, first_epoch: int) -> Any:
    """Endless batches, whose order depends only on the seed and the epoch."""
    signature = (
        run.spec.preprocessor.output_specs(),
        tf.TensorSpec((None, run.task.width)),
        tf.TensorSpec((None,)),
    )

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        return from_batches(lambda: _batches(run, first_epoch, context), signature)

    if run.strategy:
        return run.strategy.distribute_datasets_from_function(for_worker)
    return for_worker(tf.distribute.InputContext())


def _batches(
    run: TrainingRun, first_epoch: int, context: tf.distribute.InputContext
) -> Iterator[tuple]:
    replicas = context.num_replicas_in_sync
    own_replicas = range(context.input_pipeline_id, replicas, context.num_input_pipelines)
    documents, size = run.documents, run.settings.batch_size
    lengths = documents.token_counts if run.spec.encoder else documents.sentence_counts
    for epoch in itertools.count(first_epoch):
        random = np.random.default_rng([run.settings.seed, epoch])
        for batch in shuffled_batches(run.train, lengths, size, random):
            for replica in own_replicas:
                # A replica without rows of its own repeats one, with no weight.
                share = batch[replica::replicas]
                rows = share if len(share) else batch[:1]
                weights = run.weights[rows] * (len(share) * replicas / len(batch))
                yield run.documents.inputs(rows), run.taught(rows), weights


@contextmanager
def _dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
