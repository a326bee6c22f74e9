"""A TFLite folder's predict.py prints what `keras-sam predict` prints, or says that it cannot."""

import csv
import io
import json
import os
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_sam
from keras_sam.cli import main
from keras_sam.export.predict import csv_lines
from keras_sam.tables import open_table, prediction_frame, read_features, write_table
from keras_sam.tasks import SingleLabel
from tests.export.helpers import questions, script
from tests.samples import tickets

HEADER = "text,order_value,channel\n"
LABELS = {"billing": '=SUM("a"),b', "delivery": "-1", "technical": "技术\nhelp"}
CELLS = st.sampled_from(
    [
        *("", " ", "late parcel", "1", "1.250", "-.5e1", "NA", "yes", "1e400", "1,5", "5.0", "12%"),
        *('""', '"a, ""b""\nc"', ' "x"', 'a"b', '"a"b', '"', "a;b", "a\tb", "\ufeff", "\x1a", "é"),
        *("text", "order_value", "channel", " email", '"1,5"', "sep=;", "\u0663", "\x00", "\x0c"),
    ]
)
LINES = st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, frame = tmp_path_factory.mktemp("script"), tickets()
    classifier = keras_sam.DocumentClassifier(
        model="ngram", text="text", numeric=["order_value"], categorical=["channel"], verbose=False
    )
    with warnings.catch_warnings(action="ignore"):
        classifier.fit(frame, frame["team"].map(LABELS)).save(root / "model")
    main(["export", str(root / "model"), "--format", "tflite", "--out", str(root / "lite")])
    return root / "model", root / "lite", classifier


@pytest.fixture(scope="module")
def lite(folders):
    return script(folders[1])["Classifier"]()


def test_it_prints_what_the_command_prints(folders, tmp_path, capsysbinary):
    questions().to_csv(tmp_path / "data.csv", encoding="utf-8-sig", lineterminator="\r\n")
    main(["predict", str(folders[0]), str(tmp_path / "data.csv")])
    command = [sys.executable, "-I", folders[1] / "predict.py", "data.csv"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    expected = capsysbinary.readouterr().out
    digits = bytes.maketrans(b"0123456789", b"0" * 10)
    assert printed.translate(digits) == expected.translate(digits)
    found, wanted = (
        np.array(list(csv.reader(io.StringIO(b.decode())))) for b in (printed, expected)
    )
    assert found[:, 0].tolist() == wanted[:, 0].tolist()
    assert '\'=SUM("a"),b' in found[:, 0]
    np.testing.assert_allclose(found[1:, 1:].astype(float), wanted[1:, 1:].astype(float), atol=1e-5)


@given(labels=st.lists(st.text('=+-@$1.,e% \n\r"a\t', max_size=4), min_size=1, unique=True))
def test_any_label_is_printed_as_the_command_prints_it(labels, tmp_path_factory):
    path, ids = tmp_path_factory.getbasetemp() / "labels.csv", np.arange(len(labels))
    probabilities = np.random.default_rng(0).random((len(ids), len(ids)), np.float32)
    known = SingleLabel(tuple(labels), tuple(labels))
    answers = {"confidence": probabilities[0], "probabilities": probabilities}
    write_table([prediction_frame(None, known, answers | {"decisions": ids})], path, overwrite=True)
    answers["label"] = labels
    assert "".join(csv_lines(labels, answers)).encode() == path.read_bytes()


@pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
@settings(max_examples=600)
@given(lines=st.lists(LINES, min_size=1, max_size=2), end=st.sampled_from(["\n", "\r\n", "\r"]))
def test_whatever_it_reads_it_reads_as_the_command_does(folders, lite, lines, end):
    path = folders[0].with_name("any.csv")
    text = HEADER + end.join(map(",".join, lines)) + "\nlate parcel,2.5,chat"
    path.write_bytes(text.encode())
    try:
        rows = lite.read_csv(path)
    except ValueError:
        return
    preprocessor = folders[2].preprocessor_
    expected = read_features(open_table([path]), preprocessor.schema)
    assert [row["text"] for row in rows] == expected["text"].tolist()
    inputs = {
        n: np.vstack([lite.inputs(row)[n] for row in rows]) for n in ("numbers", "categories")
    }
    np.testing.assert_array_equal(inputs["numbers"][:, 0], expected["order_value"])
    categories = preprocessor.encode(expected).values("categories", np.arange(len(rows)))
    np.testing.assert_array_equal(inputs["categories"], categories)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "must name"),
        (HEADER.encode(), "no rows"),
        (b"text;order_value;channel\na;1;b\n", "between commas"),
        (b"text,text,order_value,channel\na,a,1,b\n", r"\['text'\] once"),
        ((HEADER + "café,1,b\n").encode("cp1252"), "not UTF-8"),
        ((HEADER + "a,1,b\n").encode("utf-16"), "not UTF-8"),
        ((HEADER + 'a,"1,5",b\n').encode(), "row 2: column \"order_value\" holds '1,5'"),
        ((HEADER + "a, b,1,c\n").encode(), "row 2: 4 cells"),
        ((HEADER + '"a,1,b\nc,1,d\n').encode(), "quote"),
        ((HEADER + "a,1,b\n" + HEADER).encode(), "row 3: the header is repeated"),
    ],
)
def test_it_says_what_it_cannot_read(content, reason, lite, tmp_path):
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(ValueError, match=reason):
        lite.read_csv(tmp_path / "data.csv")


def test_a_refusal_prints_no_rows(folders, tmp_path, capsys):
    (tmp_path / "data.csv").write_text(HEADER + "a,1,b\nc,many,d\n")
    for name in ("data.csv", "absent.csv", "data.xlsx"):
        assert script(folders[1])["main"]([str(tmp_path / name)]) == 2
        printed = capsys.readouterr()
        assert (printed.out, printed.err[:18]) == ("", "Error: cannot read")


def test_it_takes_rows_in_several_forms(folders, lite, tmp_path, capsys):
    frame = tickets(3)[lite.columns]
    expected = list(folders[2].predict(frame))
    for data in (frame, frame.to_dict("list"), frame.to_dict("records")):
        assert lite.predict(data)["label"] == expected
    for data in (["a text"], "a text", {"text": "a", "order_value": 1, "channel": "b"}):
        with pytest.raises(ValueError, match=r"Pass a list|lack the columns"):
            lite.predict(data)
    (tmp_path / "rows.json").write_text(json.dumps({"instances": frame.to_dict("records")}))
    example = runpy.run_path(str(Path(__file__).parents[2] / "export/tflite_example.py"))
    example["main"]([str(folders[1]), str(tmp_path / "rows.json")])
    assert capsys.readouterr().out.startswith(expected[0] + "\t")


def test_the_test_vectors_are_standard_json_and_agree_with_the_graph(folders):
    text = (folders[1] / "test_vectors.json").read_text()
    vectors, classifier = json.loads(text, parse_constant=pytest.fail), folders[2]
    texts = [each["text"] for each in vectors["tokens"]]
    ids, _ = classifier.preprocessor_.vectorizer.ragged(texts)
    assert ids.to_list() == [each["ids"] for each in vectors["tokens"]]
    expected = classifier.predict_proba([each["row"] for each in vectors["predictions"]])
    found = [each["probabilities"] for each in vectors["predictions"]]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "flags",
    [
        ["--format", "saved_model", "--quantize", "int8"],
        ["--format", "tflite", "--version", "2"],
        ["--format", "onnx"],
        ["--format", "tflite"],
    ],
)
def test_mistaken_flags_are_refused_before_anything_heavy_loads(flags, tmp_path):
    program = (
        "import sys; sys.modules.update(tensorflow=None, numpy=None, pandas=None);"
        "from keras_sam.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "export", "absent", "--out", "out", *flags]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (2, False)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["saved_model", "tflite"])
def test_the_command_prints_its_report_and_no_chatter(kind, folders, tmp_path):
    command = [sys.executable, "-m", "keras_sam", "export", folders[0], "--format", kind]
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    ended = subprocess.run(
        [*command, "--out", tmp_path / "out"], env=environment, capture_output=True, text=True
    )
    assert ended.stderr == "Exporting, and checking the result.\n"
    assert ended.stdout.startswith(f"Wrote {tmp_path / 'out'}")
