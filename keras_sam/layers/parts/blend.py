"""The last layers of a zoo model."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_sam.layers.masking import Shape, Tensor, register


@register
class Blend(keras.layers.Layer):
    """Probabilities from one or more branches' logits: `activation(sum(scale * logits) + bias)`.

    Gradients leave `scale` and `bias` alone. They are set from held-out rows, which is how the
    branches are weighed and the probabilities calibrated. `beside` is not read: it keeps an
    embedding that no branch uses in the graph.

    Shapes: a list of `(batch, classes)` to `(batch, classes)`.
    """

    def __init__(self, activation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = activation

    def build(self, branches_shape: list[Shape]) -> None:
        branches, classes = len(branches_shape), branches_shape[0][-1]
        self.scale = self.add_weight(
            shape=(branches, classes), initializer="ones", trainable=False, name="scale"
        )
        self.bias = self.add_weight(
            shape=(classes,), initializer="zeros", trainable=False, name="bias"
        )

    def call(self, branches: list[Tensor], beside: Tensor | None = None) -> Tensor:
        logits = ops.sum(ops.stack(branches, axis=1) * self.scale, axis=1) + self.bias
        return keras.activations.get(self.activation)(logits)

    def compute_output_shape(self, branches_shape: list[Shape]) -> Shape:
        return branches_shape[0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "activation": self.activation}


@register
class Resize(keras.layers.Layer):
    """`(batch, d)` to `(batch, width)`, cut off or padded with zeros."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def call(self, x: Tensor) -> Tensor:
        return ops.pad(x[:, : self.width], [[0, 0], [0, max(self.width - x.shape[-1], 0)]])

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}


@register
class TargetUnits(keras.layers.Layer):
    """From the scale that the model learnt on back to the target's own units."""

    def __init__(self, scale: Mapping[str, Any], **kwargs: Any) -> None:
        # Imported here, so that the layers need no more than Keras does.
        from keras_sam.tasks.target_scale import TargetScale

        super().__init__(**kwargs)
        self.scale = TargetScale(**scale)

    def call(self, scaled: Tensor) -> Tensor:
        return self.scale.values(scaled, keras.ops)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": dict(vars(self.scale))}
