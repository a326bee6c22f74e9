"""A pretrained sentence encoder as a layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Documents
from keras_sam.features.encoder.architecture import Architecture
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.keras_internals import set_mask
from keras_sam.layers.graph.forms import ON_TENSORFLOW, Form, current_form
from keras_sam.layers.masking import Shape, Tensor
from keras_sam.layers.parts import transformer
from keras_sam.layers.parts.windows import Windows, equal_windows, sums, window_tokens, within_share
from keras_sam.runtime.transformer import Transformer

_VECTORS = ("words", "sentences", "document", "blocks")
_OPTIONS = ("max_tokens", "last_tokens", "columns", "trainable_layers", "dropout", "revision")


# The class's own name is taken in stored models, by the layer that `older.keras_hub` migrates.
@keras.saving.register_keras_serializable(package="keras_sam", name="PretrainedTransformer")
class PretrainedEncoder(keras.layers.Layer):
    """Vectors for words, sentences and documents from a pretrained BERT. Make it by `from_preset`.

    It takes the `encoder_ids` of a `Preprocessor` with the same encoder, which are
    `(batch, sentences, pieces)` with 0 for padding, wherever that stands.

    | `vectors` | Shape | What it is |
    |---|---|---|
    | `"words"` | `(batch, sentences, pieces, width)` | Each piece in its context, with a mask |
    | `"sentences"` | `(batch, sentences, width)` | The mean of each sentence's, with a mask |
    | `"document"` | `(batch, document_width)` | As sentence-transformers'; zeros without text |
    | `"blocks"` | `(batch, blocks, width)` | The document's mean after each transformer block |

    Args:
        architecture: The checkpoint's sizes, prompt and pooling, which `from_preset` reads.
        vectors: One of the above, or a tuple of them for a tuple of outputs from one pass.
        max_tokens: The most pieces read of a document; the rest are masked. By default, what the
            encoder reads at once. More are read in windows of equal length.
        last_tokens: How many of `max_tokens` come from a longer document's end.
        trainable_layers: How many blocks learn, from the top. By default all, and the position
            vectors too. The word table never does.
        dropout: Share of each block's outputs to drop in training.
        columns: The number of text columns, to read each as a document of its own. Pass the
            `sentence_columns` input too, if there are several. `"document"` and `"blocks"` then
            have an axis of columns after the batch. By default the columns are read as one text.
        preset, revision: Where the weights came from.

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
        *,
        columns: int | None = None,
        preset: str | None = None,
        revision: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes = self.architecture = Architecture(**architecture)
        self.vectors = vectors if isinstance(vectors, str) else tuple(vectors)
        self.max_tokens = sizes.capacity if max_tokens is None else max_tokens
        self.last_tokens, self.columns = last_tokens, columns
        self.trainable_layers, self.dropout = trainable_layers, dropout
        self.preset, self.revision = preset, revision
        self._stored_preset = preset  # For a folder, this does not say where it lies.
        self.width, self.document_width = sizes.width, sizes.document_width
        self._check_options()
        shared = {"dropout": dropout, "dtype": self.dtype_policy}
        self.embedding = transformer.TransformerEmbedding(sizes, name="embedding", **shared)
        self.blocks = [
            transformer.TransformerBlock(sizes, name=f"b{i}", **shared) for i in range(sizes.depth)
        ]
        self.pooling = transformer.TransformerPooling(sizes, name="pooling", dtype=shared["dtype"])
        learning = trainable_layers if self.trainable else 0
        if learning is not None:
            for part in [self.embedding, *self.blocks[: max(sizes.depth - learning, 0)]]:
                part.trainable = False
        self.pooling.trainable = learning != 0 and "document" in self._kinds()
        self.supports_jit = not ON_TENSORFLOW  # There the shapes inside depend on the data.
        self.built = True

    @classmethod
    def from_preset(
        cls, preset: str | Path, depth: int | None = None, prompt: str | None = None, **options: Any
    ) -> Self:
        """The encoder of this name on Hugging Face, downloaded on first use, or in this folder.

        `depth` keeps only the first blocks. `prompt` replaces the text that the encoder's makers
        put before each document, such as E5's `"query: "`.
        """
        checkpoint = Checkpoint(preset)
        options |= {"preset": checkpoint.label, "revision": checkpoint.revision}
        layer = cls(checkpoint.architecture(depth, prompt), **options)
        layer.preset = checkpoint.name
        return layer._filled(checkpoint.weights(depth))

    def copy(self, depth: int | None = None, **options: Any) -> Self:
        """A new layer with the present weights of the first `depth` blocks, and these options."""
        config, blocks = self.get_config() | options, self.blocks[:depth]
        config["architecture"]["depth"] = len(blocks)
        layer = type(self).from_config(config)
        layer.preset = self.preset
        parts = [self.embedding, *blocks, self.pooling]
        return layer._filled(weight.numpy() for part in parts for weight in part.weights)

    def to_numpy(self) -> Transformer:
        """The same function in NumPy, with a copy of the present weights."""
        return Transformer.from_config(self.get_config(), self.get_weights())

    def unread(self, documents: Documents) -> np.ndarray:
        """How many pieces lie beyond `max_tokens`: `(rows, columns)`, or `(rows, 1)` if joined."""
        counts = documents.column_piece_counts if self.columns else documents.piece_counts[:, None]
        return np.maximum(counts - self.max_tokens, 0)

    def call(
        self, encoder_ids: Tensor, sentence_columns: Tensor | None = None, training: bool = False
    ) -> Any:
        is_read, ids, sources, windows = self.tokens(encoder_ids, sentence_columns)
        states, *window_sums = self.read(ids, windows.lengths, training, "blocks" in self._kinds())
        batch, sentences, pieces = ops.shape(encoder_ids)
        by_cell = [-1, self.columns] if self.columns else [-1]
        is_piece = ops.cast(ops.expand_dims(sources >= 0, 1), states.dtype)
        sources = ops.maximum(sources, 0)

        def vectors(kind: str) -> Tensor:
            if kind == "document":
                pooled = self.pooling(states, *windows[:2], count=windows.cell_count)
                return ops.reshape(pooled, [*by_cell, self.document_width])
            if kind == "blocks":
                means = transformer.block_means(window_sums, windows, self.architecture)
                means = ops.reshape(means, [*by_cell, len(self.blocks), self.width])
                return ops.cast(means, self.compute_dtype)
            if kind == "words":
                words = sums(states * is_piece, sources, batch * sentences * pieces)
                return _masked(words, [batch, sentences, pieces, self.width], is_read)
            owners, count = sources // pieces, batch * sentences
            sizes = ops.maximum(sums(is_piece, owners, count), 1)
            means = sums(states * is_piece, owners, count) / sizes
            return _masked(means, [batch, sentences, self.width], ops.any(is_read, axis=2))

        return self._for_each(vectors)

    def tokens(
        self, encoder_ids: Tensor, sentence_columns: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Windows]:
        """Which pieces are read, the results of `window_tokens`, and the windows."""
        self._check_columns(sentence_columns)
        limits = self.columns or 1, self.max_tokens, self.last_tokens
        is_read, pieces = within_share(encoder_ids, sentence_columns, *limits)
        _, sentences, longest = encoder_ids.shape
        most = None if ON_TENSORFLOW else min(self.max_tokens, sentences * longest)
        windows = equal_windows(pieces, most, self.architecture)
        ids, sources = window_tokens(encoder_ids, is_read, windows.lengths, most, self.architecture)
        return is_read, ids, sources, windows

    def read(
        self, ids: Tensor, lengths: Tensor, training: bool, summed: bool, depth: int | None = None
    ) -> list[Tensor]:
        """The results of `through_blocks`, for the first `depth`."""
        blocks = self.blocks[:depth]

        def whole(ids: Tensor, lengths: Tensor) -> list[Tensor]:
            states = self.embedding(ids, lengths, training=training)
            return transformer.through_blocks(blocks, states, lengths, training, summed)

        learns = training and self.trainable_weights
        if learns or not ON_TENSORFLOW or current_form() is Form.PORTABLE:
            return whole(ids, lengths)
        from keras_sam.layers.graph.window_groups import in_groups

        dtypes = [self.compute_dtype] + ["float32"] * len(blocks) * summed
        return in_groups(whole, ids, lengths, self.width, dtypes)

    def compute_mask(self, encoder_ids: Tensor, mask: Tensor | None = None) -> Any:
        """`call` gives its results their masks, which also depend on `sentence_columns`."""
        masks = {}
        if isinstance(encoder_ids, keras.KerasTensor):
            masks["words"] = keras.KerasTensor(encoder_ids.shape, "bool")
            masks["sentences"] = keras.KerasTensor(encoder_ids.shape[:2], "bool")
        return self._for_each(masks.get)

    def compute_output_shape(self, input_shape: Shape) -> Any:
        if len(input_shape) != 3:
            raise KerasSamError(
                'PretrainedEncoder takes a Preprocessor\'s "encoder_ids", which are '
                f"(batch, sentences, pieces). Received: {tuple(input_shape)}."
            )
        batch, sentences, pieces = input_shape
        by_cell = (batch, self.columns) if self.columns else (batch,)
        shapes = {
            "words": (batch, sentences, pieces, self.width),
            "sentences": (batch, sentences, self.width),
            "document": (*by_cell, self.document_width),
            "blocks": (*by_cell, len(self.blocks), self.width),
        }
        return self._for_each(shapes.get)

    def compute_output_spec(
        self, encoder_ids: Tensor, sentence_columns: Tensor | None = None, training: bool = False
    ) -> Any:
        self._check_columns(sentence_columns)
        shapes = self.compute_output_shape(encoder_ids.shape)
        return keras.tree.map_shape_structure(
            lambda shape: keras.KerasTensor(shape, self.compute_dtype), shapes
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "architecture": asdict(self.architecture),
            "vectors": self.vectors if isinstance(self.vectors, str) else list(self.vectors),
            "preset": self._stored_preset,
            **{name: getattr(self, name) for name in _OPTIONS},
        }

    def _filled(self, weights: Iterable[np.ndarray]) -> Self:
        for variable, value in zip(self.weights, weights, strict=True):
            variable.assign(value)
        return self

    def _kinds(self) -> Sequence[str]:
        return (self.vectors,) if isinstance(self.vectors, str) else self.vectors

    def _for_each(self, function: Callable[[str], Any]) -> Any:
        results = tuple(map(function, self._kinds()))
        return results[0] if isinstance(self.vectors, str) else results

    def _check_columns(self, sentence_columns: Tensor | None) -> None:
        if ((self.columns or 1) > 1) != (sentence_columns is not None):
            raise KerasSamError(
                "To read several text columns apart, give their number as `columns`, and call the "
                'layer with inputs["encoder_ids"] and inputs["sentence_columns"]. Received: '
                f"columns={self.columns} and {1 if sentence_columns is None else 2} of those."
            )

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
        if self.columns is not None and self.columns < 1:
            raise KerasSamError(f"`columns` must be at least 1, or None. Received: {self.columns}.")


def _masked(values: Tensor, shape: Sequence[Any], mask: Tensor) -> Tensor:
    values = ops.reshape(values, shape)
    set_mask(values, mask)
    return values
