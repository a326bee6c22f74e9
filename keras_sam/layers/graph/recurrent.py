"""What the recurrent layers and the mean word vector do on TensorFlow: no work on padding."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import tensorflow as tf

from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.graph.packed_lstm import pack, packed_lstm
from keras_sam.layers.graph.portable_lstm import portable_lstm
from keras_sam.sums import sum_runs

Halves = list[tf.Tensor]  # forward and backward; kept apart, each has a core to itself


class _RealSteps(NamedTuple):
    """The true cells of a `(rows, steps)` mask, in reading order. Gaps are allowed."""

    positions: tf.Tensor  # (cells, 2)
    rows: tf.Tensor  # (cells,)
    lengths: tf.Tensor  # (rows,)

    @classmethod
    def of(cls, mask: tf.Tensor) -> Self:
        positions = tf.cast(tf.where(mask), tf.int32)
        return cls(positions, positions[:, 0], tf.reduce_sum(tf.cast(mask, tf.int32), axis=1))


def bi_lstm(layer: Any, x: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
    if current_form(training) is Form.PORTABLE:
        return _portable(layer, x, mask)
    real = _RealSteps.of(mask)
    inputs = tf.gather_nd(x, real.positions)
    halves = _on_real_steps(layer, inputs, tf.range(tf.size(real.rows)), real, training)
    shape = [tf.shape(x)[0], tf.shape(x)[1], 2 * layer.units]
    return tf.scatter_nd(real.positions, tf.concat(halves, axis=1), shape)


def sentence_vectors(layer: Any, token_ids: tf.Tensor, training: bool) -> tuple[tf.Tensor, ...]:
    """A `SentenceEncoder`'s vectors and scores."""
    batch, sentences, words = tf.unstack(tf.shape(token_ids))
    ids = tf.reshape(tf.cast(token_ids, tf.int32), [batch * sentences, words])
    if current_form(training) is Form.PORTABLE:
        h = _portable(layer.lstm, layer.embedding(ids), ids > 0)
        pooled, scores = layer.attention(h, mask=ids > 0, return_attention_scores=True)
    else:
        halves, real = _read(layer, ids, training)
        pooled, weights = _attend(layer.attention, halves, real.rows, batch * sentences)
        scores = tf.scatter_nd(real.positions, weights, tf.shape(ids))
    return (
        tf.reshape(pooled, [batch, sentences, layer.width]),
        tf.reshape(scores, [batch, sentences, words]),
    )


def last_states(layer: Any, token_ids: tf.Tensor, training: bool) -> tf.Tensor:
    """A `SequenceEncoder`'s output."""
    batch, sentences, words = tf.unstack(tf.shape(token_ids))
    ids = tf.reshape(tf.cast(token_ids, tf.int32), [batch, sentences * words])
    if current_form(training) is Form.PORTABLE:
        return _portable(layer.lstm, layer.embedding(ids), ids > 0, every_step=False)
    halves, real = _read(layer, ids, training)
    # Row 0 answers for empty documents.
    forward, backward = (tf.pad(half, [[1, 0], [0, 0]]) for half in halves)
    ends = tf.cumsum(real.lengths)
    has_words = tf.sign(real.lengths)
    last = tf.gather(forward, ends * has_words)
    first = tf.gather(backward, (ends - real.lengths + 1) * has_words)
    return tf.concat([last, first], axis=1)


def mean_vector(layer: Any, token_ids: tf.Tensor) -> tf.Tensor:
    batch = tf.shape(token_ids)[0]
    # A column of padding always counts, with no weight, so that no tensor is ever empty.
    ids = tf.pad(tf.reshape(tf.cast(token_ids, tf.int32), [batch, -1]), [[0, 0], [1, 0]])
    cells = tf.cast(tf.where((ids > 1) | (tf.range(tf.shape(ids)[1]) < 1)), tf.int32)
    words, rows = tf.gather_nd(ids, cells), cells[:, 0]
    vectors, sources = _distinct_vectors(layer, words)
    weights = tf.expand_dims(tf.cast(words > 1, vectors.dtype), 1)
    total = tf.math.unsorted_segment_sum(tf.gather(vectors, sources) * weights, rows, batch)
    return total / tf.maximum(tf.math.unsorted_segment_sum(weights, rows, batch), 1)


def look_up(embedding: Any, token_ids: tf.Tensor) -> tf.Tensor:
    # Gathering from the variable itself, not from a read of it, avoids copying the table.
    return tf.cast(tf.gather(embedding.table.value, token_ids), embedding.compute_dtype)


def _distinct_vectors(embedding: Any, token_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The vector of each distinct id in a flat list, and each token's index among them.

    Repeated rows in a gradient would inflate Adam's step and defeat clipping.
    """
    distinct, sources = tf.unique(token_ids)
    return look_up(embedding, distinct), sources


def _read(reader: Any, ids: tf.Tensor, training: bool) -> tuple[Halves, _RealSteps]:
    """The BiLSTM's output at every real token of `(rows, steps)` ids."""
    real = _RealSteps.of(ids > 0)
    vectors, sources = _distinct_vectors(reader.embedding, tf.gather_nd(ids, real.positions))
    if training and reader.dropout.rate:
        vectors = _dropped(reader.dropout, vectors)
    return _on_real_steps(reader.lstm, vectors, sources, real, training), real


def _dropped(dropout: Any, x: tf.Tensor) -> tf.Tensor:
    """Dropout at the nearest rate in 256ths: random bytes cost a quarter of random floats."""
    level, seed = min(round(256 * dropout.rate), 255), dropout.seed_generator.next()
    words = tf.random.stateless_uniform(
        [tf.size(x) // 4 + 1], tf.cast(seed, tf.int64), None, None, tf.int32
    )
    draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[: tf.size(x)], tf.shape(x))
    return x * (tf.cast(draws >= level, x.dtype) * (256 / (256 - level)))


def _attend(
    attention: Any, halves: Halves, rows: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`WordAttention.pool_segments` of the joined halves, for sorted `rows`."""
    kernel, bias, context = _values(
        (attention.kernel, attention.bias, attention.context), halves[0].dtype
    )
    first, second = map(tf.matmul, halves, tf.split(kernel, 2))
    relevance = tf.matmul(tf.tanh(tf.nn.bias_add(first + second, bias)), context)
    peaks = tf.math.segment_max(tf.stop_gradient(relevance), rows)
    weights = tf.exp(relevance - tf.gather(peaks, rows))
    weights /= tf.gather(tf.math.segment_sum(weights, rows), rows)
    pooled = [sum_runs(half * weights, rows, count) for half in halves]
    return tf.concat(pooled, axis=1), tf.squeeze(weights, 1)


def _on_real_steps(
    lstm: Any, inputs: tf.Tensor, sources: tf.Tensor, real: _RealSteps, training: bool
) -> Halves:
    """Each `(cells, units)`, where cell `i` reads `inputs[sources[i]]`."""
    if current_form(training) is Form.STOCK:
        both = _through_stock_layers(lstm, tf.gather(inputs, sources), real, training)
        return tf.split(both, 2, axis=1)
    packing = pack(real.rows, real.lengths)
    slots = (packing.forward_slots, packing.backward_slots)
    # Two independent loops, which TensorFlow runs side by side.
    return [
        packed_lstm(projected, kernel, sources, own_slots, packing.sizes, bool(training))
        for (projected, kernel), own_slots in zip(_project(lstm, inputs), slots, strict=True)
    ]


def _portable(lstm: Any, x: tf.Tensor, mask: tf.Tensor, every_step: bool = True) -> tf.Tensor:
    """`(rows, steps, d)` to `(rows, steps, 2 * units)`, or to the last states."""
    shape = [tf.shape(x)[0], tf.shape(x)[1], 4 * lstm.units]
    directions = _project(lstm, tf.reshape(x, [-1, x.shape[-1]]))
    halves = [
        portable_lstm(tf.reshape(projected, shape), kernel, mask, reverse, every_step)
        for (projected, kernel), reverse in zip(directions, (False, True), strict=True)
    ]
    return tf.concat(halves, axis=-1)


def _project(lstm: Any, inputs: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """For each direction, the inputs' share of the gates and the recurrent kernel."""
    directions = []
    for cell in (lstm.forward_lstm.cell, lstm.backward_lstm.cell):
        weights = cell.kernel, cell.recurrent_kernel, cell.bias
        kernel, recurrent_kernel, bias = _values(weights, inputs.dtype)
        directions.append((tf.nn.bias_add(tf.matmul(inputs, kernel), bias), recurrent_kernel))
    return directions


def _values(weights: Iterable[Any], dtype: tf.DType) -> list[tf.Tensor]:
    return [tf.cast(tf.convert_to_tensor(weight.value), dtype) for weight in weights]


def _through_stock_layers(
    lstm: Any, inputs: tf.Tensor, real: _RealSteps, training: bool
) -> tf.Tensor:
    # cuDNN takes only right-padded rows with at least one step, and at least one such row.
    lengths = tf.pad(tf.boolean_mask(real.lengths, real.lengths > 0), [[0, 1]])
    cells = tf.cast(tf.where(tf.sequence_mask(lengths)), tf.int32)
    mask = tf.sequence_mask(tf.maximum(lengths, 1))
    grid = tf.scatter_nd(cells, inputs, [*tf.unstack(tf.shape(mask)), inputs.shape[-1]])
    mask = tf.reshape(mask, tf.shape(grid)[:2])  # the loop needs their static shapes alike
    return tf.gather_nd(lstm.both_ways(grid, mask, training), cells)
