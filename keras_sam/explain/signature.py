"""The `explain` signature of a SavedModel."""

import tensorflow as tf

from keras_sam.explain.deletion import Deletion
from keras_sam.explain.graph_engine import GraphEngine
from keras_sam.features.tokenizer import CONTINUATION
from keras_sam.runtime.predictor import Predictor


def explain_signature(predictor: Predictor, columns: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Each row's words in their normal form, and the weights for its predicted class."""
    inputs = predictor.preprocessor(columns)
    vectorizer = predictor.preprocessor.vectorizer
    cells = [vectorizer.ragged(columns[name])[1] for name in predictor.schema.text]
    tokens = tf.concat(cells, axis=1).to_tensor(shape=tf.shape(inputs["token_ids"]))
    real = opens_word = inputs["token_ids"] > 0
    if vectorizer.tokenizer.wordpiece:
        pieces = tf.strings.regex_replace(tokens, f"^{CONTINUATION}(.)", r"\1")
        tokens, opens_word = pieces, real & tf.equal(pieces, tokens)
    word_numbers = tf.where(real, _count_through(opens_word) - 1, -1)

    numbers = {"token_ids": word_numbers}
    if predictor.preprocessor.pieces:
        align, ids = predictor.preprocessor.graph_pieces.align, inputs["encoder_ids"]
        places = tf.concat([align(columns[name])[1] for name in predictor.schema.text], axis=1)
        words = tf.gather(word_numbers, places.to_tensor(shape=tf.shape(ids)), batch_dims=2)
        numbers["encoder_ids"] = tf.where(ids > 0, words, -1)

    weights = Deletion(predictor, GraphEngine(predictor))(inputs, numbers)
    outputs = {
        "words": _joined(tokens, word_numbers, tf.shape(weights.words)),
        "word_weights": weights.words,
    }
    if count := len(predictor.schema.numeric):  # The dates follow them.
        of_numbers = weights.columns["numeric"][:, :count]
        outputs["numeric_weights"] = tf.ensure_shape(of_numbers, [None, count])
    return outputs


def _count_through(marks: tf.Tensor) -> tf.Tensor:
    """How many marks each document has up to and including each cell, in reading order."""
    marks = tf.cast(marks, tf.int32)
    earlier_sentences = tf.cumsum(tf.reduce_sum(marks, axis=2), axis=1, exclusive=True)
    return earlier_sentences[:, :, None] + tf.cumsum(marks, axis=2)


def _joined(tokens: tf.Tensor, word_numbers: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    real = word_numbers >= 0
    places = word_numbers + shape[1] * tf.range(shape[0])[:, None, None]
    words = tf.strings.unsorted_segment_join(tokens[real], places[real], shape[0] * shape[1])
    return tf.reshape(words, shape)
