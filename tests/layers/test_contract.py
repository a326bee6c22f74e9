"""What every public layer promises inside someone else's functional model."""

import keras
import numpy as np
import pytest

from keras_sam import layers

pytestmark = pytest.mark.filterwarnings("error:.*mask")


def assert_allclose(found, expected, atol):
    as_array = keras.ops.convert_to_numpy
    np.testing.assert_allclose(as_array(found), as_array(expected), atol=atol)


RANDOM = np.random.default_rng(0)
SEQUENCES = RANDOM.normal(size=(2, 3, 4)).astype("float32")
IDS = np.array([[[2, 3], [4, 0], [0, 0]], [[5, 0], [0, 0], [0, 0]]], "int32")
CASES = {
    "WordAttention": (lambda: layers.WordAttention(5), SEQUENCES),
    "max": (layers.SelfInteractionAttention, SEQUENCES),
    "attention": (lambda: layers.SelfInteractionAttention("attention", 5, False), SEQUENCES),
    "unaggregated": (lambda: layers.SelfInteractionAttention(None), SEQUENCES),
    "NumericProjection": (lambda: layers.NumericProjection(np.eye(4, 6) * 3), SEQUENCES[0]),
    "SentenceEncoder": (lambda: layers.SentenceEncoder(6, 4, 3), IDS),
}


@pytest.mark.parametrize("case", CASES)
def test_shape_config_and_saving(case, tmp_path):
    make, x = CASES[case]
    layer, inputs = make(), keras.Input(x.shape[1:], dtype=x.dtype.name)
    model = keras.Model(inputs, layer(inputs))
    expected = model(x)
    assert layer.compute_output_shape(x.shape) == tuple(expected.shape)
    assert model.output.shape[1:] == tuple(expected.shape[1:])
    assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(x), expected, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_half_precision_stays_near_single(case, policy):
    make, x = CASES[case]
    single = make()
    expected = single(x)
    half = type(single).from_config(single.get_config() | {"dtype": policy})
    half(x)
    half.set_weights(single.get_weights())
    assert_allclose(keras.ops.cast(half(x), "float32"), expected, atol=0.05)


def test_masks_pass_from_layer_to_layer_by_themselves():
    ids = keras.Input((None, None), dtype="int32")
    sentences = keras.layers.Dropout(0.1)(layers.SentenceEncoder(6, 4, 3)(ids))
    interactions, scores = layers.SelfInteractionAttention(None)(
        sentences, return_attention_scores=True
    )
    model = keras.Model(ids, [layers.WordAttention()(interactions), scores])
    document, matrix = model(IDS)
    assert_allclose(document[0], model(IDS[:1, :2])[0][0], atol=1e-6)
    assert_allclose(matrix[1], [[1, 0, 0], [0, 0, 0], [0, 0, 0]], atol=1e-6)


def test_the_mask_of_a_stock_embedding_reaches_both_levels():
    ids = keras.Input((None, None), dtype="int32")
    sentences = layers.WordAttention()(keras.layers.Embedding(6, 4, mask_zero=True)(ids))
    model = keras.Model(ids, layers.SelfInteractionAttention("average")(sentences))
    assert_allclose(model(IDS)[1], model(IDS[1:, :1, :1])[0], atol=1e-6)


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="elsewhere the shapes are fixed")
def test_layers_with_data_dependent_shapes_keep_xla_off():
    ids = keras.Input((None, None), dtype="int32")
    model = keras.Model(ids, layers.SentenceEncoder(6, 4, 3)(ids))
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(jit_compile=True)
    assert model.jit_compile is False


def test_making_an_encoder_serialises_nothing(monkeypatch):
    """While a model loads, Keras tells serialised objects apart by `id`, which Python reuses."""
    serialised = []
    monkeypatch.setattr(keras.layers.LSTM, "get_config", lambda layer: serialised.append(layer))
    layers.SentenceEncoder(6, 4, 3)(IDS)
    assert serialised == []
