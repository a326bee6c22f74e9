"""What a card says about the answer itself."""

import re

import pytest

from keras_sam.explain import Explanation


def page(probabilities=None, predicted=("a",), target="a", **verdicts):
    parts = {"words": [], "sentences": [], "numeric": {}, "categorical": {}, "interaction": None}
    row = {"texts": {"text": ""}, "values": {}, "cut": False, "predicted": predicted}
    shares = probabilities or {"a": 0.99, "b": 0.01}
    return Explanation(";".join(predicted), target, shares, **parts, **row, **verdicts).to_html()


def words_of(html):
    return " ".join(re.sub("<.*?>", " ", html.partition("<header>")[2]).split())


@pytest.mark.parametrize(
    ("verdicts", "first"),
    [
        ({}, "Predicted a"),
        ({"accepted": True, "novelty": 0.95}, "Predicted a"),
        ({"accepted": False, "novelty": 0.1}, "Not accepted."),
        ({"novelty": 0.96}, "Unfamiliar."),
    ],
)
def test_a_doubt_comes_before_the_answer(verdicts, first):
    assert words_of(page(**verdicts)).startswith(f"Row 1 {first}")


def test_every_predicted_label_is_listed_and_marked():
    shares = {name: 0.4 - index / 100 for index, name in enumerate("abcdefgh")}
    html = page(shares, predicted=("b", "h"), target="b")
    assert re.findall('class="predicted".*?<bdi>(.)', html) == ["b", "h"]
    assert "not predicted" not in html
    assert "Weights for a , which was not predicted" in words_of(page(shares, predicted=()))
