"""From a table's columns to a model's inputs, in NumPy.

A further input needs its shape in `shapes`, its values in `encode`, what it reads from the saved
config in `from_config`, and its twin in the `Preprocessor` layer's `call`.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from keras_sam.features.column_survey import Learnt
from keras_sam.features.documents import Documents, Inputs
from keras_sam.features.encoder.pieces import PieceTokenizer
from keras_sam.features.numbers import number_names, raw_numbers
from keras_sam.features.tokenizer import Tokenizer
from keras_sam.tables import Columns, Schema

_TOKENIZER_OPTIONS = ("rules", "vocabulary", "max_sentences", "max_words", "max_bytes", "paper")


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """What an adapted `Preprocessor` layer does, without TensorFlow and without padding."""

    schema: Schema
    tokenizer: Tokenizer
    learnt: Learnt
    pieces: PieceTokenizer | None = None  # of a pretrained encoder

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """`config` is the layer's, which a model folder holds as `preprocessor.json`."""
        vectorizer = config["vectorizer"]
        tokenizer = Tokenizer(
            **{name: vectorizer[name] for name in _TOKENIZER_OPTIONS},
            wordpiece=vectorizer["tokenizer"] == "wordpiece",
        )
        schema = Schema(**{f.name: config[f.name] for f in fields(Schema) if f.name in config})
        subwords = config.get("subwords")
        pieces = PieceTokenizer.from_config(tokenizer, subwords) if subwords else None
        return cls(schema, tokenizer, Learnt.from_json(config["learnt"]), pieces)

    def shapes(self) -> dict[str, tuple[tuple[int | None, ...], str]]:
        """Each input's shape after the batch, and its dtype."""
        shapes: dict[str, tuple[tuple[int | None, ...], str]]
        shapes = {"token_ids": ((None, None), "int32")}
        if self.pieces:
            shapes["encoder_ids"] = ((None, None), "int32")
        if len(self.schema.text) > 1:
            shapes["sentence_columns"] = ((None,), "int32")
        if numeric := len(number_names(self.schema)):
            shapes["numeric"] = shapes["numeric_missing"] = ((numeric,), "float32")
        if categorical := len(self.schema.categorical):
            shapes["categories"] = ((categorical,), "int32")
        return shapes

    def encode(self, columns: Columns) -> Documents:
        texts = [self.tokenizer.encode(columns[name]) for name in self.schema.text]
        pieces = [self.pieces.encode(columns[n]) for n in self.schema.text] if self.pieces else []
        return Documents.of(texts, self._numbers(columns) | self._categories(columns), pieces)

    def _numbers(self, columns: Columns) -> Inputs:
        if not self.learnt.scaler:
            return {}
        return self.learnt.scaler(raw_numbers(self.schema, columns))

    def _categories(self, columns: Columns) -> Inputs:
        tables = zip(self.schema.categorical, self.learnt.category_ids, strict=True)
        folds, ids = str.maketrans(self.learnt.case_folds), []
        for name, table in tables:
            found = {cell: table.get(cell.translate(folds), 0) for cell in set(columns[name])}
            ids.append(list(map(found.get, columns[name])))
        return {"categories": np.array(ids, np.int32).T.copy()} if ids else {}
