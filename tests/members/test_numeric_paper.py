import numpy as np
import pytest
from gensim.models import KeyedVectors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import keras_sam
from keras_sam.errors import KerasSamWarning
from keras_sam.members.numeric_paper import member
from keras_sam.members.numeric_paper.member import DEFAULT_C

pytestmark = pytest.mark.filterwarnings("ignore:.*(flatters|give the label|one example|be learnt)")
WORDS = ["red", "green", "blue", "plain", "price", "weight", "age"]
NUMERIC = ["price", "weight", "age"]
VECTORS = KeyedVectors(8)
VECTORS.add_vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 8)))
DIRECTIONS = VECTORS[NUMERIC] / np.linalg.norm(VECTORS[NUMERIC], axis=1, keepdims=True)


def synthetic(rows=300, seed=0):
    """Both the words and `price` hint at the class."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    texts = [" ".join([WORDS[c], *random.choice(WORDS[:4], 3)]) for c in y]
    numbers = random.normal(size=(3, rows)) + np.outer([1, 0, 0], y)
    return {"text": texts, **dict(zip(NUMERIC, numbers, strict=True))}, y


def classifier(**options):
    defaults = {"numeric": NUMERIC, "select_numeric": False, "validation_fraction": 0}
    return keras_sam.DocumentClassifier(
        model="numeric_embedding", text="text", vectors=VECTORS, verbose=False, **defaults | options
    )


def mean_vectors(X):
    return np.array([VECTORS[text.split()].mean(axis=0) for text in X["text"]])


@pytest.mark.parametrize("combine", ["average", "concatenate"])
def test_the_embedding_is_the_papers_and_the_head_is_scikit_learns_svm_on_it(combine):
    X, y = synthetic()
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    fitted = classifier(paper=True, combine=combine).fit(X, y, sample_weight=weights)

    projections = np.column_stack([X[name] for name in NUMERIC])[:, :, None] * DIRECTIONS
    joined = projections.reshape(len(y), -1)
    numbers = projections.mean(axis=1) if combine == "average" else joined
    embedding = fitted.transform(X)
    np.testing.assert_allclose(embedding, np.hstack([mean_vectors(X), numbers]), atol=1e-5)

    # Solved here in the embedding's full width, not in the attributes' subspace.
    numbers = (numbers - numbers.mean(axis=0)) * (len(NUMERIC) if combine == "average" else 1)
    features = np.hstack([StandardScaler().fit_transform(mean_vectors(X)), numbers])
    reference = LinearSVC(C=DEFAULT_C, dual=False, tol=1e-8)
    expected = [
        reference.fit(features, y == label, weights / weights.mean()).decision_function(features)
        for label in range(3)
    ]
    scores = fitted.model_.get_layer("logits")(embedding)
    np.testing.assert_allclose(scores, np.transpose(expected), atol=5e-3)


@pytest.mark.parametrize("combine", ["average", "concatenate"])
def test_huge_raw_and_constant_numbers_converge(combine):
    X, _ = synthetic()
    y = X["price"] > 1
    X |= {"price": X["price"] * 1e7 + 1e8, "age": np.full(len(y), 7.0)}
    assert classifier(paper=True, combine=combine).fit(X, y).score(X, y) > 0.95


def test_probabilities_are_calibrated_on_the_holdout_and_survive_saving(tmp_path):
    (X, y), (X_new, y_new) = synthetic(1500), synthetic(3000, seed=1)
    fitted = classifier(validation_fraction=0.3).fit(X, y)
    probabilities = fitted.predict_proba(X_new)
    accuracy = np.mean(probabilities.argmax(axis=1) == y_new)
    assert accuracy > 0.7
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    fitted.save(tmp_path / "model")
    np.testing.assert_array_equal(
        keras_sam.load(tmp_path / "model").predict_proba(X_new), probabilities
    )


def test_labels_from_a_category_and_rare_absent_and_universal_ones():
    X, y = synthetic()
    X["shop"] = np.random.default_rng(2).choice(["north", "south", ""], len(y))
    X["price"][::7] = np.nan
    labels = np.column_stack([X["shop"] == "south", np.arange(len(y)) == 5, y < 0, y >= 0]) * 1
    fitted = classifier(categorical="shop", validation_fraction=0.2).fit(X, labels)
    predicted = np.asarray(fitted.predict(X))
    np.testing.assert_array_equal(predicted[:, [0, 2, 3]], labels[:, [0, 2, 3]])
    assert predicted[:, 1].sum() <= 3


def test_with_paper_each_label_follows_its_svms_sign():
    X, y = synthetic()
    fitted = classifier(paper=True, validation_fraction=0.3).fit(X, np.eye(3, dtype=int)[y])
    scores = fitted.model_.get_layer("logits")(fitted.transform(X))
    np.testing.assert_array_equal(fitted.predict(X), np.asarray(scores) > 0)


def test_it_says_how_much_memory_a_large_table_needs():
    with pytest.warns(KerasSamWarning, match=r"cannot stream.* 12\.8 GB .* 1,000,000 rows"):
        member._announce_memory(1_000_000, 320)
