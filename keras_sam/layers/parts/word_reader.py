"""What the word-level encoders share: an embedding and a BiLSTM over real tokens."""

from typing import Any

import keras

from keras_sam.errors import KerasSamError
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Shape, Tensor
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.word_embedding import WordEmbedding


class WordReader(keras.layers.Layer):
    def __init__(
        self,
        vocabulary_size: int,
        embedding_dim: int = 200,
        units: int = 50,
        *,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if min(vocabulary_size, embedding_dim, units) < 1:
            raise KerasSamError(
                "`vocabulary_size`, `embedding_dim` and `units` must be positive. "
                f"Received: {vocabulary_size}, {embedding_dim} and {units}."
            )
        self.vocabulary_size, self.embedding_dim, self.units = vocabulary_size, embedding_dim, units
        self.supports_jit = not ON_TENSORFLOW  # There the shapes inside depend on the data.
        policy = self.dtype_policy
        self.embedding = WordEmbedding(
            vocabulary_size, embedding_dim, dtype=policy, name="embedding"
        )
        self.dropout = keras.layers.Dropout(dropout, dtype=policy, name="dropout")
        self.lstm = BiLSTM(units, dtype=policy, name="lstm")

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 3:
            raise KerasSamError(
                f"{type(self).__name__} expects token ids of shape (batch, sentences, words). "
                f"Received: {tuple(input_shape)}."
            )
        self.embedding.build(input_shape)
        self.lstm.build((None, None, self.embedding_dim))

    def read_grid(self, ids: Tensor, training: bool) -> Tensor:
        """The BiLSTM's output for `(rows, steps)` ids, with zeros at the padding."""
        vectors = self.dropout(self.embedding(ids), training=training)
        return self.lstm(vectors, mask=ids > 0, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "embedding_dim": self.embedding_dim,
            "units": self.units,
            "dropout": self.dropout.rate,
        }
