"""The flat encoder of the TextRNN baseline."""

from keras import ops

from keras_sam.layers import graph
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Shape, Tensor, register, zero_padding
from keras_sam.layers.parts.word_reader import WordReader


@register
class SequenceEncoder(WordReader):
    """Reads a document as one run of words, and returns the last state of each direction.

    Shapes: `(batch, sentences, words)` to `(batch, 2 * units)`. An empty document gives zeros.
    """

    def call(self, token_ids: Tensor, training: bool = False) -> Tensor:
        if ON_TENSORFLOW:
            return graph.recurrent.last_states(self, token_ids, training)
        ids = ops.reshape(ops.cast(token_ids, "int32"), (token_ids.shape[0], -1))
        forward, backward = ops.split(self.read_grid(ids, training), 2, axis=2)
        seen = ops.cumsum(ops.cast(ids > 0, "int32"), axis=1)
        # The padding after those two words has the same count, but its states are zero.
        last, first = zero_padding(forward, seen == seen[:, -1:]), zero_padding(backward, seen == 1)
        return ops.sum(ops.concatenate([last, first], axis=2), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 2 * self.units)
