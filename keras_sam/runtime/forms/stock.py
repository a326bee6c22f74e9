"""Keras's own layers, and the operations that `+`, `*` and the like put into a model."""

from functools import partial, reduce

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.arithmetic import activation, product
from keras_sam.runtime.forms.registry import Forward, NoForm, Result, form

_MERGES: dict[str, np.ufunc] = {
    "Add": np.add,
    "Subtract": np.subtract,
    "Multiply": np.multiply,
    "Maximum": np.maximum,
}
_OPERATIONS = _MERGES | {"TrueDivide": np.divide, "Divide": np.divide, "Negative": np.negative}


@form("Identity", "Dropout")
def _identity(layer: SavedLayer) -> Forward:
    return lambda x, mask=None: Result(x, mask)


@form("Activation")
def _activation(layer: SavedLayer) -> Forward:
    return activation(layer.config["activation"])


@form("Dense")
def _dense(layer: SavedLayer) -> Forward:
    kernel, bias = layer.weights[0], layer.weights[1] if layer.config["use_bias"] else 0
    activate = activation(layer.config["activation"])
    return lambda x, mask=None: activate(product(_float(x), kernel) + bias, mask)


@form("Rescaling")
def _rescaling(layer: SavedLayer) -> Forward:
    given = [layer.config[name] for name in ("scale", "offset")]
    if any(isinstance(each, dict) for each in given):
        raise NoForm("A scale or an offset that is a tensor")
    scale, offset = map(_float, given)
    return lambda x: _float(x) * scale + offset


@form("UnitNormalization")
def _unit_normalization(layer: SavedLayer) -> Forward:
    axis = tuple(np.atleast_1d(layer.config["axis"]))
    return lambda x: x / np.maximum(np.linalg.vector_norm(x, axis=axis, keepdims=True), 1e-7)


@form("Reshape")
def _reshape(layer: SavedLayer) -> Forward:
    return lambda x: x.reshape(len(x), *layer.config["target_shape"])


@form("Concatenate")
def _concatenate(layer: SavedLayer) -> Forward:
    return lambda parts: np.concatenate(parts, layer.config["axis"])


def _merge(function: np.ufunc, layer: SavedLayer) -> Forward:
    def merged(parts: list[np.ndarray]) -> np.ndarray:
        if len({part.ndim for part in parts}) > 1:
            raise NoForm("Keras broadcasts these in a way of its own.")
        return reduce(function, parts)

    return merged


def _operation(function: np.ufunc, layer: SavedLayer) -> Forward:
    return lambda *operands: function(*map(_float, operands))


def _float(values: object) -> np.ndarray:
    return np.asarray(values, np.float32)


for _name, _function in _MERGES.items():
    form(_name)(partial(_merge, _function))
for _name, _function in _OPERATIONS.items():
    form(f"ops.{_name}")(partial(_operation, _function))
