import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam.layers import PretrainedEncoder, kept_states
from keras_sam.layers.kept_states import EncoderTop, KeptStates
from tests.tiny_encoders import E5_SMALL

RANDOM = np.random.default_rng(0)
IDS = RANDOM.integers(4, 60, (24, 6, 8), "int32") * (RANDOM.random((24, 6, 1)) < 0.7)
IDS[3] = 0
INPUTS = {
    "encoder_ids": IDS,
    "sentence_columns": np.sort(RANDOM.integers(2, size=(24, 6), dtype="int32")),
}
HALF_PRECISION = 3e-3


def encoder(trainable_layers=1):
    options = {"vectors": ("document", "blocks"), "max_tokens": 30, "last_tokens": 5, "columns": 2}
    return PretrainedEncoder.from_preset(E5_SMALL, trainable_layers=trainable_layers, **options)


def filled(layer):
    kept = KeptStates(layer)
    parts = [
        {name: x[rows] for name, x in INPUTS.items()} for rows in np.split(np.arange(24), [3, 4])
    ]
    assert np.concatenate([kept.add(part) for part in parts]).tolist() == list(range(24))
    return kept


@pytest.mark.parametrize(("in_keras", "learning"), [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2)])
def test_the_top_over_kept_states_is_the_whole_encoder(in_keras, learning, monkeypatch):
    monkeypatch.setattr(kept_states, "tracing_for_gpu", lambda: in_keras)
    monkeypatch.setattr(kept_states, "_TOKENS_AT_ONCE", 300)
    layer, rows = encoder(learning), RANDOM.permutation(24)
    documents, blocks = (each[rows] for each in layer.to_numpy()(**INPUTS))
    with filled(layer) as kept:
        assert_allclose(kept.vectors(rows)[0], documents, atol=HALF_PRECISION)
        assert_allclose(kept.vectors(rows)[1], blocks, atol=HALF_PRECISION)
        assert_allclose(EncoderTop(layer)(**kept.inputs(rows)), documents, atol=HALF_PRECISION)
        assert not np.any(EncoderTop(layer)(**kept.inputs([3])))
        assert not kept.vectors([3])[0].any()


def test_a_shallower_copy():
    layer = encoder()
    with filled(layer) as kept:
        shallow = layer.copy(depth=1)
        expected = shallow.to_numpy()(**INPUTS)[0]
        assert_allclose(kept.vectors(np.arange(24), shallow)[0], expected, atol=HALF_PRECISION)


def windows_of(inputs):
    """Each window as a list of its states' bytes."""
    ends = inputs["window_lengths"].reshape(24, -1).cumsum(axis=1)
    return [
        [state.tobytes() for state in window]
        for row, own in zip(inputs["states"], ends, strict=True)
        for window in np.split(row, own)[:-1]
    ]


@pytest.mark.parametrize("most", [1, 3, 16, 30])
def test_a_sample_of_pieces_keeps_their_order_and_each_windows_markers(most):
    layer, rows = encoder(), np.arange(24)
    sizes = layer.architecture
    with filled(layer) as kept:
        whole, short = kept.inputs(rows), kept.inputs(rows, most)
        again, other = kept.inputs(rows, most), kept.inputs(rows, most, seed=(1,))
        alone = kept.inputs(rows[5:6], most)["states"][0]
    assert np.array_equal(alone, short["states"][5, : len(alone)])
    assert np.array_equal(short["states"], again["states"])
    assert np.array_equal(short["states"], other["states"]) == (most == 30)
    had, has = (np.maximum(each["window_lengths"] - sizes.markers, 0) for each in (whole, short))
    extra = has.sum(axis=2) - np.minimum(had.sum(axis=2), most)
    assert extra.min() == 0 and (extra < np.maximum((had > 0).sum(axis=2), 1)).all()
    opening = len(sizes.opening)
    for all_of, some in zip(windows_of(whole), windows_of(short), strict=True):
        assert some[:opening] == all_of[:opening] and some[-1:] == all_of[-1:]
        assert some == [state for state in all_of if state in some]


def test_mixed_precision_is_close_and_has_finite_gradients():
    layer = encoder().copy(dtype="mixed_float16")
    with tf.GradientTape() as tape, filled(layer) as kept:
        vectors = [layer(**INPUTS)[0], EncoderTop(layer)(**kept.inputs(range(24)), training=True)]
    for each in vectors:
        assert each.dtype == "float16"
        assert_allclose(each, encoder().to_numpy()(**INPUTS)[0], atol=0.01)
    assert all(np.isfinite(g).all() for g in tape.gradient(vectors[1], layer.trainable_weights))


def test_fitting_the_top_tunes_the_encoder():
    keras.utils.set_random_seed(0)
    layer, classes = encoder(), (IDS[:, 0, 0] > 30).astype(int)
    before = layer.get_weights()
    with filled(layer) as kept:
        inputs = kept.make_inputs()
        flat = keras.layers.Flatten()(EncoderTop(layer)(inputs["states"], inputs["window_lengths"]))
        model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(flat))
        model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
        batches = [(kept.inputs(rows), classes[rows]) for rows in np.split(np.arange(24), 3)]
        signature = kept.specs(), tf.TensorSpec([None], "int64")
        dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=signature)
        options = {"epochs": 8, "steps_per_epoch": 3, "shuffle": False, "verbose": 0}
        losses = model.fit(dataset.repeat(), **options).history["loss"]
        tuned = kept.vectors(np.arange(24))[0]
    assert losses[-1] < 0.7 * losses[0]
    changed = [(a != b).any() for a, b in zip(before, layer.get_weights(), strict=True)]
    assert changed == [False] * 16 + [True] * 12
    assert_allclose(tuned, layer.to_numpy()(**INPUTS)[0], atol=HALF_PRECISION)
