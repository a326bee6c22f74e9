"""Finding int64 keys in a sorted table with TFLite's builtin ops, which have no search."""

import numpy as np
import tensorflow as tf

_BLOCK = 1 << 16


def portable_search(table: np.ndarray, keys: tf.Tensor) -> tf.Tensor:
    """Each key's row, or 0 if it has none. The table starts with 0, and no key is negative.

    Keys would outweigh quantised weights, so each is stored as 16 bits within a block of keys.
    """
    bases, starts, sizes = np.unique(table - table % _BLOCK, return_index=True, return_counts=True)
    offsets = tf.constant((table % _BLOCK - _BLOCK // 2).astype(np.int16))
    bounds = tf.constant(np.append(starts, len(table)), tf.int32)
    base_table = tf.constant(bases)

    block = _bisect(base_table, keys, tf.zeros_like(keys, tf.int32), len(bases) - 1, len(bases))
    within = tf.minimum(keys - tf.gather(base_table, block), _BLOCK)
    wanted = tf.cast(within, tf.int32) - _BLOCK // 2
    first, last = tf.gather(bounds, block), tf.gather(bounds, block + 1) - 1
    rows = _bisect(offsets, wanted, first, last, int(sizes.max()))
    return tf.where(tf.cast(tf.gather(offsets, rows), tf.int32) == wanted, rows, 0)


def _bisect(
    table: tf.Tensor, wanted: tf.Tensor, first: tf.Tensor, last: tf.Tensor | int, longest: int
) -> tf.Tensor:
    """The last place from `first` to `last` whose value is at most `wanted`, or else `first`."""
    place = first
    for bit in reversed(range((longest - 1).bit_length())):
        further = tf.minimum(place + (1 << bit), last)
        place = tf.where(tf.cast(tf.gather(table, further), wanted.dtype) <= wanted, further, place)
    return place
