import copy
import pickle
import subprocess
import sys
import tracemalloc
from itertools import pairwise
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, log_loss, roc_auc_score

import keras_sam
from keras_sam import KerasSamError
from keras_sam.analysis import rows as listing
from keras_sam.analysis.evaluation import evaluate
from keras_sam.analysis.evaluation.segments import bands_of
from keras_sam.errors import KerasSamWarning
from keras_sam.tables import Schema, as_table, evaluation_from
from keras_sam.tasks import SingleLabel
from tests.samples import fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(150, seed=7)


def both():
    """A model that reads every column, and a worse one that reads only the text."""
    return fitted("ngram"), fitted("ngram", all_columns=False)


@pytest.fixture
def saved(run):
    for name, classifier in zip(("new", "old"), both(), strict=True):
        classifier.save(name)
    FRAME.drop(columns="tags").to_csv("rows.csv", index=False)


def test_python_returns_what_the_command_prints(run, saved):
    new, old = both()
    found = new.evaluate(FRAME, FRAME["team"], by="channel", against=old)
    printed = run.json("evaluate new rows.csv --by channel --against old")
    assert printed.pop("log_loss") == pytest.approx(found["log_loss"])
    assert all(printed[key] == found[key] for key in ("by", "against", "per_label", "intervals"))
    assert pickle.loads(pickle.dumps(found)) == found
    assert "Against the older model" in found._repr_html_()


def test_segments_by_value_by_band_and_from_a_sequence():
    classifier, frame = both()[1], FRAME.assign(team=[None, *FRAME["team"][1:]])
    right = (classifier.predict(frame) == frame["team"])[1:]
    frame.loc[5, "channel"] = None
    found = classifier.evaluate(frame, frame["team"], by="channel")["by"]
    expected = right.groupby(frame["channel"].fillna("(missing)")).agg(["mean", "size"])
    assert {k: [v["accuracy"], v["rows"]] for k, v in found.items()} == expected.T.to_dict("list")
    bands = classifier.evaluate(frame, frame["team"], by=np.arange(150) // 3)["by"]
    assert list(bands) == ["0 to 10", "11 to 20", "21 to 29", "30 to 39", "40 to 49"]
    assert bands["40 to 49"]["accuracy"] == pytest.approx(right[-30:].mean())
    many = classifier.evaluate(frame, frame["team"], by=[f"id{n}" for n in range(150)])["by"]
    assert (len(many), many["(others)"]["rows"]) == (51, 99)


@given(st.lists(st.integers(0, 30), min_size=1))
def test_bands_hold_every_row_once_and_keep_equal_numbers_together(numbers):
    bands = bands_of(values := np.array(numbers), 5)
    assert sorted(np.concatenate(bands)) == list(range(len(values)))
    assert all(values[a].max() < values[b].min() for a, b in pairwise(bands))


def test_the_difference_is_paired_and_is_a_release_gate(run, saved):
    new, old = (each.predict(FRAME) for each in both())
    right, was_right = new == FRAME["team"], old == FRAME["team"]
    found, gain = run.json("evaluate new rows.csv --against old")["against"], right * 1 - was_right
    assert (found["score"], found["difference"]) == pytest.approx((was_right.mean(), gain.mean()))
    half = 1.96 * gain.sem()
    assert found["interval"] == pytest.approx([gain.mean() - half, gain.mean() + half], abs=0.012)
    assert (found["better"], found["worse"]) == ((gain > 0).sum(), (gain < 0).sum())
    assert sorted(each["row"] - 1 for each in found["changed_rows"]) == [
        *np.flatnonzero(new != old)
    ]

    gate = "evaluate old rows.csv --against new --metric accuracy --fail-if-worse"
    assert "Failed" in run(f"{gate} {gain.mean() - 0.001}", status=1).err
    run(f"{gate} {gain.mean()}")
    run("evaluate new rows.csv --against old --fail-if-worse 0")


def test_the_gate_sees_a_rare_class_that_accuracy_hides(run):
    """Both models read a score that ranks the rows, and differ only in their cut-offs."""
    scores = np.linspace(0, 1, 400)
    rows = pd.DataFrame({"text": "A payment", "score": scores, "label": "ok"})
    rows.loc[[385, 388, 391, 392, 395, 398, 399], "label"] = "fraud"
    classifier = keras_sam.DocumentClassifier(
        model="ngram", text="text", numeric="score", verbose=False
    ).fit(rows, rows["label"].mask(scores > 0.7, "fraud"))
    rows["score"] = np.where(np.arange(400) < 384, 0.1, np.linspace(-4.5, 0.8, 400))
    probabilities = classifier.predict_proba(rows)[:, 0]
    for name, flagged in (("old", 9), ("new", 2)):
        task = classifier._predictor.task
        classifier._predictor.task = task.with_cutoff(0, float(np.sort(probabilities)[-flagged]))
        classifier.save(name)
    rows.to_csv("rows.csv", index=False)
    gate = "evaluate new rows.csv --label label --against old --fail-if-worse 0"
    assert "Failed: macro-F1 is worse" in run(gate, status=1).err
    for metric in ("accuracy", "log_loss", "average_precision"):
        found = run.json(f"{gate} --metric {metric}")
        assert (found["positive"], found["recall"]) == ("fraud", 2 / 7)
        assert found["against"]["passed"] and found["against"]["metric"] == metric
    assert found["majority"]["accuracy"] == pytest.approx(393 / 400)


def test_a_lower_loss_passes_the_gate(run, saved):
    gate = "rows.csv --metric log_loss --fail-if-worse 0 --against"
    found = run.json(f"evaluate new {gate} old")["against"]
    now, before = (log_loss(FRAME["team"], each.predict_proba(FRAME)) for each in both())
    assert found["difference"] == pytest.approx(now - before, abs=1e-4)
    assert found["interval"][0] < found["difference"] < found["interval"][1] < 0
    run(f"evaluate old {gate} new", status=1)


def test_a_positive_class_has_scikit_learns_scores_and_its_own_calibration():
    classifier, wanted = both()[1], FRAME["team"] == "billing"
    found = classifier.evaluate(FRAME, FRAME["team"], positive="billing", metric="roc_auc")
    probabilities = classifier.predict_proba(FRAME)[:, 0]
    assert found["average_precision"] == pytest.approx(
        average_precision_score(wanted, probabilities)
    )
    assert found["roc_auc"] == pytest.approx(roc_auc_score(wanted, probabilities))
    assert found["majority"]["average_precision"] == pytest.approx(wanted.mean())
    for point in found["precision_recall_curve"]:
        flagged = probabilities >= point["cutoff"]
        assert point["precision"] == pytest.approx(wanted[flagged].mean())
        assert point["recall"] == pytest.approx(flagged[wanted].mean())
    top, sure = found["positive_calibration"][-1], probabilities >= 0.8
    assert (top["count"], top["observed"]) == (sure.sum(), wanted[sure].mean())
    assert "roc_auc" not in classifier.evaluate(FRAME, FRAME["team"])


def test_several_labels_are_counted_one_by_one_and_only_where_present():
    old = fitted("ngram", multi_label=True)
    new = copy.copy(old)
    new._fitted = copy.copy(old._fitted)
    new._fitted.task = old._fitted.task.with_cutoff(0, 1.1)
    given = old.predict(FRAME)
    lost = sum("billing" in tags for tags in given)
    found = new.evaluate(FRAME, [[*tags, "other"] for tags in given], against=old)["against"]
    assert (found["worse"], found["better"]) == (lost, 0) and lost
    assert {k: v["newly_missed"] for k, v in found["per_label"].items()} == {"billing": lost}
    segments = old.evaluate(FRAME, given, by=[";".join(tags) for tags in given])["by"]
    assert {each["macro_f1"] for each in segments.values()} == {1}


@pytest.mark.parametrize(
    ("step", "first", "rows"),
    [
        ("h", "2024-01-01", 24),
        ("12h", "week of 2024-01-01", 14),
        ("D", "2024-01", 31),
        ("W", "2024 Q1", 13),
    ],
)
def test_dates_are_grouped_by_period(step, first, rows):
    times = pd.date_range("2024-01-01", periods=150, freq=step).strftime("%Y-%m-%d %H:%M")
    found = both()[0].evaluate(FRAME, FRAME["team"], by=[*times[:-1], None])["by"]
    assert (next(iter(found)), found[first]["rows"], found["(missing)"]["rows"]) == (first, rows, 1)


def test_the_errors_file_has_the_mistakes_surest_first_and_then_the_changes(run, saved):
    new, old = both()
    answers = old.predict_frame(FRAME)
    wrong = answers[answers["predicted_label"] != FRAME["team"]]
    run("evaluate old rows.csv --errors errors.csv --keep channel,text")
    errors = pd.read_csv("errors.csv")
    assert list(errors)[:6] == ["row", "channel", "text", "label", "predicted_label", "confidence"]
    assert sorted(errors["row"] - 1) == list(wrong.index)
    assert errors["confidence"].is_monotonic_decreasing
    for ours, theirs in (("text", "text"), ("label", "team")):
        assert errors[ours].tolist() == FRAME[theirs][errors["row"] - 1].tolist()

    run("evaluate new rows.csv --against old --errors changes.parquet")
    changes, now = pd.read_parquet("changes.parquet"), new.predict(FRAME)
    wanted = (now != FRAME["team"]) | (now != answers["predicted_label"])
    assert sorted(changes["row"] - 1) == [*np.flatnonzero(wanted)]
    assert changes["previous"].tolist() == answers["predicted_label"][changes["row"] - 1].tolist()


def test_listed_rows_keep_their_order_across_reads_and_their_columns_apart(monkeypatch):
    monkeypatch.setattr(listing, "_ROWS_AT_ONCE", 2)
    table = as_table({"row": list("abcde"), "score": range(5)})
    frames = listing.listed_rows(table, np.array([3, 0, 4]), table.columns, {"score": [9, 8, 7]})
    assert pd.concat(frames).to_dict("list") == {
        "row": [4, 1, 5],
        "input_row": ["d", "a", "e"],
        "input_score": [3, 0, 4],
        "score": [9, 8, 7],
    }


def test_rows_of_unknown_classes_are_counted_named_and_followed():
    frame = FRAME.copy()
    frame.loc[:9, ["text", "team"]] = ["Why is the sky blue?", "science"]
    classifier = both()[1].threshold(FRAME, FRAME["team"], min_precision=0.9, confidence=0.5)
    with pytest.warns(KerasSamWarning, match='not seen in training in 10 rows: "science"'):
        found = classifier.evaluate(frame, frame["team"])
    answers, unknown = classifier.predict_frame(frame), frame["team"] == "science"
    right = answers["predicted_label"] == frame["team"]
    assert found["unknown"]["labels"] == {"science": 10}
    assert found["unknown"]["accepted"] == answers["accepted"][:10].sum()
    assert found["unknown"]["novelty_auroc"] == pytest.approx(
        roc_auc_score(unknown, answers["novelty"]), abs=0.01
    )
    assert found["threshold"]["precision"] == pytest.approx(right[answers["accepted"]].mean())
    expected = f1_score(frame["team"], answers["predicted_label"], average="macro")
    assert found["macro_f1"] == pytest.approx(expected)
    assert found["log_loss"] > classifier.evaluate(FRAME, FRAME["team"])["log_loss"]


def test_an_unseen_label_among_several_makes_its_row_wrong():
    classifier = fitted("ngram", multi_label=True)
    tags = classifier.predict(FRAME)
    found = classifier.evaluate(FRAME, [[*own, "new"] for own in tags[:30]] + tags[30:])
    assert (found["accuracy"], found["macro_f1"]) == pytest.approx((0.8, 0.75))
    assert found["per_label"]["new"]["support"] == found["unknown"]["rows"] == 30


class ManyClasses:
    """Stands in for a model of 1,000 classes."""

    task = SingleLabel(tuple(range(1000)), tuple(map(str, range(1000))))
    schema, fingerprints = Schema("text"), np.zeros(0, np.uint64)
    record = extras = MappingProxyType({})

    def answer_chunks(self, chunks):
        for columns in chunks:
            yield self.task.decide(np.full((len(columns["text"]), 1000), 1e-3, np.float32)), {}


def test_memory_does_not_grow_with_rows_times_classes():
    def peak(rows):
        model = ManyClasses()
        examples = evaluation_from(["a"] * rows, np.arange(rows) % 1000, model.schema, model.task)
        tracemalloc.start()
        assert evaluate(model, lambda _: examples).scores["accuracy"] == 0.001
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    one_table_of_probabilities = 30_000 * 1000 * 4
    assert peak(40_000) - peak(10_000) < one_table_of_probabilities / 10


def test_evaluating_and_the_report_leave_tensorflow_out(saved):
    command = "-X importtime -m keras_sam evaluate new rows.csv --report page.html"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "numpy" in imported
    assert not imported & {"tensorflow", "keras"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fail-if-worse 0.01", "needs --against"),
        ("--against old --fail-if-worse nan", "takes a number"),
        ("--metric r2", "Choose from accuracy"),
        ("--metric roc_auc", "--positive"),
        ("--positive biling", 'Did you mean "billing"'),
        ("--keep text", "--errors"),
        ("--by chanel", 'Did you mean "channel"'),
        ("--errors rows.csv", "--overwrite"),
        ("--errors errors.pdf", ".csv"),
    ],
)
def test_mistakes_are_named_before_anything_is_printed(run, saved, flags, message):
    printed = run(f"evaluate new rows.csv {flags}", status=2)
    assert message in printed.err and not printed.out


def test_pythons_mistakes_are_named():
    for options, message in (
        ({"against": fitted("ngram", multi_label=True)}, "same task"),
        ({"against": 3}, "fitted estimator"),
        ({"by": ["channel", "title"]}, "one column"),
    ):
        with pytest.raises(KerasSamError, match=message):
            both()[0].evaluate(FRAME, FRAME["team"], **options)
