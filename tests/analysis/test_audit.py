import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import keras_sam
from keras_sam.analysis.audit import _rivals, with_neighbours
from keras_sam.tasks import MultiLabel, SingleLabel
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
CLEAN = tickets(200)
WRONG = np.arange(200) % 17 == 3
NEXT = {"billing": "delivery", "delivery": "technical", "technical": "billing"}
FRAME = CLEAN.assign(team=CLEAN["team"].mask(WRONG, CLEAN["team"].map(NEXT)))
OPTIONS = {"text": "text", "numeric": NUMERIC, "verbose": False}


def precision(found):
    return average_precision_score(WRONG[found["row"] - 1], found["score"])


def test_the_command_ranks_the_wrong_labels_first_and_leaves_test_rows_out(run):
    frame = FRAME.assign(split=np.resize(["train"] * 8 + ["valid", "test"], 200))
    frame.drop(columns="tags").to_csv("rows.csv", index=False)
    run(
        "audit rows.csv --text text --label team --numeric auto --split split --keep text "
        "--out a.csv"
    )
    found = pd.read_csv("a.csv")
    assert list(found) == ["row", "text", "label", "suggested_label", "score", "conflicts_with"]
    assert sorted(found["row"] - 1) == list(frame.query("split != 'test'").index)
    assert found["score"].is_monotonic_decreasing and precision(found) > 0.7
    assert found["label"].tolist() == frame["team"][found["row"] - 1].tolist()
    assert found["suggested_label"][:3].tolist() == CLEAN["team"][found["row"][:3] - 1].tolist()
    pairs = found.dropna()
    others = frame.loc[pairs["conflicts_with"] - 1]
    assert len(pairs) and others["text"].tolist() == pairs["text"].tolist()
    assert (others["team"].to_numpy() != pairs["label"].to_numpy()).all()


def test_several_labels_and_times():
    tags = [
        sorted({*own} ^ {"urgent"}) if w else own
        for own, w in zip(CLEAN["tags"], WRONG, strict=True)
    ]
    found = keras_sam.audit(CLEAN, tags, model="ngram", times=np.arange(200), **OPTIONS)
    assert len(found) == 200 and precision(found) > 0.8


@pytest.mark.full
def test_a_model_that_does_not_cross_validate_is_trained_for_each_fold():
    def numbers_only(preprocessor, num_classes, multi_label):
        inputs = preprocessor.make_inputs()
        return keras.Model(inputs, keras.layers.Dense(num_classes, "softmax")(inputs["numeric"]))

    settings = SMALL | {"learning_rate": 0.1}
    found = keras_sam.audit(FRAME, FRAME["team"], model=numbers_only, **OPTIONS, **settings)
    assert len(found) == 200 and precision(found) > 0.5


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=15))
def test_a_rival_is_the_first_row_with_the_same_text_and_another_label(rows):
    expected = [
        next((i for i, (t, other) in enumerate(rows) if t == text != 0 and other != label), -1)
        for text, label in rows
    ]
    assert _rivals(*map(np.array, zip(*rows, strict=True))).tolist() == expected


def test_neighbours_count_only_where_they_know_the_labels():
    task, targets = SingleLabel((0, 1), ("a", "b")), np.arange(60) % 2
    outputs = np.eye(2)[targets] * 0.2 + 0.4
    outputs[0] = [0.45, 0.55]
    helped = with_neighbours(task, targets, outputs, lambda rows: np.eye(2)[targets[rows]])
    assert helped[0] == pytest.approx([0.525, 0.475])
    outputs[::2], targets[:50], outputs[:50] = [0.51, 0.49], 1, [0.01, 0.99]
    assert with_neighbours(task, targets, outputs, lambda rows: np.ones((len(rows), 2))) is outputs


def test_a_rare_label_is_judged_by_its_own_threshold():
    scorer = MultiLabel((0, 1), ("a", "b"), thresholds=(0.5, 0.1)).scorer()
    scores, _ = scorer.suspicion(np.array([[1, 1], [1, 0]]), np.array([[0.9, 0.1], [0.9, 0.5]]))
    assert scores == pytest.approx([0.5, 0.9])


def test_too_few_groups_are_refused():
    with pytest.raises(keras_sam.KerasSamError, match="at least 5"):
        keras_sam.audit(FRAME, FRAME["team"], groups=np.arange(200) % 3, **OPTIONS)
