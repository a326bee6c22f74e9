"""With an encoder, only the words that are likely to matter are deleted."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam.explain import deletion, explain
from keras_sam.explain.explainer import explain_tokens
from keras_sam.explain.signature import explain_signature
from keras_sam.runtime.numpy_network import NumpyNetwork
from keras_sam.tables import read_features
from tests.encoder.models import predictor
from tests.tiny_encoders import ENGLISH

WORDS = ["my", "is", "was", "not", "and", "to", "for", "it", "good", "bad", "tea", "order"]
WORDS += ["refund", "charge", "card", "invoice", "late", "app"]


def text(sentences, seed=0):
    """Synthetic, with ten tokens in each sentence."""
    rows = np.random.default_rng(seed).choice(WORDS, (sentences, 9))
    return " ".join(" ".join(row).capitalize() + "." for row in rows)


def columns(*texts):
    table = {"title": ["Good tea"] * len(texts), "text": texts}
    return read_features(table, predictor(ENGLISH).schema)


def explained(*texts):
    return explain(predictor(ENGLISH), [columns(*texts)])


@pytest.mark.parametrize(("sentences", "deleted"), [(4, 42), (6, 2048 // 62), (7, 2048 // 72)])
def test_the_longer_the_text_the_fewer_words_are_deleted(sentences, deleted):
    (explanation,) = explained(text(sentences))
    assert sum(word.weighed for word in explanation.words) == deleted
    assert ("are estimates" in explanation.to_html()) == (sentences > 4)


def test_the_encoder_reads_a_text_once_for_each_sentence_and_deleted_word(monkeypatch):
    monkeypatch.setattr(deletion, "WORDS_TO_REREAD", 0)
    pieces, run, _ = [], NumpyNetwork.__call__, predictor(ENGLISH)

    def counted(network, inputs, wanted):
        pieces.append(np.count_nonzero(inputs["encoder_ids"]))
        return run(network, inputs, wanted)

    monkeypatch.setattr(NumpyNetwork, "__call__", counted)
    explained(text(6))
    answer, whole, words_alone, sentences, words = 1, 1, 1, 7 - 1, 8
    assert sum(pieces) == 62 * (answer + whole + words_alone + sentences + words) - words


def test_deleted_words_get_their_true_weights_and_are_the_weightier_ones(monkeypatch):
    texts = [text(5, seed) for seed in range(12)]
    monkeypatch.setattr(deletion, "WORDS_TO_REREAD", 10**6)
    truth = np.array([[word.weight for word in each.words] for each in explained(*texts)])
    monkeypatch.setattr(deletion, "WORDS_TO_REREAD", 0)
    quick = explained(*texts)
    found = np.array([[word.weight for word in each.words] for each in quick])
    deleted = np.array([[word.weighed for word in each.words] for each in quick])
    assert deleted.sum(axis=1).tolist() == [8] * 12
    assert_allclose(found[deleted], truth[deleted], atol=1e-5)
    assert np.abs(truth[deleted]).mean() > 1.5 * np.abs(truth[~deleted]).mean()
    assert np.corrcoef(found[~deleted], truth[~deleted])[0, 1] > 0.3
    assert_allclose([w.weight for w in explained("", texts[3])[1].words], found[3], atol=1e-5)


def test_a_graph_deletes_and_estimates_the_same_words():
    rows, model = columns(text(7), "", text(2), text(6, seed=1)), predictor(ENGLISH)
    specs = dict.fromkeys(rows, tf.TensorSpec([None], tf.string))
    traced = tf.function(lambda raw: explain_signature(model, raw), [specs], autograph=False)
    served = traced(rows)["word_weights"].numpy()
    for theirs, (words, ours) in zip(served, explain_tokens(model, rows), strict=True):
        assert_allclose(theirs[: len(words)], ours.words[: len(words)], atol=1e-4)
        assert not theirs[len(words) :].any()
