"""Which pieces of a row a transformer reads, and in which windows.

A cell is what is read by itself: one text column of a row, or all of them joined. Tokens lie in
one flat run, window after window. On TensorFlow it has no padding. The other back ends need
shapes that do not depend on the data, so there each cell and each window has the most room.
"""

from typing import NamedTuple

from keras import ops

from keras_sam.features.encoder.architecture import Architecture
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Tensor


class Windows(NamedTuple):
    lengths: Tensor  # in tokens, with the markers
    cells: Tensor  # of each window
    cell_count: Tensor


def spread(sizes: Tensor, room: int | None) -> tuple[Tensor, Tensor]:
    """Each item's owner and its place there, where owners have these sizes and that much room."""
    if not ON_TENSORFLOW:
        assert room is not None
        items = ops.arange(sizes.shape[0] * room, dtype="int32")
        return items // room, items % room
    import tensorflow as tf

    real = tf.range(tf.maximum(tf.reduce_max(sizes), 0)) < tf.expand_dims(sizes, 1)
    owners, places = tf.unstack(tf.cast(tf.where(real), tf.int32), axis=1)
    return owners, places


def token_places(tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's window and its place there."""
    return spread(lengths, None if ON_TENSORFLOW else tokens.shape[0] // lengths.shape[0])


def within_share(
    encoder_ids: Tensor, sentence_columns: Tensor | None, columns: int, most: int, last: int
) -> tuple[Tensor, Tensor]:
    """Which pieces are read, and how many of each cell: `most`, of which `last` are its last."""
    real = ops.cast(encoder_ids > 0, "int32")
    sizes = ops.sum(real, axis=2, keepdims=True)
    own = ops.ones_like(sizes)
    if columns > 1:
        marks = ops.expand_dims(ops.cast(sentence_columns, "int32"), 2)
        own = ops.cast(ops.equal(marks, ops.arange(columns, dtype="int32")), "int32")
    totals = ops.sum(own * sizes, axis=1, keepdims=True)
    before = ops.sum(ops.cumsum(own * sizes, axis=1) * own, axis=2, keepdims=True) - sizes
    through, total = before + ops.cumsum(real, axis=2), ops.sum(totals * own, axis=2, keepdims=True)
    is_read = (real > 0) & ((through <= most - last) | (through > total - last))
    return is_read, ops.reshape(ops.minimum(totals, most), [-1])


def equal_windows(pieces: Tensor, most: int | None, sizes: Architecture) -> Windows:
    """For cells of so many pieces. Each has at least one, so that no tensor is ever empty."""
    counts = ops.maximum(pieces - 1, 0) // sizes.capacity + 1
    cells, index = spread(counts, most and -(-most // sizes.capacity))
    total, count = take(pieces, cells), take(counts, cells)
    lengths = (index + 1) * total // count - index * total // count
    lengths *= ops.cast(index < count, lengths.dtype)
    return Windows(lengths + sizes.markers, cells, ops.shape(pieces)[0])


def window_tokens(
    encoder_ids: Tensor, is_read: Tensor, lengths: Tensor, most: int | None, sizes: Architecture
) -> tuple[Tensor, Tensor]:
    """Each token's id, and its place in the flattened `encoder_ids`, which is -1 for a marker."""
    flat = ops.reshape(ops.cast(is_read, "int32"), [-1])
    everywhere = ops.cumsum(ops.ones_like(flat)) - 1
    read = ops.segment_sum(everywhere * flat, (ops.cumsum(flat) - 1) * flat, ops.shape(flat)[0])

    owners, places = spread(lengths, most and min(most, sizes.capacity) + sizes.markers)
    counts, places = lengths - sizes.markers, places - len(sizes.opening)
    is_piece = (places >= 0) & (places < take(counts, owners))
    turns = (take(ops.cumsum(counts) - counts, owners) + places) * ops.cast(is_piece, "int32")
    sources = take(read, turns)
    markers = ops.convert_to_tensor([*sizes.opening, sizes.end_id], "int32")
    markers = take(markers, ops.minimum(places, 0) + len(sizes.opening))
    pieces = take(ops.reshape(ops.cast(encoder_ids, "int32"), [-1]), sources)
    return ops.where(is_piece, pieces, markers), ops.where(is_piece, sources, -1)


def take(values: Tensor, indices: Tensor) -> Tensor:
    return ops.take(values, indices, axis=0)


def sums(values: Tensor, owners: Tensor, count: Tensor) -> Tensor:
    """Of the rows of `values` that each of `count` owners has."""
    return ops.reshape(ops.segment_sum(values, owners, count), [-1, values.shape[1]])
