"""TextSAM's three variants and its two baselines, each with the other columns beside it."""

import keras

from keras_sam.layers import SelfInteractionAttention, SentenceEncoder, WordAttention
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.sequence_encoder import SequenceEncoder
from keras_sam.layers.parts.word_dropout import WordDropout
from keras_sam.layers.parts.word_reader import WordReader
from keras_sam.models.blueprint import Blueprint, Inputs, as_embedding

_SIDE_UNITS = 64


def text_rnn(blueprint: Blueprint) -> keras.Model:
    inputs = blueprint.preprocessor.make_inputs()
    document = _read_words(blueprint, inputs, SequenceEncoder, "sequence_encoder")
    return blueprint.model(inputs, [_fused_logits(blueprint, inputs, document)], "text_rnn")


def text_han(blueprint: Blueprint) -> keras.Model:
    return _hierarchy(blueprint, WordAttention(name="sentence_attention"), "text_han")


def text_sam_ave(blueprint: Blueprint) -> keras.Model:
    return _hierarchy(blueprint, self_interaction(blueprint, "average"), "text_sam_ave")


def text_sam_max(blueprint: Blueprint) -> keras.Model:
    return _hierarchy(blueprint, self_interaction(blueprint, "max"), "text_sam_max")


def text_sam_att(blueprint: Blueprint) -> keras.Model:
    return _hierarchy(blueprint, self_interaction(blueprint, "attention"), "text_sam_att")


def self_interaction(blueprint: Blueprint, aggregation: str) -> SelfInteractionAttention:
    return SelfInteractionAttention(
        aggregation, scale=blueprint.settings.scale, name="self_interaction"
    )


def hierarchical_logits(blueprint: Blueprint, inputs: Inputs, pooling: keras.Layer) -> Tensor:
    """Words to sentences, sentences to a document by `pooling`, and the document to classes."""
    settings = blueprint.settings
    sentences = _read_words(blueprint, inputs, SentenceEncoder, "sentence_encoder")
    if settings.dropout:
        sentences = keras.layers.Dropout(settings.dropout, name="sentence_dropout")(sentences)
    if settings.sentence_lstm:
        sentences = BiLSTM(settings.units, name="sentence_lstm")(sentences)
    return _fused_logits(blueprint, inputs, pooling(sentences))


def _hierarchy(blueprint: Blueprint, pooling: keras.Layer, name: str) -> keras.Model:
    inputs = blueprint.preprocessor.make_inputs()
    return blueprint.model(inputs, [hierarchical_logits(blueprint, inputs, pooling)], name)


def _read_words(blueprint: Blueprint, inputs: Inputs, kind: type[WordReader], name: str) -> Tensor:
    settings, token_ids = blueprint.settings, inputs["token_ids"]
    if settings.word_dropout:
        token_ids = WordDropout(settings.word_dropout, name="word_dropout")(token_ids)
    if blueprint.encoder:
        return blueprint.encoder.layer(settings)(token_ids)
    encoder = kind(*blueprint.table_shape, settings.units, dropout=settings.dropout, name=name)
    encoded = encoder(token_ids)
    blueprint.initialise(encoder.embedding)
    return encoded


def _fused_logits(blueprint: Blueprint, inputs: Inputs, document: Tensor) -> Tensor:
    parts = [document]
    if count := len(blueprint.numeric_columns):
        projected = blueprint.projected_numbers(inputs)
        if blueprint.settings.combine == "average":
            # An average of many unit vectors is too faint to compete with the text.
            projected = keras.layers.Rescaling(count, name="numeric_gain")(projected)
        parts.append(keras.layers.Dense(_SIDE_UNITS, "relu", name="numeric_hidden")(projected))
    if "categories" in inputs:
        parts.append(blueprint.embedded_categories(inputs, _SIDE_UNITS, "category_embedding"))
    features = as_embedding(parts)
    if rate := blueprint.settings.dropout:
        features = keras.layers.Dropout(rate, name="document_dropout")(features)
    return blueprint.logits(features)
