"""Running a model so that it also gives its attention, without changing it."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

import keras
import tensorflow as tf

from keras_sam.keras_internals import logits_behind, run_with, set_mask
from keras_sam.layers import SelfInteractionAttention, SentenceEncoder, WordAttention
from keras_sam.runtime.names import (
    INTERACTION,
    LOGITS,
    PROBABILITIES,
    SENTENCE_ATTENTION,
    WORD_ATTENTION,
)

_SCORES = "return_attention_scores"


def probe(model: keras.Model, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The probabilities and, of a functional model, the first attention of each kind."""
    if not is_functional(model):
        return _with_logits(model(dict(inputs)))
    found: dict[str, tf.Tensor] = {}

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        kind = _attention_kind(layer, args[0]) if args else None
        if kind is None or kwargs.get(_SCORES):
            return layer(*args, **kwargs)
        if isinstance(layer, SentenceEncoder):
            output, scores = _each_sentence_once(layer, args[0])
        else:
            output, scores = layer(*args, **kwargs | {_SCORES: True})
        found.setdefault(kind, scores)
        return output

    return _with_logits(keras.tree.flatten(run_with(model, inputs, call))[0]) | found


def is_functional(model: keras.Model) -> bool:
    return isinstance(model, keras.Function)


def _with_logits(probabilities: tf.Tensor) -> dict[str, tf.Tensor]:
    logits = logits_behind(probabilities)
    return {PROBABILITIES: probabilities} | ({} if logits is None else {LOGITS: logits})


def _attention_kind(layer: Any, first_input: tf.Tensor) -> str | None:
    if isinstance(layer, SelfInteractionAttention):
        return INTERACTION
    if isinstance(layer, WordAttention):
        return WORD_ATTENTION if first_input.shape.rank == 4 else SENTENCE_ATTENTION
    encodes = isinstance(layer, SentenceEncoder) or layer.name == "sentence_encoder"
    return WORD_ATTENTION if encodes and _SCORES in signature(layer.call).parameters else None


def _each_sentence_once(encoder: keras.Layer, token_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Copies of a document that each lack one word share nearly all of their sentences.

    This holds only for an encoder that reads each sentence alone, as a pretrained one does not.
    """
    batch, sentences, words = tf.unstack(tf.shape(token_ids))
    rows = tf.reshape(token_ids, [batch * sentences, words])
    distinct, places = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    distinct = tf.ensure_shape(distinct, [None, None])[:, None]
    vectors, scores = (
        tf.gather(each[:, 0], tf.reshape(places, [batch, sentences]))
        for each in encoder(distinct, return_attention_scores=True)
    )
    set_mask(vectors, encoder.compute_mask(token_ids))
    return vectors, scores
