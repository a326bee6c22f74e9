"""What a form is.

    @form("keras_sam>Shift")
    def _shift(layer: SavedLayer) -> Forward:
        (offset,) = layer.weights
        return lambda x: x + offset

The outer function runs once. The inner one takes the arguments of the layer's `call`, and `mask`
if it names that. It runs on several threads at once, so it changes none of its arguments and keeps
no state. It returns an array or a `Result`, or a tuple of them. Either raises `NoForm` for what it
does not cover.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_sam.runtime.archive import SavedLayer

Forward = Callable[..., Any]
Form = Callable[[SavedLayer], Forward]
FORMS: dict[str, Form] = {}


class NoForm(Exception):
    """The model holds a layer, a setting or an argument that only Keras can run."""


class Result(NamedTuple):
    values: np.ndarray
    mask: Any = None
    notes: Mapping[str, np.ndarray] = {}  # for explanations: attention, and logits


def form(*kinds: str) -> Callable[[Form], Form]:
    """A kind is a registered name, a stock layer's class, or "ops." and an operation's class."""

    def register(function: Form) -> Form:
        FORMS.update(dict.fromkeys(kinds, function))
        return function

    return register


def kind_of(module: str | None, class_name: str, registered_name: str | None) -> str:
    """A class of the user's own never has the kind of one of ours, whatever it is called."""
    module = module or ""
    if module.startswith(("keras.ops", "keras.src.ops")):
        return f"ops.{class_name}"
    if module.partition(".")[0] == "keras":
        return class_name
    return (
        registered_name if registered_name and ">" in registered_name else f"{module}.{class_name}"
    )
