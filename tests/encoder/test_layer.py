from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam.errors import KerasSamError
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.fetch import REVISIONS
from keras_sam.layers import (
    Preprocessor,
    PretrainedEncoder,
    SelfInteractionAttention,
    WordAttention,
)
from tests.encoder.reference import states
from tests.samples import tickets
from tests.tiny_encoders import E5_SMALL, ENGLISH, MULTILINGUAL, WIDTH, WINDOW, write_encoder

pytestmark = pytest.mark.filterwarnings("error:.*(mask|IndexedSlices|Gradients do not exist)")
ALL = ("words", "sentences", "document", "blocks")
IDS = np.array([[[9, 0, 8], [0, 0, 0], [7, 0, 0]], [[0] * 3] * 3, [[5, 6, 7]] * 3], "int32")


@cache
def forms(name, **options):
    """The layer in a graph for prediction and for training, and its NumPy twin."""
    layer = PretrainedEncoder.from_preset(name, vectors=ALL, **options)
    traced = tf.function(layer, autograph=False)
    ranks = (3, 2) if options.get("columns", 1) > 1 else (3,)
    specs = [tf.TensorSpec([None] * rank, tf.int32) for rank in ranks]
    graphs = [traced.get_concrete_function(*specs, training=each) for each in (False, True)]
    return [*(lambda *x, run=run: run(*map(tf.constant, x)) for run in graphs), layer.to_numpy()]


@pytest.mark.parametrize(("name", "start", "end"), [(ENGLISH, 2, 3), (MULTILINGUAL, 0, 2)])
def test_every_kind_of_vector_is_berts(name, start, end):
    expected = states(name, [start, 9, 8, 7, end])
    last, mean = expected[-1], expected[-1].mean(axis=0)
    for run in forms(name):
        words, sentences, document, blocks = map(np.array, run(IDS))
        assert_allclose(words[0][IDS[0] > 0], last[1:4], atol=2e-5)
        assert_allclose(sentences[0], [last[1:3].mean(axis=0), [0] * WIDTH, last[3]], atol=2e-5)
        assert_allclose(document[0], mean / np.linalg.norm(mean) ** (name == ENGLISH), atol=2e-5)
        assert_allclose(blocks[0], expected.mean(axis=1), atol=2e-5)
        assert not words[IDS == 0].any()
        assert not any(each[1].any() for each in (sentences, document, blocks))


def test_a_long_document_keeps_its_start_and_end_and_is_read_in_equal_windows():
    ids = np.arange(4, 64, dtype="int32").reshape(1, 6, 10)
    kept = [*range(4, 29), *range(59, 64)]
    assert len(kept) > WINDOW
    windows = [states(ENGLISH, [2, *half, 3])[-1] for half in (kept[:15], kept[15:])]
    for run in forms(ENGLISH, max_tokens=30, last_tokens=5):
        words, _, _, blocks = map(np.array, run(ids))
        assert_array_equal(ids[words.any(axis=-1)], kept)
        assert_allclose(words[np.isin(ids, kept)], np.vstack([w[1:-1] for w in windows]), atol=2e-5)
        assert_allclose(blocks[0, -1], np.vstack(windows).mean(axis=0), atol=2e-5)


def test_e5_reads_its_prompt_before_each_window_and_depth_keeps_the_first_blocks():
    known = Checkpoint(E5_SMALL).subwords().ids
    prompt = [known["q"], *(known[f"##{letter}"] for letter in "uery"), 1]  # It has no colon.
    ids = np.arange(4, 24, dtype="int32").reshape(1, 2, 10)
    first = [states(E5_SMALL, [2, *prompt, *half, 3])[0] for half in ids[0]]
    for run in forms(E5_SMALL, depth=1, max_tokens=20):
        words, _, _, blocks = map(np.array, run(ids))
        assert_allclose(words[0], [window[7:-1] for window in first], atol=2e-5)
        assert_allclose(blocks[0], [np.vstack(first).mean(axis=0)], atol=2e-5)
    assert not Checkpoint(E5_SMALL).architecture(prompt="")["prompt_ids"]


@settings(max_examples=15)
@given(
    st.lists(st.tuples(*[st.lists(st.integers(4, 60), max_size=40)] * 3), min_size=1, max_size=3)
)
def test_each_column_is_read_as_if_it_were_alone(rows):
    ids, marks = np.zeros((len(rows), 18, 7), "int32"), np.zeros((len(rows), 18), "int32")
    for row, cells in enumerate(rows):
        cut = [
            (c, cell[at : at + 7]) for c, cell in enumerate(cells) for at in range(0, len(cell), 7)
        ]
        for place, (column, sentence) in enumerate(cut):
            ids[row, place, : len(sentence)], marks[row, place] = sentence, column
    alone = forms(ENGLISH, max_tokens=30, last_tokens=5)[-1]
    each = [alone(ids * (marks == column)[..., None]) for column in range(3)]
    words, sentences, documents, blocks = zip(*each, strict=True)
    expected = sum(words), sum(sentences), np.stack(documents, 1), np.stack(blocks, 1)
    for run in forms(ENGLISH, max_tokens=30, last_tokens=5, columns=3):
        for found, wanted in zip(run(ids, marks), expected, strict=True):
            assert_allclose(found, wanted, atol=2e-5)


def test_it_counts_the_pieces_that_it_does_not_read():
    table = {"subject": ["tea", "bad " * 9], "body": ["good " * 30, ""]}
    preprocessor = Preprocessor(list(table), encoder=ENGLISH)
    preprocessor.adapt(table)
    joined = PretrainedEncoder.from_preset(ENGLISH, max_tokens=8)
    documents = preprocessor.encode(table)
    assert joined.unread(documents).tolist() == [[23], [1]]
    assert joined.copy(columns=2).unread(documents).tolist() == [[0, 22], [1, 0]]
    with pytest.raises(KerasSamError, match="sentence_columns"):
        joined.copy(columns=2)(preprocessor.make_inputs()["encoder_ids"])


def test_a_saved_layer_records_its_source_but_not_the_users_folder(tmp_path):
    config = PretrainedEncoder.from_preset(f"hf://{ENGLISH}").get_config()
    assert (config["preset"], config["revision"]) == (ENGLISH, REVISIONS[ENGLISH])
    layer = PretrainedEncoder.from_preset(write_encoder(tmp_path / "mine"))
    assert (layer.preset, layer.get_config()["preset"]) == (str(tmp_path / "mine"), "mine")


def test_a_checkpoint_that_pools_by_its_first_token(tmp_path):
    folder = write_encoder(tmp_path, unigram=True, pooling="cls_token")
    layer = PretrainedEncoder.from_preset(folder, vectors="document")
    for run in (layer, layer.to_numpy()):
        assert_allclose(run(IDS)[0], states(folder, [0, 9, 8, 7, 2])[-1, 0], atol=2e-5)


@settings(max_examples=25)
@given(
    arrays("int32", array_shapes(min_dims=3, max_dims=3, max_side=9), elements=st.integers(0, 60))
)
def test_all_forms_agree_and_no_row_depends_on_its_batch(ids):
    *graphs, twin = forms(ENGLISH, max_tokens=30, last_tokens=5)
    rows = [twin(row[None]) for row in ids]
    expected = [np.concatenate(each) for each in zip(*rows, strict=True)]
    for run in (*graphs, twin):
        for found, wanted in zip(run(ids), expected, strict=True):
            assert_allclose(found, wanted, atol=2e-5)


def test_many_groups_of_windows_come_back_in_order():
    random = np.random.default_rng(0)
    ids = random.integers(4, 60, (200, 3, 9), "int32") * (random.random((200, 3, 9)) < 0.6)
    grouped, whole, twin = (run(ids) for run in forms(ENGLISH))
    for each in (grouped, twin):
        for found, wanted in zip(each, whole, strict=True):
            assert_allclose(found, wanted, atol=2e-5)


def test_under_the_papers_attention_it_trains_its_top_and_reloads(tmp_path):
    frame = tickets(96)
    preprocessor = Preprocessor("text", encoder=ENGLISH)
    preprocessor.adapt(frame)
    inputs = preprocessor.make_inputs()
    encoder = PretrainedEncoder.from_preset(
        ENGLISH, vectors=("words", "document"), trainable_layers=1, dropout=0.1
    )
    words, pooled = encoder(inputs["encoder_ids"])
    joined = keras.layers.Concatenate()(
        [SelfInteractionAttention()(WordAttention()(words)), pooled]
    )
    model = keras.Model(inputs, keras.layers.Dense(9, "softmax")(joined))
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    before, classes = encoder.get_weights(), np.unique(frame["team"], return_inverse=True)[1]
    dataset = keras_sam.make_dataset(preprocessor, frame, classes, batch_size=16)
    losses = model.fit(dataset, epochs=4, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < 0.7 * losses[0]
    changed = [(a != b).any() for a, b in zip(before, encoder.get_weights(), strict=True)]
    assert changed == [False] * 16 + [True] * 12

    rows = preprocessor({"text": ["Good tea.", "Bad. " * 30]})
    alone = model(preprocessor({"text": ["Good tea."]}))
    assert_allclose(model(rows)[:1], alone, atol=1e-5)
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(rows), model(rows), atol=1e-6)


def test_everything_but_the_word_table_has_a_dense_gradient():
    layer = PretrainedEncoder.from_preset(ENGLISH)
    layer.trainable = True
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(IDS, training=True)[..., 0])
    assert all(isinstance(g, tf.Tensor) for g in tape.gradient(loss, layer.trainable_weights))
    assert [(w.name, w.dtype) for w in layer.non_trainable_weights] == [("table", "float16")]


def test_the_mask_covers_the_sentences_that_are_read():
    layer = PretrainedEncoder.from_preset(ENGLISH, max_tokens=4)
    assert layer(IDS)._keras_mask.numpy().tolist() == [[1, 0, 1], [0, 0, 0], [1, 1, 0]]


@pytest.mark.parametrize(
    "options",
    [
        *({"vectors": "word"}, {"max_tokens": 0}, {"last_tokens": 99}, {"trainable_layers": -1}),
        *({"depth": 0}, {"depth": 3}, {"columns": 0}, {"prompt": "query"}),
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(KerasSamError, match=next(iter(options))):
        PretrainedEncoder.from_preset(ENGLISH, **options)
