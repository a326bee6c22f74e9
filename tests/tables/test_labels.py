"""The many ways to write a row's labels all give the same task and targets."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import Roles, as_table, examples_from, load_evaluation, load_examples
from keras_sam.tasks import MultiLabel, SingleLabel

NAMES = ["fruit", "nut", "spice"]
MARKS = [[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0]]
LISTS = [["fruit", "spice"], ["nut"], [], ["fruit", "nut"]]
OBJECTS = [dict(zip(NAMES, map(float, row), strict=True)) for row in MARKS]
FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "parquet": lambda frame: frame.to_parquet(),
}
pytestmark = pytest.mark.filterwarnings("error")


def rows(labels):
    return pd.DataFrame({"text": [f"cake {i}" for i in range(len(labels))], "y": labels})


def load(table, label="y", **roles):
    table = as_table(table)
    return load_examples(table, Roles(["text"], label, **roles))


def scored_again(examples):
    """As `evaluate` reads the same file, from what a model remembers."""
    label = json.loads(json.dumps(examples.label_column))
    return load_evaluation(examples.table, examples.schema, examples.task, label).targets.tolist()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (LISTS, NAMES),
        (MARKS, ["0", "1", "2"]),
        (OBJECTS, NAMES),
        (list(map(json.dumps, LISTS)), NAMES),
        ([np.array(each, str) for each in LISTS], NAMES),
        (list(np.array(MARKS, float)), ["0", "1", "2"]),
    ],
    ids=["lists", "0/1 lists", "objects", "JSON text", "NumPy lists", "NumPy 0/1"],
)
def test_one_column_of_several_labels(cells, names, suffix, table):
    examples = load(table(FORMATS[suffix](rows(cells)), f"a.{suffix}"))
    assert list(examples.task.names) == names
    assert examples.targets.tolist() == scored_again(examples) == MARKS


@pytest.mark.parametrize("y", [pd.Series(MARKS), OBJECTS, pd.Series(list(map(str, LISTS)))])
def test_the_same_forms_in_python(y):
    assert examples_from(list("abcd"), y).targets.tolist() == MARKS


@given(st.lists(st.sets(st.text("ab ,;'\"[]\\é", min_size=1).map("x{}x".format)), max_size=5))
def test_any_labels_survive_each_spelling(sets):
    lists = [["one", "two"], *map(sorted, sets)] * 3
    for spell in (repr, json.dumps, lambda labels: str(np.array(labels, object))):
        examples = load(rows(list(map(spell, lists))))
        assert examples.task.decode(examples.targets) == lists


@pytest.mark.parametrize("label", [["fruit,nut,spice"], NAMES])
@pytest.mark.parametrize("spelling", [{}, {0: "FALSE", 1: "TRUE"}, {0: "", 1: "1.0"}])
def test_a_column_for_each_label(label, spelling):
    marks = [[spelling.get(mark, mark) for mark in row] for row in MARKS]
    frame = pd.DataFrame(marks, columns=NAMES).assign(text="cake", grams=[5, 9, 2, 7])
    examples = load(frame, label, numeric="auto")
    assert (examples.task.names, examples.schema.numeric) == (tuple(NAMES), ("grams",))
    assert examples.targets.tolist() == scored_again(examples) == MARKS


def test_label_columns_are_matched_by_name_in_evaluation():
    task, schema = (examples := load(rows(OBJECTS))).task, examples.schema
    other = as_table({"text": ["a"], "Spice": [1], "NUT": [0], "fruit": [0]})
    assert load_evaluation(other, schema, task, NAMES).targets.tolist() == [[0, 0, 1]]


def test_among_zeros_a_row_of_empty_cells_is_not_labelled(table):
    with pytest.warns(KerasSamWarning) as caught:
        examples = load(table("text,a,b\nw,1,0\nx,,\ny,,1\nz,0,0\n"), "a,b")
    assert examples.targets.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert "1 row with empty cells, read as 0" in str(caught[0].message)
    assert "Skipped 1 row without a label" in str(caught[1].message)


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        ("text,a,b\nx,1,0\ny,0,2\n", "a,b", 'row 3: columns "a", "b" .* "b" is "2", not 0 or 1'),
        ("text,a,b\nx,red,0\n", "a,b", '"a" is "red", not 0 or 1'),
        ('{"text": "x", "y": [{"start": 3}]}', "y", "record 1: .* not a label or a list"),
    ],
)
def test_what_is_no_label_is_refused_by_row(content, label, message, table):
    with pytest.raises(KerasSamError, match=message):
        load(table(content, "a.json" if "{" in content else "a.csv"), label)


def test_a_late_row_that_is_no_0_1_list_is_refused():
    with pytest.raises(KerasSamError, match=r"row 5001: .* hold 2 values of 0 or 1"):
        load(rows([[0, 1], [1, 0]] * 2500 + [[0, 1, 1]]))


@pytest.mark.parametrize("classes", [["[0, 5]", "[6, 9]"], ["[urgent]", "[1]"], ["(0, 5]", "{}"]])
def test_brackets_alone_do_not_make_a_list(classes):
    examples = load(rows(classes * 2))
    assert examples.task.texts(examples.targets) == classes * 2


def test_a_model_whose_classes_look_like_lists_is_still_scored():
    names = ("['a', 'b']", "['a']")
    table, schema = as_table(rows(names[::-1])), load(rows(["a", "b"])).schema
    assert load_evaluation(table, schema, SingleLabel(names, names), "y").targets.tolist() == [1, 0]


@pytest.mark.parametrize("separator", [";", ",", "|"])
def test_joined_labels_get_a_warning_that_names_the_flag(separator):
    joined = rows([f"{separator} ".join(labels) for labels in LISTS])
    with pytest.warns(KerasSamWarning, match=f'--multi-label "[{separator}]"'):
        load(joined[joined["y"] != ""])
    assert load(joined, multi_label=separator).targets.tolist() == MARKS


def test_a_comma_in_a_class_is_no_reason_to_warn():
    assert load(rows(["Lyon, France", "Nice, France"])).task.width == 2


@pytest.mark.parametrize("spell", [list, str])
def test_lists_of_at_most_one_label(spell):
    frame = rows(list(map(spell, [["nut"], [], ["fruit"], []])))
    advice = "2 rows with an empty list.*no row has two labels.*--multi-label none"
    with pytest.warns(KerasSamWarning, match=advice):
        assert isinstance(load(frame).task, MultiLabel)
    with pytest.warns(KerasSamWarning, match="Skipped 2 rows"):
        examples = load(frame, multi_label="none")
        assert examples.targets.tolist() == scored_again(examples) == [1, 0]
    with pytest.raises(KerasSamError, match=r"row 1.*one label to a row"):
        load(rows(LISTS), multi_label="none")


def annotation(*choices, **more):
    return {"result": [{"type": "choices", "value": {"choices": list(choices)}}], **more}


def test_label_studios_full_export(table):
    annotations = [
        [annotation("nut")],
        [annotation("fruit"), annotation("nut", was_cancelled=True)],
        [],
        [annotation("fruit", ground_truth=True), annotation("nut")],
    ]
    tasks = [{"data": {"text": "cake"}, "annotations": each} for each in annotations]
    with pytest.warns(KerasSamWarning) as caught:
        found = table(json.dumps(tasks), "a.json")
        examples = load_examples(found, Roles(["data.text"], "annotations"))
    assert examples.task.texts(examples.targets) == ["nut", "fruit", "fruit"]
    assert "annotations of 1 row disagree" in str(caught[0].message)
    assert len(examples.unlabeled) == 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_label_studios_minimal_export(suffix, table):
    cells = ["nut", {"choices": ["fruit", "nut"]}, "fruit"]
    examples = load(table(FORMATS[suffix](rows(cells)), f"a.{suffix}"))
    assert examples.task.texts(examples.targets) == ["nut", "fruit;nut", "fruit"]
