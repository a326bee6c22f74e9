"""Weights and attention, against figures worked out from raw text and from the layers."""

import json
import re
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_sam
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.explain import explain
from keras_sam.explain.deletion import MOST_TOKENS
from keras_sam.explain.signature import explain_signature
from keras_sam.layers import Preprocessor, WordAttention
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import read_features
from keras_sam.tasks import classification_task
from tests.samples import SMALL, fitted, tickets

ROW = {
    "title": "A question",
    "text": "Good morning.\nThe invoice is wrong.\nPlease help.",
    "order_value": 40.0,
    "days_since_order": np.nan,
    "customer_age": 30.0,
    "channel": "chat",
}
MODELS = [
    name if name in ("auto", "text_han") else pytest.param(name, marks=pytest.mark.full)
    for name in keras_sam.models.names()
]


def zoo(model):
    return fitted() if model == "auto" else fitted(model)  # as the other tests' cached calls are


def rows(*changes):
    return pd.DataFrame([ROW | change for change in changes or [{}]])


def log_odds(classifier, frame, target):
    p = classifier.predict_proba(frame).astype(float)
    own = p[:, list(classifier.classes_).index(target)]
    multi_label = classifier._predictor.task.independent
    return np.log(own) - np.log((1 if multi_label else p.sum(axis=1)) - own)


def check_against_deleting_from_the_raw_text(classifier, target):
    record = classifier.explain(rows(), target=target)[0].to_dict()
    parts = record["words"] + record["sentences"]
    cuts = [
        {p["column"]: ROW[p["column"]][: p["start"]] + " " + ROW[p["column"]][p["end"] :]}
        for p in parts
    ]
    whole, *rest = log_odds(classifier, rows({}, *cuts, {"channel": ""}), target)
    weights = [part["weight"] for part in parts] + [record["categorical"]["channel"]]
    assert (len(record["words"]), len(record["sentences"])) == (13, 4)
    np.testing.assert_allclose(weights, whole - np.array(rest), atol=2e-3)
    assert np.abs(weights).max() > 0.05


@pytest.mark.parametrize("model", MODELS)
def test_a_weight_is_the_log_odds_lost_by_deleting_the_part(model):
    check_against_deleting_from_the_raw_text(zoo(model), "delivery")


@pytest.mark.full
def test_a_multi_label_weight_is_for_that_label_alone():
    check_against_deleting_from_the_raw_text(fitted(multi_label=True), "urgent")


def test_a_number_is_weighed_against_the_mean_that_a_missing_one_gets():
    classifier = fitted("text_han")
    numeric = classifier.explain(rows(), target="billing")[0].to_dict()["numeric"]
    whole, rest = log_odds(classifier, rows({}, {"order_value": np.nan}), "billing")
    assert numeric["order_value"] == pytest.approx(whole - rest, abs=1e-3)
    assert numeric["days_since_order"] == 0


def test_records_are_json_in_the_order_of_the_rows_and_agree_with_predict():
    classifier, frame = fitted(), tickets(40, seed=3)
    explanations = classifier.explain(frame)
    records = json.loads(json.dumps(explanations.to_dict(), allow_nan=False))
    assert [r["label"] for r in records] == [r["target"] for r in records]
    assert [r["label"] for r in records] == list(classifier.predict(frame))
    probabilities = [[r["probabilities"][c] for c in classifier.classes_] for r in records]
    np.testing.assert_allclose(probabilities, classifier.predict_proba(frame), atol=1e-5)
    alone = classifier.explain(frame[7:8])[0]
    np.testing.assert_allclose(
        [w.weight for w in alone.words], [w["weight"] for w in records[7]["words"]], atol=1e-4
    )
    assert explanations[7:9].to_dict() == records[7:9]


def test_no_rows_no_words_and_an_unknown_target():
    assert len(fitted().explain(rows()[:0])) == 0
    record = fitted().explain(rows({"title": "", "text": None}))[0].to_dict()
    assert record["words"] == record["sentences"] == record["interaction"] == []
    assert record["numeric"]["order_value"] != 0
    with pytest.raises(KerasSamError, match="billing"):
        fitted().explain(rows(), target="biling")


@pytest.fixture(scope="module")
def planted():
    """Synthetic noise, where a row is "yes" if it holds "zebra" or its `signal` is high."""
    random = np.random.default_rng(0)
    words = random.choice([f"w{i}" for i in range(30)], (400, 12)).astype(object)
    cause = random.choice(["word", "number", "none", "none"], len(words))
    for row in np.flatnonzero(cause == "word"):
        words[row, random.integers(12)] = "zebra"
    frame = pd.DataFrame(random.normal(size=(len(words), 3)), columns=["a", "signal", "b"])
    frame["signal"] += 8 * (cause == "number")
    frame["text"] = [f"{' '.join(row[:6])}. {' '.join(row[6:])}." for row in words]
    classifier = keras_sam.DocumentClassifier(
        text="text", numeric="auto", verbose=False, **(SMALL | {"epochs": 4})
    )
    classifier.fit(frame[:340], np.where(cause == "none", "no", "yes")[:340])
    return classifier, frame[340:], cause[340:]


def test_planted_cues_rank_first(planted):
    classifier, frame, causes = planted
    for each, cause in zip(classifier.explain(frame, target="yes"), causes, strict=True):
        weights = [(word.weight, word.text) for word in each.words]
        weights += [(weight, name) for name, weight in each.numeric.items()]
        if cause != "none":
            assert max(weights)[1] == {"word": "zebra", "number": "signal"}[cause]


def test_a_long_text_gets_bounded_work_and_still_shows_its_cue(planted):
    classifier, frame, causes = planted
    sentences = ["w1 w2 w3 w4 w5 w6."] * 300
    sentences[250] = "w1 w2 zebra w4 w5 w6."
    long = frame[causes == "none"][:1].assign(text=" ".join(sentences))
    explanation = classifier.explain(long, target="yes")[0]
    words = explanation.to_dict()["words"]
    assert max(words, key=lambda word: word["weight"])["text"] == "zebra"
    assert len(words) == 256 * 7
    assert MOST_TOKENS <= sum(word["weight"] != 0 for word in words) < MOST_TOKENS + 7
    assert "only in the weightiest sentences" in explanation.to_html()
    assert "read only part" in explanation.to_html()


@pytest.mark.parametrize("model", ["auto", "text_han"])
def test_attention_is_that_of_the_layers(model):
    classifier = zoo(model)
    record, layer = classifier.explain(rows())[0].to_dict(), classifier.model_.get_layer
    ids = classifier.preprocessor_(rows())["token_ids"]
    vectors, of_words = layer("sentence_encoder")(ids, return_attention_scores=True)
    pooling = layer("self_interaction" if model == "auto" else "sentence_attention")
    scores = pooling(layer("sentence_lstm")(vectors), return_attention_scores=True)[1].numpy()[0]
    if model == "auto":
        np.testing.assert_allclose(record["interaction"], scores, atol=1e-5)
        scores = scores.mean(axis=0)
    else:
        assert "interaction" not in record
    for key, expected in {"words": of_words[ids > 0], "sentences": scores}.items():
        np.testing.assert_allclose([p["attention"] for p in record[key]], expected, atol=1e-5)


@pytest.mark.full
@pytest.mark.parametrize("tokenizer", ["words", "wordpiece"])
def test_the_signature_agrees_with_python(tokenizer):
    classifier = fitted(tokenizer=tokenizer)
    frame = rows({}, {"text": "Trackings crashed, and refunding late"}, {"text": "", "title": ""})
    columns = read_features(frame, classifier.preprocessor_.schema)
    specs = {name: tf.TensorSpec([None], tf.constant(v).dtype) for name, v in columns.items()}
    serve = tf.function(
        lambda raw: explain_signature(classifier._predictor, raw),
        input_signature=[specs],
        autograph=False,
    )
    served = {name: value.numpy() for name, value in serve(columns).items()}
    for row, each in enumerate(classifier.explain(frame)):
        padding = served["words"].shape[1] - len(each.words)
        words = [word.text.lower().encode() for word in each.words] + [b""] * padding
        assert served["words"][row].tolist() == words
        weights = [word.weight for word in each.words] + [0] * padding
        np.testing.assert_allclose(served["word_weights"][row], weights, atol=1e-4)
        np.testing.assert_allclose(
            served["numeric_weights"][row], [*each.numeric.values()], atol=1e-4
        )


def explain_own(head, text, multi_label=False):
    """With a model whose two logits are sums of word scores: good 60, bad -1, and any other 0."""
    preprocessor = Preprocessor("text")
    preprocessor.adapt({"text": ["good bad"] * 2})
    scores = [
        [{"good": 60, "bad": -1}.get(w, 0), 0] for w in preprocessor.vectorizer.get_vocabulary()
    ]
    inputs = preprocessor.make_inputs()
    table = keras.layers.Embedding(len(scores), 2, weights=np.array(scores, float), mask_zero=True)
    model = keras.Model(inputs, head(table(inputs["token_ids"])))
    labels = classification_task(("a", "b"), ("a", "b"), multi_label)
    predictor = Predictor(preprocessor, model, labels)
    return explain(predictor, [read_features({"text": [text]}, preprocessor.schema)], "a")[0]


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_weights_survive_probabilities_that_round_to_one(activation):
    def head(vectors):
        return keras.layers.Activation(activation)(keras.ops.sum(vectors, axis=(1, 2)))

    explanation = explain_own(head, "good good bad other", activation == "sigmoid")
    assert explanation.probabilities["a"] == 1
    assert [word.weight for word in explanation.words] == [60, 60, -1, 0]
    assert "attention" not in explanation.to_dict()["words"][0]


def test_a_model_without_logits_is_weighed_by_its_probabilities():
    def head(vectors):
        return keras.ops.sigmoid(keras.ops.sum(vectors, axis=(1, 2))) * 1.0

    weights = [word.weight for word in explain_own(head, "bad other", multi_label=True).words]
    assert weights == pytest.approx([-1, 0], abs=1e-5)


def test_an_own_model_shows_the_attention_of_its_layers():
    def head(vectors):
        return keras.layers.Softmax()(WordAttention()(WordAttention()(vectors)))

    explanation = explain_own(head, "bad bad bad bad\nother")
    assert [word.attention for word in explanation.words] == pytest.approx([0.25] * 4 + [1])
    assert sum(sentence.attention for sentence in explanation.sentences) == pytest.approx(1)


def test_a_model_that_cannot_take_an_empty_document_is_reported():
    def head(vectors):
        total = keras.ops.sum(vectors, axis=(1, 2))
        return keras.layers.Activation("softmax")(total / total[:, :1])

    with pytest.warns(KerasSamWarning, match="NaN"):
        assert explain_own(head, "bad").words[0].weight == 0


def test_punctuation_is_among_the_strongest_words_if_it_weighs_most():
    explanation = fitted().explain(rows({"text": "late !"}))[0]
    words = [word._replace(weight=-9 if word.text == "!" else 1) for word in explanation.words]
    listed = replace(explanation, words=words).to_html().partition("Strongest words")[2]
    assert re.search("<bdi>(.*?)</bdi>", listed)[1] == "!"


def test_a_class_that_is_a_number_stands_apart_from_its_probability():
    explanation = replace(fitted().explain(rows())[0], probabilities={"5": 0.64, "4": 0.287})
    assert "5: 64.0% 4: 28.7%" in " ".join(re.sub("<.*?>", "", explanation.to_html()).split())
