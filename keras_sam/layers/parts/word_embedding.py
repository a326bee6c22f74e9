"""A table of word vectors whose gradient has one row for each distinct word."""

from typing import Any

import keras
from keras import ops

from keras_sam.layers import graph
from keras_sam.layers.graph.forms import ON_TENSORFLOW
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
        if ON_TENSORFLOW:
            return graph.recurrent.look_up(self, token_ids)
        return ops.cast(ops.take(self.table, token_ids, axis=0), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.embedding_dim)

    def get_config(self) -> dict[str, Any]:
        own = {"vocabulary_size": self.vocabulary_size, "embedding_dim": self.embedding_dim}
        return {**super().get_config(), **own}
