"""The fixed tables through which the member for other columns reads its inputs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sam.layers.masking import Shape, Tensor, register

_FIXED = {"initializer": "zeros", "trainable": False}


class _ByColumn(keras.layers.Layer):
    """Looks ids up in one table, where each column of ids has `sizes[column]` rows of its own."""

    def __init__(self, sizes: Sequence[int], units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, self.units = tuple(sizes), units

    def _rows(self, ids: Tensor) -> Tensor:
        return ops.cast(ids, "int32") + np.cumsum([0, *self.sizes[:-1]], dtype="int32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sizes": list(self.sizes), "units": self.units}


@register
class CategoryStatistics(_ByColumn):
    """What training saw of each category. Shapes: `(batch, c)` ids to `(batch, c * units)`."""

    def build(self, input_shape: Shape) -> None:
        self.table = self.add_weight(shape=(sum(self.sizes), self.units), name="table", **_FIXED)

    def call(self, ids: Tensor) -> Tensor:
        found = ops.take(self.table, self._rows(ids), axis=0)
        return ops.reshape(found, (-1, len(self.sizes) * self.units))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], len(self.sizes) * self.units)


@register
class Indicators(_ByColumn):
    """Which of the chosen ids a row has. `slots` holds each id's place from 1, or else 0.

    Shapes: `(batch, ..., columns)` ids to `(batch, units)`; with one size, any shape will do.
    """

    def __init__(self, sizes: Sequence[int], units: int, **kwargs: Any) -> None:
        super().__init__(sizes, units, **kwargs)
        self.supports_jit = False

    def build(self, input_shape: Shape) -> None:
        self.slots = self.add_weight(
            shape=(sum(self.sizes),), dtype="int32", name="slots", **_FIXED
        )

    def call(self, ids: Tensor) -> Tensor:
        rows, width = ops.shape(ids)[0], self.units + 1
        starts = ops.reshape(ops.arange(rows, dtype="int32"), [-1] + [1] * (len(ids.shape) - 1))
        cells = ops.reshape(ops.take(self.slots, self._rows(ids), axis=0) + starts * width, [-1])
        counts = ops.segment_sum(ops.cast(cells >= 0, "float32"), cells, rows * width)
        return ops.minimum(ops.reshape(counts, (-1, width))[:, 1:], 1.0)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)


@register
class Standardise(keras.layers.Layer):
    """`(x - mean) * factor`, kept within `bound`."""

    def __init__(self, bound: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bound = bound

    def build(self, input_shape: Shape) -> None:
        self.mean = self.add_weight(shape=input_shape[1:], name="mean", **_FIXED)
        self.factor = self.add_weight(shape=input_shape[1:], name="factor", **_FIXED)

    def call(self, x: Tensor) -> Tensor:
        return ops.clip((x - self.mean) * self.factor, -self.bound, self.bound)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "bound": self.bound}
