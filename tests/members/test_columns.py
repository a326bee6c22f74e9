"""What the member for the other columns can learn, on synthetic rows with a known rule."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import keras_sam

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


def rows(count, seed):
    """A third of the labels each follow one rule. The shops are too many to list."""
    random = np.random.default_rng(seed)
    rule = random.choice(["amount", "shop", "phone"], count)
    credit, amount = random.random(count) < 0.5, random.normal(size=count)
    shop, has_phone = random.integers(0, 150, count), random.random(count) < 0.5
    rules = {"amount": credit == (amount > 0), "shop": shop % 2 == 0, "phone": has_phone}
    return pd.DataFrame(
        {
            "text": np.where(credit, "a credit note", "a debit note"),
            "rule": rule,
            "amount": np.where(rule == "amount", amount, 0),
            "shop": np.where(rule == "shop", shop.astype(str), ""),
            "calls": np.where(has_phone | (rule != "phone"), random.normal(size=count), np.nan),
            "serial": random.integers(0, 2000, count).astype(str),
            "label": np.select([rule == name for name in rules], list(rules.values()), False),
        }
    )


@cache
def classifier():
    columns = {"numeric": ["amount", "calls"], "categorical": ["rule", "shop", "serial"]}
    model = keras_sam.DocumentClassifier(text="text", effort="quick", encoder="none", **columns)
    return model.fit(train := rows(3000, 0), train["label"])


@pytest.mark.parametrize(
    "rule",
    ["amount", "shop", "phone"],
    ids=["text with a number", "a category with many values", "a missing value"],
)
def test_it_learns_from(rule):
    test = rows(900, 1).query("rule == @rule")
    assert classifier().score(test, test["label"]) > 0.9


def test_its_held_out_score_is_not_flattered_by_a_category_of_noise():
    test, record = rows(3000, 2), classifier()._predictor.record["validation"]
    assert record["score"] == pytest.approx(classifier().score(test, test["label"]), abs=0.02)


@pytest.mark.parametrize("kind", [keras_sam.DocumentClassifier, keras_sam.DocumentRegressor])
@pytest.mark.full
def test_text_that_can_only_be_memorised_does_not_hide_a_number_beside_many_valid_rows(kind):
    random = np.random.default_rng(0)
    words = random.integers(0, 3000, (2400, 12))
    frame = pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words]})
    frame["amount"] = amount = random.uniform(-1.5, 1.5, len(frame))
    is_number = kind is keras_sam.DocumentRegressor
    answers = amount if is_number else np.digitize(amount, [-0.8, 0.1])
    model = kind(text="text", numeric=["amount"], effort="quick", encoder="none")
    model.fit(frame[:1000], answers[:1000], validation_data=(frame[1000:2000], answers[1000:2000]))
    assert model.score(frame[2000:], answers[2000:]) > 0.9
