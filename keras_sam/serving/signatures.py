"""A SavedModel's signatures without TensorFlow: the twin of `export.signatures`.

A string tensor is an object array. It may come in as `str` or `bytes`, and goes out as `str`.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_sam.cells import category_of, text_of
from keras_sam.explain.explainer import explain_tokens
from keras_sam.export.names import DEFAULT, EMBED, EXPLAIN, FROM_STRINGS, input_names
from keras_sam.runtime.names import EMBEDDING
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, Schema, limits, read_cells

Tensors = dict[str, np.ndarray]


class Spec(NamedTuple):
    dtype: str  # "string", "float32" or "bool"
    shape: tuple[int | None, ...]  # with the batch first; None is any size


class Reader:
    """From one request's tensors to the model's columns, as `predict` would read such a file."""

    def __init__(self, schema: Schema, numbers_as_strings: bool) -> None:
        self._schema, self._names = schema, input_names(schema.columns)
        self._parsed = schema.only([*schema.dates, *(schema.numeric if numbers_as_strings else ())])
        self.parses = bool(self._parsed.columns)  # which is far slower than the rest

    def __call__(self, tensors: Mapping[str, np.ndarray]) -> Columns:
        given = {column: tensors[name] for column, name in self._names.items()}
        written = {column: list(map(text_of, given[column])) for column in self._parsed.columns}
        parsed = read_cells(written, self._parsed, "The request") if written else {}
        return {c: parsed[c] if c in parsed else self._plain(c, given[c]) for c in given}

    def _plain(self, column: str, cells: np.ndarray) -> np.ndarray:
        if cells.dtype != object:
            clipped = cells.clip(-limits.NUMBER, limits.NUMBER)
            return np.where(np.isfinite(cells), clipped, np.nan).astype(np.float32)
        spell = text_of if column in self._schema.text else category_of
        return np.array(list(map(spell, cells)), object)


class Signature(NamedTuple):
    """Requests are read one by one, and may then be answered together, from several threads."""

    inputs: dict[str, Spec]
    outputs: dict[str, Spec]
    read: Reader
    answer: Callable[[Columns], Tensors]

    def run(self, tensors: Mapping[str, np.ndarray]) -> Tensors:
        """From an array of shape (batch,) for each input."""
        return self.answer(self.read(tensors))


def signatures(predictor: Predictor) -> dict[str, Signature]:
    """By name. Each has run once, on an empty document, to find its outputs."""
    functions = {DEFAULT: _answer, FROM_STRINGS: _answer}
    if EMBEDDING in predictor.network.widths:
        functions[EMBED] = _embed
    functions[EXPLAIN] = _explain
    return {
        name: _signature(predictor.schema, name == FROM_STRINGS, partial(function, predictor))
        for name, function in functions.items()
    }


def _signature(
    schema: Schema, numbers_as_strings: bool, answer: Callable[[Columns], Tensors]
) -> Signature:
    floats = () if numbers_as_strings else schema.numeric
    inputs = {
        name: Spec("float32" if column in floats else "string", (None,))
        for column, name in input_names(schema.columns).items()
    }
    read = Reader(schema, numbers_as_strings)
    blank = {"string": np.array([""], object), "float32": np.full(1, np.nan, np.float32)}
    sample = answer(read({name: blank[spec.dtype] for name, spec in inputs.items()}))
    outputs = {
        output: Spec(
            "string" if values.dtype == object else values.dtype.name,
            (None, None) if output in ("words", "word_weights") else (None, *values.shape[1:]),
        )
        for output, values in sample.items()
    }
    return Signature(inputs, outputs, read, answer)


def _answer(predictor: Predictor, columns: Columns) -> Tensors:
    (answers,) = predictor.output_chunks([columns])
    if (decisions := answers.pop("decisions", None)) is not None:
        answers["label"] = np.array(predictor.task.texts(decisions), object)
        answers["classes"] = np.tile(np.array(predictor.task.names, object), (len(decisions), 1))
    return answers


def _embed(predictor: Predictor, columns: Columns) -> Tensors:
    return {EMBEDDING: next(predictor.embed_chunks([columns]))}


def _explain(predictor: Predictor, columns: Columns) -> Tensors:
    rows = explain_tokens(predictor, columns)
    shape = (len(rows), max([1, *(len(words) for words, _ in rows)]))
    answers = {"words": np.full(shape, "", object), "word_weights": np.zeros(shape, np.float32)}
    for row, (words, weights) in enumerate(rows):
        answers["words"][row, : len(words)] = words
        answers["word_weights"][row, : len(words)] = weights.words[: len(words)]
    if count := len(predictor.schema.numeric):
        of_numbers = [weights.columns["numeric"][:count] for _, weights in rows]
        answers["numeric_weights"] = np.array(of_numbers, np.float32).reshape(-1, count)
    return answers
