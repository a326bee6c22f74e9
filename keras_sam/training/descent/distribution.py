"""Training on several devices or machines, and the way around what stock `fit` cannot do there."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import warn
from keras_sam.keras_internals import skip_symbolic_build
from keras_sam.progress import note

_NVIDIA_DRIVER = Path("/dev/nvidiactl")


def make_strategy() -> tf.distribute.Strategy:
    """Call this before any other TensorFlow work: workers can only connect at start-up."""
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy()


def describe_device() -> None:
    gpus = tf.config.get_visible_devices("GPU")
    names = [tf.config.experimental.get_device_details(each).get("device_name") for each in gpus]
    note("Training on " + (f"the GPU ({names[0]})." if gpus else "the CPU."))
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if _NVIDIA_DRIVER.exists() and not (hidden or tf.config.list_physical_devices("GPU")):
        warn(
            "This machine has an NVIDIA GPU that TensorFlow cannot use. Install the CUDA libraries "
            'with the extra keras-sam[gpu]; in a clone, pip install ".[gpu]"'
        )


def from_all_workers(strategy: tf.distribute.Strategy | None, value: float) -> np.ndarray:
    """Every replica's value, so that all of them take the same decision."""
    if strategy is None:
        return np.array([value])
    own = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant([value], tf.float64)
    )
    return strategy.gather(own, axis=0).numpy()


def drive_steps(model: keras.Model) -> None:
    """Have `fit` call `train_step` through the strategy, traced once for batches of any shape.

    Stock `fit` traces again for each new shape until it has generalised them. Under a strategy it
    also averages a batch across replicas, which fails on unequal shapes, and cannot reduce its
    logs across workers.
    """
    strategy = model.distribute_strategy

    @tf.function(autograph=False)
    def step(iterator: Iterator[Any]) -> dict[str, tf.Tensor]:
        logs = strategy.run(model.train_step, args=(next(iterator),))
        return {name: strategy.experimental_local_results(v)[0] for name, v in logs.items()}

    skip_symbolic_build(model)
    model.train_function = step
