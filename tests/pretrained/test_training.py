import json
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from click.testing import CliRunner
from scipy import special

import keras_sam
from keras_sam.cli.train import train
from keras_sam.layers.parts.keras_hub_encoder import PretrainedEncoder
from keras_sam.models import pipeline
from keras_sam.tables import examples_from
from keras_sam.training.checkpoints import Checkpoints
from keras_sam.training.keras_hub import fine_tuning
from keras_sam.training.keras_hub.frozen import StateCache
from keras_sam.training.keras_hub.preset import load_pretrained
from tests.pretrained.tiny import pieces
from tests.samples import NUMERIC, tickets

QUICK = {"units": 8, "batch_size": 16, "learning_rate": 0.02, "verbose": False}
FILLER = "The parcel is late and the app crashes. "
SERVE = """
import json, sys
sys.modules["keras_hub"] = sys.modules["keras_sam"] = None
import tensorflow as tf, tensorflow_text
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
print(json.dumps(serve(text=tf.constant(json.load(sys.stdin)))["probabilities"].numpy().tolist()))
"""


def late_verdicts(fillers):
    return [FILLER * count + f"It is {word}." for count in fillers for word in ("good", "bad")]


def backbone_weights(classifier):
    return classifier.model_.get_layer("sentence_encoder").backbone.get_weights()


@pytest.fixture(scope="module")
def tuned(preset):
    """Its documents end in their verdict, after up to 600 tokens of filler."""
    texts = late_verdicts([0, 1, 2, 3, 4, 5, 6, 7, 9, 60] * 8)
    classifier = keras_sam.DocumentClassifier(
        model="text_sam_max",
        encoder=preset,
        epochs=5,
        precision="float32",
        encoder_learning_rate=0.002,
        sentence_lstm=False,
        **QUICK,
    )
    return classifier.fit(texts, ["good", "bad"] * 80)


def test_it_finds_the_deciding_sentence_past_the_512th_token(tuned):
    texts = late_verdicts([70])
    assert tuned.preprocessor_.vectorizer.tokenizer.encode([FILLER * 70]).ids.size > 512
    assert tuned.predict(texts).tolist() == ["good", "bad"]
    assert tuned.predict_proba(texts).max(axis=1).min() > 0.9


def test_the_backbone_moves_at_its_own_rate(preset):
    """Adam's first step is as large as its rate."""
    frame = tickets(20)
    rates = {"learning_rate": 0.01, "encoder_learning_rate": 0.0005}
    classifier = keras_sam.DocumentClassifier(
        model="text_han", text="text", encoder=preset, epochs=1, verbose=False, **rates
    )
    classifier.set_params(precision="mixed_bfloat16", sentence_lstm=False).fit(frame, frame["team"])
    pairs = zip(backbone_weights(classifier), load_pretrained(preset).weights, strict=True)
    assert max(abs(new - old).max() for new, old in pairs) == pytest.approx(0.0005, rel=0.02)
    head = classifier.model_.get_layer("logits").bias.numpy()
    assert abs(head).max() == pytest.approx(0.01, rel=0.02)
    assert classifier.model_.get_layer("sentence_encoder").backbone.compute_dtype == "float32"


def test_explanations_name_whole_words(tuned):
    text = "Unboxing took ages. It is bad."
    assert "unboxing" not in pieces()
    words = tuned.explain([text])[0].to_dict()["words"]
    assert [text[w["start"] : w["end"]] for w in words][:3] == ["Unboxing", "took", "ages"]
    assert max(words, key=lambda word: word["weight"])["text"] == "bad"
    assert all("attention" in word for word in words)


def test_the_folder_is_complete(tuned, preset, tmp_path):
    texts = late_verdicts([0, 9])
    tuned.save(tmp_path / "model")
    hidden = shutil.move(preset, tmp_path / "hidden")
    try:
        loaded = keras_sam.load(tmp_path / "model")
    finally:
        shutil.move(hidden, preset)
    assert np.array_equal(loaded.predict_proba(texts), tuned.predict_proba(texts))


def test_the_saved_model_matches_with_only_tensorflow_and_its_text_ops(tuned, tmp_path):
    texts = [*late_verdicts([0, 70]), "", "Ünïcode ☃ isn't <b>bad</b>"]
    keras_sam.export.to_saved_model(tuned, tmp_path / "served")
    served = subprocess.run(
        [sys.executable, "-c", SERVE, tmp_path / "served" / "1"],
        input=json.dumps(texts),
        capture_output=True,
        text=True,
    )
    assert served.returncode == 0, served.stderr
    np.testing.assert_allclose(json.loads(served.stdout), tuned.predict_proba(texts), atol=1e-5)


def test_tflite_is_refused_with_a_pointer_to_distillation(tuned, tmp_path):
    with pytest.raises(keras_sam.KerasSamError, match=r"^A model with a pretrained.*--teacher"):
        keras_sam.export.to_tflite(tuned, tmp_path / "lite")
    assert not (tmp_path / "lite").exists()


@pytest.mark.full
def test_frozen_auto_trains_from_the_cache_and_predicts_without_it(preset, tmp_path, monkeypatch):
    hits, look_up = [], StateCache.__call__

    def counted(self, token_ids):
        known, states = look_up(self, token_ids)
        hits.append(known)
        return known, states

    monkeypatch.setattr(StateCache, "__call__", counted)
    frame = tickets().drop(columns="tags")
    frame["part"] = np.where(frame.index < 180, "train", "valid")
    frame.to_csv(tmp_path / "rows.csv")
    arguments = [tmp_path / "rows.csv", "--text=title,text", "--label=team", "--split=part"]
    arguments += ["--numeric", ",".join(NUMERIC), "--encoder", preset, "--epochs=2"]
    arguments += ["--set=freeze_encoder=true", "--set=learning_rate=0.02", "--set=units=8"]
    arguments += ["--cache-dir", tmp_path / "cache", "--out", tmp_path / "model"]
    result = CliRunner().invoke(train, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0 and len(hits) > 10 and all(hits)
    assert len(list((tmp_path / "cache").glob("states-*"))) == 1

    shutil.rmtree(tmp_path / "cache")
    loaded, valid = keras_sam.load(tmp_path / "model"), frame[180:]
    assert {"ngram_logits", "tabular_logits"} < {layer.name for layer in loaded.model_.layers}
    assert isinstance(loaded.model_.get_layer("sentence_encoder"), PretrainedEncoder)
    assert all(map(np.array_equal, backbone_weights(loaded), load_pretrained(preset).weights))
    assert loaded.score(valid, valid["team"]) > 0.85
    # The branch that learnt from cached states gives the same loss on computed ones.
    branch = keras.Model(loaded.model_.input, loaded.model_.get_layer("logits").output)
    branch = branch(loaded.preprocessor_(valid))
    truth = np.searchsorted(loaded.classes_, valid["team"])
    loss = -special.log_softmax(branch, axis=1)[np.arange(60), truth].mean()
    assert abs(np.array(loaded.history_["val_loss"]) - loss).min() < 2e-3


@pytest.mark.full
@pytest.mark.parametrize("frozen", [False, True])
def test_a_mirrored_multi_label_training_resumes_exactly(preset, tmp_path, frozen):
    class Interrupt(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            raise KeyboardInterrupt

    frame = tickets(60)
    examples = examples_from(frame, frame["tags"], text="text")
    settings = {"epochs": 2, "freeze_encoder": frozen, "sentence_lstm": False}
    recipe = pipeline.TrainingOptions(
        "text_sam_att", settings, encoder=preset, strategy=tf.distribute.MirroredStrategy()
    )
    whole = pipeline.train(examples, recipe)
    recipe = replace(recipe, checkpoints=Checkpoints(tmp_path / "checkpoints"))
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(examples, replace(recipe, callbacks=[Interrupt()]))
    resumed = pipeline.train(examples, replace(recipe, resume=True))
    assert all(map(np.allclose, whole.model.get_weights(), resumed.model.get_weights()))
    assert whole.model.get_layer("sentence_encoder").recall is None


@pytest.mark.full
def test_the_real_encoder_knows_words_that_training_never_showed(real_hub):
    """Downloads MiniLM, which is 90 MB."""
    praise = ["great", "wonderful", "excellent", "lovely", "superb", "fantastic", "delightful"]
    blame = ["awful", "terrible", "horrible", "poor", "nasty", "dreadful", "disgusting"]
    rows = pd.DataFrame(
        (f"We came on a Monday. The {thing} was {word}.", word in praise, rank < 5)
        for words in (praise, blame)
        for rank, word in enumerate(words)
        for thing in ("food", "service", "room", "coffee", "music", "view")
    ).set_axis(["text", "liked", "seen"], axis=1)
    seen, unseen = rows[rows["seen"]], rows[~rows["seen"]]
    classifier = keras_sam.DocumentClassifier(
        model="text_sam_max",
        text="text",
        encoder="hf://sentence-transformers/all-MiniLM-L6-v2",
        epochs=3,
        batch_size=8,
        verbose=False,
    )
    assert classifier.fit(seen, seen["liked"]).score(unseen, unseen["liked"]) > 0.9


def test_a_batch_that_needs_much_memory_is_announced(preset, monkeypatch):
    monkeypatch.setattr(fine_tuning, "_MANY_TOKENS", 10)
    texts, labels = ["It is good.", "It is bad."] * 4, ["good", "bad"] * 4
    classifier = keras_sam.DocumentClassifier(
        model="text_han", encoder=preset, epochs=1, **QUICK | {"batch_size": 3}
    )
    with warnings.catch_warnings(), pytest.raises(Warning, match="hold 12 tokens"):
        warnings.filterwarnings("error", "A batch may hold")
        classifier.fit(texts, labels, validation_data=(["It is late."], ["bad"]))
