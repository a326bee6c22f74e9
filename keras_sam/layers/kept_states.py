"""Tuning an encoder's top blocks over the states of its frozen ones, which are computed once."""

import tempfile
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_sam.features.documents import Inputs
from keras_sam.features.encoder.architecture import Architecture
from keras_sam.features.tokenizer import index_ranges
from keras_sam.layers.graph.forms import tracing_for_gpu
from keras_sam.layers.graph.window_groups import in_groups
from keras_sam.layers.masking import Shape, Tensor
from keras_sam.layers.parts.transformer import block_means, through_blocks
from keras_sam.layers.parts.windows import Windows
from keras_sam.layers.pretrained_encoder import PretrainedEncoder
from keras_sam.progress import Progress

_TOKENS_AT_ONCE = 1 << 15


def frozen_depth(encoder: PretrainedEncoder) -> int:
    """How many blocks lie under those that learn."""
    learning = encoder.trainable_layers
    return 0 if learning is None else max(len(encoder.blocks) - learning, 0)


class EncoderTop(keras.layers.Layer):
    """The encoder's `"document"` vectors from `KeptStates.inputs`. It shares the encoder's weights.

    It is for training only: the model that is saved holds the encoder itself.
    """

    def __init__(self, encoder: PretrainedEncoder, first: int | None = None, **kwargs: Any) -> None:
        super().__init__(dtype=encoder.dtype_policy, **kwargs)
        self.blocks = encoder.blocks[frozen_depth(encoder) if first is None else first :]
        self.pooling, self.sizes = encoder.pooling, encoder.architecture
        self.by_cell = (encoder.columns,) if encoder.columns else ()
        self.supports_jit = False  # The shapes inside depend on the data.
        self.built = True

    def call(self, states: Tensor, window_lengths: Tensor, training: bool = False) -> Tensor:
        states, windows = self.packed(states, window_lengths)
        (states,) = through_blocks(self.blocks, states, windows.lengths, training, summed=False)
        pooled = self.pooling(states, *windows[:2], count=windows.cell_count)
        return tf.reshape(pooled, [-1, *self.by_cell, self.sizes.document_width])

    def packed(self, states: Tensor, window_lengths: Tensor) -> tuple[Tensor, Windows]:
        batch, cells, most = tf.unstack(tf.shape(window_lengths))
        real = tf.sequence_mask(tf.reduce_sum(window_lengths, [1, 2]), tf.shape(states)[1])
        lengths = tf.reshape(tf.cast(window_lengths, tf.int32), [-1])
        places = tf.cast(tf.where(lengths > 0)[:, 0], tf.int32)
        states = tf.cast(tf.gather_nd(states, tf.where(real)), self.compute_dtype)
        return states, Windows(tf.gather(lengths, places), places // most, batch * cells)

    def compute_output_spec(self, states: Tensor, *_: Any, **__: Any) -> keras.KerasTensor:
        shape: Shape = (states.shape[0], *self.by_cell, self.sizes.document_width)
        return keras.KerasTensor(shape, self.compute_dtype)


class KeptStates:
    """Rows as the encoder's frozen blocks leave them, in a temporary file, two bytes a value.

    A CPU reads them in NumPy, which is quicker there, and a GPU in Keras.
    """

    def __init__(self, encoder: PretrainedEncoder) -> None:
        self._encoder, self.depth = encoder, frozen_depth(encoder)
        self._twin, self._on_gpu = encoder.to_numpy(), tracing_for_gpu()
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._lengths: list[np.ndarray] = []  # of each row, `(cells, windows)`
        self._offsets: list[int] = []

    def __len__(self) -> int:
        return len(self._lengths)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def add(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Read a batch of a model's inputs, and give the indices that its rows have here."""
        ids, columns = inputs["encoder_ids"], inputs.get("sentence_columns")
        is_read, lengths = self._twin.layout(ids, columns)
        if self._on_gpu:
            marks = np.zeros(ids.shape[:2], np.int32) if columns is None else columns
            states, means = (each.numpy() for each in self._read_on_gpu(ids, marks))
        else:
            read = self._twin.read(ids[is_read], lengths, range(self.depth), states=True)
            states, means = read.states, self._twin.block_means(read, lengths)
        means = means.reshape(len(ids), lengths.shape[1] * self.depth, self._encoder.width)
        rows = np.split(states, np.cumsum(lengths.sum(axis=(1, 2))))
        with self._lock:
            for row_lengths, *parts in zip(lengths, means, rows, strict=False):
                self._offsets.append(self._file.seek(0, 2))
                self._lengths.append(row_lengths.astype(np.int32))
                self._file.write(np.concatenate(parts, dtype=np.float16).data)
            return np.arange(len(self) - len(ids), len(self))

    def specs(self) -> dict[str, tf.TensorSpec]:
        cells, width = self._encoder.columns or 1, self._encoder.width
        return {
            "states": tf.TensorSpec((None, None, width), "float16", "states"),
            "window_lengths": tf.TensorSpec((None, cells, None), "int32", "window_lengths"),
        }

    def make_inputs(self) -> dict[str, keras.KerasTensor]:
        return {
            name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
            for name, spec in self.specs().items()
        }

    def inputs(
        self, indices: np.ndarray, max_tokens: int | None = None, seed: tuple[int, ...] = ()
    ) -> Inputs:
        """What `EncoderTop` takes. Of a longer cell, it has about `max_tokens` pieces at random."""
        _, states, lengths = self._rows(indices)
        if max_tokens is None:
            return _padded(states, lengths)
        # By row, so that it does not matter how workers share a batch.
        rows = zip(indices, lengths.sum(axis=(1, 2)), strict=True)
        lots = np.concatenate([np.random.default_rng([*seed, row]).random(n) for row, n in rows])
        kept, lengths = _sampled(lengths, max_tokens, self._encoder.architecture, lots)
        return _padded(states[kept], lengths)

    def vectors(
        self, indices: np.ndarray, encoder: PretrainedEncoder | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `"document"` and `"blocks"` vectors, with the present weights of the top blocks.

        `encoder` may be a copy that has other top blocks, or fewer.
        """
        encoder = encoder or self._encoder
        top = _top_in_keras(encoder, self) if self._on_gpu else _top_in_numpy(encoder, self.depth)
        cells, depth = self._encoder.columns or 1, len(encoder.blocks)
        documents = np.empty((len(indices), cells, encoder.document_width), np.float32)
        blocks = np.empty((len(indices), cells, depth, encoder.width), np.float32)
        groups = np.cumsum([self._lengths[index].sum() for index in indices]) // _TOKENS_AT_ONCE
        edges = np.flatnonzero(np.diff(groups, prepend=-1))
        with Progress("Encoder, top blocks", len(indices)) as progress:
            for rows in np.split(np.arange(len(indices)), edges)[1:]:
                lower, states, lengths = self._rows(np.asarray(indices)[rows])
                pooled, upper = top(states, lengths)
                upper = np.reshape(upper, (len(rows), cells, depth - self.depth, encoder.width))
                documents[rows] = np.reshape(pooled, (len(rows), cells, -1))
                blocks[rows] = np.concatenate([lower, upper], axis=2)
                progress.advance(len(rows))
        return (documents, blocks) if encoder.columns else (documents[:, 0], blocks[:, 0])

    def _rows(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The frozen blocks' means, the packed states, and the windows' lengths."""
        cells, width = self._encoder.columns or 1, self._encoder.width
        most = max(self._lengths[index].shape[1] for index in indices)
        lengths, means, states = np.zeros((len(indices), cells, most), np.int32), [], []
        for row, index in zip(lengths, indices, strict=True):
            row[:, : self._lengths[index].shape[1]] = self._lengths[index]
            values = np.empty((cells * self.depth + row.sum(), width), np.float16)
            with self._lock:  # tf.data may ask from several threads.
                self._file.seek(self._offsets[index])
                self._file.readinto(values.data)
            means.append(values[: cells * self.depth].reshape(cells, self.depth, width))
            states.append(values[cells * self.depth :])
        return np.stack(means), np.concatenate(states), lengths

    @cached_property
    def _read_on_gpu(self) -> Any:
        encoder, sizes = self._encoder, self._encoder.architecture

        def read(encoder_ids: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
            several = (encoder.columns or 1) > 1
            _, ids, _, windows = encoder.tokens(encoder_ids, columns if several else None)
            states, *sums = encoder.read(ids, windows.lengths, False, True, self.depth)
            has_text = tf.repeat(windows.lengths > sizes.markers, windows.lengths)
            return tf.boolean_mask(states, has_text), _means(sums, windows, encoder)

        signature = [tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 2)]
        return tf.function(read, input_signature=signature, autograph=False)


def _top_in_numpy(encoder: PretrainedEncoder, first: int) -> Any:
    twin, blocks = encoder.to_numpy(), range(first, len(encoder.blocks))

    def top(states: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        read = twin.resume(states, lengths, blocks, states=False)
        return twin.documents(read, lengths), twin.block_means(read, lengths)

    return top


def _top_in_keras(encoder: PretrainedEncoder, kept: KeptStates) -> Any:
    layer = EncoderTop(encoder, kept.depth)
    dtypes = [layer.compute_dtype] + ["float32"] * len(layer.blocks)

    def read(states: Tensor, lengths: Tensor) -> list[Tensor]:
        return through_blocks(layer.blocks, states, lengths, training=False, summed=True)

    @tf.function(input_signature=list(kept.specs().values()), autograph=False)
    def traced(padded: Tensor, window_lengths: Tensor) -> tuple[Tensor, Tensor]:
        states, windows = layer.packed(padded, window_lengths)
        states, *sums = in_groups(read, states, windows.lengths, encoder.width, dtypes)
        pooled = layer.pooling(states, *windows[:2], count=windows.cell_count)
        return pooled, _means(sums, windows, encoder)

    return lambda states, lengths: traced(*_padded(states, lengths).values())


def _means(sums: list[Tensor], windows: Windows, encoder: PretrainedEncoder) -> Tensor:
    return block_means(sums, windows, encoder.architecture) if sums else tf.zeros([0])


def _sampled(
    lengths: np.ndarray, most: int, sizes: Architecture, lots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens to keep, in order and with each window's markers, and the windows' new lengths."""
    pieces = np.maximum(lengths - sizes.markers, 0)
    totals = np.maximum(pieces.sum(axis=2, keepdims=True), most)
    short = lengths - pieces + -(-pieces * most // totals)
    flat = lengths.ravel()
    places, windows = index_ranges(np.zeros_like(flat), flat), np.repeat(np.arange(flat.size), flat)
    is_piece = (places >= len(sizes.opening)) & (places < flat[windows] - 1)
    by_lot = np.lexsort((lots + is_piece, windows))
    return np.sort(by_lot[places < short.ravel()[windows]]), short


def _padded(states: np.ndarray, lengths: np.ndarray) -> Inputs:
    totals = lengths.sum(axis=(1, 2))
    padded = np.zeros((len(totals), totals.max(initial=1), states.shape[1]), np.float16)
    padded[np.arange(padded.shape[1]) < totals[:, None]] = states
    return {"states": padded, "window_lengths": lengths.astype(np.int32)}
