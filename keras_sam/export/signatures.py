"""The SavedModel's graph: raw columns in, labels out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam import catalog
from keras_sam.cells.numbers import NUMBER_WORDS
from keras_sam.explain.signature import explain_signature
from keras_sam.export.names import (
    DEFAULT,
    EMBED,
    EXPLAIN,
    FROM_STRINGS,
    LONGEST_NUMBER,
    input_names,
)
from keras_sam.export.predict import GROUPED, NUMBER
from keras_sam.export.tracing import GRAPH_OPS, bounded
from keras_sam.layers.graph.dates import seconds_of
from keras_sam.runtime.keras_network import graph
from keras_sam.runtime.names import EMBEDDING
from keras_sam.runtime.outputs import named_outputs
from keras_sam.runtime.predictor import Predictor

Tensors = dict[str, tf.Tensor]


def input_specs(predictor: Predictor, numbers: tf.DType = tf.float32) -> dict[str, tf.TensorSpec]:
    """Each column's input, which carries the input's name."""
    schema = predictor.schema
    return {
        column: tf.TensorSpec([None], numbers if column in schema.numeric else tf.string, name)
        for column, name in input_names(schema.columns).items()
    }


def trace_signatures(predictor: Predictor) -> dict[str, Any]:
    """Tracing is slow, so the first three signatures share one trace of the model."""
    numeric = predictor.schema.numeric
    network = _traced(lambda columns: _network(predictor, columns), input_specs(predictor))

    def run(columns: Tensors) -> Tensors:
        return network(*_with_checked_dates(predictor, columns).values())

    def answer(columns: Tensors) -> Tensors:
        return _answers(predictor, run(columns))

    def answer_strings(columns: Tensors) -> Tensors:
        return answer(
            columns | {name: _numbers(predictor, name, columns[name]) for name in numeric}
        )

    signatures = {
        DEFAULT: _traced(answer, input_specs(predictor)),
        FROM_STRINGS: _traced(answer_strings, input_specs(predictor, tf.string)),
    }
    if EMBEDDING in network.structured_outputs:
        signatures[EMBED] = _traced(
            lambda columns: {EMBEDDING: run(columns)[EMBEDDING]}, input_specs(predictor)
        )
    if predictor.record or predictor.model.name in catalog.ZOO:
        signatures[EXPLAIN] = _traced(
            lambda columns: explain_signature(
                predictor, _clipped(predictor, _with_checked_dates(predictor, columns))
            ),
            input_specs(predictor),
        )
    return signatures


def holder(predictor: Predictor, signatures: dict[str, Any]) -> tf.Module:
    """The variables and tables that the signatures read, without the Keras objects around them."""
    module = tf.Module()
    variables = {id(each): each for function in signatures.values() for each in function.variables}
    module.weights = list(variables.values())
    module.tables = list(_resources([predictor.preprocessor, predictor.model], {}))
    return module


def _resources(owner: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Lookup tables, wherever a layer keeps them: Keras hides its lists from TensorFlow."""
    if isinstance(owner, str | int | float) or id(owner) in seen:
        return
    seen[id(owner)] = owner
    if isinstance(owner, tf.saved_model.experimental.TrackableResource):
        yield owner
    elif isinstance(owner, keras.layers.Layer | tf.Module):
        yield from _resources(vars(owner), seen)
    elif isinstance(owner, Mapping | list | tuple):
        for part in list(owner.values() if isinstance(owner, Mapping) else owner):
            yield from _resources(part, seen)


def _traced(function: Callable[[Tensors], Tensors], specs: dict[str, tf.TensorSpec]) -> Any:
    def signature(*inputs: tf.Tensor) -> Tensors:
        return function(dict(zip(specs, inputs, strict=True)))

    return tf.function(signature, autograph=False).get_concrete_function(*specs.values())


def _clipped(predictor: Predictor, columns: Tensors) -> Tensors:
    return columns | {name: bounded(columns[name]) for name in predictor.schema.numeric}


def _network(predictor: Predictor, columns: Tensors) -> Tensors:
    inputs = predictor.preprocessor(_clipped(predictor, columns))
    return graph(predictor.model, inputs, [*predictor.needed_for_outputs, EMBEDDING])


def _answers(predictor: Predictor, network: Tensors) -> Tensors:
    task: Any = predictor.task
    answers = named_outputs(task, predictor.extras, network, GRAPH_OPS)
    if (decisions := answers.pop("decisions", None)) is not None:
        names = tf.constant(task.names)
        answers["classes"] = tf.tile(tf.expand_dims(names, 0), [tf.shape(decisions)[0], 1])
        if "selected" in answers:
            answers["label"] = _joined(names, answers["selected"], task.separator)
        else:
            answers["label"] = tf.gather(names, decisions)
    return answers


def _joined(names: tf.Tensor, chosen: tf.Tensor, separator: str) -> tf.Tensor:
    follows = tf.cumsum(tf.cast(chosen, tf.int32), axis=1, exclusive=True) > 0
    parts = tf.where(chosen, tf.where(follows, separator + names, names), "")
    return tf.strings.reduce_join(parts, axis=1)


def _with_checked_dates(predictor: Predictor, columns: Tensors) -> Tensors:
    names, checked = input_names(predictor.schema.columns), {}
    missing = [word for word, number in NUMBER_WORDS.items() if np.isnan(number)]
    for column in predictor.schema.dates:
        cells = tf.strings.strip(columns[column])
        is_missing = tf.reduce_any(_is_word(cells, [*missing, "nat"]), axis=1)
        readable = is_missing | ~tf.math.is_nan(seconds_of(cells))
        checked[column] = _or_fail(cells, readable, names[column], "a date like 2024-03-31")
    return columns | checked


def _numbers(predictor: Predictor, column: str, cells: tf.Tensor) -> tf.Tensor:
    cells, name = tf.strings.strip(cells), input_names(predictor.schema.columns)[column]
    plain = tf.strings.regex_full_match(cells, NUMBER)
    plain &= tf.strings.length(cells) <= LONGEST_NUMBER
    if predictor.schema.has_decimal_comma(column):
        plain &= ~tf.strings.regex_full_match(cells, GROUPED)
    words = _is_word(cells, list(NUMBER_WORDS))
    cells = _or_fail(
        cells, plain | tf.reduce_any(words, axis=1), name, "a number like -1.5 or 2500"
    )
    values = bounded(tf.strings.to_number(tf.where(plain, cells, "0"), tf.float64))
    meanings = tf.reduce_sum(tf.where(words, list(NUMBER_WORDS.values()), 0.0), axis=1)
    return tf.where(plain, values, meanings)


def _is_word(cells: tf.Tensor, words: list[str]) -> tf.Tensor:
    return tf.equal(tf.expand_dims(tf.strings.lower(cells), 1), words)


def _or_fail(cells: tf.Tensor, readable: tf.Tensor, name: str, expected: str) -> tf.Tensor:
    """The cell is not quoted: TF Serving gives the error to every client in the batch."""
    message = f"The input {name} holds a cell that is neither empty nor {expected}."
    check = tf.raw_ops.Assert(condition=tf.reduce_all(readable), data=[message])
    with tf.control_dependencies([check]):
        return tf.identity(cells)
