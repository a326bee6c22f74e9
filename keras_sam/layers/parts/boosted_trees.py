"""Decision trees as a layer. `runtime.trees` is the twin in NumPy, and explains the layout."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.runtime.trees import FADE, STEP


@register
class BoostedTrees(keras.layers.Layer):
    """The sum of the leaves that a row reaches. Shapes: `(batch, d)` to `(batch, units)`."""

    def __init__(self, trees: int, depth: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trees, self.depth, self.units = trees, depth, units

    def build(self, input_shape: Shape) -> None:
        fixed = {"initializer": "zeros", "trainable": False}
        nodes = {"shape": (self.trees * (2**self.depth - 1),), "dtype": "int32", **fixed}
        self.features = self.add_weight(name="features", **nodes)
        self.thresholds = self.add_weight(name="thresholds", **nodes)
        shape = (self.trees * 2**self.depth, self.units)
        self.leaves = self.add_weight(shape=shape, name="leaves", **fixed)

    def call(self, x: Tensor) -> Tensor:
        count, trees = 2**self.depth - 1, np.arange(self.trees, dtype="int32")
        starts = ops.expand_dims(ops.arange(ops.shape(x)[0], dtype="int32"), 1) * x.shape[1]
        cells, nodes, nearest = ops.reshape(x, [-1]), 0, FADE
        for _ in range(self.depth):
            at = nodes + trees * count
            values = ops.take(cells, ops.take(self.features, at, axis=0) + starts, axis=0)
            beyond = values - ops.cast(ops.take(self.thresholds, at, axis=0), x.dtype) * STEP
            nodes = 2 * nodes + 1 + ops.cast(beyond > 0, "int32")
            nearest = ops.minimum(nearest, ops.abs(beyond))
        leaves = ops.take(self.leaves, nodes + (trees * (count + 1) - count), axis=0)
        return ops.sum(leaves * ops.expand_dims(nearest / FADE, 2), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        sizes = {"trees": self.trees, "depth": self.depth, "units": self.units}
        return {**super().get_config(), **sizes}
