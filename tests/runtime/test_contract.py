"""The NumPy forms against the Keras model. Weights are random, so that every term matters."""

import cProfile
import pstats
from functools import cache

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.export.probes import probe_rows
from keras_sam.layers import (
    DocumentVectorizer,
    Preprocessor,
    SelfInteractionAttention,
    SentenceEncoder,
    WordAttention,
)
from keras_sam.runtime.forms import FORMS, lstm
from keras_sam.runtime.keras_network import graph
from keras_sam.runtime.names import EMBEDDING, LOGITS, PROBABILITIES
from keras_sam.runtime.numpy_network import NumpyNetwork
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import read_features
from keras_sam.tasks import MultiLabel, Regression, SingleLabel
from tests.samples import NUMERIC, fitted, fitted_regressor, tickets

NAMES = ("a", "b", "c")
TASKS = {
    "single": (SingleLabel(NAMES, NAMES), {}),
    "several": (MultiLabel(NAMES, NAMES), {"multi_label": True}),
    "number": (Regression(), {"task": "regression"}),
}
VARIANTS = {
    "text": ({"text": "text"}, {}),
    "columns": ({"text": ["title", "text"], "numeric": NUMERIC, "categorical": "channel"}, {}),
    "dates": ({"text": "text", "dates": ["opened", "closed"]}, {}),
    "paper": (
        {"text": "text", "numeric": NUMERIC, "ngram_order": 3},
        {"scale": False, "sentence_lstm": False, "combine": "concatenate"},
    ),
}


def cases():
    """Every model meets every task, on variants in turn; the full run has all of them."""
    for m, model in enumerate(keras_sam.models.names()[1:], 1):
        for t, task in enumerate(TASKS):
            for v, variant in enumerate(VARIANTS):
                paired = (m + t) % len(VARIANTS) == v
                yield pytest.param(model, task, variant, marks=() if paired else pytest.mark.full)


@cache
def adapted(variant):
    vectorizer = DocumentVectorizer(max_sentences=6, max_words=9, max_bytes=2000)
    preprocessor = Preprocessor(**VARIANTS[variant][0], vectorizer=vectorizer)
    days = np.datetime64("2024-01-01") + np.arange(80) * 5
    preprocessor.adapt(tickets(80).assign(opened=days, closed=days + np.arange(80) % 9))
    return preprocessor


def randomised(model):
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.dtype == "float32" and weight.name != "idf":
            spread = min(0.7, 2 / np.sqrt(weight.shape[0]))
            weight.assign(random.normal(0, spread, weight.shape))
    return model


@cache
def zoo_predictor(name, task, variant):
    (task, options), (_, chosen) = TASKS[task], VARIANTS[variant]
    model = keras_sam.models.build(
        name, adapted(variant), task.width, embedding_dim=6, units=4, **options, **chosen
    )
    return Predictor(adapted(variant), randomised(model), task)


def assert_agrees(predictor, columns):
    """The reference takes raw columns through the graph's preprocessing, as an export does."""
    assert isinstance(predictor.network, NumpyNetwork)
    inputs = predictor.preprocessor(columns)
    expected = graph(predictor.model, inputs, [PROBABILITIES, EMBEDDING])
    assert_allclose(predictor.predict([columns]).probabilities, expected[PROBABILITIES], atol=1e-5)
    embedding = np.vstack(list(predictor.embed_chunks([columns])))
    assert embedding.dtype == np.float32
    assert_allclose(embedding, expected[EMBEDDING], atol=1e-4, rtol=1e-5)
    return {name: tensor.numpy() for name, tensor in inputs.items()}


@pytest.mark.parametrize(("name", "task", "variant"), list(cases()))
def test_a_zoo_model_answers_as_in_keras(name, task, variant, monkeypatch):
    monkeypatch.setattr(lstm, "_TILE_ROWS", 16)
    predictor = zoo_predictor(name, task, variant)
    inputs = assert_agrees(predictor, probe_rows(predictor.preprocessor))

    # An explanation deletes words, which leaves gaps, and reads logits and attention.
    inputs["token_ids"] *= np.random.default_rng(0).random(inputs["token_ids"].shape) < 0.7
    found = predictor.network(inputs, [PROBABILITIES, LOGITS])
    expected = graph(predictor.model, keras.tree.map_structure(keras.ops.array, inputs), [LOGITS])
    assert found.keys() == expected.keys()
    assert np.ptp(found[PROBABILITIES], axis=0).max() > 1e-3
    for output, values in found.items():
        assert_allclose(values, expected[output], atol=1e-4, rtol=1e-5, err_msg=output)


@pytest.mark.parametrize(
    "trained",
    [fitted, fitted_regressor, pytest.param(lambda: fitted("auto", True), marks=pytest.mark.full)],
)
def test_a_trained_default_with_its_encoder_and_trees_answers_as_in_keras(trained):
    predictor = trained()._predictor
    assert predictor.preprocessor.encoder
    assert isinstance(predictor.network, NumpyNetwork)
    columns = probe_rows(predictor.preprocessor)
    expected = graph(predictor.model, predictor.preprocessor(columns), [PROBABILITIES])
    found = predictor.predict([columns]).probabilities
    assert_allclose(found, expected[PROBABILITIES], atol=1e-4, rtol=1e-4)


WORDS = st.sampled_from(["refund", "the", "app", "urgent", ".", "!", "\n", "<br>", "😀"])
TEXTS = st.lists(WORDS | st.text(max_size=4), max_size=30).map(" ".join)
ROWS = st.tuples(TEXTS, TEXTS, *[st.floats()] * 3, st.sampled_from(["email", " chat", "", "5.0"]))


@settings(max_examples=5)
@given(st.lists(ROWS, min_size=1, max_size=3))
def test_any_rows_are_answered_as_in_keras(rows):
    predictor = zoo_predictor("text_sam_max", "single", "columns")
    table = dict(zip(predictor.schema.columns, map(list, zip(*rows, strict=True)), strict=True))
    assert_agrees(predictor, read_features(table, predictor.schema))


def own_model(middle):
    preprocessor = adapted("columns")
    inputs = preprocessor.make_inputs()
    sentences = SentenceEncoder(preprocessor.vectorizer.vocabulary_size(), 4, 2)(
        inputs["token_ids"]
    )
    features = middle(sentences, inputs["numeric"])
    model = keras.Model(inputs, keras.layers.Dense(3, "softmax")(features))
    return Predictor(preprocessor, randomised(model), TASKS["single"][0])


def arithmetic(sentences, numbers):
    layers, shared = keras.layers, keras.layers.Dense(4, "tanh")
    contexts = SelfInteractionAttention(None, units=3)(layers.Dense(4, "silu")(sentences))
    text, numbers = WordAttention(5)(contexts), layers.Dense(4, "softplus")(numbers)
    merges = (layers.Add, layers.Subtract, layers.Multiply, layers.Maximum)
    parts = [merge()([shared(text), shared(numbers)]) for merge in merges]
    parts += [-(text * 2.0 + numbers) / 3 - 1, layers.UnitNormalization()(text)]
    return layers.Activation("sigmoid")(layers.Concatenate()(parts))


def test_stock_layers_and_operators_answer_as_in_keras():
    predictor = own_model(arithmetic)
    assert_agrees(predictor, probe_rows(predictor.preprocessor))


class Dense(keras.layers.Dense):
    """It has the name and the weights of a layer with a form."""

    def call(self, x):
        return -super().call(x)


@pytest.mark.parametrize(
    "middle",
    [
        lambda h, _: Dense(4)(WordAttention()(h)),
        lambda h, _: WordAttention()(keras.layers.Add()([h, h])),
        lambda h, _: keras.layers.Dense(4, "elu")(WordAttention()(h)),
        lambda h, _: keras.layers.Dense(4, dtype="mixed_float16")(WordAttention()(h)),
        lambda h, _: WordAttention()(h, return_attention_scores=True)[0],
    ],
    ids=["subclass", "mask", "activation", "precision", "argument"],
)
def test_what_no_form_covers_runs_in_keras(middle):
    predictor = own_model(middle)
    columns = probe_rows(predictor.preprocessor)
    assert not isinstance(predictor.network, NumpyNetwork)
    expected = predictor.model(predictor.preprocessor(columns))
    assert_allclose(predictor.predict([columns]).probabilities, expected, atol=1e-3)


def test_each_form_of_ours_names_a_registered_layer():
    for kind in FORMS:
        assert ">" not in kind or keras.saving.get_registered_object(kind)


def calls_for_one_row(columns):
    names = [f"n{index}" for index in range(columns)]
    table = {"text": ["late parcel", "refund"]} | dict.fromkeys(names, (1.0, 2.0))
    preprocessor = Preprocessor("text", names)
    preprocessor.adapt({name: list(cells) for name, cells in table.items()})
    model = keras_sam.models.build("text_sam_max", preprocessor, 3, embedding_dim=2, units=2)
    predictor = Predictor(preprocessor, model, TASKS["single"][0])
    row = read_features({name: [cells[0]] for name, cells in table.items()}, predictor.schema)
    predictor.predict([row])
    with cProfile.Profile() as profile:
        predictor.predict([row])
    return pstats.Stats(profile).total_calls


def test_a_row_takes_no_call_for_each_numeric_column():
    assert calls_for_one_row(300) < calls_for_one_row(2) + 100
