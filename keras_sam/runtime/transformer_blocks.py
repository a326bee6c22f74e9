"""A BERT's arithmetic in NumPy, on packed tokens: one row for each, window after window."""

from collections.abc import Callable, Sequence

import numpy as np

from keras_sam.features.encoder.architecture import Architecture
from keras_sam.features.tokenizer import index_ranges

_CELLS_IN_CACHE = 1 << 15
_WEIGHTS_OF_BLOCK = 12
# GELU's gate is tanh(x * p(x * x)). A least-squares fit to erf(x / sqrt(2)) leaves it within 4e-6.
_ERF = (1.14045210e-06, -3.09400521e-05, -1.23086793e-04, 3.64660381e-02, 7.97828945e-01)
_APPROXIMATE = (0.044715 * (2 / np.pi) ** 0.5, (2 / np.pi) ** 0.5)
_ACTIVATIONS: dict[str, Callable] = {
    "linear": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


class Blocks:
    """`weights` are in the order of `PretrainedEncoder.weights`."""

    def __init__(self, architecture: Architecture, weights: Sequence[np.ndarray]) -> None:
        self.architecture = architecture
        first = 6 if architecture.table_width else 4
        size = _WEIGHTS_OF_BLOCK + bool(architecture.reach)
        end = first + architecture.depth * size
        self._embedding, self._dense = weights[:first], _pairs(weights[end:])
        self._blocks = [weights[at : at + size] for at in range(first, end, size)]

    def embed(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        positions, scale, bias, *projection, table = self._embedding
        x = table[ids] + positions[index_ranges(np.zeros_like(lengths), lengths)]
        self._normalise(x, scale, bias)
        return _dense(x, *projection) if projection else x

    def run(self, x: np.ndarray, lengths: np.ndarray, blocks: range) -> np.ndarray:
        """Take `x` through these blocks in place, and give each window's sum after each.

        The windows come in order of length, so that equal ones are attended to together, unpadded.
        """
        runs = list(zip(*np.unique(lengths, return_counts=True), strict=True))
        members = np.repeat(np.eye(len(lengths), dtype=np.float32), lengths, axis=1)
        sums = np.empty((len(lengths), len(blocks), x.shape[1]), np.float32)
        gate = _APPROXIMATE if self.architecture.approximate_gelu else _ERF
        for place, block in enumerate(blocks):
            weights = self._blocks[block]
            project, merge, first, widen, narrow, second = _pairs(weights[:_WEIGHTS_OF_BLOCK])
            attended = self._attend(_dense(x, *project), runs, *weights[_WEIGHTS_OF_BLOCK:])
            x += _dense(attended, *merge)
            self._normalise(x, *first)
            x += _dense(_gelu(x @ widen[0], widen[1], gate), *narrow)
            self._normalise(x, *second)
            sums[:, place] = members @ x
        return sums

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """The layers that follow the pooling."""
        for (_, activation), weights in zip(self.architecture.dense, self._dense, strict=True):
            pooled = _ACTIVATIONS[activation](_dense(pooled, *weights))
        if self.architecture.unit_length:
            pooled /= np.sqrt(np.maximum(np.square(pooled).sum(axis=1, keepdims=True), 1e-6))
        return pooled

    def _attend(
        self,
        projected: np.ndarray,
        runs: list[tuple[int, int]],
        by_distance: np.ndarray | None = None,
    ) -> np.ndarray:
        width, heads = self.architecture.width, self.architecture.heads
        size, start = width // heads, 0
        projected[:, :width] *= size**-0.5
        mixed = np.empty((len(projected), width), np.float32)
        for length, count in runs:
            span = slice(start, start := start + length * count)
            parts = projected[span].reshape(count, length, 3, heads, size)
            queries, keys, values = parts.transpose(2, 0, 3, 1, 4)
            # Keys come first: NumPy is far quicker along an outer axis than a short inner one.
            weights = np.empty((length, count, heads, length), np.float32)
            np.matmul(keys, queries.swapaxes(2, 3), out=weights.transpose(1, 2, 0, 3))
            if by_distance is not None:
                reach, places = self.architecture.reach, np.arange(length)
                distances = np.clip(places[:, None] - places, -reach, reach)
                weights += by_distance[distances + reach].swapaxes(1, 2)[:, None]
            weights -= weights.max(axis=0)
            np.exp(weights, out=weights)
            weights *= 1 / weights.sum(axis=0)
            target = mixed[span].reshape(count, length, heads, size).swapaxes(1, 2)
            np.matmul(weights.transpose(1, 2, 3, 0), values, out=target)
        return mixed

    def _normalise(self, x: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> None:
        x -= np.einsum("ij->i", x)[:, None] / x.shape[1]
        x *= (np.vecdot(x, x)[:, None] / x.shape[1] + self.architecture.epsilon) ** -0.5
        x *= scale
        x += bias


def _pairs(weights: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(weights[::2], weights[1::2], strict=True))


def _dense(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    y = x @ kernel
    y += bias
    return y


def _gelu(inputs: np.ndarray, bias: np.ndarray, polynomial: Sequence[float]) -> np.ndarray:
    """In place, a few rows at a time, so that its many passes stay in the cache."""
    rows = max(_CELLS_IN_CACHE // inputs.shape[1], 1)
    for start in range(0, len(inputs), rows):
        x = inputs[start : start + rows]
        x += bias
        squares = np.square(x)
        gate = squares * polynomial[0]
        for coefficient in polynomial[1:-1]:
            gate += coefficient
            gate *= squares
        gate += polynomial[-1]
        gate *= x
        np.tanh(gate, out=gate)
        gate += 1
        x *= 0.5
        x *= gate
    return inputs
