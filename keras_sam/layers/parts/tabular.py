"""Encodings of the columns that are not text."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sam.layers.masking import Shape, Tensor, register


@register
class PiecewiseLinear(keras.layers.Layer):
    """How far each value has come through each of its column's bins, from -1/2 to 1/2.

    A dense layer on top can then learn any shape of response to a number.

    Shapes: `(batch, q)` to `(batch, q * bins)`, where `edges` is `(q, bins + 1)`.
    """

    def __init__(self, edges: Sequence[Sequence[float]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.edges = np.asarray(edges, "float32")

    def call(self, values: Tensor) -> Tensor:
        widths = np.diff(self.edges)
        # Tied quantiles make bins of no width, which stay at zero.
        wide = widths > 1e-4
        slopes = np.divide(1, widths, out=np.zeros_like(widths), where=wide)
        middles = self.edges[:, :-1] + widths / 2
        progress = ops.clip((ops.expand_dims(values, -1) - middles) * slopes, -0.5, 0.5)
        return ops.reshape(progress, (-1, widths.size))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.edges[:, 1:].size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "edges": self.edges.tolist()}


@register
class CategoryEmbedding(keras.layers.Layer):
    """The sum of a learnt vector for each column's category. A missing one adds nothing.

    Shapes: `(batch, c)` ids to `(batch, units)`; `sizes` counts each column's categories.
    """

    def __init__(self, sizes: Sequence[int], units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, self.units = tuple(sizes), units

    def build(self, input_shape: Shape) -> None:
        shape = (sum(self.sizes) + 1, self.units)
        self.table = self.add_weight(shape=shape, initializer="random_uniform", name="table")

    def call(self, ids: Tensor) -> Tensor:
        ids = ops.cast(ids, "int32")
        offsets = np.cumsum([0, *self.sizes[:-1]], dtype="int32")
        vectors = ops.take(self.table, ids + offsets, axis=0)
        return ops.sum(vectors * ops.expand_dims(ops.cast(ids > 0, vectors.dtype), -1), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sizes": list(self.sizes), "units": self.units}


@register
class ColumnSelection(keras.layers.Layer):
    """Keeps the chosen columns, while the model still accepts all of them."""

    def __init__(self, columns: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.columns = tuple(columns)

    def call(self, values: Tensor) -> Tensor:
        return ops.take(values, np.array(self.columns, "int32"), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], len(self.columns))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "columns": list(self.columns)}
