"""The word level of the hierarchy (TextSAM's Algorithm A1, lines 3 to 13)."""

from typing import Any

import keras
from keras import ops

from keras_sam.layers import graph
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.parts.word_reader import WordReader
from keras_sam.layers.word_attention import WordAttention


class SentenceVectors(keras.layers.Layer):
    """The shapes and mask of a layer that turns each sentence's ids into a vector of `width`."""

    width: int

    def compute_mask(self, token_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return ops.any(ops.greater(token_ids, 0), axis=-1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.width)

    def compute_output_spec(
        self, token_ids: Tensor, training: bool = False, return_attention_scores: bool = False
    ) -> Tensor:
        pooled = keras.KerasTensor(self.compute_output_shape(token_ids.shape), self.compute_dtype)
        scores = keras.KerasTensor(token_ids.shape, self.compute_dtype)
        return (pooled, scores) if return_attention_scores else pooled


@register
class SentenceEncoder(SentenceVectors, WordReader):
    """One vector for each sentence: embedding, BiLSTM and `WordAttention`, on real tokens only.

    Args:
        vocabulary_size: The highest token id plus one. Id 0 is padding, wherever it stands.
        embedding_dim: Width of a word vector.
        units: Width of the LSTM in each direction.
        dropout: Share of each word vector's components to drop in training.

    Shapes: `(batch, sentences, words)` to `(batch, sentences, 2 * units)`, with a mask of the
    sentences that have words. The scores are `(batch, sentences, words)`.
    """

    def __init__(
        self, vocabulary_size: int, embedding_dim: int = 200, units: int = 50, **kwargs: Any
    ) -> None:
        super().__init__(vocabulary_size, embedding_dim, units, **kwargs)
        self.width = 2 * units
        self.attention = WordAttention(dtype=self.dtype_policy, name="attention")

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.attention.build((None, None, self.width))

    def call(
        self, token_ids: Tensor, training: bool = False, return_attention_scores: bool = False
    ) -> Tensor:
        read = graph.recurrent.sentence_vectors if ON_TENSORFLOW else _on_grid
        vectors, scores = read(self, token_ids, training)
        return (vectors, scores) if return_attention_scores else vectors


def _on_grid(layer: SentenceEncoder, token_ids: Tensor, training: bool) -> tuple[Tensor, Tensor]:
    batch, sentences, words = token_ids.shape
    ids = ops.reshape(ops.cast(token_ids, "int32"), (batch * sentences, words))
    h = layer.read_grid(ids, training)
    vectors, scores = layer.attention(h, mask=ids > 0, return_attention_scores=True)
    return ops.reshape(vectors, (batch, sentences, -1)), ops.reshape(scores, token_ids.shape)
