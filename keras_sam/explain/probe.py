"""Running a model so that it also gives its attention, without changing it."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from keras_sam.layers import SelfInteractionAttention, SentenceEncoder, WordAttention

PROBABILITIES = "probabilities"
WORD_ATTENTION = "word_attention"  # (batch, sentences, words)
SENTENCE_ATTENTION = "sentence_attention"  # (batch, sentences)
INTERACTION = "interaction"  # (batch, sentences, sentences)


def probe(model: keras.Model, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The probabilities and, of a functional model, the first attention of each kind."""
    if not hasattr(model, "_run_through_graph"):
        return {PROBABILITIES: model(dict(inputs))}
    found: dict[str, tf.Tensor] = {}

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if not args or kwargs.get("return_attention_scores"):
            return layer(*args, **kwargs)
        if isinstance(layer, SentenceEncoder):
            kind, (output, scores) = WORD_ATTENTION, _each_sentence_once(layer, args[0])
        elif isinstance(layer, WordAttention | SelfInteractionAttention):
            output, scores = layer(*args, **kwargs | {"return_attention_scores": True})
            pooled = WORD_ATTENTION if scores.shape.rank == 3 else SENTENCE_ATTENTION
            kind = pooled if isinstance(layer, WordAttention) else INTERACTION
        else:
            return layer(*args, **kwargs)
        found.setdefault(kind, scores)
        return output

    # `clone_model` is the public way in, but it cannot give a shared layer a second output.
    outputs = model._run_through_graph(model._standardize_inputs(dict(inputs)), call_fn=call)
    return {PROBABILITIES: keras.tree.flatten(outputs)[0], **found}


def _each_sentence_once(encoder: keras.Layer, token_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Copies of a document that each lack one word share nearly all of their sentences."""
    batch, sentences, words = tf.unstack(tf.shape(token_ids))
    rows = tf.reshape(token_ids, [batch * sentences, words])
    distinct, places = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    distinct = tf.ensure_shape(distinct, [None, None])[:, None]
    vectors, scores = (
        tf.gather(each[:, 0], tf.reshape(places, [batch, sentences]))
        for each in encoder(distinct, return_attention_scores=True)
    )
    vectors._keras_mask = encoder.compute_mask(token_ids)
    return vectors, scores
