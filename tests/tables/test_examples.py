import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import (
    TEST,
    TRAIN,
    VALID,
    Roles,
    Schema,
    as_table,
    describe,
    encode_labels,
    examples_from,
    limits,
    load_evaluation,
    load_examples,
    text_fingerprints,
    write_examples,
)
from keras_sam.tasks import MultiLabel, SingleLabel, task_from_json

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


def texts(count):
    return [f"text number {i}" for i in range(count)]


def load(labels, roles=None, **columns):
    table = as_table({"text": texts(len(labels)), "label": labels} | columns)
    return load_examples(table, Roles(**{"text": ["text"], "label": "label"} | (roles or {})))


def streamed(examples, name, rows=None):
    return [cell for chunk in examples.features(rows) for cell in chunk[name]]


def test_spellings_of_one_label_are_one_class(capsys):
    examples = load(["5", "5.0", " 5 ", "10"])
    assert examples.task.classes == ("10", "5")
    assert examples.targets.tolist() == [1, 1, 1, 0]
    assert "do not make another class" in capsys.readouterr().err


def test_labels_that_only_look_alike_stay_apart(table):
    labels = ["1.1", "1.10", "01", "1", "NA", "None", "-1", "+1", "良い"]
    found = table("text,label\n" + "".join(f"a,{label}\n" for label in labels))
    examples = load_examples(found, Roles(["text"], "label"))
    assert examples.task.texts(examples.targets) == labels


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array([10, 2, 10]), (2, 10)),
        ([True, False, True], (False, True)),
        (pd.Series([0.1, 2, 0.1], dtype="float32"), (0.1, 2.0)),
        (["10", "2", "10"], ("10", "2")),
        (pd.Series(["é", "a", "é"], dtype="category"), ("a", "é")),
        (np.array([[1], [0], [1]]), (0, 1)),
        (["billing ", " repair", "billing "], (" repair", "billing ")),
    ],
)
def test_classes_keep_their_type_through_json(y, classes):
    examples = examples_from(texts(3), y)
    labels = task_from_json(json.loads(json.dumps(examples.task.to_json())))
    assert labels == examples.task
    assert repr(labels.classes) == repr(classes)
    assert (labels.decode(examples.targets).astype(np.asarray(y).dtype) == np.ravel(y)).all()
    assert encode_labels(y, labels).tolist() == examples.targets.tolist()


MATRIX = [[1, 0, 1], [0, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    "y",
    [
        [["a", "c"], [], ["b", "c"]],
        np.array(MATRIX),
        pd.DataFrame(MATRIX, columns=["z", "a", "m"]),
        sparse.csr_matrix(MATRIX),
    ],
)
def test_multi_label_answers_in_the_form_of_y(y):
    examples = examples_from(texts(3), y, validation_data=(texts(3), y))
    assert examples.targets.tolist() == MATRIX * 2
    decoded = examples.task.decode(np.array(MATRIX, bool))
    assert type(decoded) is type(y)
    assert str(decoded) == str(y)


def test_multi_label_from_a_separator():
    examples = load(["b| a", "", "a"], {"multi_label": "|"})
    assert examples.targets.tolist() == [[1, 1], [0, 0], [1, 0]]
    assert examples.task.texts(examples.targets) == ["a|b", "", "a"]


def test_lists_of_the_labels_0_and_1_can_be_scored():
    labels = examples_from(texts(3), [[0, 1], [2], []]).task
    assert encode_labels([[0, 1]], labels).tolist() == [[1, 1, 0]]


def test_a_class_is_found_by_any_spelling():
    assert SingleLabel((4, 5), ("4", "5")).index("5.0") == 1
    assert SingleLabel((False, True), ("False", "True")).index("TRUE") == 1
    with pytest.raises(KerasSamError, match='Did you mean "good"'):
        SingleLabel(("bad", "good"), ("bad", "good")).index("god")


def test_training_rows_without_a_label_are_kept_apart():
    parts = ["train"] * 4 + ["test"]
    with pytest.warns(KerasSamWarning, match="Skipped 1 row without a label.*row 5"):
        examples = load(
            ["a", " ", None, "b", ""],
            {"numeric": ["n"], "split": "s"},
            n=["1", "2", "", "4", "junk"],
            s=parts,
        )
    assert streamed(examples, "n") == [1, 4]
    assert streamed(examples, "text", [1]) == ["text number 3"]
    (unlabeled,) = examples.unlabeled_features()
    assert unlabeled["text"].tolist() == texts(3)[1:]
    assert [len(chunk["n"]) for chunk in examples.unlabeled_features(most=1)] == [1]
    assert (examples.skipped, examples.rows_given) == ({"no label": 1}, 5)


@pytest.mark.parametrize(
    ("label", "cells", "targets"), [((), "xyz", []), ("label", "   ", []), ("label", " b ", [1])]
)
def test_described_classes_need_no_labelled_row(label, cells, targets):
    examples = load(list(cells), {"label": label, "class_names": ["c", "b", "a"]})
    assert (examples.task.names, examples.targets.tolist()) == (("a", "b", "c"), targets)
    assert len(examples.unlabeled) == 3 - len(targets)
    assert len(streamed(examples, "text")) == len(targets)


def test_python_needs_no_y_beside_described_classes():
    examples = examples_from(texts(3), class_names=[10, 2])
    assert (examples.task.classes, examples.unlabeled.tolist()) == ((2, 10), [0, 1, 2])


def test_python_takes_times():
    examples = examples_from(texts(3), ["a", None, "b"], times=["14/03/2024", "", "02/03/2024"])
    assert np.diff(examples.times).tolist() == [-12 * 86_400]


@pytest.mark.parametrize("name", ["split", "Data_Split", "subset"])
def test_a_column_that_holds_rows_out_must_be_named(name):
    column = {name: ["train"] * 5000 + ["Test", "test"]}
    with pytest.raises(KerasSamError, match=f'--split "{name}".*--ignore "{name}"'):
        load(["a", "b"] * 2501, **column)
    assert len(load(["a", "b"] * 2501, {"ignore": [name]}, **column).rows(TRAIN)) == 5002
    assert len(load(["a", "b"] * 2501, {"categorical": [name]}, **column).rows(TRAIN)) == 5002
    assert len(load(list("ab"), stage=["dev", "test"], vehicle=["train", "bus"])) == 2


def test_examples_are_written_as_they_were_read(tmp_path):
    roles = {"numeric": ["n"], "dates": ["d"], "multi_label": "|"}
    examples = load(["b|a", "a"], roles, n=["1.234,1", ""], d=["14/03/2024 09:00 +0100", ""])
    write_examples(examples, tmp_path / "read.csv")
    assert (tmp_path / "read.csv").read_text().splitlines() == [
        "text,n,d,label",
        "text number 0,1234.1,2024-03-14T08:00:00,a;b",
        "text number 1,,,a",
    ]


def test_selected_rows_stream_across_chunks():
    rows = [0, 4095, 4096, 8999]
    assert streamed(load(["a", "b"] * 4500), "text", rows) == [f"text number {i}" for i in rows]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Good", "good", "Good", "good"], 'differ only in case: "Good", "good"'),
        (["a", "a", "b"], '1 label with only one example: "b"'),
        (["a", "a;b", "b"], "--multi-label"),
    ],
)
def test_doubtful_labels_are_reported_and_kept(labels, message):
    with pytest.warns(KerasSamWarning, match=message):
        describe(examples := load(labels))
    assert examples.task.texts(examples.targets) == labels


@pytest.mark.parametrize(
    ("labels", "roles", "message"),
    [
        (["a", "a"], {}, "only one class"),
        (["", ""], {}, "no labels"),
        (list(range(40)), {}, "40 distinct values among 40"),
        (["a", "b" * 1001], {}, "limit of 1,000"),
        (["a", "b"], {"text": ["text,LABEL"]}, "both as the label and as text"),
        ([1, 2], {"numeric": ["label"]}, "both as the label and as numeric"),
        (["a", "b"], {"text": []}, "--text"),
        (["a", "b"], {"label": []}, "--label.*--class-descriptions"),
        (["a", "b"], {"group": "label"}, "both the label and --group"),
        (["a", "b"], {"split": "text"}, "row 1.*must be train, valid or test"),
        (["a", "b"], {"time": "text"}, "row 1.*not a whole date"),
    ],
)
def test_refused_before_training(labels, roles, message):
    with pytest.raises(KerasSamError, match=message):
        load(labels, roles)


def test_too_many_classes(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 2)
    with pytest.raises(KerasSamError, match="limit of 2 classes"):
        load(list("abc") * 3)


def test_nothing_is_learnt_from_test_rows():
    with pytest.warns(KerasSamWarning, match='not seen in training in 1 row: "c"'):
        examples = load(list("abac"), {"split": "s"}, s=["train", "Train ", "dev", "test"])
    assert examples.task.names == ("a", "b")
    assert examples.targets.tolist() == [0, 1, 0, -1]
    assert examples.part.tolist() == [TRAIN, TRAIN, VALID, TEST]


def test_evaluation_scores_test_rows_and_reports_unseen_labels():
    table = as_table(
        {"text": texts(4), "y": ["7", "5.0", "6", "4;9"], "s": ["train"] + ["test"] * 3}
    )
    schema = Schema(("text",))
    with pytest.warns(KerasSamWarning, match="not seen in training in 2 rows"):
        examples = load_evaluation(table, schema, SingleLabel((4, 5), ("4", "5")), "y", "s")
    assert (examples.task.names, examples.targets.tolist()) == (("4", "5", "4;9", "6"), [1, 3, 2])
    assert streamed(examples, "text") == texts(4)[1:]
    several = load_evaluation(table, schema, MultiLabel((4, 5), ("4", "5")), "y")
    assert several.task.texts(several.targets) == ["7", "5", "6", "4;9"]


def test_numeric_auto_lists_its_choice_and_leaves_out_identifiers(capsys):
    columns = {
        "price": ["$4.99", "NA", "$3"] * 10,
        "paid": [1, 2, 2] * 10,
        "userId": [3, 9] * 15,
        "counter": np.random.default_rng(0).permutation(30),
        "shop": ["north", "south"] * 15,
        "skip": [1] * 30,
        "dirty": ["1"] * 29 + ["call us"],
    }
    with pytest.warns(KerasSamWarning, match='Not taken.*"call us"'):
        examples = load([1, 2] * 15, {"numeric": ["auto"], "ignore": ["skip"]}, **columns)
    assert examples.schema.numeric == ("price", "paid")
    notes = capsys.readouterr().err
    assert '"price", "paid"' in notes
    assert 'identifiers: "userId", "counter"' in notes


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-02", "2023-12-31T10:00:00+01:00", "2024-03-10 08:00"],
        ["02/03/2024", "31/12/2023", "10/03/2024"],
        ["03/02/2024", "12/31/2023", "03/10/2024"],
        ["2 March 2024", "Dec 31, 2023", "10 Mar 2024"],
        ["10", "9", "100"],
        pd.to_datetime(["2024-03-02", "2023-12-31", "2024-03-10"]),
    ],
)
def test_times_sort(times):
    assert load(list("aba"), {"time": "t"}, t=times).times.argsort().tolist() == [1, 0, 2]


def test_an_unclear_order_of_day_and_month_is_refused():
    with pytest.raises(KerasSamError, match="day or the month"):
        load(list("ab"), {"time": "t"}, t=["01/02/2024", "02/01/2024"])


def test_the_estimators_arguments():
    frame = pd.DataFrame(
        {0: ["one two three", "four five six", "x y z"], 1: [1, 2, 3], 2: list("uvu")}
    )
    examples = examples_from(
        frame,
        pd.Series(["a", None, "b"], name="stars"),
        numeric=[1],
        validation_data=(frame[:1], ["b"]),
        groups=["g", "h", "g"],
        sample_weight=[2, 3, 4],
    )
    assert (examples.schema, examples.label_column) == (Schema(("0",), ("1",)), "stars")
    assert examples.part.tolist() == [TRAIN, TRAIN, VALID]
    assert examples.weights.tolist() == [2, 4, 1]
    assert examples.groups[0] == examples.groups[1] != examples.groups[2]
    assert streamed(examples, "1") == [1, 3, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"]}, "X has 2 rows, but y has 1"),
        ({"y": None}, "y must hold"),
        ({"y": np.array([[1, 2], [3, 4]])}, "only 0 and 1"),
        ({"groups": [1]}, "groups has 1"),
        ({"sample_weight": [1, -1]}, "none negative"),
        ({"validation_data": ["a"]}, "a pair"),
        ({"X": {"a": texts(2), "b": texts(2)}}, "Pass text="),
        ({"X": [], "y": []}, "no rows"),
    ],
)
def test_the_estimators_mistakes(arguments, message):
    with pytest.raises(KerasSamError, match=message):
        examples_from(**{"X": texts(2), "y": ["a", "b"]} | arguments)


def test_summary_and_duplicates_across_splits():
    examples = load(
        list("aabba"),
        {"split": "s", "numeric": ["n"]},
        text=["one", "Two words", "", "three", "two  words\n"],
        s=["train", "train", "train", "valid", "test"],
        n=[1, None, 3, None, 5],
    )
    with pytest.warns(KerasSamWarning, match="1 of the 1 test rows is also in the training"):
        assert describe(examples) == [
            "Rows: 5 (train 3, valid 1, test 1)",
            'Classes (2, test rows aside): "a" 2, "b" 2',
            "Rows with no text: 1",
            'Missing numbers: "n" 2',
        ]


def test_only_a_column_that_gives_the_label_away_is_named():
    rng = np.random.default_rng(0)
    stars = rng.integers(1, 6, 400)
    columns = {
        "liked": stars > 3,
        "noise": rng.random(400),
        "related": stars + rng.normal(0, 2, 400),
        "constant": np.ones(400),
        "user": rng.integers(0, 300, 400),
    }
    examples = load(stars, {"numeric": "auto", "categorical": ["user"]}, **columns)
    with pytest.warns(KerasSamWarning) as caught:
        describe(examples)
    [message] = [str(warning.message) for warning in caught]
    assert message.startswith('Column "liked" may give the label away')
    assert "So may" not in message


def test_fingerprints_never_change():
    # Saved models hold them. From: printf abc | b2sum -l 64
    expected = int.from_bytes(bytes.fromhex("d8bb14d833d59559"), "little")
    columns = {"text": np.array([" ABC", " "], dtype=object)}
    assert text_fingerprints(columns, Schema(("text",))).tolist() == [expected, 0]
