import shutil

import numpy as np
import pandas as pd
import pytest

import keras_sam
from keras_sam import KerasSamError
from keras_sam.tables import as_table, examples_from
from keras_sam.training import teacher as teaching
from keras_sam.training.options import TrainingOptions
from keras_sam.training.preparation import prepare
from keras_sam.training.survey import survey
from tests.samples import NUMERIC, SMALL, tickets
from tests.training.test_copies import sentences

KNOWN = {"apple": "fruit", "hammer": "tool"}
NEW = {"pear": "fruit", "plum": "fruit", "saw": "tool", "drill": "tool"}


def things(kinds, copies):
    rows = [(f"Box {n} holds a {word}.", kinds[word]) for n in range(copies) for word in kinds]
    return pd.DataFrame(rows, columns=["text", "kind"])


def texts(count, seed):
    return pd.DataFrame({"text": sentences(count, seed=seed)})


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
    return prepare(survey(examples, options), options, cache)[0]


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
def test_an_exact_solver_follows_the_teacher(teacher, model):
    frame = things(KNOWN, 20)
    swapped = frame["kind"].map({"fruit": "tool", "tool": "fruit"})
    student = classifier(model, teacher=teacher, teacher_weight=0.9, calibrate=False)
    assert student.fit(frame, swapped).score(frame, frame["kind"]) == 1
    assert student._predictor.record["validation"] == {}  # The teacher knows these rows.


def test_targets_mix_the_label_with_the_teacher(teacher, tmp_path):
    frame, new = things(KNOWN, 10), things(NEW, 2)
    frame["kind"] = frame["kind"].to_numpy()[::-1]
    run = run_for(teacher, frame, "kind", tmp_path, new, teacher_weight=0.25)
    answers, (train, valid) = keras_sam.load(teacher).predict_proba(frame), run.folds.splits()[-1]
    truth, train, valid = pd.get_dummies(frame["kind"]).to_numpy(float), train[:18], valid[:2]
    np.testing.assert_allclose(run.taught(train), (0.75 * truth + 0.25 * answers)[train], atol=1e-6)
    assert np.array_equal(run.truth(valid), truth[valid])
    told = keras_sam.load(teacher).predict_proba(new)
    np.testing.assert_allclose(np.sort(run.taught(np.arange(20, 28)), 0), np.sort(told, 0), 1e-5)


def test_labelled_text_among_the_unlabeled_rows_is_not_taught(teacher, tmp_path):
    frame = things(KNOWN, 10)
    assert len(run_for(teacher, frame, "kind", tmp_path, frame).documents) == 20


def test_the_teacher_is_asked_within_the_budget_and_the_agreement_holds(tmp_path, monkeypatch):
    labelled, pool, new = (texts(count, seed) for seed, count in enumerate((60, 3000, 1000)))
    labelled["kind"] = labelled["text"].str.count("a") > labelled["text"].str.count("e")
    teacher = saved(tmp_path, labelled, "kind", model="auto", members="encoder", effort="quick")
    monkeypatch.setitem(teaching._ALLOWANCES, "normal", 60_000)
    asked, answers = [], teaching.Teacher.answers
    monkeypatch.setattr(
        teaching.Teacher, "answers", lambda *a: asked.append(answers(*a)) or asked[-1]
    )
    student = classifier(teacher=teacher).fit(labelled, labelled["kind"], unlabeled=pool)
    assert 300 < sum(map(len, asked)) < 2500
    low, high = student._predictor.record["agreement"]["interval"]
    assert low < np.mean(student.predict(new) == keras_sam.load(teacher).predict(new)) < high


def test_short_rows_are_preferred_but_only_random_ones_are_held_out(tmp_path, monkeypatch):
    labelled, pool = texts(60, 0), texts(6000, 1)
    labelled["kind"] = labelled["text"].str.count("a") > labelled["text"].str.count("e")
    pool.loc[::2, "text"] = pool["text"][::2].str[:12] + pool.index[::2].astype(str)
    pool.loc[1::2, "text"] *= 3
    teacher = saved(tmp_path, labelled, "kind", model="auto", members="encoder", effort="quick")
    monkeypatch.setitem(teaching._ALLOWANCES, "normal", 60_000)
    run = run_for(teacher, labelled, "kind", tmp_path, pool)
    asked, short = run.answered[60:], run.documents.token_counts < 10
    assert 600 < len(asked) < 3000
    assert short[np.intersect1d(asked, run.folds.train)].mean() > 0.75
    assert 0.35 < short[np.intersect1d(asked, run.folds.valid)].mean() < 0.65


def test_what_a_students_classes_learn_from_each_other_reaches_its_model(tmp_path, monkeypatch):
    frame, options = tickets(), {"numeric": NUMERIC, "calibrate": False}
    teacher = saved(tmp_path, frame, "team", numeric=NUMERIC)
    unmixed = classifier(teacher=teacher, **options).fit(frame, frame["team"]).transform(frame)
    random, classes = np.random.default_rng(0), unmixed.shape[1]
    matrix, shift = random.normal(size=(classes, classes)), random.normal(size=classes)
    monkeypatch.setattr("keras_sam.members.ngrams.plain.mixing", lambda *_: (matrix, shift))
    mixed = classifier(teacher=teacher, **options).fit(frame, frame["team"]).transform(frame)
    np.testing.assert_allclose(mixed, unmixed @ matrix + shift, atol=1e-4)


def test_a_multi_label_teacher_reads_the_numbers_that_unlabeled_rows_have(tmp_path):
    frame, new = tickets(), tickets(12, seed=1)
    new["text"] += [f" Bye {n}." for n in range(12)]
    teacher = saved(tmp_path, frame, "tags", numeric=NUMERIC)
    run = run_for(teacher, frame, "tags", tmp_path, new.drop(columns=NUMERIC[2]), NUMERIC)
    expected = keras_sam.load(teacher).predict_proba(new.assign(**{NUMERIC[2]: np.nan}))
    told = run.taught(np.arange(240, 252))
    np.testing.assert_allclose(np.sort(told, axis=0), np.sort(expected, axis=0), atol=1e-6)
    with pytest.raises(KerasSamError, match=r"reads order_value, .* --numeric"):
        run_for(teacher, frame, "tags", tmp_path)


def test_the_teacher_is_asked_once(teacher, tmp_path, monkeypatch):
    frame = things(KNOWN, 10)
    first = run_for(teacher, frame, "kind", tmp_path)
    monkeypatch.setattr(teaching, "read_folder", lambda _: pytest.fail("asked again"))
    again = run_for(teacher, frame, "kind", tmp_path)
    assert np.array_equal(again.taught(again.answered), first.taught(first.answered))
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
        ({"encoder": "any"}, "ngram has no use for an encoder"),
        ({"encoder": "any", "model": "text_han", "paper": True}, "Drop --paper"),
    ],
)
def test_mistakes_are_named_before_training(options, message):
    frame = things(KNOWN, 10)
    with pytest.raises(KerasSamError, match=message):
        classifier(**options).fit(frame, frame["kind"])
