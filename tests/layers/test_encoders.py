"""Every form of the recurrent layers against stock Keras layers with the same weights."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from numpy.testing import assert_allclose

from keras_sam.layers import SentenceEncoder
from keras_sam.layers.graph import recurrent
from keras_sam.layers.graph.forms import Form, current_form, traced_as
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.sequence_encoder import SequenceEncoder
from tests.layers.reference import one_way_action, randomise

pytestmark = pytest.mark.filterwarnings("error:.*mask")
IDS = np.array(
    [
        [[2, 3, 2, 5], [7, 0, 0, 0], [4, 4, 0, 0]],
        [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
        [[1, 8, 2, 0], [0, 0, 0, 0], [6, 2, 3, 3]],
    ],
    "int32",
)
MODES = [(Form.PACKED, True), (Form.PACKED, False), (Form.STOCK, True), (Form.PORTABLE, False)]


def built(kind):
    layer = kind(9, 5, 3)
    layer.build(IDS.shape)
    randomise(layer)
    return layer


def stock_lstm(source, width, **options):
    lstm = keras.layers.Bidirectional(keras.layers.LSTM(source.units, **options))
    for layer in (lstm, lstm.forward_layer, lstm.backward_layer):
        layer.supports_masking = True
    lstm.build((None, None, width))
    lstm.set_weights(source.get_weights())
    return lstm


def values_and_gradients(function, weights):
    @tf.function
    def run():
        with tf.GradientTape() as tape:
            output = function()
            uneven = tf.sin(tf.reshape(tf.range(tf.size(output, tf.int32)) / 1, tf.shape(output)))
            loss = tf.reduce_sum(output * tf.cast(uneven, tf.float32))
        return [output, *map(tf.convert_to_tensor, tape.gradient(loss, weights))]

    return run()


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert np.abs(theirs).max() > 1e-4
        assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.parametrize(("form", "training"), MODES)
def test_sentence_encoder_has_the_values_and_gradients_of_stock_layers(form, training):
    encoder = built(SentenceEncoder)
    embedding = keras.layers.Embedding(9, 5, weights=encoder.embedding.get_weights())
    lstm = stock_lstm(encoder.lstm, 5, return_sequences=True)
    kernel, bias, context = map(tf.Variable, encoder.attention.get_weights())

    def stock():
        ids = IDS.reshape(9, 4)
        h = lstm(embedding(ids), mask=ids > 0)
        scores = tf.where(ids > 0, (tf.tanh(h @ kernel + bias) @ context)[..., 0], -1e9)
        weights = tf.nn.softmax(scores) * (ids > 0)
        return tf.reshape(tf.reduce_sum(weights[..., None] * h, axis=1), (3, 3, 6))

    expected = values_and_gradients(
        stock, [*embedding.weights, *lstm.weights, kernel, bias, context]
    )
    with traced_as(form):
        actual = values_and_gradients(lambda: encoder(IDS, training=training), encoder.weights)
    assert_all_close(actual, expected)


@pytest.mark.parametrize(("form", "training"), MODES[:3])
def test_sentence_lstm_skips_gaps_as_the_stock_layer_does(form, training):
    x = tf.Variable(np.random.default_rng(0).normal(size=(3, 3, 4)).astype("float32"))
    mask = tf.constant(IDS.any(axis=2))
    layer = BiLSTM(3)
    layer.build(x.shape)
    randomise(layer)
    stock = stock_lstm(layer, 4, return_sequences=True)
    expected = values_and_gradients(lambda: stock(x + 0, mask=mask), [x, *stock.weights])
    with traced_as(form):
        actual = values_and_gradients(
            lambda: layer(x + 0, mask=mask, training=training), [x, *layer.weights]
        )
    assert_all_close(actual, expected)


@pytest.mark.full
def test_layers_of_several_sizes_train_in_one_process():
    x, mask = tf.random.stateless_normal((3, 3, 4), (0, 0)), tf.constant(IDS.any(axis=2))
    for units in (2, 5, 2):
        layer = BiLSTM(units)
        layer.build(x.shape)
        stock = stock_lstm(layer, 4, return_sequences=True)
        expected = values_and_gradients(partial(stock, x, mask=mask), stock.weights)
        actual = values_and_gradients(partial(layer, x, mask=mask, training=True), layer.weights)
        assert_all_close(actual, expected)


def test_the_portable_sentence_lstm_gives_the_same_values():
    x, mask = np.random.default_rng(0).normal(size=(3, 3, 4)).astype("float32"), IDS.any(axis=2)
    layer = BiLSTM(3)
    expected = layer(x, mask=mask)
    with traced_as(Form.PORTABLE):
        assert_allclose(layer(x, mask=mask), expected, atol=1e-6)


@pytest.mark.parametrize(("form", "training"), MODES)
def test_sequence_encoder_gives_the_last_states_over_the_whole_document(form, training):
    encoder = built(SequenceEncoder)
    table, stock = encoder.embedding.get_weights()[0], stock_lstm(encoder.lstm, 5)
    with traced_as(form):
        output = encoder(IDS, training=training).numpy()
    for row in (0, 2):
        assert_allclose(output[row], stock(table[IDS[row][IDS[row] > 0]][None])[0], atol=1e-5)
    assert not output[1].any()


def test_word_scores_follow_the_equations():
    encoder = built(SentenceEncoder)
    words = encoder.embedding.get_weights()[0][IDS[2, 0, :3]]
    h = stock_lstm(encoder.lstm, 5, return_sequences=True)(words[None])[0].numpy()
    expected = one_way_action(h, *encoder.attention.get_weights())[1]
    scores = encoder(IDS, return_attention_scores=True)[1].numpy()
    assert_allclose(scores[2, 0], [*expected, 0], atol=1e-6)


ENCODER = built(SentenceEncoder)
ENCODE = tf.function(ENCODER, input_signature=[tf.TensorSpec((None, None, None), tf.int32)])


@settings(max_examples=40)
@given(arrays("int32", array_shapes(min_dims=3, max_dims=3, max_side=4), elements=integers(0, 8)))
def test_a_sentence_is_encoded_the_same_alone_and_without_its_padding(ids):
    together = ENCODE(ids).numpy()
    for place in np.ndindex(ids.shape[:2]):
        words = ids[place][ids[place] > 0]
        alone = ENCODE(words[None, None])[0, 0] if len(words) else np.zeros(6)
        assert_allclose(together[place], alone, atol=1e-5)


@pytest.mark.parametrize("form", [Form.PACKED, Form.STOCK])
def test_a_batch_of_empty_documents_has_finite_gradients(form):
    with traced_as(form):
        output, *gradients = values_and_gradients(
            lambda: ENCODER(IDS[1:2], training=True), ENCODER.weights
        )
    assert not output.numpy().any()
    assert all(np.isfinite(each).all() for each in gradients)


def test_the_embedding_gradient_names_each_used_row_once():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(ENCODER(IDS[:1], training=True))
    assert sorted(tape.gradient(loss, ENCODER.embedding.table).indices.numpy()) == [2, 3, 4, 5, 7]


def test_a_visible_gpu_changes_the_form_of_training_only(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    assert (current_form(True), current_form(False)) == (Form.STOCK, Form.PACKED)


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.999])
def test_dropout_of_word_vectors_keeps_its_rate_and_their_mean(rate):
    dropout, ones = keras.layers.Dropout(rate, seed=0), tf.ones((1001, 999))
    first, second = (recurrent._dropped(dropout, ones).numpy() for _ in range(2))
    assert (first == 0).mean() == pytest.approx(rate, abs=1 / 256)
    assert first.mean() == pytest.approx(1, abs=0.05)
    assert (first != second).any()
