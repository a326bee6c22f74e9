"""Every private name of Keras that the package uses. Each fails loudly if Keras drops it."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
from keras.src.backend.common.masking import set_keras_mask


def all_layers(model: keras.Model) -> list[keras.Layer]:
    """The model, its layers, and theirs."""
    return model._flatten_layers()


def accept_raw_inputs(layer: keras.Layer) -> None:
    """Let `call` receive lists and DataFrames as they are."""
    _replace(layer, "_convert_input_args", False)
    _replace(layer, "_allow_non_tensor_positional_args", True)


def run_with(model: keras.Model, inputs: Mapping[str, Any], call: Callable[..., Any]) -> Any:
    """A functional model's outputs, with `call(layer, *args, **kwargs)` in place of each call.

    `clone_model` is the public way in, but it cannot give a shared layer a second output.
    """
    return model._run_through_graph(model._standardize_inputs(dict(inputs)), call_fn=call)


def set_mask(tensor: Any, mask: Any) -> None:
    set_keras_mask(tensor, mask)


def logits_behind(tensor: Any) -> Any:
    """What went into the softmax or sigmoid that gave the tensor, or None if neither did."""
    return getattr(tensor, "_keras_logits", None)


def skip_symbolic_build(model: keras.Model) -> None:
    _replace(model, "_maybe_symbolic_build", lambda **_: None)


def adam_moments(optimizer: keras.optimizers.Adam, variable: Any) -> tuple[Any, Any]:
    index = optimizer._get_variable_index(variable)
    return optimizer._momentums[index], optimizer._velocities[index]


class OwnGlobalClipping(keras.optimizers.Optimizer):
    """An optimizer whose `clip_globally` stands in for Keras's `global_clipnorm`."""

    clip_as_keras_does = keras.optimizers.Optimizer._clip_gradients

    def clip_globally(self, gradients: list[Any]) -> list[Any]:
        raise NotImplementedError

    def _clip_gradients(self, grads: list[Any]) -> list[Any]:
        return self.clip_globally(grads) if self.global_clipnorm else self.clip_as_keras_does(grads)


def _replace(owner: Any, name: str, value: Any) -> None:
    getattr(owner, name)
    setattr(owner, name, value)
