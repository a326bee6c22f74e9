"""Each model as a plain Keras model, trained by stock `compile` and `fit`."""

import random

import keras
import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam import KerasSamError, make_dataset, models

pytestmark = pytest.mark.filterwarnings("error:.*mask", "ignore:`shuffle=True`")
FRAME = pd.DataFrame(
    {
        "title": ["great", "poor", "fine", "note", "note", "note"] * 2,
        "text": ["Loved it. Again!", "Hated it.", "So so. It will do. Maybe.", "", "", ""] * 2,
        "price": [1, 1, 1, 0, 1, 500] * 2,
        "shop": ["a", "a", "a", "a", "b", "a"] * 2,
    }
)
CLASS_IDS = np.array([0, 1, 2, 0, 1, 2] * 2)
PREPROCESSOR = keras_sam.layers.Preprocessor(["title", "text"], ["price"], ["shop"])
PREPROCESSOR.adapt(FRAME)
SMALL = {"embedding_dim": 8, "units": 8, "seed": 0}


def matrix():
    for index, name in enumerate(models.names()[1:], 1):
        for multi_label in (False, True):
            marks = () if multi_label == index % 2 else pytest.mark.full
            yield pytest.param(name, multi_label, marks=marks)


@pytest.mark.parametrize(("name", "multi_label"), list(matrix()))
def test_overfits_saves_and_ignores_its_neighbours(name, multi_label, tmp_path):
    model = models.build(name, PREPROCESSOR, 3, multi_label=multi_label, **SMALL)
    targets = np.eye(3)[CLASS_IDS] if multi_label else CLASS_IDS
    loss = "binary_crossentropy" if multi_label else "sparse_categorical_crossentropy"
    model.compile(
        (keras.optimizers.Adam if multi_label else keras_sam.optimizers.LazyAdam)(0.05), loss
    )
    model.fit(
        make_dataset(PREPROCESSOR, FRAME, targets, shuffle=True, seed=0).repeat(120), verbose=0
    )
    probabilities = model(PREPROCESSOR(FRAME)).numpy()
    assert_array_equal(probabilities > 0.5, np.eye(3, dtype=bool)[CLASS_IDS])

    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(reloaded(PREPROCESSOR(FRAME)), probabilities, atol=1e-6)
    assert_allclose(reloaded(PREPROCESSOR(FRAME[1:2])), probabilities[1:2], atol=1e-5)
    empty = {"title": [""], "text": [""], "price": [np.nan], "shop": ["unseen"]}
    assert np.isfinite(reloaded(PREPROCESSOR(empty))).all()


def test_settings_reach_the_layers():
    model = models.build("text_sam_att", PREPROCESSOR, 3, paper=True, sentence_lstm=False, units=7)
    interaction = model.get_layer("self_interaction")
    assert (interaction.scale, interaction.aggregation) == (False, "attention")
    assert interaction.output.shape == (None, 14)
    assert not [layer for layer in model.layers if "lstm" in layer.name or "dropout" in layer.name]


@pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
def test_word_vectors_start_the_embedding_and_can_be_frozen():
    vectors = KeyedVectors(3)
    vectors.add_vectors(["Loved", "price"], np.array([[1, 2, 3], [0, 0, 2]], "float32"))
    model = models.build("text_han", PREPROCESSOR, 2, vectors=vectors, train_embeddings=False)
    table = model.get_layer("sentence_encoder").embedding.table
    assert_array_equal(table[PREPROCESSOR.vectorizer.get_vocabulary().index("loved")], [1, 2, 3])
    assert not table.trainable
    assert_array_equal(model.get_layer("numeric_projection").directions, [[0, 0, 1]])


def test_a_seed_fixes_the_weights_and_leaves_global_state_alone():
    state = random.getstate()
    first, same, other = (
        models.build("text_han", PREPROCESSOR, 2, **SMALL | {"seed": seed}).get_weights()
        for seed in (1, 1, 2)
    )
    assert all(np.array_equal(a, b) for a, b in zip(first, same, strict=True))
    assert not np.array_equal(first[0], other[0])
    assert random.getstate() == state


def test_the_summary_names_the_parts_of_text_sam():
    lines = []
    models.build("text_sam_max", PREPROCESSOR, 3, **SMALL).summary(150, print_fn=lines.append)
    for name in ("sentence_encoder", "self_interaction", "numeric_projection"):
        assert name in "".join(lines)


@pytest.mark.parametrize(
    ("name", "classes", "settings", "message"),
    [
        ("text_sam", 2, {}, 'Did you mean "text_sam_'),
        ("ngram", 1, {}, "two classes"),
        ("ngram", 2, {"unit": 3}, '"units"'),
        ("text_han", 2, {"vectors": "corpus"}, "DocumentClassifier"),
    ],
)
def test_mistakes(name, classes, settings, message):
    with pytest.raises(KerasSamError, match=message):
        models.build(name, PREPROCESSOR, classes, **settings)
