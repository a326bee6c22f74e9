"""Kuang and Davison's vector projection of numeric attributes (equation 1)."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_sam.errors import KerasSamError
from keras_sam.features import vectors as word_vectors
from keras_sam.layers.masking import Shape, Tensor, register

_COMBINATIONS = ("average", "concatenate")


@register
class NumericProjection(keras.layers.Layer):
    """Turns each number into its value times the unit vector of what it counts.

    Args:
        subject_vectors: `(q, d)`, a direction for each attribute. Rows are scaled to unit length.
        combine: `"average"` or `"concatenate"`.

    Shapes: `(batch, q)` to `(batch, d)`, or to `(batch, q * d)` when concatenated.
    NaN contributes zero.
    """

    def __init__(self, subject_vectors: ArrayLike, combine: str = "average", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if combine not in _COMBINATIONS:
            raise KerasSamError(f"`combine` must be one of {_COMBINATIONS}. Received: {combine!r}.")
        vectors = np.asarray(subject_vectors, dtype="float32")
        if vectors.ndim != 2 or not vectors.size:
            raise KerasSamError(f"`subject_vectors` must be (q, d). Received: {vectors.shape}.")
        lengths = np.linalg.norm(vectors.astype("float64"), axis=1, keepdims=True)
        if (useless := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))).size:
            raise KerasSamError(
                f"Rows {useless.tolist()} of `subject_vectors` are zero or not finite, so they "
                "have no direction. Give every attribute a non-zero vector."
            )
        self.subject_vectors, self.combine = vectors, combine
        self.directions = (vectors / lengths).astype("float32")

    @classmethod
    def from_names(cls, names: Sequence[str], vectors: Any, **kwargs: Any) -> Self:
        """Take each direction from the words of the attribute's name in gensim `KeyedVectors`."""
        return cls(word_vectors.subject_vectors(names, vectors), **kwargs)

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 2 or input_shape[1] not in (None, len(self.directions)):
            raise KerasSamError(
                f"NumericProjection expects (batch, {len(self.directions)}), one value for each "
                f"subject vector. Received: {tuple(input_shape)}."
            )

    def call(self, values: Tensor) -> Tensor:
        values = ops.cast(values, self.compute_dtype)
        # Only NaN differs from itself; TFLite has no builtin op that tests for it.
        values = ops.where(ops.equal(values, values), values, ops.cast(0, values.dtype))
        directions = ops.cast(self.directions, self.compute_dtype)
        if self.combine == "average":
            return ops.matmul(values, directions) / len(self.directions)
        return ops.reshape(ops.expand_dims(values, -1) * directions, (-1, self.directions.size))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        width = self.directions.shape[1] if self.combine == "average" else self.directions.size
        return (input_shape[0], width)

    def get_config(self) -> dict[str, Any]:
        own = {"subject_vectors": self.subject_vectors.tolist(), "combine": self.combine}
        return {**super().get_config(), **own}
