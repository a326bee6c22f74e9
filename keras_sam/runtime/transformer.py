"""The `PretrainedEncoder` layer's forward pass in NumPy, on packed tokens."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_sam.features.tokenizer import index_ranges
from keras_sam.runtime.threads import side_by_side

MARKERS = 2  # A window stands between a start and an end token.
_GROUP_TOKENS = 1024
_CELLS_IN_CACHE = 1 << 15
_WEIGHTS_OF_EMBEDDING, _WEIGHTS_OF_BLOCK = 4, 12
# A least-squares fit of erf(x / sqrt(2)) by tanh(x * p(x * x)), which leaves GELU within 4e-6.
_ERF = (1.14045210e-06, -3.09400521e-05, -1.23086793e-04, 3.64660381e-02, 7.97828945e-01)


@dataclass(frozen=True)
class Architecture:
    vocabulary_size: int
    width: int
    depth: int
    heads: int
    inner_width: int
    window: int  # the most tokens read at once, with the markers
    epsilon: float
    start_id: int
    end_id: int
    pooling: str  # "mean" or "first"
    unit_length: bool


@dataclass(frozen=True, eq=False)
class Transformer:
    """Call it as the layer, with `encoder_ids`. `weights` are in the layer's order."""

    architecture: Architecture
    weights: Sequence[np.ndarray]
    vectors: str | Sequence[str]
    max_tokens: int
    last_tokens: int

    @classmethod
    def from_config(cls, config: dict[str, Any], weights: Sequence[np.ndarray]) -> Self:
        options = (config[name] for name in ("vectors", "max_tokens", "last_tokens"))
        return cls(Architecture(**config["architecture"]), weights, *options)

    def is_read(self, encoder_ids: np.ndarray) -> np.ndarray:
        """Which pieces are within `max_tokens`."""
        real = encoder_ids > 0
        batch, sentences, pieces = real.shape
        through = real.reshape(batch, sentences * pieces).cumsum(axis=1, dtype=np.int32)
        near_start = through <= self.max_tokens - self.last_tokens
        return real & (near_start | (through > through[:, -1:] - self.last_tokens)).reshape(
            real.shape
        )

    def __call__(self, encoder_ids: np.ndarray) -> Any:
        sizes, is_read = self.architecture, self.is_read(encoder_ids)
        kinds = (self.vectors,) if isinstance(self.vectors, str) else self.vectors
        totals = is_read.sum(axis=(1, 2))
        counts = -(-totals // (sizes.window - MARKERS))
        documents = np.repeat(np.arange(len(totals)), counts)
        index = index_ranges(np.zeros_like(counts), counts)
        total, count = totals[documents], counts[documents]
        lengths = (index + 1) * total // count - index * total // count
        by_piece = bool({"words", "sentences"} & set(kinds))
        states, sums, firsts = self._read_distinct(encoder_ids[is_read], lengths, by_piece)

        def vectors(kind: str) -> np.ndarray:
            if kind == "words":
                words = np.zeros((*is_read.shape, sizes.width), np.float32)
                words[is_read] = states
                return words
            if kind == "sentences":
                pieces = is_read.sum(axis=2).ravel()
                return _means(states, pieces, pieces).reshape(*is_read.shape[:2], sizes.width)
            if kind == "blocks":
                return _means(sums, counts, totals + MARKERS * counts)
            if sizes.pooling == "first":
                means = _means(firsts, counts, counts)
            else:
                means = _means(sums[:, -1], counts, totals + MARKERS * counts)
            if sizes.unit_length:
                means /= np.sqrt(np.maximum(np.square(means).sum(axis=1, keepdims=True), 1e-6))
            return means

        results = tuple(map(vectors, kinds))
        return results[0] if isinstance(self.vectors, str) else results

    def _read_distinct(
        self, ids: np.ndarray, lengths: np.ndarray, by_piece: bool
    ) -> tuple[np.ndarray, ...]:
        """The pieces' states if wanted, each window's sums after each block, and its first state.

        Copies of a document that each lack one word share windows, and those are read once.
        """
        sizes = self.architecture
        spelt = [window.tobytes() for window in np.split(ids, np.cumsum(lengths))[:-1]]
        distinct = sorted(dict.fromkeys(spelt), key=len)
        numbers = dict(zip(distinct, itertools.count()))
        which = np.array([numbers[window] for window in spelt], np.intp)
        start, end = (np.array(i, ids.dtype).tobytes() for i in (sizes.start_id, sizes.end_id))
        tokens = np.frombuffer(b"".join(start + window + end for window in distinct), ids.dtype)
        marked = np.array([len(window) // ids.itemsize + MARKERS for window in distinct], np.intp)
        starts = np.cumsum(marked) - marked

        states = np.empty((len(tokens) * by_piece, sizes.width), np.float32)
        sums = np.empty((len(distinct), sizes.depth, sizes.width), np.float32)
        firsts = np.empty((len(distinct), sizes.width), np.float32)

        def read(group: tuple[int, int]) -> None:
            first, last = group
            span = slice(starts[first], starts[last - 1] + marked[last - 1])
            x, sums[first:last] = self._read(tokens[span], marked[first:last])
            firsts[first:last] = x[starts[first:last] - span.start]
            if by_piece:
                states[span] = x

        edges = np.flatnonzero(np.diff(starts // _GROUP_TOKENS, prepend=-1, append=-1))
        side_by_side(read, itertools.pairwise(edges.tolist()))
        if by_piece:
            states = states[index_ranges(starts[which] + 1, lengths)]
        return states, sums[which], firsts[which]

    def _read(self, ids: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Windows in order of length, so that equal ones are attended to together, unpadded."""
        positions, scale, bias, table = self.weights[:_WEIGHTS_OF_EMBEDDING]
        x = table[ids] + positions[index_ranges(np.zeros_like(lengths), lengths)]
        self._normalise(x, scale, bias)
        runs = list(zip(*np.unique(lengths, return_counts=True), strict=True))
        starts, sums = np.cumsum(lengths) - lengths, []
        members = np.zeros((len(lengths), len(ids)), np.float32)
        members[np.repeat(np.arange(len(lengths)), lengths), index_ranges(starts, lengths)] = 1
        for at in range(_WEIGHTS_OF_EMBEDDING, len(self.weights), _WEIGHTS_OF_BLOCK):
            weights = self.weights[at : at + _WEIGHTS_OF_BLOCK]
            project, merge, first, widen, narrow, second = zip(
                weights[::2], weights[1::2], strict=True
            )
            x += _dense(self._attend(_dense(x, *project), runs), *merge)
            self._normalise(x, *first)
            x += _dense(_gelu(x @ widen[0], widen[1]), *narrow)
            self._normalise(x, *second)
            sums.append(members @ x)
        return x, np.stack(sums, axis=1)

    def _attend(self, projected: np.ndarray, runs: list[tuple[int, int]]) -> np.ndarray:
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


def _dense(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    y = x @ kernel
    y += bias
    return y


def _gelu(inputs: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """In place, a few rows at a time, so that its many passes stay in the cache."""
    rows = max(_CELLS_IN_CACHE // inputs.shape[1], 1)
    for start in range(0, len(inputs), rows):
        x = inputs[start : start + rows]
        x += bias
        squares = np.square(x)
        gate = squares * _ERF[0]
        for coefficient in _ERF[1:-1]:
            gate += coefficient
            gate *= squares
        gate += _ERF[-1]
        gate *= x
        np.tanh(gate, out=gate)
        gate += 1
        x *= 0.5
        x *= gate
    return inputs


def _means(values: np.ndarray, counts: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    """The sum of each run of `counts` rows, over its divisor; zeros for a run of none."""
    means = np.zeros((len(counts), *values.shape[1:]), np.float32)
    some = np.flatnonzero(counts)
    sums = np.add.reduceat(values, (np.cumsum(counts) - counts)[some])
    means[some] = sums / divisors[some].reshape(-1, *[1] * (values.ndim - 1))
    return means
