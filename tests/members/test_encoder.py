"""`auto` with its sentence encoder, which is tiny and random except in the last test."""

import numpy as np
import pytest
from keras_sam.training.plan.budget import budget_for
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam import DocumentClassifier, KerasSamError
from keras_sam.errors import KerasSamWarning
from keras_sam.members.encoder.classes import spelled_out
from keras_sam.runtime.transformer import Architecture
from tests.samples import tickets
from tests.tiny_encoders import WIDTH

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
TRAIN = tickets(90)
MINI_LM = Architecture(30_522, 384, 6, 12, 1536, 256, 1e-12, 101, 102, "mean", True)


def fit(**options):
    return DocumentClassifier(**options).fit(TRAIN["text"], TRAIN["team"])


@pytest.fixture
def no_hub(monkeypatch):
    """An empty cache. Gives the names that were asked for."""
    asked = []

    def unreachable(name, **_):
        asked.append(name)
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.snapshot_download", unreachable)
    return asked


def test_the_default_tunes_it_says_so_repeats_and_needs_no_hub_later(tmp_path, capsys, request):
    classifier, texts = fit(), TRAIN["text"][:20]
    summary = capsys.readouterr().err
    for words in ("Used the encoder", "were tuned", "Skipped TextSAM", "rows a second", "untuned"):
        assert words in summary
    expected = classifier.predict_proba(texts)
    assert_array_equal(fit().predict_proba(texts), expected)
    inputs = classifier.preprocessor_({"text": texts})
    assert_allclose(classifier.model_(inputs), expected, atol=1e-5)
    assert classifier.transform(texts).shape == (20, max(WIDTH, 100))  # TextSAM's width
    assert {"loss", "val_loss", "val_accuracy"} <= set(classifier.history_)
    classifier.save(tmp_path / "model")
    asked = request.getfixturevalue("no_hub")
    loaded = keras_sam.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(texts), expected)
    assert_allclose(loaded.model_(inputs), expected, atol=1e-5)
    assert not asked


def test_without_a_network_training_goes_on_unless_the_encoder_was_asked_for(no_hub, capsys):
    fit(encoder="none", effort="quick")
    assert not no_hub
    with pytest.warns(KerasSamWarning, match="no route.*goes on without it"):
        assert fit(effort="quick").predict(["The app crashes."]) == ["technical"]
    assert "Skipped the encoder: it could not be downloaded" in capsys.readouterr().err
    with pytest.raises(KerasSamError, match="cannot be downloaded"):
        fit(encoder="auto")


def test_a_described_class_needs_no_example():
    classifier = fit(class_descriptions={"cafe": "good tea"})
    assert classifier.classes_.tolist() == ["billing", "cafe", "delivery", "technical"]
    assert classifier.predict(["cafe: good tea", "The app crashes."]).tolist() == [
        "cafe",
        "technical",
    ]


@pytest.mark.parametrize(
    ("name", "words"),
    [("lost_card", "lost card"), ("LostCard", "lost card"), ("LABEL_0", ""), ("3", ""), ("B", "")],
)
def test_only_names_that_mean_something_are_read(name, words):
    assert spelled_out(name) == words


def budget(effort, rows, pieces):
    return budget_for(effort, np.full(rows, pieces), np.arange(rows), MINI_LM)


def test_the_budget_follows_from_the_datas_size():
    assert budget("quick", 200, 20).passes == 0
    assert budget("normal", 200, 20).passes > budget("normal", 20_000, 20).passes > 0
    assert budget("normal", 4000, 500).max_tokens < budget("normal", 200, 500).max_tokens
    assert budget("normal", 50_000, 150) is None
    everything = budget("best", 50_000, 150)
    assert (everything.tuned_blocks, everything.passes) == (6, 1)


def test_the_real_encoder_knows_words_that_the_labels_never_showed(real_hub):
    texts = ["my dog barks", "the cat sleeps", "a horse runs", "the cow eats", "birds sing"]
    texts += ["boil the rice", "bake bread", "fry an onion", "slice the cheese", "stir the soup"]
    classifier = DocumentClassifier(encoder="auto").fit(texts, ["A"] * 5 + ["B"] * 5)
    assert classifier.predict(["puppies growling", "roasted potatoes"]).tolist() == ["A", "B"]
