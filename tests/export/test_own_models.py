"""A user's functional model, and exports that must be refused."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_sam
from keras_sam import KerasSamError
from keras_sam.export import to_saved_model, to_tflite
from keras_sam.export.session import served
from keras_sam.layers import NumericProjection, SelfInteractionAttention, SentenceEncoder
from keras_sam.layers.graph.portable_search import portable_search
from tests.export.helpers import adapted, feeds, own, questions, script


class Noise(keras.layers.Layer):
    def call(self, x):
        return x + tf.random.normal(tf.shape(x))


class InPython(keras.layers.Layer):
    def call(self, x):
        return tf.ensure_shape(tf.numpy_function(np.tanh, [x], tf.float32), x.shape)


@pytest.fixture(scope="module")
def preprocessor():
    return adapted()


def from_our_layers(preprocessor, pooling, activation):
    inputs = preprocessor.make_inputs()
    encoder = SentenceEncoder(preprocessor.vectorizer.vocabulary_size(), 8, 4)
    numbers = NumericProjection(np.eye(3))(inputs["numeric"])
    features = keras.layers.Concatenate()([pooling(encoder(inputs["token_ids"])), numbers])
    return keras.Model(inputs, keras.layers.Dense(2, activation)(features))


def test_a_model_that_ends_in_a_sigmoid_is_multi_label(preprocessor, tmp_path, capfd):
    model = from_our_layers(preprocessor, SelfInteractionAttention("average"), "sigmoid")
    expected = model(preprocessor(questions())).numpy()
    labels = [";".join(np.array(["7", "x"])[row >= 0.5]) for row in expected]
    keywords = {"preprocessor": preprocessor, "classes": [7, "x"]}
    capfd.readouterr()
    version = to_saved_model(model, tmp_path / "serving", **keywords)
    lite = to_tflite(model, tmp_path / "lite", **keywords)
    reports = [line for line in capfd.readouterr().err.splitlines() if line.startswith("Wrote")]
    assert len(reports) == 2
    assert all("MB" in line and "largest difference" in line for line in reports)

    with served(version) as serve:
        answers = serve("serving_default", feeds(questions(), preprocessor.schema.columns))
    answers["label"] = [label.decode() for label in answers["label"]]
    for found in (answers, script(lite)["Classifier"]().predict(questions())):
        np.testing.assert_allclose(found["probabilities"], expected, atol=1e-4)
        assert found["label"] == labels


@pytest.mark.filterwarnings("ignore:Layer 'mine'")
def test_the_layer_that_tflite_cannot_take_is_named(preprocessor, tmp_path, capfd):
    model = from_our_layers(preprocessor, keras.layers.GRU(3, name="mine"), "softmax")
    with pytest.raises(KerasSamError, match=r'layer "mine" \(GRU\)'):
        to_tflite(model, tmp_path / "lite", preprocessor=preprocessor, classes=["a", "b"])
    assert "TensorList" not in capfd.readouterr().err
    assert not list(tmp_path.iterdir())
    assert model.get_layer("mine").use_cudnn == "auto"


@pytest.mark.parametrize(
    ("exporter", "layer", "message"),
    [
        (to_saved_model, Noise, "differ from the model's"),
        (to_tflite, Noise, "differ from the model's"),
        (to_saved_model, InPython, "cannot run PyFunc"),
    ],
)
def test_what_fails_its_check_is_not_published(exporter, layer, message, preprocessor, tmp_path):
    model, keywords = own(preprocessor, last=layer())
    with pytest.raises(KerasSamError, match=message):
        exporter(model, tmp_path / "out", **keywords)
    assert not [each for each in tmp_path.rglob("*") if each.name != "out" or any(each.iterdir())]


def test_a_model_that_quantising_ruins_is_not_published(preprocessor, tmp_path):
    model, keywords = own(preprocessor)
    (table,) = (layer for layer in model.layers if isinstance(layer, keras.layers.Embedding))
    table.embeddings.value[0].assign(np.full(32, 1e4, np.float32))  # Padding, which is not read.
    with pytest.raises(KerasSamError, match=r"int8 moves.*use float16"):
        to_tflite(model, tmp_path / "lite", quantize="int8", **keywords)
    assert not list(tmp_path.iterdir())


def test_quantising_shrinks_n_grams_and_word_vectors(tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(0, 3000, 200)) for _ in range(200)]
    preprocessor = adapted({"text": texts + [f"again {text}" for text in texts]}, text="text")
    inputs = preprocessor.make_inputs()
    ngrams, words = (
        keras_sam.models.build(name, preprocessor, 5, units=16, seed=0)
        for name in ("ngram", "text_sam_max")
    )
    model = keras.Model(inputs, keras.layers.Average()([ngrams(inputs), words(inputs)]))
    kernel = ngrams.get_layer("ngram_logits").kernel
    kernel.assign(random.normal(0, 1, kernel.shape))
    folder = to_tflite(
        model, tmp_path, preprocessor=preprocessor, classes=range(5), quantize="int8"
    )
    floats = sum(np.prod(weight.shape) for weight in model.weights if weight.dtype == "float32")
    assert kernel.shape[0] > 30_000
    # A byte a weight, two for each n-gram's key, and the graph.
    assert (folder / "model.tflite").stat().st_size < floats + 2 * kernel.shape[0] + 120_000


@pytest.mark.parametrize("span", [5, 70_000, 10**6, 2**62])
def test_the_portable_search_finds_what_a_dict_finds(span):
    random = np.random.default_rng(span)
    table = np.unique([0, *random.integers(0, span, 500)])
    keys = np.concatenate([table, table + 1, table + 65_536, random.integers(0, span, 500)])
    rows = {key: row for row, key in enumerate(table.tolist())}
    found = portable_search(table, tf.constant(keys)).numpy()
    assert found.tolist() == [rows.get(key, 0) for key in keys.tolist()]


@pytest.mark.parametrize(
    ("activation", "changes", "message"),
    [
        ("softmax", {"preprocessor": None}, "pass preprocessor="),
        ("softmax", {"classes": None}, "classes="),
        ("softmax", {"classes": ["a", "b"]}, r"2 names.*\(None, 3\)"),
        ("softmax", {"classes": ["a", "b", "a"]}, "twice"),
        ("softmax", {"thresholds": [0.5, 0.5]}, "thresholds="),
        ("softmax", {"thresholds": 2}, "thresholds="),
        ("softmax", {"quantize": "int4"}, "quantize"),
        (None, {}, "not all probabilities"),
        ("hard_sigmoid", {}, "do not add up to 1"),
    ],
)
def test_mistakes_name_their_remedy(activation, changes, message, preprocessor, tmp_path):
    model, keywords = own(preprocessor, activation=activation)
    with pytest.raises(KerasSamError, match=message):
        to_tflite(model, tmp_path / "lite", **keywords | changes)


def test_other_things_than_fitted_models_are_refused(preprocessor, tmp_path):
    with pytest.raises(KerasSamError, match=r"keras_sam\.load"):
        to_saved_model("model", tmp_path)
    with pytest.raises(KerasSamError, match="not fitted"):
        to_saved_model(keras_sam.DocumentClassifier(), tmp_path)
    with pytest.raises(KerasSamError, match="its own preprocessor"):
        to_saved_model(keras_sam.DocumentClassifier(), tmp_path, classes=["a", "b"])
    model, keywords = own(preprocessor)
    with pytest.raises(KerasSamError, match="make_inputs"):
        to_saved_model(model, tmp_path, **keywords | {"preprocessor": adapted(text="text")})
