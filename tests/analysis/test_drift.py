import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_sam
from keras_sam.analysis.drift import checks
from keras_sam.errors import KerasSamWarning
from keras_sam.features.profile import profile_of, sampled
from keras_sam.tables import Schema
from tests.samples import fitted, tickets

NEW = tickets(50, seed=11)
WEATHER = ["Rain is likely over the northern hills tonight", "Sunny spells, with a light breeze"]
CHANGES = {
    "customer_age": (NEW["customer_age"] * 365, "higher"),
    "order_value": (NEW["order_value"] / 100, "lower"),
    "channel": (NEW["channel"].replace("chat", "live chat"), '"live chat"'),
    "days_since_order": (np.nan, "empty"),
    "title": ("", "empty"),
    "text": (np.resize(WEATHER, 50), "words"),
}


def reasons(before, now, role="numeric"):
    kind = np.float32 if role == "numeric" else object
    schema, texts = Schema(("text",), **{role: ("x",)}), np.arange(len(before)).astype(str)
    columns = {"text": texts.astype(object), "x": np.array(before, kind)}
    summary = json.loads(json.dumps(profile_of(columns, schema)["x"]))
    return checks.column(summary, np.array(now, kind), level=0.005).reasons


def dates(start, days, rows=200):
    offsets = np.random.default_rng(rows).integers(days, size=rows)
    return (np.datetime64(start) + offsets).astype(str)


@pytest.mark.parametrize(
    ("before", "now", "named"),
    [
        (dates("2022-01-01", 700), dates("1970-01-01", 1), "1970"),
        (dates("1940-01-01", 20_000), dates("1970-01-20", 1), "1970"),
        (dates("2022-01-01", 700), dates("2002-01-01", 700), "before 20"),
        (dates("2022-01-01", 700), dates("2222-01-01", 700), "after 20"),
        (dates("2022-01-01", 700), [""] * 50, "empty"),
        (dates("2022-01-01", 700), dates("2026-06-01", 1), None),
        (dates("2022-01-01", 30), dates("2021-11-01", 900), None),
        (dates("1940-01-01", 20_000), dates("1940-01-01", 20_000, 2000), None),
    ],
)
def test_dates_drift_only_where_the_passing_of_time_cannot_explain_them(before, now, named):
    found = reasons(before, now, "dates")
    assert named in found[0] if named else found == []


@pytest.mark.parametrize("rows", [50, 2000])
def test_it_is_quiet_on_rows_like_the_training_rows(rows):
    found = [fitted("ngram").drift(tickets(rows, seed)) for seed in range(20, 25)]
    assert [each["drifted"] for each in found] == [False] * 5


@pytest.mark.parametrize("name", CHANGES)
def test_it_names_the_column_that_changed_and_no_other(name):
    cells, word = CHANGES[name]
    found = fitted("ngram").drift(NEW.assign(**{name: cells}))
    assert found["drifted"] and word in found["columns"][name]["reason"]
    assert [column for column, each in found["columns"].items() if each["drifted"]] == [name]


def test_a_change_in_what_is_predicted_shows():
    frame = tickets(400, seed=2).query("team == 'billing'")
    assert '"billing" is predicted for' in fitted("ngram").drift(frame)["predictions"]["reason"]


@settings(max_examples=30)
@given(st.integers(0, 1000), st.sampled_from([30, 3000]), st.sampled_from([1, 50, 5000]))
def test_awkward_columns_raise_no_false_alarm(seed, before, now):
    random = np.random.default_rng(seed)
    count = before + now
    numbers = [
        np.ones(count),
        random.random(count) < 0.004,
        random.pareto(1, count) * (random.random(count) < 0.1),
        np.where(random.random(count) < 0.9, np.nan, random.integers(5, size=count)),
    ]
    identifiers = random.zipf(1.3, count).astype(str)
    for cells, role in [*((each, "numeric") for each in numbers), (identifiers, "categorical")]:
        assert reasons(cells[:before], cells[before:], role) == []


def test_small_but_sure_changes_are_let_be_and_rare_but_gross_ones_are_not():
    random = np.random.default_rng(0)
    usual = random.normal(size=10_000)
    assert reasons(usual, random.normal(0.1, size=10_000)) == []
    mostly_zero = np.where(random.random(10_000) < 0.9, 0, random.random(10_000))
    assert "numbers above" in reasons(mostly_zero, mostly_zero[:2000] * 100)[0]
    kinds = random.choice(["a", "b", "rare"], 10_000, p=[0.5, 0.49, 0.01])
    assert "odd" in reasons(kinds, np.char.replace(kinds[:2000], "rare", "odd"), "categorical")[0]
    assert reasons(kinds, np.char.upper(kinds[:2000]), "categorical") == []
    assert "empty" in reasons([np.nan] * 100, usual[:100])[0]


def test_a_sample_is_even_over_the_chunks_and_keeps_rows_whole():
    chunks = ({"a": part, "b": -part} for part in np.split(np.arange(10_000), 10))
    columns, rows = sampled(chunks, 1000)
    assert rows == 10_000 and len(set(columns["a"])) == 1000
    assert (columns["a"] == -columns["b"]).all()
    assert np.bincount(columns["a"] // 1000) == pytest.approx([100] * 10, abs=35)


def test_predict_warns_of_gross_cases_only(run):
    classifier, changed = fitted("ngram"), NEW.assign(customer_age=NEW["customer_age"] * 365)
    with warnings.catch_warnings(action="error", category=KerasSamWarning):
        classifier.predict(NEW)
        classifier.predict(changed[:3])
    for method in (classifier.predict, classifier.predict_frame):
        with pytest.warns(KerasSamWarning, match='"customer_age" is outside its usual 1'):
            method(changed)
    classifier.save("model")
    NEW.assign(channel="pigeon", order_value=None).to_csv("rows.csv", index=False)
    warned = run("predict model rows.csv").err
    assert '"order_value" is empty' in warned and '"channel" is a new value in 100%' in warned
    found = run.json("drift model rows.csv")
    assert found == classifier.drift(pd.read_csv("rows.csv"))
    assert run("drift model rows.csv").out.startswith('Drift in "order_value", "channel"')


def test_a_new_subject_is_shown_with_its_own_rows(run):
    train, new = tickets(300), tickets(400, seed=3)
    classifier = keras_sam.DocumentClassifier(text="text", effort="quick", verbose=False)
    classifier.fit(train, train["team"]).save("model")
    assert not classifier.drift(new)["drifted"]
    planted = np.arange(5, 400, 14)
    new.loc[planted, "text"] = [
        f"<i>good café, good café</i> {'x' * (1 + n % 9)} {n}" for n in planted
    ]
    new.to_csv("rows.csv", index=False)
    found = run.json("drift model rows.csv --report page.html")
    group = found["groups"][0]
    assert found["new_class"]["drifted"] and group["drifted"] and "café" in group["words"]
    assert sorted(group["rows"]) == (planted + 1).tolist()
    page = Path("page.html").read_text("utf-8")
    assert "good café" in page and "<i>good" not in page


@pytest.mark.full
def test_figures_stand_beside_their_right_to_left_categories(run, browser):
    frame = tickets(200).assign(channel=np.resize(["بريد", "محادثة", "هاتف"], 200))
    classifier = keras_sam.DocumentClassifier(model="ngram", text="text", categorical="channel")
    classifier.fit(frame, frame["team"]).save("model")
    frame.to_csv("rows.csv", index=False)
    run("drift model rows.csv --report page.html")
    page = browser.new_page(viewport={"width": 2000, "height": 800})
    page.goto(Path("page.html").resolve().as_uri())
    quoted = page.locator("#columns tr", has_text="channel").locator("td").last.locator("bdi bdi")
    lefts = [each.bounding_box()["x"] for each in quoted.all()]
    assert len(lefts) == 3 and lefts == sorted(lefts)


def test_a_profile_of_format_2_still_tells_drift(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "models/released/2-auto.zip") as archive:
        archive.extractall(tmp_path)
    released = keras_sam.load(tmp_path / "model")
    assert not released.drift(NEW)["drifted"]
    for name, (cells, word) in CHANGES.items():
        assert word in released.drift(NEW.assign(**{name: cells}))["columns"][name]["reason"]


def test_a_released_model_says_that_it_has_no_profile_but_takes_a_threshold(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "models/released/1-ngram.zip") as archive:
        archive.extractall(tmp_path)
    (folder,) = (path.parent for path in tmp_path.rglob("model.json"))
    released = keras_sam.load(folder)
    with pytest.raises(keras_sam.KerasSamError, match="no profile"):
        released.drift(NEW)
    with warnings.catch_warnings(action="ignore"):
        gated = released.threshold(NEW, released.predict(NEW), min_precision=0.8)
    answers = gated.predict_frame(NEW)
    assert answers["accepted"].all() and "novelty" not in answers
