"""A fitted model with everything around it: the one path from raw columns to labels."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Documents
from keras_sam.layers import Preprocessor
from keras_sam.runtime.keras_network import Runner, embedding_model
from keras_sam.tables import Columns
from keras_sam.tasks import Predictions, Task


@dataclass(eq=False)
class Predictor:
    preprocessor: Preprocessor
    model: keras.Model
    task: Task
    label_column: str | None = None
    # How it was trained, as JSON: `model`, `settings`, `chosen_settings`, `vectors`, `history`,
    # `choices`, `validation` and `seconds`. Prediction never reads it.
    record: dict[str, Any] = field(default_factory=dict)
    # Hashes of the texts that it learnt from, to warn when it is scored on them.
    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    def decide(self, probabilities: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The decisions and their confidence. The exports trace this same function."""
        argmax = partial(tf.argmax, output_type=tf.int32)
        ops = SimpleNamespace(argmax=argmax, max=tf.reduce_max, min=tf.reduce_min, where=tf.where)
        return self.task.decide(probabilities, ops)[1:]

    def predictions(self, probabilities: np.ndarray) -> Predictions:
        return self.task.decide(probabilities.astype(np.float32, copy=False))

    def predict_chunks(self, chunks: Iterable[Columns]) -> Iterator[Predictions]:
        for documents in self._encoded(chunks):
            yield self.predictions(self.runner(documents))

    def predict(self, chunks: Iterable[Columns]) -> Predictions:
        parts = [self.runner(documents) for documents in self._encoded(chunks)]
        return self.predictions(
            np.vstack([np.zeros((0, len(self.task.names)), np.float32), *parts])
        )

    def embed_chunks(self, chunks: Iterable[Columns]) -> Iterator[np.ndarray]:
        return map(self._embedder, self._encoded(chunks))

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.model, self.preprocessor)

    @cached_property
    def embedding_model(self) -> keras.Model | None:
        return embedding_model(self.model)

    @property
    def embedding_width(self) -> int:
        return self._embedder.width

    @cached_property
    def _embedder(self) -> Runner:
        if self.embedding_model is None:
            raise KerasSamError(
                "This model has no document embedding. Make it a functional model, and give the "
                'layer whose output you want the name "document_embedding".'
            )
        return Runner(self.embedding_model, self.preprocessor)

    def _encoded(self, chunks: Iterable[Columns]) -> Iterator[Documents]:
        """Reads and tokenises the next chunk while the model works on this one."""
        encoded = map(self.preprocessor.encode, chunks)
        with ThreadPoolExecutor(1) as pool:
            upcoming = pool.submit(next, encoded, None)
            while (documents := upcoming.result()) is not None:
                upcoming = pool.submit(next, encoded, None)
                yield documents
