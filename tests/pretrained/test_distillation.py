"""None of this needs the extra."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_sam
from keras_sam import KerasSamError
from keras_sam.members.ngrams import PlainNgrams
from keras_sam.tables import as_table, examples_from
from keras_sam.training import distillation
from keras_sam.training.assembly import prepare
from keras_sam.training.options import TrainingOptions
from tests.samples import NUMERIC, SMALL, tickets

KNOWN = {"apple": "fruit", "hammer": "tool"}
NEW = {"pear": "fruit", "plum": "fruit", "saw": "tool", "drill": "tool"}


def things(kinds, copies):
    rows = [(f"Box {n} holds a {word}.", kinds[word]) for n in range(copies) for word in kinds]
    return pd.DataFrame(rows, columns=["text", "kind"])


def classifier(model="ngram", **options):
    return keras_sam.DocumentClassifier(model=model, text="text", verbose=False, **options)


def saved(folder, frame, label, **options):
    classifier(**options).fit(frame, frame[label]).save(folder / "teacher")
    return folder / "teacher"


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("things"), things(KNOWN | NEW, 20), "kind")


def run_for(teacher, frame, label, cache, unlabeled=None, numeric=(), **settings):
    examples = examples_from(frame, frame[label], text="text", numeric=numeric)
    extra = None if unlabeled is None else as_table(unlabeled)
    options = TrainingOptions("ngram", settings, "none", extra, teacher=teacher)
    return prepare(examples, options, [PlainNgrams()], cache)[0]


@pytest.mark.parametrize(
    "model",
    [
        "ngram",
        "numeric_embedding",
        "text_sam_max",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("auto", "text_rnn", "text_han")),
    ],
)
def test_a_student_learns_words_that_only_the_unlabeled_text_has(teacher, model):
    labelled, new = things(KNOWN, 20), things(NEW, 30)
    student = classifier(model, teacher=teacher, **SMALL)
    student.fit(labelled, labelled["kind"], unlabeled=new[["text"]])
    assert student.score(new, new["kind"]) > 0.9  # guessing gives 0.5


@pytest.mark.parametrize("model", ["ngram", "numeric_embedding"])
def test_an_exact_solver_follows_the_teacher_but_is_validated_on_the_labels(teacher, model):
    frame = things(KNOWN, 20)
    swapped = frame["kind"].map({"fruit": "tool", "tool": "fruit"})
    student = classifier(model, teacher=teacher, teacher_weight=0.9, calibrate=False)
    assert student.fit(frame, swapped).score(frame, frame["kind"]) == 1
    assert student._predictor.record["validation"]["score"] == 0


def test_targets_mix_the_label_with_the_teacher(teacher, tmp_path):
    frame, new = things(KNOWN, 10), things(NEW, 2)
    frame["kind"] = frame["kind"].to_numpy()[::-1]
    run = run_for(teacher, frame, "kind", tmp_path, new, teacher_weight=0.25)
    answers = keras_sam.load(teacher).predict_proba(pd.concat([frame, new]))
    truth = pd.get_dummies(frame["kind"]).to_numpy(float)
    expected = np.vstack([0.75 * truth + 0.25 * answers[:20], answers[20:]])
    assert sorted([*run.train, *run.valid]) == list(range(28)) and run.valid.max() < 20
    np.testing.assert_allclose(run.taught(run.train), expected[run.train], atol=1e-6)
    assert np.array_equal(run.held_out(run.valid).truth, truth[run.valid])


def test_validation_text_among_the_unlabeled_rows_is_not_taught(teacher, tmp_path):
    frame = things(KNOWN, 10)
    run = run_for(teacher, frame, "kind", tmp_path, frame)
    assert set(range(40)) - set(run.train) == {*run.valid, *(run.valid + 20)}


def test_a_multi_label_teacher_reads_the_numbers_that_unlabeled_rows_have(tmp_path):
    frame, new = tickets(), tickets(12, seed=1)
    new["text"] += " Bye."
    teacher = saved(tmp_path, frame, "tags", numeric=NUMERIC)
    run = run_for(teacher, frame, "tags", tmp_path, new.drop(columns=NUMERIC[2]), NUMERIC)
    expected = keras_sam.load(teacher).predict_proba(new.assign(**{NUMERIC[2]: np.nan}))
    np.testing.assert_allclose(run.taught(np.arange(240, 252)), expected, atol=1e-6)
    assert np.array_equal(run.truth(np.arange(240, 252)), expected >= 0.5)
    with pytest.raises(KerasSamError, match=r"reads order_value, .* --numeric"):
        run_for(teacher, frame, "tags", tmp_path)


def test_the_teacher_is_asked_once(teacher, tmp_path, monkeypatch):
    frame = things(KNOWN, 10)
    first = run_for(teacher, frame, "kind", tmp_path)
    monkeypatch.setattr(distillation, "read_folder", lambda _: pytest.fail("asked again"))
    assert np.array_equal(run_for(teacher, frame, "kind", tmp_path).soft_truth, first.soft_truth)
    with pytest.raises(pytest.fail.Exception):
        run_for(teacher, things(NEW, 10), "kind", tmp_path)


def test_the_student_does_not_need_its_teacher(teacher, tmp_path):
    frame, copy = things(KNOWN, 10), shutil.copytree(teacher, tmp_path / "copy")
    classifier(teacher=copy).fit(frame, frame["kind"]).save(tmp_path / "student")
    shutil.rmtree(copy)
    assert keras_sam.load(tmp_path / "student").score(frame, frame["kind"]) == 1


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["fruit", "nut"], r"Only the teacher has \['tool'\], and only the data has \['nut'\]"),
        ([["fruit"], ["fruit", "tool"]], "gives one label a row, but the data has several"),
    ],
)
def test_a_teacher_with_other_labels_is_refused(teacher, labels, message):
    with pytest.raises(KerasSamError, match=message):
        classifier(teacher=teacher).fit(things(KNOWN, 10), labels * 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": "nowhere"}, "There is no folder nowhere"),
        ({"teacher": classifier()}, "must be a model folder"),
        ({"teacher_weight": 1.5}, "at most 1"),
        ({"encoder": "any"}, "ngram has no sentence encoder"),
        ({"encoder": "any", "model": "text_han", "paper": True}, "Drop --paper"),
        ({"encoder": "any", "model": "auto"}, r"keras-sam\[pretrained\]"),
    ],
)
def test_mistakes_are_named_before_training(options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    frame = things(KNOWN, 10)
    with pytest.raises(KerasSamError, match=message):
        classifier(**options).fit(frame, frame["kind"])


def test_loading_an_encoder_model_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    shutil.unpack_archive(Path(__file__).parents[1] / "release/fixtures/encoder.zip", tmp_path)
    with pytest.raises(KerasSamError, match=r"keras-sam\[pretrained\]"):
        keras_sam.load(tmp_path / "model")
