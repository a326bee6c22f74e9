"""Activations and masked reductions. Forms run with overflow allowed, so `exp` needs no guard."""

from collections.abc import Callable

import numpy as np
from numpy.lib.introspect import opt_func_info

from keras_sam.runtime.forms.registry import NoForm, Result
from keras_sam.runtime.names import LOGITS

LOWEST = np.float32(-6e4)  # as in `layers.masking`
# `power(TO_POWER * x)` is `exp(x)`. Where NumPy has a vector `exp2`, it takes half the time.
_EXP2 = opt_func_info("^exp2$", "float32").get("exp2", {}).get("ff", {}).get("current", "baseline")
power, TO_POWER = (np.exp, 1.0) if "baseline" in _EXP2 else (np.exp2, float(np.log2(np.e)))
TO_TANH = -2 * TO_POWER


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def scaled_tanh(x: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`tanh(x / TO_TANH)`. Without AVX-512, NumPy's own `tanh` is far slower."""
    power(x, out=out)
    out += 1
    np.divide(2, out, out=out)
    out -= 1
    return out


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def masked_softmax(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return softmax(np.where(mask, scores, LOWEST)) * mask


def product(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`x @ kernel` as one matrix product, where NumPy would make one for each leading index."""
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], kernel.shape[-1])


def row_sums(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """`(count, width)`: the sum of the `values` of each row. `rows` is sorted."""
    sums = np.zeros((count, values.shape[1]), np.float32)
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    sums[rows[starts]] = np.add.reduceat(values, starts)
    return sums


def activation(name: str) -> Callable[..., Result]:
    """As Keras does, it keeps the logits, which still move when the output saturates."""
    if not isinstance(name, str) or name not in _ACTIVATIONS:
        raise NoForm(f"The activation {name}")
    function = _ACTIVATIONS[name]
    if name in ("softmax", "sigmoid"):
        return lambda x, mask=None: Result(function(x), mask, {LOGITS: x})
    return lambda x, mask=None: Result(function(x), mask)


_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "softmax": softmax,
    "softplus": lambda x: np.logaddexp(x, 0),
    "tanh": np.tanh,
}
