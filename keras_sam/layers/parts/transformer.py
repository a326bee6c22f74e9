"""The parts of a BERT, on packed tokens: one row for each token, window after window."""

from typing import Any

import keras
import tensorflow as tf

from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.masking import Tensor

_MASKED = -1e4


class _Part(keras.layers.Layer):
    """Its weights start empty, since a checkpoint or a saved model fills them."""

    def __init__(self, epsilon: float, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon, self.dropout = epsilon, dropout
        self.seeds = keras.random.SeedGenerator() if dropout else None
        self.built = True

    def _pair(self, name: str, *shape: int) -> tuple[keras.Variable, keras.Variable]:
        return (
            self.add_weight(shape=shape, initializer="zeros", name=f"{name}_kernel"),
            self.add_weight(shape=shape[-1:], initializer="zeros", name=f"{name}_bias"),
        )

    def _normalised(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        x = tf.cast(x, tf.float32)
        x -= tf.reduce_mean(x, axis=1, keepdims=True)
        x *= tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=1, keepdims=True) + self.epsilon)
        return tf.cast(x, self.compute_dtype) * scale + bias

    def _dropped(self, x: Tensor, training: bool) -> Tensor:
        if training and self.trainable and self.dropout:
            return keras.random.dropout(x, self.dropout, seed=self.seeds)
        return x


class TransformerEmbedding(_Part):
    """Ids `(tokens,)` and window lengths to `(tokens, width)`. The word table is never trained."""

    def __init__(self, vocabulary_size: int, window: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positions = self.add_weight(shape=(window, width), initializer="zeros", name="places")
        self.norm = self._pair("norm", width)
        self.table = self.add_weight(
            shape=(vocabulary_size, width),
            initializer="zeros",
            dtype="float16",
            trainable=False,
            autocast=False,
            name="table",
        )

    def call(self, ids: Tensor, lengths: Tensor, training: bool = False) -> Tensor:
        table = self.table.value
        if current_form(training) is Form.PORTABLE:  # The converter cannot look up float16.
            table = tf.cast(table, tf.float32)
        words = tf.cast(tf.gather(table, ids), self.compute_dtype)
        # By a product, so that the gradient is dense and any optimizer adds it up rightly.
        places = tf.one_hot(cells_of(lengths)[:, 1], self.positions.shape[0], dtype=words.dtype)
        x = self._normalised(words + tf.matmul(places, self.positions), *self.norm)
        return self._dropped(x, training)


class TransformerBlock(_Part):
    """States `(tokens, width)` and window lengths to new states. Only attention sees padding."""

    def __init__(self, width: int, heads: int, inner_width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.heads = width, heads
        self.query_key_value = self._pair("query_key_value", width, 3 * width)
        self.merge = self._pair("merge", width, width)
        self.first_norm = self._pair("first_norm", width)
        self.widen = self._pair("widen", width, inner_width)
        self.narrow = self._pair("narrow", inner_width, width)
        self.second_norm = self._pair("second_norm", width)

    def call(self, x: Tensor, lengths: Tensor, training: bool = False) -> Tensor:
        attended = _dense(self._attend(_dense(x, *self.query_key_value), lengths), *self.merge)
        x = self._normalised(x + self._dropped(attended, training), *self.first_norm)
        fed = _dense(_gelu(_dense(x, *self.widen)), *self.narrow)
        return self._normalised(x + self._dropped(fed, training), *self.second_norm)

    def _attend(self, projected: Tensor, lengths: Tensor) -> Tensor:
        windows, longest, cells = tf.size(lengths), tf.reduce_max(lengths), cells_of(lengths)
        size = self.width // self.heads
        grid = tf.scatter_nd(cells, projected, [windows, longest, 3 * self.width])
        grid = tf.reshape(grid, [windows, longest, 3 * self.heads, size])
        queries, keys, values = tf.split(tf.transpose(grid, [0, 2, 1, 3]), 3, axis=1)
        padding = tf.range(longest) >= tf.reshape(lengths, [-1, 1, 1, 1])
        scores = tf.matmul(queries * size**-0.5, keys, transpose_b=True)
        weights = tf.nn.softmax(scores + tf.cast(padding, scores.dtype) * _MASKED)
        mixed = tf.transpose(tf.matmul(weights, values), [0, 2, 1, 3])
        return tf.gather_nd(tf.reshape(mixed, [windows, longest, self.width]), cells)


def cells_of(lengths: Tensor) -> Tensor:
    """`(sum(lengths), 2)`: each item's owner, and its place there."""
    real = tf.range(tf.maximum(tf.reduce_max(lengths), 0)) < tf.expand_dims(lengths, 1)
    return tf.cast(tf.where(real), tf.int32)


def _gelu(x: Tensor) -> Tensor:
    """Spelt so that TFLite's converter knows it, which it does not know TensorFlow's own."""
    return x * 0.5 * (1 + tf.math.erf(x * 0.5**0.5))


def _dense(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)
