"""Gradient descent by `model.fit`, on a whole model or on one of its branches."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.memory import return_freed_memory
from keras_sam.optimizers import LazyAdam, LazySGD
from keras_sam.settings import Settings
from keras_sam.training.datasets import from_batches, shuffled_batches
from keras_sam.training.distribution import drive_steps
from keras_sam.training.fine_tuning import fine_tuning_optimizer
from keras_sam.training.job import Job, branch_of
from keras_sam.training.supervisor import State, Supervisor

_LEAST_DECAY_STEPS = 200
_MOST_EPOCHS = 200


def descend(job: Job, model: keras.Model, stage: str, branch: int | None = None) -> State:
    """Train `model` in place and leave it with its best weights."""
    settings, strategy = job.settings, job.strategy
    steps = math.ceil(len(job.train) / settings.batch_size)
    # Mirrored or half-precision training works on a twin, so that `model` stays plain.
    twinned = strategy is not None or settings.precision != "float32"
    with strategy.scope() if strategy else nullcontext():
        with _dtype_policy(settings.precision):
            twin = job.build() if twinned else model
        if twinned:
            twin.set_weights(model.get_weights())
        trainee = _trainee(job, twin, branch)
        loss = "binary_crossentropy" if job.blueprint.multi_label else "categorical_crossentropy"
        optimizer = fine_tuning_optimizer(job, trainee, steps) or _optimizer(settings, steps)
        trainee.compile(optimizer, loss, jit_compile=False)
        trainee.optimizer.build(trainee.trainable_weights)
    supervisor = Supervisor(job, trainee, stage, steps)
    supervisor.resume()
    drive_steps(trainee)
    return_freed_memory()
    if not supervisor.state.finished:
        trainee.fit(
            _dataset(job, supervisor.state.epoch),
            initial_epoch=supervisor.state.epoch,
            epochs=settings.epochs or _MOST_EPOCHS,
            steps_per_epoch=steps,
            callbacks=[supervisor, *job.callbacks],
            shuffle=False,
            verbose=0,
        )
    supervisor.restore_best()
    if twinned:
        model.set_weights(twin.get_weights())
    return supervisor.state


def _trainee(job: Job, model: keras.Model, branch: int | None) -> keras.Model:
    """A model over the same layers, so that the optimizer's state is never saved with them."""
    if branch is not None:
        logits = branch_of(model, branch).output
        activation = keras.layers.Activation(job.blueprint.activation, dtype="float32")
        return keras.Model(model.input, activation(logits), name=model.name)
    if isinstance(getattr(model, "input", None), dict):
        return keras.Model(model.input, model.output, name=model.name)
    inputs = job.blueprint.preprocessor.make_inputs()
    return keras.Model(inputs, model(inputs))


def _optimizer(settings: Settings, steps: int) -> keras.Optimizer:
    rate = keras.optimizers.schedules.ExponentialDecay(
        settings.learning_rate, max(steps, _LEAST_DECAY_STEPS), settings.rate_decay
    )
    kind = LazyAdam if settings.optimizer == "adam" else LazySGD
    return kind(rate, global_clipnorm=settings.clip_norm or None)


def _dataset(job: Job, first_epoch: int) -> Any:
    """Endless batches, whose order depends only on the seed and the epoch."""
    signature = (
        job.blueprint.preprocessor.output_specs(),
        tf.TensorSpec((None, job.blueprint.num_classes)),
        tf.TensorSpec((None,)),
    )

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        return from_batches(lambda: _batches(job, first_epoch, context), signature)

    if job.strategy:
        return job.strategy.distribute_datasets_from_function(for_worker)
    return for_worker(tf.distribute.InputContext())


def _batches(job: Job, first_epoch: int, context: tf.distribute.InputContext) -> Iterator[tuple]:
    replicas = context.num_replicas_in_sync
    own_replicas = range(context.input_pipeline_id, replicas, context.num_input_pipelines)
    documents, size = job.documents, job.settings.batch_size
    lengths = documents.token_counts if job.blueprint.encoder else documents.sentence_counts
    for epoch in itertools.count(first_epoch):
        random = np.random.default_rng([job.settings.seed, epoch])
        for batch in shuffled_batches(job.train, lengths, size, random):
            for replica in own_replicas:
                # A replica without rows of its own repeats one, with no weight.
                share = batch[replica::replicas]
                rows = share if len(share) else batch[:1]
                weights = job.weights[rows] * (len(share) * replicas / len(batch))
                yield job.documents.inputs(rows), job.goals(rows), weights


@contextmanager
def _dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
