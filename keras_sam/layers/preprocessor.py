"""The layer between a table's raw columns and a model's inputs."""

from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.features.column_survey import ColumnSurvey, Learnt
from keras_sam.features.documents import Documents, Inputs
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.pieces import PieceTokenizer, Subwords
from keras_sam.features.ngrams import NgramCoding
from keras_sam.features.preprocessing import Preprocessing
from keras_sam.keras_internals import accept_raw_inputs
from keras_sam.layers.document_vectorizer import DocumentVectorizer
from keras_sam.layers.graph.columns import (
    category_spelling,
    category_table,
    fold_table,
    scaled_numbers,
)
from keras_sam.layers.graph.dates import date_features
from keras_sam.layers.graph.pieces import GraphPieces
from keras_sam.layers.masking import Shape, register
from keras_sam.settings import Settings
from keras_sam.tables import Columns, Schema, as_table, feature_chunks, read_features, with_readers


@register
class Preprocessor(keras.layers.Layer):
    """Turns a dict of raw columns into the dict of tensors that models take.

    | Output | Shape | Present with |
    |---|---|---|
    | `token_ids` | `(batch, sentences, words)` | always; the text columns follow each other |
    | `encoder_ids` | `(batch, sentences, pieces)`: the same sentences | an `encoder` |
    | `sentence_columns` | `(batch, sentences)`: each sentence's column | several text columns |
    | `numeric`, `numeric_missing` | `(batch, q)`: scaled values, and 1 where missing | numbers |
    | `categories` | `(batch, c)`: ids, with 0 for missing or unseen | categorical columns |

    Args:
        text, numeric, categorical: Column names.
        encoder: The name or folder of a `PretrainedEncoder`, whose vocabulary the layer keeps.
        dates: Columns of dates; as tensors, ISO 8601 strings. In `numeric`, after the numeric
            columns, each adds seven features in UTC (trend, two for the season, weekday, weekend
            and two for the hour), and then each pair adds the days between them.
        readers: How a table's numbers and dates are written, which `adapt` finds out.
        vectorizer: A `DocumentVectorizer` with other caps or another tokenizer.
        scale_numbers: Take the signed logarithm and standardise. Otherwise numbers stay raw.
        ngram_order: The longest n-grams that `adapt` counts for `ngram` and `auto`.
    """

    def __init__(
        self,
        text: str | Sequence[str],
        numeric: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        *,
        encoder: str | Path | None = None,
        dates: str | Sequence[str] = (),
        readers: Mapping[str, Mapping[str, Any]] | None = None,
        vectorizer: DocumentVectorizer | None = None,
        scale_numbers: bool = Settings.scale_numbers,
        ngram_order: int = Settings.ngram_order,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.schema = Schema(
            _names(text), _names(numeric), _names(categorical), _names(dates), readers or {}
        )
        columns = self.schema.columns
        if not self.schema.text or len(set(columns)) < len(columns):
            raise KerasSamError(
                f"Name at least one text column, and each column once. Received: {list(columns)}."
            )
        self.vectorizer = vectorizer or DocumentVectorizer()
        self.scale_numbers, self.ngram_order = scale_numbers, ngram_order
        self.learnt = Learnt()
        self.set_encoder(encoder)
        self.supports_jit = False
        accept_raw_inputs(self)
        self.built = True

    @property
    def preprocessing(self) -> Preprocessing:
        """The same work in NumPy."""
        return Preprocessing(self.schema, self.vectorizer.tokenizer, self.learnt, self.pieces)

    def set_encoder(self, encoder: str | Path | None) -> None:
        """Give this encoder's `encoder_ids` from now on, or none. It needs no new `adapt`."""
        self.encoder = None if encoder in (None, "none") else str(encoder)
        self._cut_into(Checkpoint(self.encoder).subwords() if self.encoder else None)

    def adapt(self, table: Any) -> None:
        """Learn the vocabulary, scaling, categories and n-grams from a DataFrame or a dict."""
        rows = as_table(table)
        self.schema = with_readers(rows, self.schema)
        self.adapt_columns(feature_chunks(rows, self.schema))
        parts = map(self.encode, feature_chunks(rows, self.schema))
        self.adapt_ngrams(batch for part in parts for batch in part.in_order(np.arange(len(part))))

    def adapt_columns(self, chunks: Iterable[Columns], known: Container[str] | None = None) -> None:
        """Learn all but the n-grams in one pass. Words in `known` may stay though rare."""
        survey = ColumnSurvey(self.schema)
        self.vectorizer.adapt_rows(survey.rows(chunks), known)
        self._adopt(survey.learnt(self.scale_numbers))

    def adapt_ngrams(self, batches: Iterable[Inputs]) -> None:
        headings = tuple(i for i in range(len(self.schema.text)) if i != self.learnt.body_column)
        coding = NgramCoding(self.vectorizer.vocabulary_size(), self.ngram_order, headings)
        numbers = np.array([word[:1].isdigit() for word in self.vectorizer.get_vocabulary()])
        self.learnt.ngrams = coding.count(batches, numbers)

    def make_inputs(self) -> dict[str, keras.KerasTensor]:
        """A `keras.Input` for each output, to start a functional model from."""
        return {
            name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
            for name, spec in self.output_specs().items()
        }

    def output_specs(self) -> dict[str, tf.TensorSpec]:
        return {
            name: tf.TensorSpec((None, *shape), dtype, name)
            for name, (shape, dtype) in self.preprocessing.shapes().items()
        }

    def encode(self, columns: Columns) -> Documents:
        """What `call` gives, but unpadded, and through the much quicker Python tokenizer."""
        self.check_adapted()
        return self.preprocessing.encode(columns)

    def call(self, columns: Any) -> dict[str, tf.Tensor]:
        self.check_adapted()
        if not (isinstance(columns, Mapping) and all(map(tf.is_tensor, columns.values()))):
            columns = read_features(columns, self.schema)
        elif missing := [name for name in self.schema.columns if name not in columns]:
            raise KerasSamError(f"The columns {missing} are missing. Received: {list(columns)}.")
        cells = [self.vectorizer.ragged(columns[name])[0] for name in self.schema.text]
        outputs = {"token_ids": _padded(tf.concat(cells, axis=1))}
        if self.pieces:
            pieces = [self.graph_pieces.align(columns[name])[0] for name in self.schema.text]
            outputs["encoder_ids"] = _padded(tf.concat(pieces, axis=1))
        if len(cells) > 1:
            marks = [c.with_values(tf.fill([c.values.nrows()], i)) for i, c in enumerate(cells)]
            outputs["sentence_columns"] = _padded(tf.concat(marks, axis=1))
        return outputs | self._non_text(columns)

    def _non_text(self, columns: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        outputs: dict[str, tf.Tensor] = {}
        if self.learnt.scaler:
            raw = [tf.cast(tf.reshape(columns[n], [-1]), tf.float32) for n in self.schema.numeric]
            parts = [tf.stack(raw, axis=1)] if raw else []
            if dates := self.schema.dates:
                cells = (tf.reshape(columns[name], [-1]) for name in dates)
                parts.append(date_features(cells, list(map(self.schema.placeholders, dates))))
            outputs |= scaled_numbers(self.learnt.scaler, tf.concat(parts, axis=1))
        if self.schema.categorical:
            ids = [
                table.lookup(category_spelling(tf.reshape(columns[name], [-1]), self._case_folds))
                for name, table in zip(self.schema.categorical, self._category_tables, strict=True)
            ]
            outputs["categories"] = tf.stack(ids, axis=1)
        return outputs

    def check_adapted(self) -> None:
        if self.learnt.body_column is None:
            raise KerasSamError("This Preprocessor has seen no data. Call adapt(table) first.")

    def compute_output_shape(self, input_shape: Mapping[str, Shape]) -> dict[str, Shape]:
        batch = input_shape[self.schema.text[0]][0]
        return {name: (batch, *spec.shape[1:]) for name, spec in self.output_specs().items()}

    def compute_output_spec(self, columns: Mapping[str, Any]) -> dict[str, keras.KerasTensor]:
        return {
            name: keras.KerasTensor(tuple(spec.shape), spec.dtype.name)
            for name, spec in self.output_specs().items()
        }

    def get_config(self) -> dict[str, Any]:
        subwords = self.pieces.subwords.to_config() if self.pieces else None
        return {
            **super().get_config(),
            **({"encoder": self.encoder, "subwords": subwords} if subwords else {}),
            **{role: list(names) for role, names in self.schema.roles.items()},
            "readers": dict(self.schema.readers),
            "vectorizer": self.vectorizer.get_config(),
            "scale_numbers": self.scale_numbers,
            "ngram_order": self.ngram_order,
            "learnt": self.learnt.to_json(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = {**config, "vectorizer": DocumentVectorizer.from_config(config["vectorizer"])}
        learnt = Learnt.from_json(arguments.pop("learnt"))
        encoder, subwords = arguments.pop("encoder", None), arguments.pop("subwords", None)
        layer = cls(**arguments)
        layer._adopt(learnt)
        layer.encoder = encoder
        layer._cut_into(Subwords(**subwords) if subwords else None)
        return layer

    def _adopt(self, learnt: Learnt) -> None:
        self.learnt = learnt
        self._category_tables = [category_table(ids) for ids in learnt.category_ids]
        self._case_folds = fold_table(learnt.case_folds) if learnt.case_folds else None
        self._cut_into(self.pieces.subwords if self.pieces else None)

    def _cut_into(self, subwords: Subwords | None) -> None:
        """Pieces follow the word tokenizer's sentences, so this is done anew whenever it is."""
        self.pieces = PieceTokenizer(self.vectorizer.tokenizer, subwords) if subwords else None
        if subwords and self.vectorizer.graph:
            self.graph_pieces = GraphPieces(self.vectorizer.graph, subwords)
        elif hasattr(self, "graph_pieces"):
            del self.graph_pieces


def _names(role: str | Sequence[str]) -> tuple[str, ...]:
    return (role,) if isinstance(role, str) else tuple(map(str, role))


def _padded(ragged: tf.RaggedTensor) -> tf.Tensor:
    """At least one cell in every direction but the batch, as the Python tokenizer pads."""
    least = [0] + [1] * (ragged.shape.rank - 1)
    return ragged.to_tensor(shape=tf.maximum(ragged.bounding_shape(), least))
