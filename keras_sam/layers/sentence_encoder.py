"""The word level of the hierarchy (TextSAM's Algorithm A1, lines 3 to 13)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_sam.layers.graph.forms import Form, current_form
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
        batch, sentences, words = tf.unstack(tf.shape(token_ids))
        ids = tf.reshape(tf.cast(token_ids, tf.int32), [batch * sentences, words])
        if current_form(training) is Form.PORTABLE:
            h = self.lstm.on_grid(self.embedding(ids), ids > 0)
            pooled, scores = self.attention(h, mask=ids > 0, return_attention_scores=True)
        else:
            h, real = self._read(ids, training)
            pooled, weights = self.attention.pool_segments(h, real.rows, batch * sentences)
            scores = tf.scatter_nd(real.positions, weights, tf.shape(ids))
        pooled = tf.reshape(pooled, [batch, sentences, self.width])
        if return_attention_scores:
            return pooled, tf.reshape(scores, [batch, sentences, words])
        return pooled
