import json

import keras
import numpy as np
import pytest
from gensim.models import KeyedVectors

import keras_sam
from keras_sam.analysis.comparison import running
from keras_sam.analysis.comparison.store import Run
from keras_sam.cli import main
from keras_sam.features import vectors as vectors_module
from keras_sam.tables import TEST, TRAIN, VALID
from keras_sam.tasks import Predictions
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets().assign(split=np.tile(["train", "train", "valid", "test"], 60))


def compare(frame=FRAME, label="team", **options):
    return keras_sam.compare(frame, frame[label], **{"text": "text", "verbose": False} | options)


def by_name(summary):
    return {row["name"]: row for row in summary["models"]}


@pytest.fixture
def trainings(monkeypatch):
    """Replaces training with a model that always answers the first class, and logs each call."""
    calls = []

    def first_class(examples, recipe):
        calls.append((recipe.model, examples))
        rows = len(examples.rows(TEST))
        predictions = Predictions(np.eye(3)[[0] * rows], np.zeros(rows, int), np.ones(rows))
        return Run(predictions, {"seconds": 2.0, "validation": {}, "choices": {}})

    monkeypatch.setattr(running, "_train_and_test", first_class)
    return calls


def test_the_command_on_multi_label_rows_with_numbers(tmp_path, capsys, monkeypatch):
    FRAME.assign(tags=FRAME["tags"].str.join(";")).to_csv(tmp_path / "tickets.csv", index=False)
    words = sorted(set(FRAME["text"].str.lower().str.findall(r"\w+").sum()))
    vectors = KeyedVectors(24)
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 24)))
    vectors.save_word2vec_format(tmp_path / "vectors.txt")
    reads, read = [], vectors_module.read_vector_file
    monkeypatch.setattr(vectors_module, "read_vector_file", lambda *a: reads.append(a) or read(*a))
    monkeypatch.chdir(tmp_path)
    command = "compare tickets.csv --text text --label tags --multi-label ; --split split --paper "
    command += "--numeric auto --models numeric_embedding --vectors vectors.txt --out results"
    main([*command.split(), "--json"])
    summary = json.loads(capsys.readouterr().out)

    rows = by_name(summary)
    assert (summary["metric"], summary["rows"], len(reads)) == ("macro_f1", 60, 1)
    assert rows["stratified guess"]["macro_f1"] < 0.5 < rows["text only"]["macro_f1"]
    for name in ("numeric_embedding", "text + plain numbers"):
        assert rows[name]["differences"]["text only"]["difference"] > 0.03
        assert "order_value" in rows[name]["folds"][0]["choices"]["selection"]["kept"]
    assert json.loads((tmp_path / "results/comparison.json").read_text()) == summary
    assert (tmp_path / "results/sentences.png").read_bytes().startswith(b"\x89PNG")

    main(command.split())
    printed = capsys.readouterr()
    assert printed.err.count("using its finished run") == 4
    assert f"{rows['text only']['macro_f1']:.3f}" in printed.out
    assert "numeric_embedding minus text only" in printed.out


def test_a_users_model_scores_as_it_does_in_the_estimator():
    def numbers_only(preprocessor, num_classes, multi_label):
        inputs = preprocessor.make_inputs()
        return keras.Model(inputs, keras.layers.Dense(num_classes, "softmax")(inputs["numeric"]))

    options = {"text": "text", "numeric": NUMERIC, "verbose": False, **SMALL}
    rows = by_name(compare(models=numbers_only, split=FRAME["split"], **options).to_dict())
    train, valid, test = (FRAME[FRAME["split"] == part] for part in ("train", "valid", "test"))
    alone = keras_sam.DocumentClassifier(model="ngram", text="text", numeric=NUMERIC, verbose=False)
    alone.fit(train, train["team"], validation_data=(valid, valid["team"]))
    assert rows["ngram"]["accuracy"] == pytest.approx(alone.score(test, test["team"]))
    assert rows["numbers_only"]["accuracy"] > rows["text only"]["accuracy"] + 0.2
    assert list(rows) == ["stratified guess", "ngram", "numbers_only", "text only"]


def test_scores_pool_the_folds_and_every_model_gets_the_same_grouped_ones(trainings):
    groups = np.arange(len(FRAME)) // 6
    summary = compare(models="text_han", folds=4, groups=groups).to_dict()
    parts = np.reshape([examples.part for _, examples in trainings], (2, 4, -1))
    np.testing.assert_array_equal(*parts)
    assert ((parts[0] == TEST).sum(axis=0) == 1).all()
    assert (np.ptp(parts[0].reshape(4, -1, 6), axis=2) == 0).all()
    row = by_name(summary)["text_han"]
    assert row["accuracy"] == pytest.approx((FRAME["team"] == "billing").mean())
    assert row["differences"]["ngram"] == {"difference": 0, "interval": [0, 0]}
    assert (summary["bootstrap"]["unit"], row["seconds"]) == ("groups", 2)


def test_the_holdout_is_8_1_1_and_by_time_tests_the_newest(trainings):
    compare(models="ngram", times=np.arange(len(FRAME))[::-1])
    ((_, examples),) = trainings
    assert examples.part.tolist() == [TEST] * 24 + [VALID] * 24 + [TRAIN] * 192


def test_accuracy_by_sentences_counts_whole_sentences_whatever_the_caps(trainings):
    long = "Word " + "word " * 300 + "end."
    texts = np.where(FRAME["team"] == "billing", "It is so. " * 40, long + " Yes it is." * 4)
    summary = compare(FRAME.assign(text=texts), folds=2, max_sentences=2).to_dict()
    billing = int((FRAME["team"] == "billing").sum())
    assert by_name(summary)["auto"]["by_sentences"] == [
        {"sentences": "up to 5", "rows": len(FRAME) - billing, "accuracy": 0},
        {"sentences": "over 30", "rows": billing, "accuracy": 1},
    ]


def test_only_runs_with_other_data_splits_or_settings_are_made_again(
    trainings, tmp_path, monkeypatch
):
    monkeypatch.setattr("keras_sam.analysis.comparison.comparison.draw", lambda summary: {})

    def trained(frame=FRAME, **changes):
        trainings.clear()
        compare(frame, **{"models": "text_han", "out": tmp_path, "split": frame["split"]} | changes)
        return [model for model, _ in trainings]

    both = ["ngram", "text_han"]
    assert (trained(), trained()) == (both, [])
    assert trained(models=["text_han", "auto"]) == ["auto"]
    assert trained(units=3) == trained(vectors="corpus") == ["text_han"]
    assert trained(sweep={"units": [3, 4]}) == ["text_han"]
    assert trained(FRAME.assign(text=[*FRAME["text"][:-1], "A new test row."])) == both
    assert trained(FRAME.assign(split=np.roll(FRAME["split"], 1))) == both
    assert trained(seed=1) == trained(categorical="channel") == trained(overwrite=True) == both


def test_a_users_function_is_trained_anew_and_auto_has_no_duplicate_control(trainings, tmp_path):
    def builder(preprocessor, num_classes, multi_label):
        raise AssertionError("Training is replaced here.")

    for _ in range(2):
        result = compare(models=["auto", builder], numeric=NUMERIC, out=tmp_path)
    assert [model for model, _ in trainings] == ["ngram", "auto", builder, "auto", builder]
    assert list(by_name(result.to_dict()))[2:] == ["auto", "builder", "text only"]


def test_an_interrupted_comparison_goes_on_where_it_stopped(trainings, tmp_path, monkeypatch):
    finish = running._train_and_test

    def interrupted(examples, recipe):
        if len(trainings) == 4:
            raise KeyboardInterrupt
        return finish(examples, recipe)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "_train_and_test", interrupted)
        compare(folds=3, out=tmp_path)
    compare(folds=3, out=tmp_path)
    assert [model for model, _ in trainings] == ["ngram"] * 3 + ["auto"] * 3


def test_a_sweep_is_plotted_and_names_stay_text(trainings):
    result = compare(models={"<b>$^$": "text_han"}, sweep={"max_sentences": [5, 10]})
    (axes,) = result.plots()["sweep"].axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["5", "10"]
    assert axes.get_xlabel() == "max_sentences"
    page = result._repr_html_()
    assert "<b>" not in page and "&lt;b&gt;" in page and page.count("<img") == 3
    assert "<b>$^$ max_sentences=10 minus <b>$^$ max_sentences=5" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "split"}, "not its name"),
        ({"split": ["train"] * len(FRAME)}, 'both "train" and "test"'),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 1}, "at least 2"),
        ({"unit": 3}, 'Did you mean "units"'),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(keras_sam.KerasSamError, match=message):
        compare(**options)
