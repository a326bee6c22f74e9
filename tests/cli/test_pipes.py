"""The commands in real pipes, and how much of a file they read."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import keras_sam
from keras_sam.cli import main
from keras_sam.tables import Schema, open_table
from tests.samples import fitted, tickets

ROWS = tickets(6, seed=3)[["text", "team"]]
pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fitted("ngram", all_columns=False).save(folder := tmp_path_factory.mktemp("pipes") / "model")
    return str(folder)


@pytest.fixture
def expected():
    return fitted("ngram", all_columns=False).predict(ROWS).tolist()


@pytest.fixture
def start(model):
    """A running `predict -`. A watchdog ends it, so that a row that is never answered fails."""
    running = []

    def start(*flags):
        command = [sys.executable, "-m", "keras_sam", "predict", model, "-", *flags]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, bufsize=0, **pipes)
        running.append((process, watchdog := threading.Timer(300, process.kill)))
        watchdog.start()
        return process

    yield start
    for process, watchdog in running:
        watchdog.cancel()
        with process:
            process.kill()


@pytest.fixture
def piped(monkeypatch, capsys):
    """Runs a command in this process, with the bytes in a pipe as its standard input."""

    def piped(content, *arguments):
        reading, writing = os.pipe()

        def write():
            with os.fdopen(writing, "wb") as stream:
                stream.write(content if isinstance(content, bytes) else content.encode())

        threading.Thread(target=write, daemon=True).start()
        with os.fdopen(reading) as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            main(list(map(str, arguments)))
        return capsys.readouterr().out

    return piped


def test_each_csv_row_is_answered_before_the_next_is_whole(start, expected):
    process = start("--keep", "team")
    process.stdin.write(f'text,team\n"{ROWS["text"][0]}",first\n\n"{ROWS["text"][1]}\n'.encode())
    assert process.stdout.readline().startswith(b"team,predicted_label,confidence,")
    assert process.stdout.readline().startswith(f"first,{expected[0]},".encode())
    process.stdin.write(b'",second\n')
    assert process.stdout.readline().startswith(f"second,{expected[1]},".encode())
    process.stdin.close()
    assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_json_lines_are_answered_one_by_one_until_the_reader_leaves(start, expected):
    process = start("--format", "jsonl")
    for text, team in zip(ROWS["text"], expected, strict=True):
        process.stdin.write(json.dumps({"text": text}).encode() + b"\n")
        assert json.loads(process.stdout.readline())["predicted_label"] == team
    process.stdout.close()
    process.stdin.write(b'{"text": "Nobody reads the answer."}\n')
    assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("name", ["evaluate", "drift"])
def test_the_report_is_written_though_nobody_reads_the_output(name, model, tmp_path):
    tickets(60).to_csv(data := tmp_path / "rows.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    command = [name, model, data, "--report", page := tmp_path / "report.html"]
    process = subprocess.run([sys.executable, "-m", "keras_sam", *command], stdout=writing)
    os.close(writing)
    assert (process.returncode, page.exists()) == (141, True)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(ROWS["text"]),
        ROWS.to_csv(index=False, sep=";", lineterminator="\r\n").encode("utf-8-sig"),
        ROWS.to_csv(index=False).encode("utf-16"),
        gzip.compress(ROWS.to_csv(index=False).encode(), mtime=0),
        ROWS.to_json(orient="records", indent=1),
        ROWS.to_json() + "\n",
        ROWS.to_parquet(),
    ],
    ids=["lines", "Excel's CSV", "UTF-16", "gzip", "JSON array", "JSON object", "Parquet"],
)
def test_any_format_may_be_piped(content, piped, model, expected):
    answers = pd.read_csv(io.StringIO(piped(content, "predict", model, "-")))
    assert answers["predicted_label"].tolist() == expected


def test_a_pipe_that_calls_itself_seekable_still_streams(monkeypatch):
    """As on Windows."""

    class Seekable(io.FileIO):
        def seekable(self):
            return True

    reading, writing = os.pipe()
    os.write(writing, b"text\nhello\n")
    os.close(writing)
    with Seekable(reading) as stream:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=stream))
        assert open_table(["-"], once_for=Schema(("text",))).sources[0].is_live


def test_any_label_is_printed_whatever_the_code_page(model, tmp_path, monkeypatch):
    tickets(30).assign(team="账单").to_csv(data := tmp_path / "rows.csv", index=False)
    for command in (["evaluate"], ["predict", "--keep", "team"]):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
        main([command[0], model, str(data), *command[1:]])
        assert "账单".encode() in printed.getvalue()


def test_a_quick_writer_loses_no_row(piped, model):
    content = "text,n\n" + "".join(f"refund,{n}\n" for n in range(10_000))
    answers = pd.read_csv(io.StringIO(piped(content, "predict", model, "-", "--keep", "n")))
    assert answers["n"].tolist() == list(range(10_000))


def test_the_rows_before_a_bad_one_are_answered(piped, model, capsys):
    with pytest.raises(SystemExit, match="2"):
        piped('{"text": "refund"}\n{"text": oops}\n', "predict", model, "-", "--format", "jsonl")
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 1
    assert "standard input, line 2" in printed.err


def test_train_and_evaluate_read_standard_input(piped, tmp_path):
    frame = tickets(60).assign(billing=lambda f: f["team"] == "billing", urgent=[0, 1] * 30)
    content = frame[["text", "billing", "urgent"]].to_csv(index=False, header=False)
    flags = ["--no-header", "--text", "1", "--label", "2", "--label", "3", "--model", "ngram"]
    piped(content, "train", "-", *flags, "--out", tmp_path / "m")
    scores = json.loads(piped(content, "evaluate", tmp_path / "m", "-", "--no-header", "--json"))
    assert (scores["rows"], list(scores["per_label"])) == (60, ["2", "3"])


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_a_file_is_read_once(name, tmp_path, monkeypatch):
    """Beyond that, only its start is looked at, to see what it is."""
    path, count = tmp_path / name, [0]
    frame = pd.concat([tickets(100)] * 20).assign(stars=[4, 5] * 1000, padding="x" * 10_000)
    if name == "rows.csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)

    class Counted(io.FileIO):
        def readinto(self, buffer):
            count[0] += (size := super().readinto(buffer))
            return size

    def counting(self, *arguments, real=Path.open, **options):
        return (
            io.BufferedReader(Counted(self)) if self == path else real(self, *arguments, **options)
        )

    monkeypatch.setattr(Path, "open", counting)
    roles = ["--text", "text", "--label", "stars", "--numeric", "auto", "--categorical", "auto"]
    for command in (
        ["train", path, *roles, "--group", "text", "--model", "ngram", "--out", tmp_path / "m"],
        ["predict", tmp_path / "m", path, "--keep", "team", "--out", tmp_path / "out.csv"],
    ):
        count[0] = 0
        main(list(map(str, command)))
        passes = 2 if command[0] == "train" else 1  # One is for its checksum.
        assert 1 <= count[0] / path.stat().st_size < passes + 0.4

    # Labels from text stay text, and scoring matches them with numbers.
    classifier = keras_sam.load(tmp_path / "m")
    agree = classifier.predict(frame).astype(int) == frame["stars"]
    assert classifier.classes_.tolist() == (["4", "5"] if name == "rows.csv" else [4, 5])
    assert classifier.score(frame, frame["stars"]) == pytest.approx(agree.mean())
