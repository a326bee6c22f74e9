import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.cli import main
from keras_sam.runtime import folder as model_folder
from tests.samples import tickets

FRAME = tickets(300).assign(
    tags=lambda frame: frame["tags"].str.join("|"),
    split=np.resize(["train", "train", "train", "valid", "test"], 300),
)
TRAIN = ["train", "rows.csv", "--text", "title,text", "--label", "team", "--model", "ngram"]
TRAIN += ["--ignore", "split"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("rows.csv", index=False)

    def run(*arguments, status=0):
        try:
            main(list(arguments))
            code = 0
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_train_evaluate_predict_and_embed_agree_with_python(run, suffix):
    FRAME.to_json("rows.jsonl", orient="records", lines=True)
    FRAME.to_parquet("rows.parquet")
    data = f"rows.{suffix}"
    trained = run("train", data, *TRAIN[2:], "--numeric", "auto", "--split", "split", "--out", "m")
    assert "Validation accuracy on 60 rows" in trained.out
    assert "Text lost to caps" in trained.err
    classifier, test = keras_sam.load("m"), FRAME[FRAME["split"] == "test"]

    scores = json.loads(run("evaluate", "m", data, "--split", "split", "--json").out)
    assert (scores["rows"], scores["accuracy"]) == (
        60,
        (classifier.predict(test) == test["team"]).mean(),
    )
    assert "Coverage" in run("evaluate", "m", data).out

    predicted = pd.read_csv(io.StringIO(run("predict", "m", data, "--keep", "channel").out))
    assert list(predicted)[:4] == ["channel", "predicted_label", "confidence", "p_billing"]
    assert predicted["channel"].tolist() == FRAME["channel"].tolist()
    assert_allclose(predicted.filter(regex="^p_"), classifier.predict_proba(FRAME), atol=1e-6)

    run("embed", "m", data, "--out", "e.npy")
    assert_allclose(np.load("e.npy"), classifier.transform(FRAME), atol=1e-6)


def test_multi_label_output_uses_the_separator_and_the_least_certain_decision(run):
    run(*TRAIN[:4], *TRAIN[6:], "--label", "tags", "--multi-label", "|", "--out", "m")
    pd.DataFrame({"title": "", "text": ["The parcel is late. It is urgent!"]}).to_csv("new.csv")
    run("predict", "m", "new.csv", "--out", "p.parquet")
    row = pd.read_parquet("p.parquet").iloc[0]
    assert row["predicted_label"] == "delivery|urgent"
    least = min(1 - row["p_billing"], row["p_delivery"], row["p_urgent"])
    assert row["confidence"] == pytest.approx(least, abs=2e-6)


def test_scoring_the_training_rows_is_warned_about(run):
    run(*TRAIN, "--out", "m")
    assert "300 of the 300 rows have a text that the model" in run("evaluate", "m", "rows.csv").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["train", "absent.csv", *TRAIN[2:]], "absent.csv"),
        ([*TRAIN, "--label", "taem"], '"team"'),
        ([*TRAIN, "--model", "text_sam"], "Did you mean"),
        ([*TRAIN, "--set", "unit=3"], '"units"'),
        ([*TRAIN, "--epochs", "0"], "at least 1"),
        ([*TRAIN, "--numeric", "channel"], "--categorical"),
        ([*TRAIN, "--paper"], "no paper"),
        ([*TRAIN, "--vectors", "absent.vec"], "absent.vec"),
        (["train", "one.csv", *TRAIN[2:]], "billing"),
    ],
)
def test_a_mistake_is_status_two_and_leaves_nothing_behind(run, tmp_path, flags, message):
    FRAME.assign(team="billing").to_csv("one.csv")
    printed = run(*flags, "--out", "m", status=2)
    assert message in printed.err
    assert not printed.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.csv", "rows.csv"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt, 130)]
)
def test_a_failure_while_saving_leaves_the_earlier_model(
    run, tmp_path, monkeypatch, failure, status
):
    run(*TRAIN, "--out", "m")
    before = contents(tmp_path / "m")
    assert "--overwrite" in run(*TRAIN, "--out", "m", status=2).err

    def fail(*_):
        raise failure

    monkeypatch.setattr(model_folder.manifest, "write", fail)
    run(*TRAIN, "--out", "m", "--overwrite", status=status)
    assert contents(tmp_path / "m") == before


@pytest.mark.full
@pytest.mark.parametrize(
    "point",
    [
        "training.train.train",
        "runtime.manifest.write",
        "training.descent.checkpoints.Checkpoints.open",
    ],
)
def test_a_killed_training_leaves_the_earlier_model(run, tmp_path, point):
    run(*TRAIN, "--out", "m")
    before = contents(tmp_path / "m")
    script = (
        "import os; from unittest import mock; from keras_sam.cli import main;"
        f"mock.patch('keras_sam.{point}', lambda *_: os._exit(9)).start(); main()"
    )
    flags = [*TRAIN, "--out", "m", "--overwrite", "--set", "c=0.01"]
    assert subprocess.run([sys.executable, "-c", script, *flags]).returncode == 9
    assert contents(tmp_path / "m") == before
    run(*flags)
    assert contents(tmp_path / "m") != before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "rows.csv"]


def test_help_and_flag_mistakes_import_nothing_heavy():
    script = """
import contextlib, sys
from keras_sam.cli import commands, main
train = "train x --text t --label l --out o".split()
for flags in (["models"], train + ["--set", "x=1"], train + ["--model", "x"], ["--help"],
              *([name, "--help"] for name in commands.commands)):
    with contextlib.suppress(SystemExit):
        main(flags)
print({"tensorflow", "pandas", "numpy", "sklearn"} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "text_sam_max" in printed
    assert printed.splitlines()[-1] == "set()"


def test_opening_a_model_imports_only_what_every_prediction_needs():
    script = "import sys, keras_sam.cli, keras_sam.runtime.folder; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert not {b"scipy", b"babel", b"tqdm", b"sklearn"} & set(printed.split())


def test_tensorflow_starts_silently(run, monkeypatch):
    run(*TRAIN, "--out", "m")
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    command = [sys.executable, "-m", "keras_sam", "predict", "m", "rows.csv"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (printed.stderr, len(printed.stdout.splitlines())) == ("", 301)


@pytest.mark.full
def test_the_demo_classifies_with_its_export(run, monkeypatch):
    monkeypatch.setattr("keras_sam.cli.demo._TRAINING_ROWS", 1000)
    printed = run("demo", "--out", "d").out.splitlines()
    assert "positive" in next(line for line in printed if "wonderful" in line)
    assert "negative" in next(line for line in printed if "a mess" in line)
