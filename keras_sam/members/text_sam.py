"""TextSAM's three variants and its two baselines, each with the other columns beside it."""

from abc import abstractmethod
from collections.abc import Sequence

import keras

from keras_sam.layers import SelfInteractionAttention, SentenceEncoder, WordAttention
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.sequence_encoder import SequenceEncoder
from keras_sam.layers.parts.word_dropout import WordDropout
from keras_sam.layers.parts.word_reader import WordReader
from keras_sam.training.member import Branch, FittedMember, Member
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec, as_embedding

_SIDE_UNITS = 64


class _Recurrent(Member):
    """Words to a document vector, and that with the other columns to logits."""

    @abstractmethod
    def document(self, spec: ModelSpec, token_ids: Tensor) -> Tensor: ...

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        settings, token_ids = spec.settings, inputs["token_ids"]
        if settings.word_dropout:
            token_ids = WordDropout(settings.word_dropout, name="word_dropout")(token_ids)
        parts = [self.document(spec, token_ids)]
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
        if spec.encoder and not spec.settings.sentence_lstm:
            width = spec.encoder.architecture["config"]["hidden_dim"]
        sides = bool(spec.numeric_columns) + bool(spec.preprocessor.schema.categorical)
        return width + sides * _SIDE_UNITS


class TextRnn(_Recurrent):
    name = "TextRNN"

    def document(self, spec: ModelSpec, token_ids: Tensor) -> Tensor:
        return _read_words(spec, token_ids, SequenceEncoder, "sequence_encoder")


class TextHan(_Recurrent):
    name = "TextHAN"

    def document(self, spec: ModelSpec, token_ids: Tensor) -> Tensor:
        return WordAttention(name="sentence_attention")(_sentences(spec, token_ids))


class TextSam(_Recurrent):
    name = "TextSAM"

    def __init__(self, aggregation: str) -> None:
        self.aggregation = aggregation

    def reason_to_skip(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> str | None:
        return run.spec.plan.skipped.text_sam

    def document(self, spec: ModelSpec, token_ids: Tensor) -> Tensor:
        interaction = SelfInteractionAttention(
            self.aggregation, scale=spec.settings.scale, name="self_interaction"
        )
        return interaction(_sentences(spec, token_ids))


def _sentences(spec: ModelSpec, token_ids: Tensor) -> Tensor:
    settings = spec.settings
    sentences = _read_words(spec, token_ids, SentenceEncoder, "sentence_encoder")
    if settings.dropout:
        sentences = keras.layers.Dropout(settings.dropout, name="sentence_dropout")(sentences)
    if settings.sentence_lstm:
        lstm = BiLSTM(settings.units, name="sentence_lstm")
        sentences = lstm(sentences)
        _initialise(spec, lstm)
    return sentences


def _read_words(spec: ModelSpec, token_ids: Tensor, kind: type[WordReader], name: str) -> Tensor:
    settings = spec.settings
    if spec.encoder:
        return spec.encoder.layer(settings)(token_ids)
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
