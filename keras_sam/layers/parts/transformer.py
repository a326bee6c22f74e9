"""The parts of a BERT, on the flat run of tokens that `windows` lays out."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_sam.features.encoder.architecture import Architecture
from keras_sam.layers.graph.forms import ON_TENSORFLOW, Form, current_form
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.windows import Windows, sums, take, token_places

_MASKED = -1e4


class _Part(keras.layers.Layer):
    """Its weights start empty, since a checkpoint or a saved model fills them."""

    def __init__(self, sizes: Architecture, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, self.dropout = sizes, dropout
        self.seeds = keras.random.SeedGenerator() if dropout else None
        self.built = True

    def _pair(self, name: str, *shape: int) -> tuple[keras.Variable, keras.Variable]:
        return (
            self.add_weight(shape=shape, initializer="zeros", name=f"{name}_kernel"),
            self.add_weight(shape=shape[-1:], initializer="zeros", name=f"{name}_bias"),
        )

    def _normalised(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        x = x - ops.mean(x, axis=1, keepdims=True)
        x = x * ops.rsqrt(ops.mean(ops.square(x), axis=1, keepdims=True) + self.sizes.epsilon)
        return ops.cast(x, self.compute_dtype) * scale.value + bias.value

    def _dropped(self, x: Tensor, training: bool) -> Tensor:
        if training and self.trainable and self.dropout:
            return keras.random.dropout(x, self.dropout, seed=self.seeds)
        return x


class TransformerEmbedding(_Part):
    """Ids `(tokens,)` and window lengths to `(tokens, width)`. The word table is never trained."""

    def __init__(self, sizes: Architecture, **kwargs: Any) -> None:
        super().__init__(sizes, **kwargs)
        width = sizes.table_width or sizes.width
        self.positions = self.add_weight((sizes.window, width), "zeros", name="places")
        self.norm = self._pair("norm", width)
        self.project = self._pair("project", width, sizes.width) if sizes.table_width else None
        self.table = self.add_weight(
            shape=(sizes.vocabulary_size, width),
            initializer="zeros",
            dtype=sizes.table_dtype,
            trainable=False,
            autocast=False,
            name="table",
        )

    def call(self, ids: Tensor, lengths: Tensor, training: bool = False) -> Tensor:
        table = self.table.value
        if current_form() is Form.PORTABLE:  # The converter cannot look up float16.
            table = ops.cast(table, "float32")
        words = ops.cast(_rows(table, ids), self.compute_dtype)
        # By a product, so that the gradient is dense and any optimizer adds it up rightly.
        places = ops.one_hot(token_places(ids, lengths)[1], self.sizes.window, dtype=words.dtype)
        x = self._normalised(words + ops.matmul(places, self.positions), *self.norm)
        x = self._dropped(x, training)
        return _dense(x, *self.project) if self.project else x


class TransformerBlock(_Part):
    """States `(tokens, width)` and window lengths to new states. Only attention sees padding."""

    def __init__(self, sizes: Architecture, **kwargs: Any) -> None:
        super().__init__(sizes, **kwargs)
        width, inner_width = sizes.width, sizes.inner_width
        self.query_key_value = self._pair("query_key_value", width, 3 * width)
        self.merge = self._pair("merge", width, width)
        self.first_norm = self._pair("first_norm", width)
        self.widen = self._pair("widen", width, inner_width)
        self.narrow = self._pair("narrow", inner_width, width)
        self.second_norm = self._pair("second_norm", width)
        if sizes.reach:
            shape = (2 * sizes.reach + 1, sizes.heads)
            self.by_distance = self.add_weight(shape, "zeros", trainable=False, name="by_distance")

    def call(self, x: Tensor, lengths: Tensor, training: bool = False) -> Tensor:
        attended = _dense(self._attend(_dense(x, *self.query_key_value), lengths), *self.merge)
        x = self._normalised(x + self._dropped(attended, training), *self.first_norm)
        fed = _dense(self._gelu(_dense(x, *self.widen)), *self.narrow)
        return self._normalised(x + self._dropped(fed, training), *self.second_norm)

    def _attend(self, projected: Tensor, lengths: Tensor) -> Tensor:
        width = self.sizes.width
        if not ON_TENSORFLOW:
            grid = ops.reshape(projected, [lengths.shape[0], -1, 3 * width])
            return ops.reshape(self._attend_on_grid(grid, lengths), [-1, width])
        import tensorflow as tf

        cells = tf.stack(token_places(projected, lengths), axis=1)
        shape = [tf.size(lengths), tf.maximum(tf.reduce_max(lengths), 0), 3 * width]
        mixed = self._attend_on_grid(tf.scatter_nd(cells, projected, shape), lengths)
        return tf.gather_nd(mixed, cells)

    def _attend_on_grid(self, grid: Tensor, lengths: Tensor) -> Tensor:
        (windows, longest, _), width, heads = ops.shape(grid), self.sizes.width, self.sizes.heads
        grid = ops.reshape(grid, [windows, longest, 3 * heads, width // heads])
        queries, keys, values = ops.split(ops.transpose(grid, [0, 2, 1, 3]), 3, axis=1)
        places = ops.arange(longest, dtype="int32")
        padding = places >= ops.reshape(lengths, [-1, 1, 1, 1])
        scores = ops.matmul(queries * (width // heads) ** -0.5, ops.transpose(keys, [0, 1, 3, 2]))
        if reach := self.sizes.reach:
            distances = ops.clip(
                ops.expand_dims(places, 0) - ops.expand_dims(places, 1), -reach, reach
            )
            scores += ops.transpose(take(self.by_distance.value, distances + reach), [2, 0, 1])
        weights = ops.softmax(scores + ops.cast(padding, scores.dtype) * _MASKED)
        mixed = ops.transpose(ops.matmul(weights, values), [0, 2, 1, 3])
        return ops.reshape(mixed, [windows, longest, width])

    def _gelu(self, x: Tensor) -> Tensor:
        """Spelt so that TFLite's converter knows it, which it does not know TensorFlow's own."""
        if self.sizes.approximate_gelu:
            return ops.gelu(x, approximate=True)
        return x * 0.5 * (1 + ops.erf(x * 0.5**0.5))


class TransformerPooling(_Part):
    """The last states to a vector for each cell, as sentence-transformers does. Zeros for none."""

    def __init__(self, sizes: Architecture, **kwargs: Any) -> None:
        super().__init__(sizes, **kwargs)
        widths = [sizes.width * len(sizes.poolings), *(width for width, _ in sizes.dense)]
        self.dense = [self._pair(f"dense{i}", *widths[i : i + 2]) for i in range(len(sizes.dense))]

    def call(self, states: Tensor, lengths: Tensor, cells: Tensor, *, count: Any) -> Tensor:
        sizes, (owners, places) = self.sizes, token_places(states, lengths)
        states, cells, ends = (
            ops.cast(states, "float32"),
            take(cells, owners),
            take(lengths, owners),
        )
        pooled = (ends > sizes.markers) & (places >= sizes.first_pooled) & (places < ends)

        def weighing(pooling: str) -> Tensor:
            weights = ops.cast(pooled, "int32") * (places + 1 if pooling == "weighted" else 1)
            if pooling in ("first", "last"):
                chosen = sizes.first_pooled if pooling == "first" else ends - 1
                weights *= ops.cast(ops.equal(places, chosen), "int32")
            return ops.expand_dims(ops.cast(weights, "float32"), 1)

        has_text = ops.minimum(sums(weighing("mean"), cells, count), 1.0)
        parts = []
        for pooling in sizes.poolings:
            weights = weighing(pooling)
            if pooling == "max":
                largest = ops.segment_max(states + (1 - weights) * _MASKED, cells, count)
                parts.append(ops.maximum(ops.reshape(largest, [-1, sizes.width]), _MASKED))
            else:
                total = ops.maximum(sums(weights, cells, count), 1.0)
                total = ops.sqrt(total) if pooling == "root" else total
                parts.append(sums(states * weights, cells, count) / total)
        x = ops.cast(ops.concatenate(parts, axis=1) * has_text, self.compute_dtype)
        for (_, activation), pair in zip(sizes.dense, self.dense, strict=True):
            x = keras.activations.get(activation)(_dense(x, *pair))
        x = ops.cast(x, "float32") * has_text
        if sizes.unit_length:
            x = x * ops.rsqrt(ops.maximum(ops.sum(ops.square(x), axis=1, keepdims=True), 1e-6))
        return ops.cast(x, self.compute_dtype)


def through_blocks(
    blocks: Sequence[TransformerBlock],
    states: Tensor,
    lengths: Tensor,
    training: bool,
    summed: bool,
) -> list[Tensor]:
    """The last states, and if `summed`, each window's sum of the states after each block."""
    outputs = []
    for block in blocks:
        states = block(states, lengths, training=training)
        if summed:
            owners, places = token_places(states, lengths)
            real = ops.expand_dims(ops.cast(places < take(lengths, owners), "float32"), 1)
            outputs.append(sums(ops.cast(states, "float32") * real, owners, ops.shape(lengths)[0]))
    return [states, *outputs]


def block_means(window_sums: Sequence[Tensor], windows: Windows, sizes: Architecture) -> Tensor:
    """`(cells, blocks, width)`, from the sums of `through_blocks`."""
    lengths = ops.expand_dims(ops.cast(windows.lengths, "float32"), 1)
    has_text = ops.cast(lengths > sizes.markers, "float32")
    total, tokens = (
        sums(each * has_text, windows.cells, windows.cell_count)
        for each in (ops.concatenate(list(window_sums), axis=1), lengths)
    )
    return ops.reshape(total / ops.maximum(tokens, 1.0), [-1, len(window_sums), sizes.width])


def _rows(table: Tensor, ids: Tensor) -> Tensor:
    if not ON_TENSORFLOW:
        return take(table, ids)
    import tensorflow as tf

    return tf.gather(table, ids)  # Keras's own would copy the table out of its variable.


def _dense(x: Tensor, kernel: keras.Variable, bias: keras.Variable) -> Tensor:
    return ops.add(ops.matmul(x, kernel), bias)
