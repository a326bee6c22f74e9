"""The flat encoder of the TextRNN baseline."""

import tensorflow as tf

from keras_sam.layers.forms import Form, current_form
from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.word_reader import WordReader


@register
class SequenceEncoder(WordReader):
    """Reads a document as one run of words, and returns the last state of each direction.

    Shapes: `(batch, sentences, words)` to `(batch, 2 * units)`. An empty document gives zeros.
    """

    def call(self, token_ids: Tensor, training: bool = False) -> Tensor:
        batch, sentences, words = tf.unstack(tf.shape(token_ids))
        ids = tf.reshape(tf.cast(token_ids, tf.int32), [batch, sentences * words])
        if current_form(training) is Form.PORTABLE:
            return self._portable(ids)
        h, real = self._read(ids, training)
        h = tf.pad(h, [[1, 0], [0, 0]])  # row 0 answers for empty documents
        ends = tf.cumsum(real.lengths)
        has_words = tf.sign(real.lengths)
        last = tf.gather(h[:, : self.units], ends * has_words)
        first = tf.gather(h[:, self.units :], (ends - real.lengths + 1) * has_words)
        return tf.concat([last, first], axis=1)

    def _portable(self, ids: tf.Tensor) -> tf.Tensor:
        forward, backward = tf.split(self.lstm.on_grid(self.embedding(ids), ids > 0), 2, axis=2)
        seen = tf.cumsum(tf.cast(ids > 0, tf.int32), axis=1)

        def at_word(h: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
            # Padding shares the count of the word before it, but its output is zero.
            return tf.reduce_sum(h * tf.expand_dims(tf.cast(seen == number, h.dtype), 2), axis=1)

        total = tf.reduce_max(seen, axis=1, keepdims=True)
        return tf.concat([at_word(forward, total), at_word(backward, tf.constant(1))], axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 2 * self.units)
