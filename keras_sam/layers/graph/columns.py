"""The twins of `NumericScaler.__call__` and of the look-up of categories, in core ops."""

import numpy as np
import tensorflow as tf

from keras_sam.cells import WHOLE_NUMBER
from keras_sam.features.numeric_scaler import LARGEST_RAW, NumericScaler

_SPACES = "[" + "".join(filter(str.isspace, map(chr, range(0x3001)))) + "]+"


def scaled_numbers(scaler: NumericScaler, raw: tf.Tensor) -> dict[str, tf.Tensor]:
    """`raw` is float32, `(batch, columns)`."""
    present = tf.abs(raw) <= np.finfo(np.float32).max  # false for NaN too
    values = tf.where(present, raw, 0.0)
    if scaler.logarithm:
        origin, unit, mean, deviation = scaler.constants
        values = (values - origin) / unit
        logarithms = tf.math.log(1 + tf.minimum(tf.abs(values), LARGEST_RAW))
        values = (tf.where(values < 0, -logarithms, logarithms) - mean) / deviation
    return {
        "numeric": tf.where(present, tf.clip_by_value(values, -scaler.bound, scaler.bound), 0.0),
        "numeric_missing": 1 - tf.cast(present, tf.float32),
    }


def category_spelling(cells: tf.Tensor, folds: tf.lookup.StaticHashTable | None) -> tf.Tensor:
    """The twin of `cells.category_of`, but for NFC, which core TensorFlow lacks. Then the folds."""
    cells = tf.strings.regex_replace(cells, f"^{_SPACES}|{_SPACES}$", "")
    cells = tf.strings.regex_replace(cells, f"^{WHOLE_NUMBER.pattern}$", r"\1")
    if folds is None:
        return cells
    characters = tf.strings.unicode_split(cells, "UTF-8")
    folded = folds.lookup(characters.values)
    folded = tf.where(folded == "", characters.values, folded)
    return tf.strings.unsorted_segment_join(folded, characters.value_rowids(), tf.size(cells))


def fold_table(folds: dict[str, str]) -> tf.lookup.StaticHashTable:
    with tf.init_scope():
        entries = tf.lookup.KeyValueTensorInitializer(list(folds), list(folds.values()))
        return tf.lookup.StaticHashTable(entries, default_value="")


def category_table(ids: dict[str, int]) -> tf.lookup.StaticHashTable:
    with tf.init_scope():
        entries = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()))
        return tf.lookup.StaticHashTable(entries, default_value=0)
