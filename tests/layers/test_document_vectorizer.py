import json
import random
import subprocess
import sys
from functools import cache

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError
from keras_sam.layers.document_vectorizer import DocumentVectorizer
from tests.features.helpers import FRAGMENTS, any_bytes, any_text, bert_rules

TEXTS = ["Good tea. Bad tea!", "", "TEA\x00好吃 Café"]
VOCABULARY = ["", "[UNK]", "tea", "!", ".", "bad", "café", "good", "吃", "好"]
GRID = [[[7, 2, 4, 0], [5, 2, 3, 0]], [[0] * 4] * 2, [[2, 9, 8, 6], [0] * 4]]
VARIANTS = {
    "words": {},
    "capped": {"max_sentences": 3, "max_words": 4, "max_bytes": 61},
    "paper": {"paper": True, "max_sentences": 3, "max_words": 2},
    "wordpiece": {"tokenizer": "wordpiece", "max_words": 5},
    "bert": {"tokenizer": "wordpiece", "rules": bert_rules(), "paper": True},
}


@cache
def variant(name):
    vectorizer = DocumentVectorizer(**VARIANTS[name])
    vectorizer.adapt(FRAGMENTS * 2)
    return vectorizer


@pytest.fixture(scope="module")
def adapted():
    vectorizer = DocumentVectorizer()
    vectorizer.adapt(TEXTS)
    return vectorizer


def assert_twins_agree(vectorizer, texts):
    expected = vectorizer.tokenizer.encode(texts).grid()
    np.testing.assert_array_equal(vectorizer(tf.constant(texts, tf.string)), expected, strict=True)


def assert_same_words(vectorizer, texts):
    """Stricter than the ids, in which all unknown words look alike."""
    _, words = vectorizer.ragged(texts)
    documents = [vectorizer.tokenizer.locate(text) for text in texts]
    rows = [row for document in documents for row in document]
    assert words.flat_values.numpy().tolist() == [t.word.encode() for row in rows for t in row]
    counts, lengths = (sizes.numpy().tolist() for sizes in words.nested_row_lengths())
    assert (counts, lengths) == (list(map(len, documents)), list(map(len, rows)))


@pytest.mark.parametrize("name", VARIANTS)
@settings(max_examples=50)
@given(texts=st.lists(any_text, max_size=5), raw=st.lists(any_bytes, max_size=3))
def test_twins_agree_on_any_text_and_bytes(name, texts, raw):
    assert_twins_agree(variant(name), [*texts, *raw])
    assert_same_words(variant(name), texts)


@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", VARIANTS)
def test_twins_agree_on_many_tricky_texts(name, count):
    draw = random.Random(0)
    texts = ["".join(draw.choices(FRAGMENTS, k=draw.randrange(30))) for _ in range(count)]
    assert_same_words(variant(name), texts)
    damaged = [text.encode()[1:-1] + draw.randbytes(5) + text.encode()[2:] for text in texts]
    assert_twins_agree(variant(name), damaged)


@pytest.mark.parametrize("step", [199, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", ["words", "bert"])
def test_twins_agree_on_every_code_point(name, step):
    codes = [code for code in range(0, 0x110000, step) if not 0xD800 <= code <= 0xDFFF]
    texts = [
        " ".join(f"{code:c} a{code:c}b.&#{code};" for code in codes[start : start + 64])
        for start in range(0, len(codes), 64)
    ]
    for start in range(0, len(texts), 256):
        assert_same_words(variant(name), texts[start : start + 256])


def test_twins_agree_on_giant_texts():
    texts = ["Très bon. " * 30_000, "好" * 50_000, "a" * 200_000, "<a " * 50_000, "a." * 9_000]
    assert_twins_agree(variant("words"), texts)


def test_gives_the_ids_worked_out_by_hand(adapted):
    assert adapted.get_vocabulary() == VOCABULARY
    assert adapted.vocabulary_size() == 10
    assert adapted.token_counts.tolist() == [0, 0, 3, 1, 1, 1, 1, 1, 1, 1]
    for texts in (TEXTS, np.array(TEXTS), tf.constant(TEXTS)[:, None], pd.Series(TEXTS)):
        assert adapted(texts).numpy().tolist() == GRID


def test_ragged_keeps_unknown_words(adapted):
    ids, words = adapted.ragged(["Odd tea. Bad", ""])
    assert ids.to_list() == [[[1, 2, 4], [5]], []]
    assert words.to_list() == [[[b"odd", b"tea", b"."], [b"bad"]], []]


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        np.array,
        pd.Series,
        tf.constant,
        tf.data.Dataset.from_tensor_slices,
        lambda texts: tf.data.Dataset.from_tensor_slices(texts).batch(2),
    ],
)
def test_adapts_to_any_iterable(wrap):
    vectorizer = DocumentVectorizer()
    vectorizer.adapt(wrap(TEXTS))
    assert vectorizer.get_vocabulary() == VOCABULARY


def test_adapting_again_replaces_the_vocabulary():
    vectorizer = DocumentVectorizer(max_tokens=4, vocabulary=["fig"])
    assert vectorizer(["fig tea"]).numpy().tolist() == [[[2, 1]]]
    vectorizer.adapt(["tea " * 9_999, "fig pear lime", "tea"], known={"pear", "lime"})
    assert vectorizer(["fig tea lime pear"]).numpy().tolist() == [[[1, 2, 3, 1]]]
    assert vectorizer.token_counts.tolist() == [0, 2, 10_000, 1]


def test_it_says_so_when_most_words_are_too_lone_to_keep():
    with pytest.warns(UserWarning, match="50% of the words"):
        DocumentVectorizer().adapt([f"queue{n} please" for n in range(20)])


def test_wordpiece_spells_unseen_forms_with_learnt_pieces():
    stems = ["walk", "talk", "jump", "cook", "play", "look"]
    vectorizer = DocumentVectorizer(tokenizer="wordpiece")
    vectorizer.adapt([*stems, *stems, *(f"{stem}ing" for stem in stems[1:4])])
    ids, words = vectorizer.ragged(["Walking"])
    assert words.to_list() == [[[b"walk", b"##ing"]]]
    assert min(ids.flat_values) > 1


@pytest.mark.parametrize("tokenizer", ["words", "wordpiece"])
@pytest.mark.parametrize("texts", [[], [""], ["aaa abcdefgh ijklmnop"] * 11])
def test_the_vocabulary_fits_max_tokens(tokenizer, texts):
    vectorizer = DocumentVectorizer(max_tokens=3, tokenizer=tokenizer)
    vectorizer.adapt(texts)
    assert vectorizer.vocabulary_size() == (3 if any(texts) else 2)


def test_many_layers_raise_no_retracing_warning(caplog):
    for _ in range(5):
        DocumentVectorizer(vocabulary=["tea"])(["tea"])
    assert "retracing" not in caplog.text


def test_works_in_tf_data(adapted):
    batches = tf.data.Dataset.from_tensor_slices(TEXTS).batch(3).map(adapted)
    assert next(iter(batches)).numpy().tolist() == GRID


@pytest.mark.parametrize("shape", [(), (1,)])
def test_trains_inside_a_functional_model_and_reloads(adapted, tmp_path, shape):
    inputs = keras.Input(shape, dtype="string")
    ids = adapted(inputs)
    assert (ids.shape, ids.dtype) == ((None, None, None), "int32")
    pooled = keras.layers.GlobalMaxPooling2D()(keras.layers.Embedding(10, 2)(ids))
    model = keras.Model(inputs, pooled)
    model.compile("sgd", "mse")
    texts = tf.reshape(TEXTS, [-1, *shape])
    model.fit(texts, np.ones((3, 2)), verbose=0)
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(reloaded.predict(texts, verbose=0), model(texts))


@pytest.mark.parametrize("name", VARIANTS)
def test_the_config_holds_everything(name):
    saved = json.dumps(keras.saving.serialize_keras_object(variant(name)))
    copy = keras.saving.deserialize_keras_object(json.loads(saved))
    assert copy.get_config() == variant(name).get_config()
    assert copy.tokenizer.to_config() == variant(name).tokenizer.to_config()


def export(vectorizer, path):
    archive = keras.export.ExportArchive()
    archive.track(vectorizer)
    archive.add_endpoint("serve", vectorizer.call, [tf.TensorSpec([None], tf.string, "text")])
    archive.write_out(str(path / "first"), verbose=False)
    return str((path / "first").rename(path / "moved"))


@pytest.mark.parametrize("name", ["words", "wordpiece"])
def test_a_moved_saved_model_runs_in_a_session_as_in_tf_serving(name, tmp_path):
    folder = export(variant(name), tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serve"]
        (output,) = signature.outputs.values()
        ids = session.run(output.name, {signature.inputs["text"].name: FRAGMENTS})
    np.testing.assert_array_equal(ids, variant(name).tokenizer.encode(FRAGMENTS).grid())


@pytest.mark.full
def test_a_saved_model_needs_only_tensorflow(adapted, tmp_path):
    program = (
        "import sys; sys.modules['keras_sam'] = sys.modules['tensorflow_text'] = None\n"
        "import tensorflow as tf\n"
        f"print(tf.saved_model.load(sys.argv[1]).serve({TEXTS!a}).numpy().tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, export(adapted, tmp_path)])
    assert json.loads(printed) == GRID


def test_mistakes_name_the_remedy(adapted, monkeypatch):
    with pytest.raises(KerasSamError, match="Call adapt"):
        DocumentVectorizer()(["tea"])
    with pytest.raises(KerasSamError, match=r"received shape \(1, 2\)"):
        adapted([["tea", "tea"]])
    with pytest.raises(KerasSamError, match="max_words must be"):
        DocumentVectorizer(max_words=0)
    with pytest.raises(KerasSamError, match='"words" or "wordpiece"'):
        DocumentVectorizer(tokenizer="bpe")
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    with pytest.raises(KerasSamError, match="pip install tensorflow-text"):
        DocumentVectorizer(tokenizer="wordpiece").adapt(TEXTS)
