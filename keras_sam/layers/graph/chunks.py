"""Whole sentences packed into chunks that a transformer can read."""

from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from keras_sam.layers.graph.forms import tracing_for_gpu


def group_tokens(with_gradient: bool) -> int:
    """How many tokens to read at once."""
    if tracing_for_gpu():
        return 16_384  # A GPU computes padding sooner than it launches another group's kernels.
    # Small groups stay in a CPU's cache, but each one costs a gradient as large as the weights.
    return 2048 if with_gradient else 512


class Chunks(NamedTuple):
    """The real tokens of a batch in reading order, and how many of them each chunk takes."""

    ids: tf.Tensor
    lengths: tf.Tensor

    @classmethod
    def of(cls, token_ids: tf.Tensor, capacity: int) -> Self:
        """Cut each document of `(batch, sentences, words)` into chunks of similar length.

        The document is divided into equal windows, and a sentence joins the one that it starts in.
        The windows leave room for the longest sentence to hang over.
        """
        real = token_ids > 0
        lengths = tf.reduce_sum(tf.cast(real, tf.int64), axis=2)
        totals = tf.maximum(tf.reduce_sum(lengths, axis=1, keepdims=True), 1)
        window = tf.maximum(capacity + 1 - tf.reduce_max(lengths, axis=1, keepdims=True), 1)
        counts = tf.where(totals > capacity, -(-totals // window), tf.ones_like(totals))
        chunk = tf.cumsum(lengths, axis=1, exclusive=True) * counts // totals
        chunk += tf.cumsum(counts, exclusive=True)
        cells = tf.where(real)
        sizes = tf.unique_with_counts(tf.gather_nd(chunk, cells[:, :2])).count
        return cls(tf.gather_nd(token_ids, cells), sizes)

    def map(
        self, read: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], width: int, dtype: str, tokens: int
    ) -> tf.Tensor:
        """A vector for each token, from `read(ids, lengths)` on padded groups of chunks.

        A group holds about `tokens`, in chunks of nearly one length, so little of it is padding.
        """
        starts = tf.cumsum(self.lengths, exclusive=True)
        order = tf.argsort(self.lengths, direction="DESCENDING", stable=True)

        def next_group(done: tf.Tensor, places: tf.Tensor, vectors: tf.TensorArray) -> tuple:
            longest = tf.gather(self.lengths, order[done])
            group = order[done : done + tf.maximum(tokens // longest, 1)]
            lengths = tf.gather(self.lengths, group)
            real = tf.sequence_mask(lengths, longest)
            grid = tf.where(real, tf.gather(starts, group)[:, None] + tf.range(longest), 0)
            cells = tf.reshape(tf.where(tf.reshape(real, [-1])), [-1])
            states = tf.reshape(read(tf.gather(self.ids, grid), lengths), [-1, width])
            return (
                done + tf.size(group),
                tf.concat([places, tf.gather(tf.reshape(grid, [-1]), cells)], 0),
                vectors.write(vectors.size(), tf.gather_nd(states, cells[:, None])),
            )

        parts = tf.TensorArray(
            dtype, 0, dynamic_size=True, infer_shape=False, element_shape=(None, width)
        )
        _, places, parts = tf.while_loop(
            lambda done, *_: done < tf.size(order),
            next_group,
            (0, tf.zeros([0], tf.int32), parts.write(0, tf.zeros([0, width], dtype))),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape(None)),
            parallel_iterations=1,
        )
        return tf.gather_nd(parts.concat(), tf.math.invert_permutation(places)[:, None])
