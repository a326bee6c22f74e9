"""What is the user's stays, what is damaged is made again or named, and names stay text."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import keras_sam
from keras_sam import KerasSamError, memory
from keras_sam.cli import main
from keras_sam.errors import printable
from keras_sam.training.descent.checkpoints import Checkpoints
from tests.samples import fitted, tickets

FRAME = tickets(90)
TRAIN = ["train", "rows.csv", "--text", "text", "--label", "team", "--model", "ngram"]
RETITLE = "\x1b]0;owned\x07"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("rows.csv", index=False)

    def run(*arguments, status=0):
        code = 0
        try:
            main(list(arguments))
        except SystemExit as stop:
            code = stop.code
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run


def listing(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        ([*TRAIN, "--out", "theirs"], "model.json"),
        (["demo", "--out", "theirs"], "model/model.json"),
        (["export", "m", "--format", "tflite", "--out", "theirs"], "test_vectors.json"),
        (
            ["export", "m", "--format", "saved_model", "--version", "1", "--out", "theirs"],
            "1/saved_model.pb",
        ),
    ],
)
def test_a_file_with_one_of_our_names_does_not_make_a_folder_ours(run, arguments, file):
    if "m" in arguments:
        fitted("ngram").save("m")
    path = Path("theirs", file)
    path.parent.mkdir(parents=True)
    path.write_text('{"format": "layers-model", "files": []}')
    assert "holds other files" in run(*arguments, "--overwrite", status=2)
    assert json.loads(path.read_text())["format"] == "layers-model"


def test_a_new_model_replaces_ours_and_leaves_the_users_files(run):
    shutil.unpack_archive(Path(__file__).parents[1] / "models/released/1-ngram.zip")
    shutil.move("rows.csv", "model")
    run("train", "model/rows.csv", *TRAIN[2:], "--out", "model", "--overwrite")
    assert keras_sam.load("model").classes_.tolist() == ["billing", "delivery", "technical"]
    fitted("ngram").save("model", overwrite=True)
    fitted("ngram").save("fresh")
    assert listing("model") == listing("fresh") | {"rows.csv"}
    assert Path("model/rows.csv").read_text() == FRAME.to_csv(index=False)


@pytest.mark.full
@pytest.mark.parametrize(
    ("export", "options", "mine"),
    [("to_tflite", {}, "app.py"), ("to_saved_model", {"version": 1}, "1/assets.extra/notes.txt")],
)
def test_a_new_export_replaces_ours_and_leaves_the_users_files(tmp_path, export, options, mine):
    getattr(keras_sam.export, export)(fitted("ngram"), tmp_path / "out", **options)
    (tmp_path / "out" / mine).write_text("mine")
    before = listing(tmp_path)
    getattr(keras_sam.export, export)(fitted("ngram"), tmp_path / "out", overwrite=True, **options)
    assert (listing(tmp_path), (tmp_path / "out" / mine).read_text()) == (before, "mine")


@pytest.mark.full
def test_a_comparison_removes_only_its_own_stale_plot(run):
    compare = ["compare", *TRAIN[1:], "--out", "results"]
    run(*compare, "--sweep", "c=1,2")
    run(*compare)
    assert "sweep.png" not in listing("results")
    Path("results/sweep.png").write_text("mine")
    run(*compare, "--overwrite")
    assert Path("results/sweep.png").read_text() == "mine"


@pytest.mark.parametrize("taught", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_cache_may_lie_in_the_model_folder_and_is_rebuilt_when_cut_short(run, taught):
    train = [*TRAIN, "--out", "run", "--overwrite", "--cache-dir"]
    if taught:
        fitted("ngram", all_columns=False).save("teacher")
        train[-1:-1] = ["--model", "text_han", "--epochs", "1", "--teacher", "teacher"]
    assert "a folder of its own" in run(*train, "run", status=2)
    run(*train, "run/cache")
    entries = [*Path("run/cache").glob("teacher-*"), *Path("run/cache").glob("tokens-*/ids")]
    whole, answers = [each.read_bytes() for each in entries], keras_sam.load("run").transform(FRAME)
    for entry in entries:
        os.truncate(entry, 200)
    assert (
        run(*train, "run/cache").count("is damaged, so it is made again")
        == len(entries)
        == 1 + taught
    )
    assert [each.read_bytes() for each in entries] == whole
    assert_array_equal(keras_sam.load("run").transform(FRAME), answers)


@pytest.mark.parametrize("name", ["identity.json", "stage-1.npz"])
@pytest.mark.parametrize("size", [0, 3])
def test_a_truncated_checkpoint_is_named(tmp_path, name, size):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.open({"seed": 0}, resume=False)
    checkpoints.save("stage", 1, {}, [np.ones(100)])
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size * size // 4)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(KerasSamError, match=f"{name} is damaged"):
        checkpoints.open({"seed": 0}, resume=True)
        checkpoints.load("stage", 1)
    checkpoints.remove()
    assert listing(tmp_path) == {"notes.txt"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_leaves_no_temporary_files(run, tmp_path, monkeypatch):
    def terminate(*_):
        assert list(tmp_path.glob("scratch/keras-sam-*/*"))
        assert signal.getsignal(signal.SIGTERM) != before
        signal.raise_signal(signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr("keras_sam.features.documents.Documents.store", terminate)
    run(*TRAIN, "--out", "m", status=143)
    assert (listing(tmp_path), signal.getsignal(signal.SIGTERM)) == (
        {"rows.csv", "scratch"},
        before,
    )


@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\r\u202e\ud800")))
def test_printable_text_has_nothing_that_a_terminal_obeys(text):
    shown = printable(text)
    assert not {*"\x1b\x9b\x07\x08\r\u202e"} & set(shown.encode().decode())
    assert printable(shown) == shown
    assert shown == text or not text.isprintable()


def test_an_escape_in_a_name_stays_text(run):
    odd = FRAME.rename(columns={"order_value": f"value{RETITLE}"})
    odd.assign(team=odd["team"] + RETITLE).to_csv(f"odd{RETITLE}.csv", index=False)
    data = [f"odd{RETITLE}.csv", *TRAIN[2:]]
    for printed in (
        run("train", *data, "--numeric", "auto", "--out", f"m{RETITLE}"),
        run("train", *data, "--numeric", "value", "--out", "m", status=2),
        run("train", *data, "--out", "m", f"--{RETITLE}", status=2),
        run("evaluate", f"m{RETITLE}", data[0]),
        run("embed", f"m{RETITLE}", data[0], "--out", f"e{RETITLE}.npy"),
    ):
        assert r"\x1b]0;owned\x07" in printed
        assert "\x1b" not in printed


def test_only_the_command_steers_the_allocator(monkeypatch):
    calls = []
    monkeypatch.setattr(memory, "_asked", False)
    monkeypatch.setattr(memory, "_GLIBC", type("Libc", (), {"mallopt": lambda *a: calls.append(a)}))
    assert len(list(keras_sam.make_dataset(fitted("ngram").preprocessor_, FRAME))) == 2
    assert calls == []
    memory.reuse_freed_memory()
    assert len(calls) == 3
