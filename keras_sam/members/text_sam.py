"""TextSAM's three variants and its two baselines, each with the other columns beside it."""

from abc import abstractmethod

import keras

from keras_sam.layers import (
    PretrainedEncoder,
    SelfInteractionAttention,
    SentenceEncoder,
    WordAttention,
)
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.sequence_encoder import SequenceEncoder
from keras_sam.layers.parts.word_dropout import WordDropout
from keras_sam.layers.parts.word_reader import WordReader
from keras_sam.training.member import Branch
from keras_sam.training.network import Network
from keras_sam.training.plan import ENCODER, NGRAMS
from keras_sam.training.spec import Inputs, ModelSpec, as_embedding

_SIDE_UNITS = 64
_PIECES_READ, _TUNED_BLOCKS = {"quick": 126, "normal": 508, "best": 2032}, 3


class _Recurrent(Network):
    """Words to a document vector, and that with the other columns to logits."""

    @abstractmethod
    def document(self, spec: ModelSpec, inputs: Inputs) -> Tensor: ...

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        settings, parts = spec.settings, [self.document(spec, inputs)]
        if count := len(spec.numeric_columns):
            projected = spec.numeric_projection()(spec.numbers(inputs))
            if settings.combine == "average":
                # An average of many unit vectors is too faint to compete with the text.
                projected = keras.layers.Rescaling(count, name="numeric_gain")(projected)
            parts.append(keras.layers.Dense(_SIDE_UNITS, "relu", name="numeric_hidden")(projected))
        if "categories" in inputs:
            categories = spec.category_embedding(_SIDE_UNITS, "category_embedding")
            parts.append(categories(inputs["categories"]))
        features = embedding = as_embedding(parts, "text_sam_embedding")
        if settings.dropout:
            features = keras.layers.Dropout(settings.dropout, name="document_dropout")(features)
        head = spec.head("logits")
        return Branch(head(features), embedding, head)

    def embedding_width(self, spec: ModelSpec) -> int:
        width = 2 * spec.settings.units
        if spec.word_encoder and not spec.settings.sentence_lstm:
            return 0  # It is the encoder's, and there is no other member to match.
        sides = bool(spec.numeric_columns) + bool(spec.preprocessor.schema.categorical)
        return width + sides * _SIDE_UNITS


class TextRnn(_Recurrent):
    name = "TextRNN"

    def document(self, spec: ModelSpec, inputs: Inputs) -> Tensor:
        return _read_words(spec, inputs, SequenceEncoder, "sequence_encoder")


class TextHan(_Recurrent):
    name = "TextHAN"

    def document(self, spec: ModelSpec, inputs: Inputs) -> Tensor:
        return WordAttention(name="sentence_attention")(_sentences(spec, inputs))


class TextSam(_Recurrent):
    name = "TextSAM"

    def __init__(self, aggregation: str) -> None:
        self.aggregation = aggregation

    def first_weight(self, spec: ModelSpec) -> float:
        return float(not {NGRAMS, ENCODER}.intersection(spec.plan.members))

    def document(self, spec: ModelSpec, inputs: Inputs) -> Tensor:
        interaction = SelfInteractionAttention(
            self.aggregation, scale=spec.settings.scale, name="self_interaction"
        )
        return interaction(_sentences(spec, inputs))


def _sentences(spec: ModelSpec, inputs: Inputs) -> Tensor:
    settings = spec.settings
    if spec.word_encoder:
        sentences = WordAttention(name="word_attention")(_pretrained_words(spec, inputs))
    else:
        sentences = _read_words(spec, inputs, SentenceEncoder, "sentence_encoder")
    if settings.dropout:
        sentences = keras.layers.Dropout(settings.dropout, name="sentence_dropout")(sentences)
    if settings.sentence_lstm:
        lstm = BiLSTM(settings.units, name="sentence_lstm")
        sentences = lstm(sentences)
        _initialise(spec, lstm)
    return sentences


def _pretrained_words(spec: ModelSpec, inputs: Inputs) -> Tensor:
    """Each text column is read by itself, at its start and its end."""
    settings, pieces = spec.settings, _PIECES_READ[spec.settings.effort]
    tuned = None if settings.effort == "best" else _TUNED_BLOCKS
    encoder = PretrainedEncoder.from_preset(
        str(spec.word_encoder),
        vectors="words",
        columns=len(spec.preprocessor.schema.text),
        max_tokens=pieces,
        last_tokens=pieces // 4,
        trainable_layers=0 if settings.freeze_encoder else tuned,
        name="pretrained_encoder",
    )
    return encoder(inputs["encoder_ids"], inputs.get("sentence_columns"))


def _read_words(spec: ModelSpec, inputs: Inputs, kind: type[WordReader], name: str) -> Tensor:
    settings, token_ids = spec.settings, inputs["token_ids"]
    if settings.word_dropout:
        token_ids = WordDropout(settings.word_dropout, name="word_dropout")(token_ids)
    encoder = kind(*spec.table_shape, settings.units, dropout=settings.dropout, name=name)
    encoded = encoder(token_ids)
    spec.initialise(encoder.embedding)
    _initialise(spec, encoder.lstm)
    return encoded


def _initialise(spec: ModelSpec, lstm: BiLSTM) -> None:
    """The paper starts every kernel by Xavier's rule, where Keras makes these orthogonal."""
    if spec.settings.paper:
        for direction in (lstm.forward_lstm, lstm.backward_lstm):
            kernel = direction.cell.recurrent_kernel
            kernel.assign(keras.initializers.GlorotUniform()(kernel.shape))
