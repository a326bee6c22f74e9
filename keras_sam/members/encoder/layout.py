"""The encoder's vectors for a row as one list of features, in NumPy and in the graph.

Each text column gives its own vector, and its mean after a few lower blocks, all of unit length.
The last block is trained to keep the meaning. Lower ones still know the wording and the tone.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import keras
import numpy as np

from keras_sam.layers import PretrainedEncoder
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import ColumnSelection
from keras_sam.training.spec import Inputs

_LOWER_BLOCKS = 3
DOCUMENT = 0  # the first part of each column


class Linear(NamedTuple):
    """A map from features to logits."""

    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias

    def then(self, other: "Linear") -> "Linear":
        return Linear(self.kernel @ other.kernel, other(self.bias))

    def towards(self, other: "Linear", share: float) -> "Linear":
        return Linear(*(a + share * (b - a) for a, b in zip(self, other, strict=True)))

    def layer(self, features: Tensor, name: str) -> Tensor:
        dense = keras.layers.Dense(len(self.bias), dtype="float32", name=name)
        outputs = dense(features)
        dense.set_weights(list(self))
        return outputs


@dataclass(frozen=True)
class Layout:
    columns: int
    blocks: tuple[int, ...]  # whose means follow the document's vector
    widths: tuple[int, ...]  # of a column's parts
    frozen: int  # the highest part that tuning leaves as it is

    @classmethod
    def of(cls, layer: PretrainedEncoder) -> Self:
        depth, tuned = len(layer.blocks), layer.trainable_layers or 0
        blocks = np.unique(np.linspace(0, max(depth - 2, 0), _LOWER_BLOCKS, dtype=int))
        frozen = int(np.sum(blocks < depth - tuned)) if tuned else DOCUMENT
        widths = (layer.document_width, *[layer.width] * len(blocks))
        return cls(layer.columns or 1, tuple(blocks.tolist()), widths, frozen)

    @property
    def size(self) -> int:
        return self.columns * sum(self.widths)

    @property
    def frozen_parts(self) -> list[int]:
        return list(range(1, self.frozen + 1)) or [DOCUMENT]

    def places(self, part: int) -> np.ndarray:
        """Where a part lies among the features, `(columns, width)`."""
        start = sum(self.widths[:part])
        return np.arange(self.size).reshape(self.columns, -1)[:, start : start + self.widths[part]]

    def summed(self, features: np.ndarray, part: int = DOCUMENT) -> np.ndarray:
        """Over the columns."""
        return features[:, self.places(part)].sum(axis=1)

    def over_documents(self, kernel: np.ndarray) -> np.ndarray:
        """From a kernel over the summed document vectors, one over all the features."""
        whole = np.zeros((self.size, kernel.shape[1]), np.float32)
        whole[self.places(DOCUMENT)] = kernel
        return whole

    def features(self, documents: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """From the layer's outputs."""
        parts = [documents, *(blocks[:, :, block] for block in self.blocks)]
        return np.concatenate(list(map(unit, parts)), axis=2).reshape(len(documents), self.size)

    def features_in_graph(self, layer: PretrainedEncoder, inputs: Inputs) -> Tensor:
        outputs = layer(inputs["encoder_ids"], inputs.get("sentence_columns"))
        documents, blocks = (
            keras.layers.UnitNormalization(dtype="float32", name=f"unit_{name}")(vectors)
            for name, vectors in zip(layer.vectors, outputs, strict=True)
        )
        depth, first = len(layer.blocks), layer.document_width
        by_column = keras.layers.Reshape((self.columns, depth * layer.width), name="joined_blocks")
        every = keras.layers.Concatenate(name="encoder_vectors")([documents, by_column(blocks)])
        size = self.columns * every.shape[-1]
        places = np.arange(size).reshape(self.columns, -1)
        lower = places[:, first:].reshape(self.columns, depth, -1)[:, self.blocks]
        chosen = np.hstack([places[:, :first], lower.reshape(self.columns, -1)]).ravel()
        flat = keras.layers.Reshape((size,), name="joined_columns")(every)
        return ColumnSelection(chosen.tolist(), name="encoder_features")(flat)


def unit(vectors: np.ndarray) -> np.ndarray:
    """As Keras's `UnitNormalization`."""
    return vectors / np.maximum(np.linalg.vector_norm(vectors, axis=-1, keepdims=True), 1e-7)
