"""A table of word vectors whose gradient has one row for each distinct word."""

from typing import Any

import keras
import tensorflow as tf

from keras_sam.layers.masking import Shape, Tensor, register


@register
class WordEmbedding(keras.layers.Layer):
    """Token ids of any shape to `(..., embedding_dim)`."""

    def __init__(self, vocabulary_size: int, embedding_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.embedding_dim = vocabulary_size, embedding_dim

    def build(self, input_shape: Shape) -> None:
        shape = (self.vocabulary_size, self.embedding_dim)
        self.table = self.add_weight(
            shape=shape, initializer="random_uniform", name="table", autocast=False
        )

    def call(self, token_ids: Tensor) -> Tensor:
        return self._look_up(token_ids)

    def _look_up(self, token_ids: Tensor) -> tf.Tensor:
        # Gathering from the variable itself, not from a read of it, avoids copying the table.
        return tf.cast(tf.gather(self.table.value, token_ids), self.compute_dtype)

    def distinct(self, token_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The vector of each distinct id in a flat list, and each token's index among them.

        Repeated rows in a gradient would inflate Adam's step and defeat clipping.
        """
        distinct, sources = tf.unique(token_ids)
        return self._look_up(distinct), sources

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.embedding_dim)

    def get_config(self) -> dict[str, Any]:
        own = {"vocabulary_size": self.vocabulary_size, "embedding_dim": self.embedding_dim}
        return {**super().get_config(), **own}
