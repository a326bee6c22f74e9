"""What Python's callers pass as X and y."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import Schema, evaluation_from, examples_from, read_features
from keras_sam.tasks import SingleLabel

FRAME = pd.DataFrame({"body": ["warm bread", "cold tea"], "price": [2.5, 4.0]}, index=[9, 4])
TEXT = Schema(("body",))
pytestmark = pytest.mark.filterwarnings("error")


def tensor(values):
    import tensorflow as tf

    return tf.constant(values)


@pytest.mark.parametrize(
    "make",
    [
        FRAME.to_dict,
        lambda: (FRAME[row : row + 1] for row in range(2)),
        lambda: [FRAME.iloc[0], FRAME.iloc[1]],
        lambda: FRAME.to_records(),
        lambda: pl.DataFrame(FRAME.to_dict("list")),
        lambda: pa.RecordBatch.from_pandas(FRAME),
        lambda: {name: tensor(cells) for name, cells in FRAME.to_dict("list").items()},
        lambda: {"body": pl.Series(["warm bread", "cold tea"]), "price": pa.array([2.5, 4])},
    ],
)
def test_as_the_frame(make):
    columns = read_features(make(), Schema(("body",), ("price",)))
    assert {name: cells.tolist() for name, cells in columns.items()} == FRAME.to_dict("list")


@pytest.mark.parametrize(
    "make",
    [
        lambda: tensor(["é", ""]),
        lambda: tensor([["é"], [""]]),
        lambda: [tensor("é"), tensor("")],
        lambda: pa.array(["é", None]),
        lambda: list(pa.array(["é", None])),
        lambda: pa.chunked_array([["é"], [None]], pa.string()),
        lambda: pl.Series("other", ["é", None]),
        lambda: np.ma.array(["é", "hidden"], mask=[0, 1]),
    ],
)
def test_texts_are_values_and_not_printouts(make):
    assert read_features(make(), TEXT)["body"].tolist() == ["é", ""]


def test_a_frames_row_is_one_document():
    assert read_features(FRAME.iloc[1], TEXT)["body"].tolist() == ["cold tea"]
    assert read_features(FRAME.iloc[1], Schema(("body",), ("price",)))["price"].tolist() == [4]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME["price"], "only numbers"),
        (np.array([[0.5], [1.5]]), "only numbers"),
        ([object()], "row 1.*not text"),
        (pd.DataFrame({"body": ["a", (text for text in "ab")]}), "row 2.*generator"),
    ],
)
def test_what_is_no_text_is_refused(X, message):
    with pytest.raises(KerasSamError, match=message):
        read_features(X, TEXT)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pa.array([7, None, 3]),
        lambda: pl.Series([7, None, 3]),
        lambda: np.ma.array([7, 5, 3], mask=[0, 1, 0]),
        lambda: [tensor(7), None, tensor(3)],
    ],
)
def test_a_missing_label_is_set_aside_and_the_others_keep_their_type(make):
    examples = examples_from(list("abc"), make())
    assert examples.unlabeled.tolist() == [1]
    assert (repr(examples.task.classes), examples.targets.tolist()) == ("(3, 7)", [1, 0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: pl.Series([["a", "b"], ["b"]]),
        lambda: pa.array([["a", "b"], ["b"]]),
        lambda: pl.DataFrame({"a": [1, 0], "b": [1, 1]}),
        lambda: tensor([[1, 1], [0, 1]]),
    ],
)
def test_several_labels(make):
    assert examples_from(["x", "y"], make()).targets.tolist() == [[1, 1], [0, 1]]


def test_a_label_of_an_unknown_type_is_refused():
    with pytest.raises(KerasSamError, match=r"Row 2: y holds .* not a label"):
        examples_from(["x", "y"], ["a", object()])


@pytest.mark.parametrize(
    ("pick", "numeric"),
    [
        (lambda X: X[["a"]], ("price", "b")),
        (lambda X: X[["a", "b"]], ("price",)),
        (lambda X: pl.Series("a", X["a"].tolist()), ("price", "b")),
    ],
)
def test_auto_leaves_out_the_columns_that_y_came_from(pick, numeric):
    X = FRAME.assign(a=[0, 1], b=[1, 1])
    assert examples_from(X, pick(X), text="body", numeric="auto").schema.numeric == numeric


def test_categorical_auto_takes_short_names_that_repeat(capsys):
    columns = {
        "body": "warm bread",
        "shop": ["north", "south", None] * 10,
        "paid": ["yes", "no"] * 15,
        "floor": pd.Categorical([1, 2] * 15),
        "price": ["$4", "NA", "call us", "$5", "$6"] * 6,
        "items": [1, 2] * 15,
        "day": ["2024-03-01", "2024-03-02"] * 15,
        "part": ["train", "test"] * 15,
        "tags": [["a"], ["b"]] * 15,
        "remark": [f"remark {i}" for i in range(30)],
        "user_id": ["u1", "u2"] * 15,
        "team": ["a"] * 15 + ["b"] * 15,
    }
    X = pd.DataFrame(columns)
    examples = examples_from(X, X["team"], text="body", categorical="auto")
    assert examples.schema.categorical == ("shop", "paid", "floor")
    assert 'seldom repeat: "remark"' in capsys.readouterr().err


def test_a_shuffled_index_is_paired_by_position_with_a_warning():
    with pytest.warns(KerasSamWarning, match=r"y.loc\[X.index\]"):
        examples = examples_from(FRAME, pd.Series(["a", "b"], [4, 9]), text="body")
    assert examples.targets.tolist() == [0, 1]
    examples_from(FRAME, pd.Series(["a", "b"]), text="body")


def test_a_column_named_by_a_numpy_integer():
    X = pd.DataFrame([["x", 1.5], ["y", 2]])
    schema = examples_from(X, ["a", "b"], text=np.int64(0), numeric=np.int64(1)).schema
    assert schema == Schema(("0",), ("1",))


def test_scoring_skips_missing_labels_and_matches_numbers_with_text():
    task = SingleLabel(("4", "5"), ("4", "5"))
    with pytest.warns(KerasSamWarning, match="Skipped 1 row"):
        examples = evaluation_from(list("abc"), [5, None, 4.0], TEXT, task, [1, 2, 3])
    assert (examples.targets.tolist(), examples.weights.tolist()) == ([1, 0], [1, 3])


@pytest.mark.parametrize("spell", [float, str])
def test_each_of_many_columns_keeps_its_own_number(spell):
    names = [f"n{i}" for i in range(300)]
    X = {"body": ["a"]} | {name: [spell(i / 2)] for i, name in enumerate(names)} | {"n7": [None]}
    expected = np.where(np.arange(300) == 7, np.nan, np.arange(300) / 2)
    for form in (X, pd.DataFrame(X)):
        columns = read_features(form, Schema(("body",), names[::-1]))
        np.testing.assert_array_equal([columns[name][0] for name in names], expected)
