"""The text half of the numeric paper's embedding (its equation 2)."""

from keras import ops

from keras_sam.layers import graph
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Shape, Tensor, masked_mean, register
from keras_sam.layers.parts.word_embedding import WordEmbedding


@register
class MeanWordVector(WordEmbedding):
    """`(batch, sentences, words)` ids to the mean vector of the known words, or zeros if none."""

    def call(self, token_ids: Tensor) -> Tensor:
        if ON_TENSORFLOW:
            return graph.recurrent.mean_vector(self, token_ids)
        ids = ops.reshape(ops.cast(token_ids, "int32"), (token_ids.shape[0], -1))
        return masked_mean(super().call(ids), ids > 1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.embedding_dim)
