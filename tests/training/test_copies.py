import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.tables import TRAIN, VALID, examples_from
from keras_sam.training.rows import distinct_rows

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
WORDS = [a + b + c for a in "bdfgklm" for b in "aeiou" for c in ("n", "r", "st", "ck")]


def sentences(count, words=8, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, words)) for _ in range(count)]


def distinct(texts, labels=None, **more):
    labels = np.arange(len(texts)) % 2 if labels is None else labels
    return distinct_rows(examples_from(list(texts), labels, **more))


@given(st.lists(st.integers(1, 9), min_size=25, max_size=40), st.integers(0, 9))
def test_however_often_a_row_is_given_it_counts_once(counts, seed):
    kinds = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    rows = distinct(np.array(sentences(len(counts)))[kinds], kinds % 2)
    assert rows.weights.tolist() == [1] * len(counts)
    assert (kinds[rows.examples.positions][rows.places] == kinds).all()


@pytest.mark.parametrize(
    "altered",
    [lambda text, n: f"Ticket #{n}: {text}", lambda text, n: f"{text.upper()} (TK{n * 77}x)"],
)
def test_copies_with_other_ticket_numbers_share_a_fold_and_a_weight(altered):
    texts = [altered(text, n) for n, text in enumerate(sentences(30) * 2)]
    rows = distinct(texts)
    assert (rows.examples.groups[:30] == rows.examples.groups[30:]).all()
    assert len(set(rows.examples.groups)) == 30
    assert_allclose(rows.weights, 0.5)


def test_long_texts_that_differ_in_a_word_mostly_share_a_fold():
    texts = sentences(100, words=60)
    groups = distinct(texts + [f"Fwd: {text}" for text in texts]).examples.groups
    assert np.mean(groups[:100] == groups[100:]) > 0.95
    assert len(set(groups[:100])) == 100


def test_short_texts_and_templates_repeat_for_good_reason():
    template = [f"The disk of server {n} is nearly full, please look" for n in range(30)]
    rows = distinct(sentences(40) + ["thanks"] * 20 + template, np.arange(90) % 2)
    assert len(set(rows.examples.groups)) == 90
    assert_allclose(rows.weights, 1)
    assert len(distinct(sentences(4) * 10).examples) == 40


def test_short_texts_in_a_table_that_was_given_twice_are_copies():
    texts = sentences(40, words=3)
    assert len(distinct(texts * 2).examples) == len(set(zip(texts, np.arange(40) % 2, strict=True)))


def test_copies_that_disagree_count_by_their_votes():
    texts = sentences(30)
    rows = distinct(texts + texts[:1] * 4, [0, 1] * 15 + [0, 0, 0, 1])
    assert rows.weights[[0, -1]].tolist() == [1, 0.25]
    assert rows.examples.groups[0] == rows.examples.groups[-1]


def test_valid_rows_that_repeat_training_rows_do_not_judge():
    texts = sentences(40)
    examples = examples_from(texts + texts[:4], np.arange(44) % 2)
    rows = distinct_rows(examples.with_parts([TRAIN] * 30 + [VALID] * 14))
    assert rows.examples.positions.tolist() == list(range(40))


def test_a_table_given_twice_gives_the_same_model_and_the_same_score():
    frame = pd.DataFrame({"text": sentences(60), "size": np.arange(60.0)})
    frame["price"] = frame["size"] + np.random.default_rng(0).normal(0, 9, 60)
    once, twice = (
        keras_sam.DocumentRegressor(model="ngram", text="text", numeric="size").fit(f, f["price"])
        for f in (frame, pd.concat([frame, frame]))
    )
    assert_allclose(twice.predict_interval(frame), once.predict_interval(frame))
    assert twice._predictor.record["validation"] == once._predictor.record["validation"]
