"""`auto` with its sentence encoder, which is tiny and random except where the hub is real."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam import DocumentClassifier, KerasSamError
from keras_sam.errors import KerasSamWarning
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.layers.kept_states import KeptStates
from keras_sam.members.encoder import member
from keras_sam.members.encoder.classes import spelled_out
from keras_sam.training import budget
from tests.samples import tickets
from tests.tiny_encoders import E5_SMALL, ENGLISH, WIDTH, write_encoder

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
TRAIN = tickets(90)
TOPICS = {
    "billing": "refund charge card invoice",
    "delivery": "parcel delivery late order",
    "technical": "app error login password",
}


def fit(callbacks=None, **options):
    return DocumentClassifier(**options).fit(TRAIN["text"], TRAIN["team"], callbacks=callbacks)


def about(topics, count, seed=0):
    """Synthetic texts in the tiny encoders' words, and the topic of each."""
    random = np.random.default_rng(seed)
    names = np.resize(list(topics), count)
    return [" ".join(random.choice(TOPICS[name].split(), 7)) for name in names], names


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
    for words in ("Used the encoder", "were tuned", "as held-out rows decide", "untuned"):
        assert words in summary
    expected, epochs = classifier.predict_proba(texts), []
    watcher = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epochs.append(epoch))
    assert_array_equal(fit(callbacks=[watcher]).predict_proba(texts), expected)
    assert epochs == [0, 1, 2, 3] and len(classifier.history_["loss"]) == 4
    inputs = classifier.preprocessor_({"text": texts})
    assert_allclose(classifier.model_(inputs), expected, atol=1e-5)
    assert classifier.transform(texts).shape == (20, WIDTH)
    assert classifier.info()["encoder"]["name"] == classifier.preprocessor_.encoder
    classifier.save(tmp_path / "model")
    asked = request.getfixturevalue("no_hub")
    loaded = keras_sam.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(texts), expected)
    assert_allclose(loaded.model_(inputs), expected, atol=1e-5)
    assert not asked


def test_each_row_is_read_once_and_tuning_leaves_the_embedding_of_few_rows_alone(monkeypatch):
    read, add = [], KeptStates.add
    monkeypatch.setattr(KeptStates, "add", lambda *a: read.append(found := add(*a)) or found)
    texts, names = about(TOPICS, 60)
    models = [
        DocumentClassifier(encoder=ENGLISH, members="encoder", epochs=2, learning_rate=rate)
        for rate in (1e-4, 1e-2)
    ]
    gentle, hard = (model.fit(texts, names) for model in models)
    assert sum(map(len, read)) == 2 * (len(set(texts)) + len(TOPICS))
    assert len(hard.history_["loss"]) == 2
    assert np.abs(gentle.predict_proba(texts) - hard.predict_proba(texts)).max() > 1e-3
    assert_allclose(gentle.transform(texts), hard.transform(texts), atol=1e-6)


def test_a_short_column_counts_after_a_long_one_whatever_their_order():
    subjects, names = about(TOPICS, 90)
    random = np.random.default_rng(0)
    bodies = [" ".join(random.choice(["the", "my", "is", "was", "and"], 150)) for _ in names]
    table = pd.DataFrame({"body": bodies, "subject": subjects})
    table.loc[::7, "body"] = ""
    found = []
    for columns in (["body", "subject"], ["subject", "body"]):
        model = DocumentClassifier(text=columns, members="encoder", effort="quick", encoder=ENGLISH)
        found.append(model.fit(table[:60], names[:60]).predict_proba(table[60:]))
        assert (model.predict(table[60:]) == names[60:]).mean() > 0.9
    assert_allclose(*found, atol=0.01)


@pytest.mark.parametrize(
    ("place", "members", "pieces"),
    [(0, "encoder", 42), (60, "encoder", 254), (60, "ngrams,encoder", 42)],
)
def test_less_is_read_only_where_the_model_loses_nothing(place, members, pieces, capsys):
    subjects, names = about(TOPICS, 90)
    filler = np.random.default_rng(0).choice(["the", "my", "is", "was", "and"], (90, 100))
    texts = [
        " ".join([*row[:place], *[subject] * 4, *row[place:]])
        for row, subject in zip(filler, subjects, strict=True)
    ]
    model = DocumentClassifier(encoder=ENGLISH, members=members, freeze_encoder=True)
    model.fit(texts[:75], names[:75])
    assert f"reads up to {pieces} word pieces" in capsys.readouterr().err
    assert model.score(texts[75:], names[75:]) > 0.9


def test_a_model_with_fewer_blocks_says_so_and_opens_whole(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(budget, "_PLENTY_OF_ROWS", 0)
    monkeypatch.setattr(budget, "_PLENTY_A_CLASS", 20)
    (texts, names), (new, truth) = about(TOPICS, 90), about(TOPICS, 30, seed=1)
    encoder = str(write_encoder(tmp_path / "six", depth=6))
    DocumentClassifier(encoder=encoder, members="encoder").fit(texts, names).save(tmp_path / "m")
    assert "4 of its 6 layers are kept; its top 2 layers were tuned" in capsys.readouterr().err
    loaded = keras_sam.load(tmp_path / "m")
    assert len(loaded.model_.get_layer("pretrained_encoder").blocks) == 4
    in_graph = loaded.model_(loaded.preprocessor_({"text": new}))
    assert_allclose(in_graph, loaded.predict_proba(new), atol=1e-5)
    assert loaded.score(new, truth) > 0.9


def test_the_other_columns_get_components_that_the_graph_repeats(monkeypatch):
    monkeypatch.setattr(member, "FEW_ROWS", 0)
    monkeypatch.setattr(member, "_ROWS_A_COMPONENT", 10)
    # Neither the text nor the number says anything alone.
    texts, names = about(["billing", "delivery"], 300)
    table = pd.DataFrame({"text": texts, "size": np.random.default_rng(0).normal(size=300)})
    answers = np.where((names == "billing") == (table["size"] > 0), "A", "B")
    model = DocumentClassifier(
        text="text", numeric=["size"], members="encoder,columns", effort="quick", encoder=ENGLISH
    ).fit(table[:200], answers[:200])
    assert model.model_.get_layer("components").units == 20
    assert model.score(table[200:], answers[200:]) > 0.85


def test_descriptions_and_unlabelled_text_give_a_model_without_a_score(capsys):
    pool, (texts, names) = about(TOPICS, 90)[0], about(TOPICS, 60, seed=1)
    classifier = DocumentClassifier(class_descriptions=TOPICS).fit([*pool, ""])
    summary = capsys.readouterr().err
    assert "learnt from 90 unlabelled rows" in summary and "there is no score" in summary
    assert (classifier.predict(texts) == names).mean() > 0.9
    assert "validation" not in classifier.info()
    lopsided = [*about(["billing"], 200)[0], *texts[:3]]
    assert set(classifier.suggest(lopsided, rows=3)["predicted_label"]) == set(TOPICS)
    handful = DocumentClassifier(class_descriptions=TOPICS).fit(pool[:1])
    assert (handful.predict(texts) == names).mean() > 0.8


def test_unlabelled_rows_are_learnt_from_within_the_budget(capsys):
    (texts, names), (new, truth) = about(TOPICS, 18), about(TOPICS, 60, seed=2)
    classifier = DocumentClassifier(encoder=ENGLISH)
    classifier.fit(texts, names, unlabeled=about(TOPICS, 200, seed=1)[0])
    assert "learnt from 200 unlabelled rows" in capsys.readouterr().err
    assert (classifier.predict(new) == truth).mean() > 0.9


def test_one_row_a_class_with_code_names_does_as_well_as_the_nearest_neighbour():
    (texts, _), (new, names) = about(TOPICS, 3), about(TOPICS, 90, seed=1)
    queues = np.array(["queue_1", "queue_2", "queue_3"])
    classifier = DocumentClassifier().fit(texts, queues)
    nearest = (classifier.transform(new) @ classifier.transform(texts).T).argmax(axis=1)
    truth = np.resize(queues, len(names))
    assert (classifier.predict(new) == truth).mean() >= (queues[nearest] == truth).mean() > 0.8


def test_without_a_network_training_goes_on_unless_the_encoder_was_asked_for(no_hub, capsys):
    fit(encoder="none", effort="quick")
    assert not no_hub
    with pytest.warns(KerasSamWarning, match="no route.*goes on without it"):
        assert fit(effort="quick").predict(["The app crashes."]) == ["technical"]
    assert "Skipped the encoder: it could not be downloaded" in capsys.readouterr().err
    with pytest.raises(KerasSamError, match="cannot be downloaded"):
        fit(encoder="auto")


def test_a_described_class_needs_no_example_and_stops_nothing(capsys):
    (texts, names), (new, truth) = about(["billing", "delivery"], 40), about(TOPICS, 60, seed=1)
    described = {"technical": TOPICS["technical"]}
    classifier = DocumentClassifier(class_descriptions=described).fit(texts, names)
    summary = capsys.readouterr().err
    assert "were tuned" in summary and "Skipped n-grams" not in summary
    assert classifier.classes_.tolist() == list(TOPICS)
    assert (classifier.predict(new) == truth).mean() > 0.85


@pytest.mark.parametrize(
    ("name", "words"),
    [("lost_card", "lost card"), ("LostCard", "lost card"), ("LABEL_0", ""), ("3", ""), ("B", "")],
)
def test_only_names_that_mean_something_are_read(name, words):
    assert spelled_out(name) == words


def test_the_two_english_encoders_cut_text_into_the_same_pieces(real_hub):
    first, second = (Checkpoint(name).subwords().to_config() for name in (ENGLISH, E5_SMALL))
    assert first == second


def test_the_real_encoder_knows_words_that_the_labels_never_showed(real_hub):
    texts = ["my dog barks", "the cat sleeps", "a horse runs", "the cow eats", "birds sing"]
    texts += ["boil the rice", "bake bread", "fry an onion", "slice the cheese", "stir the soup"]
    classifier = DocumentClassifier(encoder="auto").fit(texts, ["A"] * 5 + ["B"] * 5)
    assert classifier.predict(["puppies growling", "roasted potatoes"]).tolist() == ["A", "B"]
