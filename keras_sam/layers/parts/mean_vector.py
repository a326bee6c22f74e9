"""The text half of the numeric paper's embedding (its equation 2)."""

import tensorflow as tf

from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.parts.word_embedding import WordEmbedding


@register
class MeanWordVector(WordEmbedding):
    """`(batch, sentences, words)` ids to the mean vector of the known words, or zeros if none."""

    def call(self, token_ids: Tensor) -> Tensor:
        batch = tf.shape(token_ids)[0]
        # A column of padding always counts, with no weight, so that no tensor is ever empty.
        ids = tf.pad(tf.reshape(tf.cast(token_ids, tf.int32), [batch, -1]), [[0, 0], [1, 0]])
        cells = tf.cast(tf.where((ids > 1) | (tf.range(tf.shape(ids)[1]) < 1)), tf.int32)
        words, rows = tf.gather_nd(ids, cells), cells[:, 0]
        vectors, sources = self.distinct(words)
        weights = tf.expand_dims(tf.cast(words > 1, vectors.dtype), 1)
        total = tf.math.unsorted_segment_sum(tf.gather(vectors, sources) * weights, rows, batch)
        return total / tf.maximum(tf.math.unsorted_segment_sum(weights, rows, batch), 1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.embedding_dim)
