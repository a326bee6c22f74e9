from collections import Counter

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_sam import KerasSamError, make_dataset
from keras_sam.features.ngrams import NgramCoding
from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.layers import Preprocessor, SelfInteractionAttention, SentenceEncoder
from keras_sam.layers.graph.ngrams import ngram_keys
from keras_sam.layers.parts.ngram_linear import NgramLinear
from keras_sam.tables import read_features
from tests.samples import tickets

FRAME = pd.DataFrame(
    {
        "title": ["good", "", "bad"],
        "the text": ["good tea. good day", "bad tea", ""],
        "price": [0.0, np.e**2 - 1, np.nan],
        "shop": ["North", "south", "north"],
    }
)
PREPROCESSOR = Preprocessor(["title", "the text"], ["price"], ["shop"])
# The statistics of only two prices would be rounded, since they would give both away.
MORE_PRICES = pd.concat([FRAME[:2]] * 2).assign(title=["tea", "day", "tea day", "day tea"], shop="")
PREPROCESSOR.adapt(pd.concat([FRAME, MORE_PRICES]))


def test_columns_become_the_documented_tensors():
    outputs = PREPROCESSOR(FRAME)
    words = np.array(PREPROCESSOR.vectorizer.get_vocabulary())[outputs["token_ids"]]
    assert [[" ".join(sentence).strip() for sentence in row] for row in words] == [
        ["good", "good tea .", "good day"],
        ["bad tea", "", ""],
        ["bad", "", ""],
    ]
    assert_array_equal(outputs["sentence_columns"], [[0, 1, 1], [1, 0, 0], [0, 0, 0]])
    assert_allclose(outputs["numeric"], [[-1], [1], [0]], atol=1e-6)
    assert_array_equal(outputs["numeric_missing"], [[0], [0], [1]])
    assert_array_equal(outputs["categories"], [[1], [0], [1]])
    assert outputs.keys() == PREPROCESSOR.make_inputs().keys()


TEXTS = st.lists(st.sampled_from(["good", "tea", "new", ".", "\n", "茶"]), max_size=6).map(" ".join)
ROWS = st.tuples(TEXTS, TEXTS, st.floats(width=32), st.sampled_from(["north", "NORTH", "", "wést"]))


@settings(max_examples=25)
@given(st.lists(ROWS, min_size=1, max_size=4))
def test_the_graph_and_the_training_path_agree(rows):
    columns = read_features(pd.DataFrame(rows, columns=FRAME.columns), PREPROCESSOR.schema)
    graph = PREPROCESSOR({name: tf.constant(cells) for name, cells in columns.items()})
    python = PREPROCESSOR.encode(columns).inputs(np.arange(len(rows)))
    assert graph.keys() == python.keys()
    for name, tensor in graph.items():
        assert np.isfinite(tensor).all()
        assert tensor.dtype == python[name].dtype
        # The two libraries' logarithms may differ in the last bit.
        assert_allclose(tensor, python[name], rtol=0, atol=2e-6)


def test_it_is_saved_whole_inside_a_model_on_raw_columns(tmp_path):
    raw = {
        name: keras.Input((), dtype="float32" if name == "price" else "string", name=name)
        for name in FRAME.columns
    }
    features = PREPROCESSOR(raw)
    sentences = SentenceEncoder(PREPROCESSOR.vectorizer.vocabulary_size(), 4, 2)(
        features["token_ids"]
    )
    model = keras.Model(raw, [SelfInteractionAttention()(sentences), features["numeric"]])
    model.save(tmp_path / "raw.keras")
    columns = {k: tf.constant(v) for k, v in read_features(FRAME, PREPROCESSOR.schema).items()}
    document, numbers = keras.saving.load_model(tmp_path / "raw.keras")(columns)
    assert_allclose(document, model(columns)[0], atol=1e-6)
    assert_allclose(numbers, [[-1], [1], [0]], atol=1e-6)


@pytest.mark.parametrize("values", [[1.70e9, 1.7001e9], [2019, 2020], [1e-9, 2e-9], [-5, 1e12]])
def test_two_values_of_any_size_scale_to_minus_one_and_one(values):
    column = np.array(values, "float32")[:, None]
    scaler = NumericScaler.fit(np.repeat(column, 3, axis=0), True)
    assert_allclose(scaler(column)["numeric"], [[-1], [1]], atol=1e-3)


@pytest.mark.parametrize("seen", [[7, 7], [np.nan, np.nan], [0, 0], [1, 2]])
@pytest.mark.parametrize("scale", [True, False])
def test_wild_numbers_are_bounded_or_missing(seen, scale):
    scaler = NumericScaler.fit(np.array(seen, "float32")[:, None], scale)
    outputs = scaler(np.array([[3e38], [-3e38], [np.inf], [np.nan]], "float32"))
    bound = 8 if scale else 1e9
    assert_array_equal(outputs["numeric"], [[bound], [-bound], [0], [0]])
    assert_array_equal(outputs["numeric_missing"], [[0], [0], [1], [1]])


@pytest.mark.parametrize("order", [1, 2, 3])
def test_tf_idf_equals_scikit_learn(order):
    texts = tickets(120)["text"].str.replace(r"[^a-zA-Z ]", "", regex=True).str.lower()
    texts = texts.str.split().str.join(" ").drop_duplicates().tolist()
    preprocessor = Preprocessor("text", ngram_order=order)
    preprocessor.adapt(texts)
    layer = NgramLinear.over(preprocessor.learnt.ngrams, 1)
    unseen = ["please please help the app", "the unheard app crashes", "", *texts[:20]]
    documents, rows, values = map(np.array, layer.tf_idf(preprocessor(unseen)["token_ids"]))
    ours = np.zeros((len(unseen), layer.rows))
    ours[documents, rows] = values
    theirs = (
        TfidfVectorizer(ngram_range=(1, order), min_df=2, sublinear_tf=True, token_pattern=r"\w+")
        .fit(texts)
        .transform(unseen)
    )
    encoded = preprocessor.encode(read_features(unseen, preprocessor.schema))
    in_numpy = preprocessor.learnt.ngrams.tf_idf.matrix(encoded, np.arange(len(unseen)))
    assert_allclose(in_numpy.toarray(), ours, atol=1e-6)
    assert layer.rows - 1 == theirs.shape[1]
    assert_allclose(ours @ ours.T, (theirs @ theirs.T).toarray(), atol=1e-5)


def test_a_title_has_its_own_ngrams_and_none_that_run_into_the_body():
    size, inputs = PREPROCESSOR.vectorizer.vocabulary_size(), PREPROCESSOR(FRAME[:1])
    good, tea, stop, day = map(
        PREPROCESSOR.vectorizer.get_vocabulary().index, ["good", "tea", ".", "day"]
    )
    _, keys = PREPROCESSOR.learnt.ngrams.coding(
        inputs["token_ids"].numpy(), inputs["sentence_columns"].numpy()
    )
    pairs = [a * size + b for a, b in [(good, tea), (tea, stop), (stop, good), (good, day)]]
    assert set(keys) == {good, tea, stop, day, *pairs, size**2 + good}


def test_the_order_of_the_text_columns_does_not_change_the_ngram_features():
    frame, products = tickets(80), []
    for text in (["title", "text"], ["text", "title"]):
        preprocessor = Preprocessor(text)
        preprocessor.adapt(frame)
        documents = preprocessor.encode(read_features(frame, preprocessor.schema))
        features = preprocessor.learnt.ngrams.tf_idf.matrix(documents, np.arange(80))
        products.append((features @ features.T).toarray())
    assert_allclose(*products, atol=1e-6)


def test_a_category_is_found_whatever_its_case():
    kinds = ["Phone", "phone", "École", "Straße", "İzmir", "Οδός"]
    frame = pd.DataFrame({"text": list("abcdefghijkl"), "kind": kinds * 2})
    preprocessor = Preprocessor("text", categorical="kind")
    preprocessor.adapt(frame)
    assert preprocessor.learnt.categories == [["Phone", *kinds[2:]]]
    cells = ["PHONE", "e\u0301COLE", "STRASSE", "izmir", "ΟΔΌΣ", "phones", "", "\0Phone"]
    rows = {"text": [""] * len(cells), "kind": cells}
    restored = Preprocessor.from_config(preprocessor.get_config())
    in_graph = restored({name: tf.constant(each) for name, each in rows.items()})
    in_numpy = restored.encode(read_features(rows, restored.schema)).inputs(np.arange(len(cells)))
    for inputs in (in_graph, in_numpy):
        assert_array_equal(inputs["categories"][:, 0], [1, 2, 3, 4, 5, 0, 0, 0])


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from([5, 1_400_000]))
def test_ngrams_are_tallied_as_the_graph_finds_them(seed, order, size):
    random, coding = np.random.default_rng(seed), NgramCoding(size, order, (0,))
    ids, columns = random.choice([0, 1, 2, size - 1], (4, 3, 4)), random.integers(0, 2, (4, 3))
    found = zip(*(each.numpy() for each in ngram_keys(coding, ids, columns)), strict=True)
    tallied = {(row, key): n for row, key, n in zip(*coding.tally(ids, columns), strict=True)}
    assert tallied == Counter(pair for pair in found if pair[1])


def test_a_dataset_keeps_its_rows_together_and_shuffles_each_epoch():
    frame = pd.DataFrame({"text": ["word. " * (i % 7) for i in range(50)], "n": range(50)})
    preprocessor = Preprocessor("text")
    preprocessor.adapt(frame)
    ordered = make_dataset(preprocessor, frame, frame["n"], batch_size=8)
    assert len(ordered) == 7
    assert np.concatenate([y for _, y in ordered]).tolist() == list(range(50))
    shuffled = make_dataset(preprocessor, frame, frame["n"], batch_size=8, shuffle=True)
    epochs = [np.concatenate([y for _, y in shuffled]).tolist() for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0]) == list(range(50))
    for inputs, y in shuffled:
        assert_array_equal(inputs["token_ids"].numpy().any(axis=2).sum(axis=1), y % 7)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Preprocessor("text")(["a"]), "adapt"),
        (lambda: Preprocessor("a", numeric="a"), "each column once"),
        (lambda: PREPROCESSOR({"title": tf.constant(["a"])}), "the text"),
        (lambda: make_dataset(PREPROCESSOR, FRAME, ["a", "b", "c"]), "class ids"),
        (lambda: make_dataset(PREPROCESSOR, FRAME, [0, 1]), "3 rows"),
    ],
)
def test_mistakes_name_the_remedy(mistake, message):
    with pytest.raises(KerasSamError, match=message):
        mistake()
