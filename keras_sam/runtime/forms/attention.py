"""Standard attention and self-interaction attention."""

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.arithmetic import LOWEST, TO_TANH, masked_softmax, product, scaled_tanh
from keras_sam.runtime.forms.registry import Forward, Result, form
from keras_sam.runtime.names import INTERACTION, SENTENCE_ATTENTION, WORD_ATTENTION


class Pooling:
    """A `WordAttention`: gives the pooled vectors and the weights. Padding must be finite."""

    def __init__(self, layer: SavedLayer) -> None:
        kernel, bias, self._context = layer.weights
        self._keys = _keys(kernel, bias)

    def __call__(self, h: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = masked_softmax(product(self._keys(h), self._context)[..., 0], mask)
        return (weights[..., None, :] @ h)[..., 0, :], weights


@form("keras_sam>WordAttention")
def _word_attention(layer: SavedLayer) -> Forward:
    pool = Pooling(layer)

    def attend(h: np.ndarray, mask: np.ndarray | None = None) -> Result:
        pooled, weights = pool(h, real_steps(h, mask))
        left = None if mask is None or mask.ndim < 3 else mask.any(axis=-1)
        return Result(
            pooled, left, {WORD_ATTENTION if h.ndim == 4 else SENTENCE_ATTENTION: weights}
        )

    return attend


@form("keras_sam>SelfInteractionAttention")
def _self_interaction(layer: SavedLayer) -> Forward:
    kernel, bias = layer.weights
    keys, aggregation = _keys(kernel, bias), layer.config["aggregation"]
    scale = kernel.shape[1] ** -0.5 if layer.config["scale"] else 1
    pool = Pooling(layer.part("pooling")) if aggregation == "attention" else None

    def aggregate(contexts: np.ndarray, real: np.ndarray) -> np.ndarray:
        if pool:
            return pool(contexts, real)[0]
        real = real[..., None]
        if aggregation == "average":
            return contexts.sum(axis=1) / np.maximum(real.sum(axis=1, dtype=np.float32), 1)
        return np.where(real.any(axis=1), np.where(real, contexts, LOWEST).max(axis=1), 0)

    def attend(h: np.ndarray, mask: np.ndarray | None = None) -> Result:
        real, u = real_steps(h, mask), keys(h)
        weights = masked_softmax(u @ u.mT * scale, real[:, None] & real[:, :, None])
        if aggregation is None:
            return Result(weights @ h, mask, {INTERACTION: weights})
        return Result(aggregate(weights @ h, real), None, {INTERACTION: weights})

    return attend


def real_steps(h: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    return np.ones(h.shape[:-1], bool) if mask is None else mask.astype(bool, copy=False)


def _keys(kernel: np.ndarray, bias: np.ndarray) -> Forward:
    """`tanh(h @ kernel + bias)`."""
    kernel, bias = TO_TANH * kernel, TO_TANH * bias

    def keys(h: np.ndarray) -> np.ndarray:
        u = product(h, kernel)
        u += bias
        return scaled_tanh(u, u)

    return keys
