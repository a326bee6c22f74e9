"""The word level of the hierarchy, with a pretrained transformer in place of the LSTM."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.layers.graph.chunks import Chunks, group_tokens
from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.sentence_encoder import SentenceVectors
from keras_sam.layers.word_attention import WordAttention

RESERVED_IDS = 2  # padding and the unknown word come before the backbone's own vocabulary
MARKERS = 2  # a chunk stands between a start and an end token


class _NotPortable(KerasSamError):
    _keras_call_info_injected = True  # or Keras buries the message among the call's arguments


def import_keras_hub() -> Any:
    try:
        import keras_hub
    except Exception as error:  # Beside too new a Keras, it fails in other ways than ImportError.
        raise KerasSamError(
            f"A pretrained encoder needs KerasHub, which cannot be imported ({error}). "
            'Install the extra keras-sam[pretrained]; in a clone, pip install ".[pretrained]"'
        ) from error
    return keras_hub


@register
class PretrainedEncoder(SentenceVectors):
    """One vector for each sentence: a KerasHub backbone over chunks, then `WordAttention`.

    It is called as `SentenceEncoder` is.

    Args:
        architecture: The serialised backbone, without weights.
        special_ids: The backbone's ids for `start`, `end` and `unknown`.
        chunk_tokens: The most tokens that the backbone reads at once.
        frozen: Leave the backbone's weights as they are.
    """

    def __init__(
        self,
        architecture: Mapping[str, Any],
        special_ids: Mapping[str, int],
        chunk_tokens: int,
        frozen: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        import_keras_hub()
        self.special_ids, self.chunk_tokens, self.frozen = dict(special_ids), chunk_tokens, frozen
        # On a CPU, drawing the backbone's dropout masks would take a large part of each step.
        config = {**architecture["config"], "dtype": self.dtype_policy.name, "dropout": 0.0}
        self.backbone = keras.saving.deserialize_keras_object({**architecture, "config": config})
        self.backbone.trainable = not frozen
        if unused := getattr(self.backbone, "pooled_dense", None):
            unused.trainable = False
        self.width = self.backbone.hidden_dim
        self.attention = WordAttention(dtype=self.dtype_policy, name="attention")
        self.supports_jit = False  # the shapes inside depend on the data
        # In training only: from token ids to whether their states are known, and those states.
        self.recall: Callable[[Any], tuple[Any, Any]] | None = None

    def build(self, input_shape: Shape) -> None:
        self.attention.build((None, None, self.width))

    def call(
        self, token_ids: Tensor, training: bool = False, return_attention_scores: bool = False
    ) -> Tensor:
        if current_form(training) is Form.PORTABLE:
            raise _NotPortable(
                "A model with a pretrained encoder cannot become TFLite: its loop over chunks of "
                "varying length is not made of TFLite's builtin ops. Export a SavedModel, or "
                "distil it into a small model with `keras-sam train --teacher DIR` and export that."
            )
        token_ids = tf.cast(token_ids, tf.int32)
        batch, sentences, _ = tf.unstack(tf.shape(token_ids))
        cells = tf.cast(tf.where(token_ids > 0), tf.int32)
        pooled, weights = self.attention.pool_segments(
            self._recalled(token_ids) if self.recall else self.states(token_ids, training),
            cells[:, 0] * sentences + cells[:, 1],
            batch * sentences,
        )
        pooled = tf.reshape(pooled, [batch, sentences, self.width])
        if return_attention_scores:
            return pooled, tf.scatter_nd(cells, weights, tf.shape(token_ids))
        return pooled

    def states(self, token_ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The backbone's output at every real token, in reading order."""
        chunks = Chunks.of(token_ids, self.chunk_tokens - MARKERS)
        tokens = group_tokens(with_gradient=training and not self.frozen)
        return chunks.map(self._read, self.width, self.compute_dtype, tokens)

    def _recalled(self, token_ids: tf.Tensor) -> tf.Tensor:
        known, states = tf.numpy_function(self.recall, [token_ids], [tf.bool, tf.float16])
        states = tf.cast(tf.reshape(states, [-1, self.width]), self.compute_dtype)
        return tf.cond(known, lambda: states, lambda: self.states(token_ids))

    def _read(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        special = self.special_ids
        ids = tf.where(ids < RESERVED_IDS, special["unknown"], ids - RESERVED_IDS)
        ids = tf.pad(ids, [[0, 0], [1, 1]], constant_values=special["start"])
        steps, ends = tf.range(tf.shape(ids)[1]), lengths[:, None] + 1
        inputs = {
            "token_ids": tf.where(steps < ends, ids, special["end"]),
            "padding_mask": tf.cast(steps <= ends, tf.int32),
            "segment_ids": tf.zeros_like(ids),
        }
        outputs = self.backbone({name: inputs[name] for name in self.backbone.input})
        return (outputs["sequence_output"] if isinstance(outputs, dict) else outputs)[:, 1:-1]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "architecture": keras.saving.serialize_keras_object(self.backbone),
            "special_ids": dict(self.special_ids),
            "chunk_tokens": self.chunk_tokens,
            "frozen": self.frozen,
        }
