"""The flat encoder of the TextRNN baseline."""

import tensorflow as tf

from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.parts.word_reader import WordReader


@register
class SequenceEncoder(WordReader):
    """Reads a document as one run of words, and returns the last state of each direction.

    Shapes: `(batch, sentences, words)` to `(batch, 2 * units)`. An empty document gives zeros.
    """

    def call(self, token_ids: Tensor, training: bool = False) -> Tensor:
        batch, sentences, words = tf.unstack(tf.shape(token_ids))
        ids = tf.reshape(tf.cast(token_ids, tf.int32), [batch, sentences * words])
        if current_form(training) is Form.PORTABLE:
            return self.lstm.on_grid(self.embedding(ids), ids > 0, every_step=False)
        h, real = self._read(ids, training)
        h = tf.pad(h, [[1, 0], [0, 0]])  # row 0 answers for empty documents
        ends = tf.cumsum(real.lengths)
        has_words = tf.sign(real.lengths)
        last = tf.gather(h[:, : self.units], ends * has_words)
        first = tf.gather(h[:, self.units :], (ends - real.lengths + 1) * has_words)
        return tf.concat([last, first], axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 2 * self.units)
