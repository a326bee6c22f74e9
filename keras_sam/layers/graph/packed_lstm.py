"""An LSTM over sequences without their padding.

The sequences are ranked by length and stored step by step, so that step `t` is one contiguous
block whose rows are a prefix of the rows of the step before.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import tensorflow as tf

from keras_sam.sums import sum_by_id

_ANY_MATRIX = tf.TensorShape([None, None])
_SCALAR = tf.TensorShape([])


class Packing(NamedTuple):
    sizes: tf.Tensor  # how many sequences reach each step
    forward_slots: tf.Tensor  # where each element is stored, when read from the start
    backward_slots: tf.Tensor  # and when read from the end


def pack(sequence_ids: tf.Tensor, lengths: tf.Tensor) -> Packing:
    """Lay out elements that are given in reading order, each with the id of its sequence."""
    ranks = tf.math.invert_permutation(tf.argsort(lengths, direction="DESCENDING"))
    steps = tf.range(tf.maximum(tf.reduce_max(lengths), 1))
    sizes = tf.reduce_sum(tf.cast(lengths > steps[:, None], tf.int32), axis=1)
    starts = tf.cumsum(sizes, exclusive=True)
    step = tf.range(tf.size(sequence_ids)) - tf.gather(
        tf.cumsum(lengths, exclusive=True), sequence_ids
    )
    step_from_end = tf.gather(lengths, sequence_ids) - 1 - step
    rank = tf.gather(ranks, sequence_ids)
    return Packing(sizes, tf.gather(starts, step) + rank, tf.gather(starts, step_from_end) + rank)


def packed_lstm(
    projected: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    sources: tf.Tensor,
    slots: tf.Tensor,
    sizes: tf.Tensor,
    training: bool,
) -> tf.Tensor:
    """The output for every element, in reading order.

    Element `i` has the input `projected[sources[i]]`, which already includes the input kernel and
    the bias: a word that occurs many times is multiplied once.
    """
    elements = tf.math.invert_permutation(slots)
    rows = tf.gather(sources, elements)
    if not training:
        return tf.gather(_forward(recurrent_kernel, projected, rows, sizes, keep=False)[0], slots)

    # The automatic gradient of a loop keeps every intermediate. This one keeps seven tensors.
    @tf.custom_gradient
    def run(projected: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, object]:
        outputs, kept = _forward_and_keep(kernel, projected, rows, sizes)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            gates, of_kernel = _backward(kernel, upstream, elements, sizes, kept)
            of_projected = sum_by_id(gates, rows, tf.shape(projected)[0])
            return tf.ensure_shape(of_projected, projected.shape), of_kernel

        return tf.gather(outputs, slots), gradient

    return run(projected, recurrent_kernel)


def _on_one_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """TensorFlow's usual executor hands a loop's small ops from core to core, out of the cache.

    `function` may call no other `tf.function`: with all threads waiting for one, training hangs.
    """

    @cache  # One for each size of kernel: a shared one would trace the size as unknown.
    def traced(units: int) -> Callable[..., Any]:
        attributes = {"_noinline": True}
        return tf.function(
            function, autograph=False, reduce_retracing=True, experimental_attributes=attributes
        )

    def call(kernel: tf.Tensor, *arguments: Any) -> Any:
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            return traced(kernel.shape[0])(kernel, *arguments)

    return call


@_on_one_thread
def _forward_and_keep(*arguments: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
    outputs, kept = _forward(*arguments, keep=True)
    return outputs, [array.flow for array in kept]


@tf.autograph.experimental.do_not_convert
def _forward(
    kernel: tf.Tensor, projected: tf.Tensor, rows: tf.Tensor, sizes: tf.Tensor, keep: bool
) -> tuple[tf.Tensor, list[tf.TensorArray]]:
    steps, units = tf.size(sizes), kernel.shape[0]
    starts = tf.cumsum(sizes, exclusive=True)

    def step(
        t: tf.Tensor, h: tf.Tensor, c: tf.Tensor, outputs: tf.TensorArray, kept: list
    ) -> tuple:
        size, start = sizes[t], starts[t]
        h, c = h[:size], c[:size]
        gates = tf.gather(projected, rows[start : start + size]) + tf.matmul(h, kernel)
        i, f, g, o = tf.split(gates, 4, axis=1)
        i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
        next_c = f * c + i * g
        squashed = tf.tanh(next_c)
        next_h = o * squashed
        values = (h, c, i, f, g, o, squashed) if keep else ()
        kept = [array.write(t, value) for array, value in zip(kept, values, strict=True)]
        return t + 1, next_h, next_c, outputs.write(t, next_h), kept

    zeros = tf.zeros([sizes[0], units], kernel.dtype)
    kept = [_blocks(steps, kernel.dtype) for _ in range(7 if keep else 0)]
    *_, outputs, kept = tf.while_loop(
        lambda t, *_: t < steps,
        step,
        (0, zeros, zeros, _blocks(steps, kernel.dtype), kept),
        shape_invariants=(_SCALAR, _ANY_MATRIX, _ANY_MATRIX, None, [None] * len(kept)),
    )
    return tf.reshape(outputs.concat(), [-1, units]), kept


@_on_one_thread
def _backward(
    kernel: tf.Tensor,
    upstream: tf.Tensor,
    elements: tf.Tensor,
    sizes: tf.Tensor,
    kept: list[tf.Tensor],
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradient at every slot's four gates, before their activations, and the kernel's."""
    steps, units = tf.size(sizes), kernel.shape[0]
    starts = tf.cumsum(sizes, exclusive=True)
    transposed = tf.transpose(kernel)
    arrays = [tf.TensorArray(kernel.dtype, flow=flow, infer_shape=False) for flow in kept]
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def step(
        t: tf.Tensor, dh: tf.Tensor, dc: tf.Tensor, blocks: tf.TensorArray, total: tf.Tensor
    ) -> tuple:
        size, start = sizes[t], starts[t]
        h, c, i, f, g, o, squashed = (array.read(t) for array in arrays)
        ended_here = tf.zeros([size - tf.shape(dh)[0], units], kernel.dtype)
        dh = tf.concat([dh, ended_here], 0) + tf.gather(upstream, elements[start : start + size])
        dc = tf.concat([dc, ended_here], 0) + through_tanh(y=squashed, dy=dh * o)
        gates = tf.concat(
            [
                through_sigmoid(y=i, dy=dc * g),
                through_sigmoid(y=f, dy=dc * c),
                through_tanh(y=g, dy=dc * i),
                through_sigmoid(y=o, dy=dh * squashed),
            ],
            axis=1,
        )
        total += tf.cast(tf.matmul(h, gates, transpose_a=True), tf.float32)
        return t - 1, tf.matmul(gates, transposed), dc * f, blocks.write(t, gates), total

    nothing = tf.zeros([0, units], kernel.dtype)
    *_, blocks, total = tf.while_loop(
        lambda t, *_: t >= 0,
        step,
        (steps - 1, nothing, nothing, _blocks(steps, kernel.dtype), tf.zeros(kernel.shape)),
        shape_invariants=(_SCALAR, _ANY_MATRIX, _ANY_MATRIX, None, kernel.shape),
    )
    return tf.reshape(blocks.concat(), [-1, 4 * units]), tf.cast(total, kernel.dtype)


def _blocks(count: tf.Tensor, dtype: tf.DType) -> tf.TensorArray:
    return tf.TensorArray(
        dtype, count, infer_shape=False, element_shape=_ANY_MATRIX, clear_after_read=False
    )
