"""A SavedModel's signatures without TensorFlow: the twin of `export.signatures`.

A string tensor is an object array. It may come in as `str` or `bytes`, and goes out as `str`.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from keras_sam.cells import category_of, text_of
from keras_sam.explain.explainer import explain_tokens
from keras_sam.export.names import (
    DEFAULT,
    EMBED,
    EXPLAIN,
    FROM_STRINGS,
    LONGEST_NUMBER,
    input_names,
)
from keras_sam.export.predict import NUMBER
from keras_sam.features.dates import seconds_of
from keras_sam.runtime.names import EMBEDDING
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, limits
from keras_sam.tables.numbers import NUMBER_WORDS

Tensors = dict[str, np.ndarray]
_input_names = lru_cache(8)(input_names)
_ASCII_SPACES = " \t\n\r\v\f"


class Spec(NamedTuple):
    dtype: str  # "string", "float32" or "bool"
    shape: tuple[int | None, ...]  # with the batch first; None is any size


class Signature(NamedTuple):
    inputs: dict[str, Spec]
    outputs: dict[str, Spec]
    # From an array of shape (batch,) for each input. Several threads may call it at once.
    run: Callable[[Mapping[str, np.ndarray]], Tensors]


def signatures(predictor: Predictor) -> dict[str, Signature]:
    """By name. Each has run once, on an empty document, to find its outputs."""
    functions = {DEFAULT: _answer, FROM_STRINGS: _answer_strings}
    if EMBEDDING in predictor.network.widths:
        functions[EMBED] = _embed
    functions[EXPLAIN] = _explain
    return {name: _signature(predictor, name, function) for name, function in functions.items()}


def _signature(
    predictor: Predictor, name: str, function: Callable[[Predictor, Columns], Tensors]
) -> Signature:
    schema, names = predictor.schema, input_names(predictor.schema.columns)
    numbers = "string" if name == FROM_STRINGS else "float32"

    def run(tensors: Mapping[str, np.ndarray]) -> Tensors:
        return function(predictor, _columns(predictor, tensors, numbers))

    dtypes = dict.fromkeys(schema.columns, "string") | dict.fromkeys(schema.numeric, numbers)
    inputs = {names[column]: Spec(dtype, (None,)) for column, dtype in dtypes.items()}
    blank = {"string": np.array([""], object), "float32": np.full(1, np.nan, np.float32)}
    outputs = {
        output: Spec(
            "string" if values.dtype == object else values.dtype.name,
            (None, None) if output in ("words", "word_weights") else (None, *values.shape[1:]),
        )
        for output, values in run({n: blank[spec.dtype] for n, spec in inputs.items()}).items()
    }
    return Signature(inputs, outputs, run)


def _columns(predictor: Predictor, tensors: Mapping[str, np.ndarray], numbers: str) -> Columns:
    schema, names = predictor.schema, _input_names(predictor.schema.columns)
    readers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        **dict.fromkeys(schema.columns, partial(_strings, text_of)),
        **dict.fromkeys(schema.categorical, partial(_strings, category_of)),
        **dict.fromkeys(schema.numeric if numbers == "float32" else (), _bounded),
    }
    return {column: read(tensors[names[column]]) for column, read in readers.items()}


def columns_of_strings(predictor: Predictor, tensors: Mapping[str, np.ndarray]) -> Columns:
    """The rows that `from_strings` answers for."""
    columns = _columns(predictor, tensors, "string")
    return columns | {name: _bounded(_numbers(columns[name])) for name in predictor.schema.numeric}


def _answer(predictor: Predictor, columns: Columns) -> Tensors:
    (answers,) = predictor.output_chunks([columns])
    if (decisions := answers.pop("decisions", None)) is not None:
        answers["label"] = np.array(predictor.task.texts(decisions), object)
        answers["classes"] = np.tile(np.array(predictor.task.names, object), (len(decisions), 1))
    return answers


def _answer_strings(predictor: Predictor, columns: Columns) -> Tensors:
    """A cell that is no plain number or date counts as missing, and `unreadable` names it."""
    schema = predictor.schema
    read = {name: _numbers(columns[name]) for name in schema.numeric}
    unreadable = {name: [each is None for each in numbers] for name, numbers in read.items()}
    for name in schema.dates:
        unreadable[name] = [bool(cell) and np.isnan(seconds_of(cell)) for cell in columns[name]]
    answers = _answer(predictor, columns | {name: _bounded(each) for name, each in read.items()})
    if unreadable:
        names, flags = np.array(list(unreadable)), np.array(list(unreadable.values()), bool).T
        answers["unreadable"] = np.array([";".join(names[row]) for row in flags], object)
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


def _strings(spell: Callable[[Any], str], cells: np.ndarray) -> np.ndarray:
    return np.array(list(map(spell, cells)), object)


def _numbers(cells: np.ndarray) -> np.ndarray:
    return np.array(list(map(_number, cells)), object)


def _number(cell: str) -> float | None:
    text = cell.strip(_ASCII_SPACES)
    if len(text) <= LONGEST_NUMBER and re.fullmatch(NUMBER, text):
        return float(text)
    return NUMBER_WORDS.get(text.lower())


def _bounded(numbers: np.ndarray) -> np.ndarray:
    numbers = np.asarray(numbers, np.float64)
    clipped = numbers.clip(-limits.NUMBER, limits.NUMBER)
    return np.where(np.isfinite(numbers), clipped, np.nan).astype(np.float32)
