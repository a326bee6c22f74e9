"""What a zoo function builds from, and the parts that several of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np

from keras_sam.features.vectors import embedding_matrix, subject_vectors
from keras_sam.layers import NumericProjection, Preprocessor
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.blend import Blend
from keras_sam.layers.parts.tabular import CategoryEmbedding, ColumnSelection
from keras_sam.layers.parts.word_embedding import WordEmbedding
from keras_sam.models.pretrained import Pretrained
from keras_sam.settings import Settings
from keras_sam.tasks import Task

# The names by which fitting, embedding and explaining find their way in a zoo model.
EMBEDDING = "document_embedding"
OUTPUT = "probabilities"
TEXT_LOGITS = "logits"
NGRAM_LOGITS = "ngram_logits"
TABULAR_LOGITS = "tabular_logits"

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Blueprint:
    preprocessor: Preprocessor
    task: Task
    settings: Settings
    vectors: Any = None  # gensim KeyedVectors
    selected_numeric: Sequence[int] | None = None  # None keeps every column
    encoder: Pretrained | None = None  # takes the place of the word LSTM

    @property
    def activation(self) -> str:
        return self.task.activation

    @property
    def num_classes(self) -> int:
        return self.task.width

    @property
    def multi_label(self) -> bool:
        return self.task.multi_label

    @property
    def table_shape(self) -> tuple[int, int]:
        """The vocabulary's size and the width of a word vector."""
        width = self.settings.embedding_dim if self.vectors is None else self.vectors.vector_size
        return self.preprocessor.vectorizer.vocabulary_size(), width

    @property
    def numeric_columns(self) -> list[int]:
        if self.selected_numeric is None:
            return list(range(len(self.preprocessor.schema.numeric)))
        return list(self.selected_numeric)

    @cached_property
    def word_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each token id, and which of them came from `vectors`."""
        vocabulary = self.preprocessor.vectorizer.get_vocabulary()
        return embedding_matrix(vocabulary, self.vectors, self.settings.seed)

    @cached_property
    def subject_vectors(self) -> np.ndarray:
        """A direction for each numeric column, selected or not."""
        return subject_vectors(
            self.preprocessor.schema.numeric,
            self.vectors,
            dim=self.table_shape[1],
            descriptions=self.settings.descriptions,
            seed=self.settings.seed,
        )

    def initialise(self, embedding: WordEmbedding) -> None:
        if self.vectors is not None:
            embedding.table.assign(self.word_vectors[0])
            embedding.trainable = self.settings.train_embeddings

    def numbers(self, inputs: Inputs, name: str = "numeric") -> Tensor:
        if self.selected_numeric is None:
            return inputs[name]
        return ColumnSelection(self.selected_numeric)(inputs[name])

    def projected_numbers(self, inputs: Inputs) -> Tensor:
        directions = self.subject_vectors[self.numeric_columns]
        projection = NumericProjection(directions, self.settings.combine, name="numeric_projection")
        return projection(self.numbers(inputs))

    def embedded_categories(self, inputs: Inputs, units: int, name: str) -> Tensor:
        sizes = [len(values) for values in self.preprocessor.learnt.categories]
        return CategoryEmbedding(sizes, units, name=name)(inputs["categories"])

    def logits(self, features: Tensor, name: str = TEXT_LOGITS) -> Tensor:
        return keras.layers.Dense(self.num_classes, dtype="float32", name=name)(features)

    def model(self, inputs: Inputs, branches: list[Tensor], name: str) -> keras.Model:
        probabilities = Blend(self.activation, dtype="float32", name=OUTPUT)(branches)
        return keras.Model(inputs, probabilities, name=name)


def as_embedding(parts: list[Tensor]) -> Tensor:
    """Join the parts into what `transform` and `embed` return."""
    if len(parts) == 1:
        return keras.layers.Identity(dtype="float32", name=EMBEDDING)(parts[0])
    return keras.layers.Concatenate(dtype="float32", name=EMBEDDING)(parts)
