"""What a member builds its branch from, and the parts that several of them share."""

import copy
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np

from keras_sam.features.numbers import number_names
from keras_sam.features.vectors import embedding_matrix, subject_vectors
from keras_sam.layers import NumericProjection, Preprocessor
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import CategoryEmbedding, ColumnSelection
from keras_sam.layers.parts.word_embedding import WordEmbedding
from keras_sam.settings import Settings
from keras_sam.tasks import Task
from keras_sam.training.plan import Plan

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class ModelSpec:
    preprocessor: Preprocessor
    task: Task
    settings: Settings
    vectors: Any = None  # gensim KeyedVectors
    selected_numeric: Sequence[int] | None = None  # None keeps every column
    plan: Plan = field(default_factory=Plan)

    def but(self, **changes: Any) -> Self:
        """Unlike `replace`, this keeps the vectors that have already been looked up."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    @property
    def word_encoder(self) -> str | None:
        """The pretrained encoder that takes the word LSTM's place, unless it is a member itself."""
        return None if self.plan.budget else self.preprocessor.encoder

    @property
    def table_shape(self) -> tuple[int, int]:
        """The vocabulary's size and the width of a word vector."""
        width = self.settings.embedding_dim if self.vectors is None else self.vectors.vector_size
        return self.preprocessor.vectorizer.vocabulary_size(), width

    @property
    def numeric_columns(self) -> list[int]:
        if self.selected_numeric is None:
            return list(range(len(number_names(self.preprocessor.schema))))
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
            number_names(self.preprocessor.schema),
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

    def numeric_projection(self) -> NumericProjection:
        directions = self.subject_vectors[self.numeric_columns]
        return NumericProjection(directions, self.settings.combine, name="numeric_projection")

    def category_embedding(self, units: int, name: str) -> CategoryEmbedding:
        sizes = [len(values) for values in self.preprocessor.learnt.categories]
        return CategoryEmbedding(sizes, units, name=name)

    def head(self, name: str) -> keras.layers.Dense:
        return keras.layers.Dense(self.task.width, dtype="float32", name=name)


def as_embedding(parts: list[Tensor], name: str) -> Tensor:
    """Join the parts in a layer of their own, which can become the model's embedding."""
    if len(parts) == 1:
        return keras.layers.Identity(dtype="float32", name=name)(parts[0])
    return keras.layers.Concatenate(dtype="float32", name=name)(parts)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws each layer's seed from `random`. The caller gets its own state back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
