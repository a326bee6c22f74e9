"""The `PretrainedEncoder` layer's forward pass in NumPy: what it reads, and how it pools."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from keras_sam.features.encoder.architecture import MARKERS, Architecture
from keras_sam.features.tokenizer import index_ranges
from keras_sam.runtime.threads import side_by_side
from keras_sam.runtime.transformer_blocks import Blocks

__all__ = ["MARKERS", "Architecture", "Read", "Transformer"]
_GROUP_TOKENS = 1024


class Read(NamedTuple):
    """What some blocks made of some windows."""

    states: np.ndarray  # (tokens, width) after the last of them, or empty if not asked for
    sums: np.ndarray  # (windows, blocks, width)
    pooled: np.ndarray  # (windows, poolings, width): weighted sums, or maxima


class Transformer:
    """Call it as the layer. `weights` are in the layer's order.

    A cell is what is read by itself: a row's text column, or with `columns=None` all of them.
    `lengths` are always `(batch, cells, windows)`: each window's tokens, or 0 where there is none.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Sequence[np.ndarray],
        vectors: str | Sequence[str],
        max_tokens: int,
        last_tokens: int,
        columns: int | None = None,
    ) -> None:
        self.architecture, self._blocks = architecture, Blocks(architecture, weights)
        self.vectors, self.columns = vectors, columns
        self.max_tokens, self.last_tokens = max_tokens, last_tokens

    @classmethod
    def from_config(cls, config: dict[str, Any], weights: Sequence[np.ndarray]) -> Self:
        options = {name: config[name] for name in ("vectors", "max_tokens", "last_tokens")}
        sizes = Architecture(**config["architecture"])
        return cls(sizes, weights, **options, columns=config.get("columns"))

    def __call__(self, encoder_ids: np.ndarray, sentence_columns: np.ndarray | None = None) -> Any:
        sizes = self.architecture
        kinds = (self.vectors,) if isinstance(self.vectors, str) else self.vectors
        is_read, lengths = self.layout(encoder_ids, sentence_columns)
        by_piece = bool({"words", "sentences"} & set(kinds))
        read = self.read(encoder_ids[is_read], lengths, range(sizes.depth), by_piece)
        marked = lengths[lengths > 0]
        if by_piece:
            firsts = np.cumsum(marked) - marked + len(sizes.opening)
            states = read.states[index_ranges(firsts, marked - sizes.markers)]

        def vectors(kind: str) -> np.ndarray:
            if kind == "words":
                words = np.zeros((*is_read.shape, sizes.width), np.float32)
                words[is_read] = states
                return words
            if kind == "sentences":
                pieces = is_read.sum(axis=2).ravel()
                means = _reduced(np.add, states, pieces) / np.maximum(pieces, 1)[:, None]
                return means.astype(np.float32).reshape(*is_read.shape[:2], sizes.width)
            return (self.block_means if kind == "blocks" else self.documents)(read, lengths)

        results = tuple(map(vectors, kinds))
        return results[0] if isinstance(self.vectors, str) else results

    def layout(
        self, encoder_ids: np.ndarray, sentence_columns: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which pieces are within `max_tokens`, and the `lengths` of their equal windows."""
        real, cells = encoder_ids > 0, self.columns or 1
        if cells == 1:
            sentence_columns = np.zeros(real.shape[:2], np.int32)
        elif sentence_columns is None:
            raise TypeError("Several columns need `sentence_columns`.")
        sizes, own = real.sum(axis=2), sentence_columns[..., None] == np.arange(cells)
        so_far = np.cumsum(own * sizes[..., None], axis=1)
        totals = so_far[:, -1]
        before = (so_far * own).sum(axis=2) - sizes
        through = before[..., None] + real.cumsum(axis=2, dtype=np.int32)
        total = (totals[:, None] * own).sum(axis=2, keepdims=True)
        near_start = through <= self.max_tokens - self.last_tokens
        is_read = real & (near_start | (through > total - self.last_tokens))

        pieces = np.minimum(totals, self.max_tokens)[..., None]
        counts = -(-pieces // self.architecture.capacity)
        index, parts = np.arange(counts.max(initial=1)), np.maximum(counts, 1)
        lengths = (index + 1) * pieces // parts - index * pieces // parts
        return is_read, (lengths + self.architecture.markers) * (index < counts)

    def read(self, pieces: np.ndarray, lengths: np.ndarray, blocks: range, states: bool) -> Read:
        """The ids that are read, in order, through the first blocks.

        Copies of a document that each lack one word share windows, and those are read once.
        """
        sizes, marked = self.architecture, lengths[lengths > 0]
        ends = np.cumsum(marked - sizes.markers)
        spelt = [window.tobytes() for window in np.split(pieces, ends)[:-1]]
        numbers = dict(zip(dict.fromkeys(spelt), itertools.count()))
        which = np.array([numbers[window] for window in spelt], np.intp)
        start, end = (
            np.array(ids, pieces.dtype).tobytes() for ids in (sizes.opening, sizes.end_id)
        )
        ids = np.frombuffer(b"".join(start + window + end for window in numbers), pieces.dtype)
        distinct = np.array(
            [len(each) // ids.itemsize + sizes.markers for each in numbers], np.intp
        )
        read = self.resume(ids, distinct, blocks, states)
        tokens = index_ranges((np.cumsum(distinct) - distinct)[which], marked * states)
        return Read(read.states[tokens], read.sums[which], read.pooled[which])

    def resume(self, tokens: np.ndarray, lengths: np.ndarray, blocks: range, states: bool) -> Read:
        """Whole windows through these blocks. `tokens` are ids, or the states below the blocks."""
        sizes, marked = self.architecture, lengths[lengths > 0]
        starts, order = np.cumsum(marked) - marked, np.argsort(marked, kind="stable")
        read = Read(
            np.empty((len(tokens) * states, sizes.width), np.float32),
            np.empty((len(marked), len(blocks), sizes.width), np.float32),
            np.empty((len(marked), len(sizes.poolings), sizes.width), np.float32),
        )

        def run(windows: np.ndarray) -> None:
            places = index_ranges(starts[windows], marked[windows])
            if tokens.ndim == 1:
                x = self._blocks.embed(tokens[places], marked[windows])
            else:
                x = tokens[places].astype(np.float32)
            read.sums[windows] = self._blocks.run(x, marked[windows], blocks)
            for index, pooling in enumerate(sizes.poolings):
                read.pooled[windows, index] = self._pooled(pooling, x, marked[windows])
            if states:
                read.states[places] = x

        groups = (np.cumsum(marked[order]) - marked[order]) // _GROUP_TOKENS
        side_by_side(run, np.split(order, np.flatnonzero(np.diff(groups, prepend=-1)))[1:])
        return read

    def block_means(self, read: Read, lengths: np.ndarray) -> np.ndarray:
        sums = _reduced(np.add, read.sums, (lengths > 0).sum(axis=2).ravel())
        sums /= np.maximum(lengths.sum(axis=2), 1).reshape(-1, 1, 1)
        return self._by_cell(sums, lengths)

    def documents(self, read: Read, lengths: np.ndarray) -> np.ndarray:
        marked, counts = lengths[lengths > 0], (lengths > 0).sum(axis=2).ravel()
        parts = []
        for index, pooling in enumerate(self.architecture.poolings):
            part = _reduced(
                np.maximum if pooling == "max" else np.add, read.pooled[:, index], counts
            )
            if pooling != "max":
                weights = _reduced(np.add, self._weights(pooling, marked), marked)
                total = np.maximum(_reduced(np.add, weights, counts), 1)
                part /= np.sqrt(total) if pooling == "root" else total
            parts.append(part)
        return self._by_cell(self._blocks.finish(np.hstack(parts)) * (counts > 0)[:, None], lengths)

    def _pooled(self, pooling: str, x: np.ndarray, marked: np.ndarray) -> np.ndarray:
        weights = self._weights(pooling, marked)
        if pooling == "max":
            return _reduced(np.maximum, np.where(weights > 0, x, -np.inf), marked)
        return (np.repeat(np.eye(len(marked), dtype=np.float32), marked, axis=1) * weights.T) @ x

    def _weights(self, pooling: str, marked: np.ndarray) -> np.ndarray:
        """`(tokens, 1)`: what each counts for in this pooling."""
        places, first = index_ranges(np.zeros_like(marked), marked), self.architecture.first_pooled
        if pooling in ("first", "last"):
            weights = places == (first if pooling == "first" else np.repeat(marked, marked) - 1)
        else:
            weights = (places >= first) * (places + 1 if pooling == "weighted" else 1)
        return weights.astype(np.float32)[:, None]

    def _by_cell(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return values.reshape(*lengths.shape[: 2 if self.columns else 1], *values.shape[1:])


def _reduced(operation: np.ufunc, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """One row for each run of `counts` rows; zeros for a run of none."""
    reduced = np.zeros((len(counts), *values.shape[1:]), np.float32)
    some = np.flatnonzero(counts)
    reduced[some] = operation.reduceat(values, (np.cumsum(counts) - counts)[some])
    return reduced
