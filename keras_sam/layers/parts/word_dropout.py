"""Regularisation by leaving words out."""

from typing import Any

import keras
from keras import ops

from keras_sam.layers.masking import Shape, Tensor, register


@register
class WordDropout(keras.layers.Layer):
    """In training, turns a share of the token ids into padding, which also saves their cost."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, token_ids: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return token_ids
        draws = keras.random.uniform(ops.shape(token_ids), seed=self.seed_generator)
        return token_ids * ops.cast(draws >= self.rate, token_ids.dtype)

    def compute_output_spec(self, token_ids: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor(token_ids.shape, token_ids.dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
