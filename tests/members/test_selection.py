import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from keras_sam import catalog
from keras_sam.members.numeric_paper.selection import best_prefix, chi_squared, snowball
from keras_sam.outcome import outcome
from keras_sam.tables import TEST, TRAIN, VALID, examples_from
from keras_sam.training.options import TrainingOptions
from keras_sam.training.train import train
from tests.samples import SMALL

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
PARTS = np.repeat([TRAIN, VALID, TEST], [240, 80, 80])
NUMERIC = ["noise_a", "noise_b", "planted", "noise_c"]


def synthetic(telling_text):
    """`planted` gives the label away, and with `telling_text` so does the text."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(len(PARTS), 4)), columns=NUMERIC)
    y = random.integers(2, size=len(PARTS))
    frame["planted"] += 20 * y
    hints = y if telling_text else random.integers(2, size=len(y))
    return frame.assign(text=np.where(hints, "A fine thing.", "Nothing works.")), y


def trained(frame, y, model="numeric_embedding", parts=PARTS, **settings):
    examples = examples_from(frame, y, text="text", numeric=NUMERIC).with_parts(parts)
    settings = SMALL | {"epochs": 1, "select_numeric": True} | settings
    return train(examples, TrainingOptions(model, settings, vectors="none"))


def probabilities(predictor, frame):
    columns = {name: frame[name].to_numpy(np.float32) for name in NUMERIC}
    return predictor.predict([columns | {"text": frame["text"].to_numpy(object)}]).probabilities


def test_chi_squared_is_pearsons_summed_over_the_labels():
    random = np.random.default_rng(0)
    smooth, flag = random.permutation(200).astype(float), (random.random(200) < 0.97) * 1.0
    gaps = np.where(random.random(200) < 0.3, np.nan, 5.0)
    truth = np.column_stack([random.random(200) < smooth / 200, random.random(200) < 0.2])
    expected = [
        sum(chi2_contingency(pd.crosstab(bins, label), correction=False)[0] for label in truth.T)
        for bins in (smooth // 20, flag, np.isnan(gaps))
    ]
    values = np.column_stack([smooth, flag, gaps, np.ones(200), np.full(200, np.nan)])
    with_absent_label = np.pad(truth, ((0, 0), (0, 1))) * 1.0
    np.testing.assert_allclose(chi_squared(values, with_absent_label), [*expected, 0, 0], atol=1e-9)


def test_every_prefix_of_a_short_ranking_is_scored_and_a_tie_goes_to_fewer():
    scores = snowball(4, [0.5, 0.4, 0.7, 0.7, 0.6].__getitem__)
    assert (sorted(scores), best_prefix(scores)) == ([0, 1, 2, 3, 4], 2)


@given(st.integers(25, 2000), st.floats(0, 1))
def test_a_long_ranking_is_searched_from_coarse_to_fine(attributes, share):
    peak = round(attributes * share)
    scores = snowball(attributes, lambda length: -abs(length - peak))
    assert best_prefix(scores) == peak
    assert {0, attributes} <= set(scores) and len(scores) < 50


@pytest.mark.parametrize(
    "model",
    [
        name
        if name in ("numeric_embedding", "ngram")
        else pytest.param(name, marks=pytest.mark.full)
        for name in catalog.ZOO
    ],
)
def test_the_planted_attribute_is_kept_and_the_others_have_no_effect(model):
    frame, y = synthetic(telling_text=False)
    predictor = trained(frame, y, model)
    assert predictor.record["choices"]["selection"]["kept"] == ["planted"]
    before = probabilities(predictor, frame)
    assert np.mean(before.argmax(axis=1) == y) > 0.9
    np.testing.assert_array_equal(probabilities(predictor, frame.assign(noise_a=9.0)), before)


def test_none_is_kept_when_the_text_says_it_all():
    frame, y = synthetic(telling_text=True)
    predictor = trained(frame, y)
    assert predictor.record["choices"]["selection"]["kept"] == []
    assert predictor.embedding_width == SMALL["embedding_dim"]
    assert outcome(predictor.record)[0].startswith("Kept 0 of 4 numeric columns")


def test_test_rows_change_nothing():
    frame, y = synthetic(telling_text=False)
    tested = PARTS == TEST
    other, other_y = frame.copy(), np.where(tested, 1 - y, y)
    other.loc[tested, "noise_a"] = 1000.0 * other_y[tested]
    other.loc[tested, "text"] = "Other words, other words."
    first, second = trained(frame, y), trained(other, other_y)
    assert first.record["choices"] == second.record["choices"]
    np.testing.assert_array_equal(probabilities(first, frame), probabilities(second, frame))


def test_selection_needs_no_validation_rows():
    frame, y = synthetic(telling_text=False)
    predictor = trained(frame, y, parts=np.full(len(y), TRAIN), validation_fraction=0)
    assert predictor.record["choices"]["selection"]["kept"]


def test_a_long_ranking_is_shown_by_its_top_and_its_cut():
    names = [f"column_{rank}" for rank in range(1, 197)]
    selection = {
        "chi_squared": dict.fromkeys(names, 1.0),
        "kept": names[:90],
        "metric": "macro_f1",
        "scores": {"0": 0.5, "90": 0.7, "196": 0.6},
    }
    lines = outcome({"choices": {"selection": selection}, "validation": {}})
    assert [line.split()[-2:] for line in lines[20:25]] == [
        ["kept", "column_20"],
        ["..."],
        ["kept", "column_90"],
        ["dropped", "column_91"],
        ["..."],
    ]
    assert "0.700 with those, 0.500 with none and 0.600 with all" in lines[25]
