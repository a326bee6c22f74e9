"""A pretrained sentence encoder as a layer."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.layers.graph.chunks import group_tokens
from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.graph.tokenizer import places_of, ranges
from keras_sam.layers.masking import Shape, Tensor
from keras_sam.layers.parts.transformer import TransformerBlock, TransformerEmbedding, cells_of
from keras_sam.runtime.transformer import MARKERS, Architecture, Transformer

_VECTORS = ("words", "sentences", "document", "blocks")


class Windows(NamedTuple):
    """What the transformer reads: each window's pieces between a start and an end token."""

    ids: Tensor
    lengths: Tensor
    documents: Tensor  # of each window
    cells: Tensor  # each token's place in the flattened `encoder_ids`; -1 for a start or an end


# The class's own name belongs to the KerasHub layer that earlier models hold.
@keras.saving.register_keras_serializable(package="keras_sam", name="PretrainedTransformer")
class PretrainedEncoder(keras.layers.Layer):
    """Vectors for words, sentences and documents from a pretrained BERT. Make it by `from_preset`.

    It takes the `encoder_ids` of a `Preprocessor` with the same encoder, which are
    `(batch, sentences, pieces)` with 0 for padding, wherever that stands.

    | `vectors` | Shape | What it is |
    |---|---|---|
    | `"words"` | `(batch, sentences, pieces, width)` | Each piece in its context, with a mask |
    | `"sentences"` | `(batch, sentences, width)` | The mean of each sentence's, with a mask |
    | `"document"` | `(batch, width)` | Pooled as sentence-transformers does; zeros without text |
    | `"blocks"` | `(batch, blocks, width)` | The document's mean after each transformer block |

    Args:
        architecture: The checkpoint's sizes and pooling, which `from_preset` reads.
        vectors: One of the above, or a tuple of them for a tuple of outputs from one pass.
        max_tokens: The most pieces read of a document; the rest are masked. By default, what the
            encoder reads at once. More are read in windows of equal length.
        last_tokens: How many of `max_tokens` come from a longer document's end.
        trainable_layers: How many blocks learn, from the top. By default all, and the position
            vectors too. The word table never does.
        dropout: Share of each block's outputs to drop in training.

    Example:
        name = "sentence-transformers/all-MiniLM-L6-v2"
        preprocessor = Preprocessor(text="text", encoder=name)
        preprocessor.adapt(frame)
        inputs = preprocessor.make_inputs()
        encoder = PretrainedEncoder.from_preset(name, vectors="words", trainable_layers=2)
        document = SelfInteractionAttention()(WordAttention()(encoder(inputs["encoder_ids"])))
        model = keras.Model(inputs, keras.layers.Dense(5, "softmax")(document))
    """

    def __init__(
        self,
        architecture: dict[str, Any],
        vectors: str | Sequence[str] = "sentences",
        max_tokens: int | None = None,
        last_tokens: int = 0,
        trainable_layers: int | None = None,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes = self.architecture = Architecture(**architecture)
        self.vectors = vectors if isinstance(vectors, str) else tuple(vectors)
        self.max_tokens = sizes.window - MARKERS if max_tokens is None else max_tokens
        self.last_tokens, self.trainable_layers = last_tokens, trainable_layers
        self.width, self.dropout = sizes.width, dropout
        self._check_options()
        shared = {"epsilon": sizes.epsilon, "dropout": dropout, "dtype": self.dtype_policy}
        self.embedding = TransformerEmbedding(
            sizes.vocabulary_size, sizes.window, sizes.width, name="embedding", **shared
        )
        self.blocks = [
            TransformerBlock(sizes.width, sizes.heads, sizes.inner_width, name=f"b{i}", **shared)
            for i in range(sizes.depth)
        ]
        learning = trainable_layers if self.trainable else 0
        if learning is not None:
            for part in [self.embedding, *self.blocks[: max(sizes.depth - learning, 0)]]:
                part.trainable = False
        self.supports_jit = False  # the shapes inside depend on the data
        self.built = True

    @classmethod
    def from_preset(cls, preset: str | Path, **options: Any) -> Self:
        """The encoder of this name on Hugging Face, downloaded on first use, or in this folder."""
        checkpoint = Checkpoint(preset)
        layer = cls(checkpoint.architecture(), **options)
        for variable, value in zip(layer.weights, checkpoint.weights(), strict=True):
            variable.assign(value)
        return layer

    def to_numpy(self) -> Transformer:
        """The same function in NumPy, with a copy of the present weights."""
        return Transformer.from_config(self.get_config(), self.get_weights())

    def call(self, encoder_ids: Tensor, training: bool = False) -> Any:
        windows = self.windows(encoder_ids)
        learns = training and self.trainable_weights
        whole = learns or current_form(training) is Form.PORTABLE
        read = self._read if whole else self._read_in_groups
        states, sums = read(windows.ids, windows.lengths, training)
        batch, sentences, pieces = tf.unstack(tf.shape(encoder_ids))
        is_piece = tf.cast(tf.expand_dims(windows.cells >= 0, 1), states.dtype)
        cells = tf.maximum(windows.cells, 0)

        def vectors(kind: str) -> Tensor:
            if kind in ("document", "blocks"):
                return self._pooled(kind, windows, states, sums, batch)
            if kind == "words":
                words = _sums(states * is_piece, cells, batch * sentences * pieces)
                return tf.reshape(words, [batch, sentences, pieces, self.width])
            rows, count = cells // pieces, batch * sentences
            sizes = tf.maximum(_sums(is_piece, rows, count), 1)
            means = _sums(states * is_piece, rows, count) / sizes
            return tf.reshape(means, [batch, sentences, self.width])

        return self._for_each(vectors)

    def windows(self, encoder_ids: Tensor) -> Windows:
        """Each document has at least one, so that no tensor inside is ever empty."""
        sizes, is_read = self.architecture, tf.cast(self._is_read(encoder_ids), tf.int32)
        totals = tf.reduce_sum(is_read, axis=[1, 2])
        counts = tf.maximum(totals - 1, 0) // (sizes.window - MARKERS) + 1
        documents, index = tf.unstack(cells_of(counts), axis=1)
        totals, counts = tf.gather(totals, documents), tf.gather(counts, documents)
        lengths = (index + 1) * totals // counts - index * totals // counts + MARKERS

        owners, place = tf.unstack(cells_of(lengths), axis=1)
        starts, ends = place == 0, place == tf.gather(lengths, owners) - 1
        cells = places_of(tf.concat([[1], tf.reshape(is_read, [-1]), [1]], 0) > 0) - 1
        cells = tf.gather(cells, tf.range(tf.size(owners)) - MARKERS * owners)
        cells = tf.where(starts | ends, -1, cells)
        ids = tf.gather(tf.reshape(tf.cast(encoder_ids, tf.int32), [-1]), tf.maximum(cells, 0))
        ids = tf.where(starts, sizes.start_id, tf.where(ends, sizes.end_id, ids))
        return Windows(ids, lengths, documents, cells)

    def _is_read(self, encoder_ids: Tensor) -> Tensor:
        real = tf.cast(encoder_ids > 0, tf.int32)
        sizes = tf.reduce_sum(real, axis=2, keepdims=True)
        before = tf.cumsum(sizes, axis=1, exclusive=True) + tf.cumsum(real, axis=2, exclusive=True)
        total = tf.reduce_sum(sizes, axis=1, keepdims=True)
        near_start = before < self.max_tokens - self.last_tokens
        return (real > 0) & (near_start | (before >= total - self.last_tokens))

    def _read(self, ids: Tensor, lengths: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """The last block's states, and each window's sum of them after the blocks asked for."""
        states, sums = self.embedding(ids, lengths, training=training), []
        for block in self.blocks:
            states = block(states, lengths, training=training)
            if "blocks" in self._kinds() or block is self.blocks[-1]:
                sums.append(_sums(states, cells_of(lengths)[:, 0], tf.size(lengths)))
        return states, tf.concat(sums, axis=1)

    def _read_in_groups(self, ids: Tensor, lengths: Tensor, training: bool) -> tuple[Tensor, ...]:
        """Windows of nearly one length at a time, which bounds memory and leaves no padding."""
        starts, tokens = tf.cumsum(lengths, exclusive=True), group_tokens(with_gradient=False)
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        starts, lengths = tf.gather(starts, order), tf.gather(lengths, order)

        def next_group(done: Tensor, *arrays: tf.TensorArray) -> tuple[Any, ...]:
            end = done + tf.maximum(tokens // lengths[done], 1)
            group = tf.gather(ids, ranges(starts[done:end], lengths[done:end])[0])
            results = zip(arrays, self._read(group, lengths[done:end], training), strict=True)
            return end, *(array.write(array.size(), result) for array, result in results)

        dtype, summed = self.compute_dtype, len(self.blocks) if "blocks" in self._kinds() else 1
        arrays = [
            tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=(None, width))
            for width in (self.width, summed * self.width)
        ]
        _, states, sums = tf.while_loop(
            lambda done, *_: done < tf.size(order), next_group, (0, *arrays), parallel_iterations=1
        )
        places = ranges(starts, lengths)[0]
        return _sums(states.concat(), places, tf.size(ids)), _sums(
            sums.concat(), order, tf.size(order)
        )

    def _pooled(self, kind: str, windows: Windows, states: Any, sums: Any, batch: Any) -> Tensor:
        sizes = tf.cast(tf.expand_dims(windows.lengths, 1), sums.dtype)
        has_text = tf.cast(sizes > MARKERS, sums.dtype)
        if kind == "document" and self.architecture.pooling == "first":
            owners, place = tf.unstack(cells_of(windows.lengths), axis=1)
            is_first = tf.cast(tf.expand_dims(place == 0, 1), states.dtype)
            sums, sizes = _sums(states * is_first, owners, tf.size(sizes)), tf.ones_like(sizes)
        elif kind == "document":
            sums = sums[:, -self.width :]
        means = _sums(sums * has_text, windows.documents, batch)
        means /= _sums(sizes, windows.documents, batch)
        if kind == "blocks":
            return tf.reshape(means, [batch, len(self.blocks), self.width])
        if self.architecture.unit_length:
            squares = tf.reduce_sum(tf.square(means), axis=1, keepdims=True)
            means *= tf.math.rsqrt(tf.maximum(squares, 1e-6))
        return tf.reshape(means, [batch, self.width])

    def compute_mask(self, encoder_ids: Tensor, mask: Tensor | None = None) -> Any:
        if isinstance(encoder_ids, keras.KerasTensor):
            shape = encoder_ids.shape
            masks = {"words": keras.KerasTensor(shape, "bool")}
            masks["sentences"] = keras.KerasTensor(shape[:2], "bool")
        else:
            masks = {"words": self._is_read(encoder_ids)}
            masks["sentences"] = tf.reduce_any(masks["words"], axis=2)
        return self._for_each(masks.get)

    def compute_output_shape(self, input_shape: Shape) -> Any:
        if len(input_shape) != 3:
            raise KerasSamError(
                'PretrainedEncoder takes a Preprocessor\'s "encoder_ids", which are '
                f"(batch, sentences, pieces). Received: {tuple(input_shape)}."
            )
        batch, sentences, pieces = input_shape
        inner = {"words": (sentences, pieces), "sentences": (sentences,), "document": ()}
        inner["blocks"] = (len(self.blocks),)
        return self._for_each(lambda kind: (batch, *inner[kind], self.width))

    def get_config(self) -> dict[str, Any]:
        names = ("vectors", "max_tokens", "last_tokens", "trainable_layers", "dropout")
        options = {name: getattr(self, name) for name in names}
        options["vectors"] = self.vectors if isinstance(self.vectors, str) else list(self.vectors)
        return {**super().get_config(), "architecture": asdict(self.architecture), **options}

    def _kinds(self) -> Sequence[str]:
        return (self.vectors,) if isinstance(self.vectors, str) else self.vectors

    def _for_each(self, function: Any) -> Any:
        results = tuple(map(function, self._kinds()))
        return results[0] if isinstance(self.vectors, str) else results

    def _check_options(self) -> None:
        if not self._kinds() or set(self._kinds()) - set(_VECTORS):
            raise KerasSamError(f"`vectors` must be among {_VECTORS}. Received: {self.vectors!r}.")
        if self.max_tokens < 1 or not 0 <= self.last_tokens <= self.max_tokens:
            raise KerasSamError(
                "`max_tokens` must be at least 1, and `last_tokens` from 0 up to it. "
                f"Received: {self.max_tokens} and {self.last_tokens}."
            )
        if (self.trainable_layers or 0) < 0 or not 0 <= self.dropout < 1:
            raise KerasSamError(
                "`trainable_layers` must be at least 0, and `dropout` from 0 to below 1. "
                f"Received: {self.trainable_layers} and {self.dropout}."
            )


def _sums(values: Tensor, owners: Tensor, count: Tensor) -> Tensor:
    sums = tf.math.unsorted_segment_sum(values, owners, count)
    return tf.ensure_shape(sums, [None, values.shape[1]])
