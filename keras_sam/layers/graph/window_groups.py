"""A transformer's windows in groups of nearly one length, which bounds memory and padding."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_sam.layers.graph.forms import tracing_for_gpu
from keras_sam.layers.graph.tokenizer import ranges

_TOKENS_ON_CPU = 512  # They stay in its cache.
_TOKENS_ON_GPU = 16_384  # It computes padding sooner than it launches another group's kernels.


def in_groups(
    read: Callable[[tf.Tensor, tf.Tensor], Sequence[tf.Tensor]],
    tokens: tf.Tensor,
    lengths: tf.Tensor,
    width: int,
    dtypes: Sequence[str],
) -> list[tf.Tensor]:
    """What `read(tokens, lengths)` gives: a row for each token, then rows for each window."""
    most = _TOKENS_ON_GPU if tracing_for_gpu() else _TOKENS_ON_CPU
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    starts, lengths = (
        tf.gather(tf.cumsum(lengths, exclusive=True), order),
        tf.gather(lengths, order),
    )

    def next_group(done: tf.Tensor, *arrays: tf.TensorArray) -> tuple[Any, ...]:
        end = done + tf.maximum(most // lengths[done], 1)
        group = tf.gather(tokens, ranges(starts[done:end], lengths[done:end])[0])
        results = zip(arrays, read(group, lengths[done:end]), strict=True)
        return end, *(array.write(array.size(), result) for array, result in results)

    arrays = [
        tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=(None, width))
        for dtype in dtypes
    ]
    _, *arrays = tf.while_loop(
        lambda done, *_: done < tf.size(order), next_group, (0, *arrays), parallel_iterations=1
    )
    places = [ranges(starts, lengths)[0]] + [order] * (len(arrays) - 1)
    return [
        tf.ensure_shape(
            tf.math.unsorted_segment_sum(array.concat(), to, tf.size(to)), [None, width]
        )
        for array, to in zip(arrays, places, strict=True)
    ]
