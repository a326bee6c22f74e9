"""Optimizers that touch only the rows of an embedding table that a batch used."""

from typing import Any

import keras
import tensorflow as tf

from keras_sam.keras_internals import OwnGlobalClipping, adam_moments
from keras_sam.sums import sum_by_id

__all__ = ["LazyAdam"]
_ON_TENSORFLOW = keras.config.backend() == "tensorflow"  # Elsewhere all gradients are dense.


class _SparseClipping(OwnGlobalClipping):
    """Keras's own `global_clipnorm` makes every gradient as large as its table."""

    def clip_globally(self, gradients: list[Any]) -> list[Any]:
        if not _ON_TENSORFLOW:
            return self.clip_as_keras_does(gradients)
        merged = [_merge_rows(g) if isinstance(g, tf.IndexedSlices) else g for g in gradients]
        return tf.clip_by_global_norm(merged, self.global_clipnorm)[0]


@keras.saving.register_keras_serializable(package="keras_sam")
class LazyAdam(_SparseClipping, keras.optimizers.Adam):
    """Adam that leaves the unused rows of a table, and their moments, as they are.

    It takes the arguments of `keras.optimizers.Adam`, and equals it on dense gradients.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if self.amsgrad or not _ON_TENSORFLOW:
            super().update_step(gradient, variable, learning_rate)
            return
        mean, square = (each.value for each in adam_moments(self, variable))
        if isinstance(variable, keras.Variable):
            variable = variable.value
        step = tf.cast(self.iterations + 1, variable.dtype)
        rate = tf.cast(learning_rate, variable.dtype)
        power_1, power_2 = self.beta_1**step, self.beta_2**step
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=power_1,
                beta2_power=power_2,
                lr=rate,
                beta1=self.beta_1,
                beta2=self.beta_2,
                epsilon=self.epsilon,
                grad=gradient,
            )
            return
        gradient = _merge_rows(gradient)
        rows, values = gradient.indices, gradient.values
        new_mean = self.beta_1 * tf.gather(mean, rows) + (1 - self.beta_1) * values
        new_square = self.beta_2 * tf.gather(square, rows) + (1 - self.beta_2) * tf.square(values)
        rate *= tf.sqrt(1 - power_2) / (1 - power_1)
        change = rate * new_mean / (tf.sqrt(new_square) + self.epsilon)
        mean.scatter_update(tf.IndexedSlices(new_mean, rows))
        square.scatter_update(tf.IndexedSlices(new_square, rows))
        variable.scatter_sub(tf.IndexedSlices(change, rows))


@keras.saving.register_keras_serializable(package="keras_sam")
class LazySGD(_SparseClipping, keras.optimizers.SGD):
    """The TextSAM paper's optimizer. Plain SGD is already sparse; its clipping is not."""


def _merge_rows(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    rows, positions = tf.unique(gradient.indices)
    values = sum_by_id(gradient.values, positions, tf.size(rows))
    return tf.IndexedSlices(values, rows, gradient.dense_shape)
