"""A linear model over TF-IDF, computed from token ids inside the graph."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from keras_sam.features.ngrams import NgramCoding, NgramTable
from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.graph.ngrams import ngram_keys
from keras_sam.layers.graph.portable_search import portable_search
from keras_sam.layers.masking import Shape, Tensor, register


@register
class NgramLinear(keras.layers.Layer):
    """Sublinear, L2-normalised TF-IDF times a kernel, plus a bias.

    Row 0 of the table stands for every n-gram that is not in it, and has no weight.

    Shapes: `(batch, sentences, words)`, and optionally each sentence's column, to `(batch, units)`.
    """

    def __init__(
        self,
        units: int,
        rows: int,
        vocabulary_size: int,
        order: int,
        marked_columns: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.rows = units, rows
        self.coding = NgramCoding(vocabulary_size, order, tuple(marked_columns))
        self.supports_jit = False
        fixed = {"initializer": "zeros", "trainable": False}
        self.keys = self.add_weight(shape=(rows,), dtype="int64", name="keys", **fixed)
        self.idf = self.add_weight(shape=(rows,), name="idf", **fixed)
        self.kernel = self.add_weight(shape=(rows, units), initializer="zeros", name="kernel")
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        self.built = True

    @classmethod
    def over(cls, table: NgramTable, units: int, **kwargs: Any) -> Self:
        coding = table.coding
        marked = coding.marked_columns if (table.keys >= coding.span).any() else ()
        layer = cls(
            units, len(table.keys) + 1, coding.vocabulary_size, coding.order, marked, **kwargs
        )
        layer.keys.assign(table.tf_idf.keys)
        layer.idf.assign(table.tf_idf.idf)
        return layer

    def call(self, token_ids: Tensor, sentence_columns: Tensor | None = None) -> Tensor:
        documents, rows, values = self.tf_idf(token_ids, sentence_columns)
        # Each row is gathered once, so that its gradient has no repeats.
        distinct, index = tf.unique(rows)
        terms = tf.gather(tf.gather(self.kernel.value, distinct), index) * tf.expand_dims(values, 1)
        return tf.math.unsorted_segment_sum(terms, documents, tf.shape(token_ids)[0]) + self.bias

    def tf_idf(
        self, token_ids: Tensor, sentence_columns: Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The sparse matrix as each entry's document, table row and value."""
        documents, keys = ngram_keys(self.coding, token_ids, sentence_columns)
        pairs = tf.cast(documents, tf.int64) * self.rows + tf.cast(self._find(keys), tf.int64)
        distinct, index = tf.unique(pairs)
        place = tf.math.unsorted_segment_max(tf.range(tf.size(index)), index, tf.size(distinct))
        documents = tf.gather(documents, place)
        rows = tf.cast(distinct - tf.cast(documents, tf.int64) * self.rows, tf.int32)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(index, tf.float32), index, tf.size(rows))
        values = (1 + tf.math.log(counts)) * tf.gather(self.idf.value, rows)
        squares = tf.math.unsorted_segment_sum(values * values, documents, tf.shape(token_ids)[0])
        return documents, rows, values * tf.gather(tf.math.rsqrt(squares + 1e-12), documents)

    def _find(self, keys: tf.Tensor) -> tf.Tensor:
        distinct, index = tf.unique(keys)
        if current_form() is Form.PORTABLE:
            with tf.init_scope():
                stored = self.keys.numpy()
            return tf.gather(portable_search(stored, distinct), index)
        table = tf.convert_to_tensor(self.keys.value)
        rows = tf.searchsorted(table, distinct, side="right") - 1
        return tf.gather(tf.where(tf.gather(table, rows) == distinct, rows, 0), index)

    def compute_output_shape(self, token_ids_shape: Shape) -> Shape:
        return (token_ids_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "rows": self.rows,
            "vocabulary_size": self.coding.vocabulary_size,
            "order": self.coding.order,
            "marked_columns": list(self.coding.marked_columns),
        }
