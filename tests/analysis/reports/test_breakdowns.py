import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.analysis.reports import breakdowns
from keras_sam.analysis.reports.charts import line_chart
from keras_sam.tasks import Predictions


def test_confusion_has_true_labels_down_and_counts_unknown_ones():
    found = breakdowns.confusion(np.array([0, 0, 1, 0]), np.array([0, 1, 1, 1]), ["a", "b"])
    assert (found.names, found.counts.tolist()) == (["a", "b"], [[1, 2], [0, 1]])
    found = breakdowns.confusion(np.array([-1, 1]), np.array([0, 1]), ["a", "b"])
    assert found.names == ["a", "b", "(others)"]
    assert found.counts.tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]


def test_of_many_labels_the_most_confused_are_named():
    names = [f"c{number}" for number in range(150)]
    found = breakdowns.confusion(np.r_[:150, 140, 140], np.r_[:150, 99, 99], names)
    assert len(found.names) == 21
    assert found.counts[found.names.index("c140"), found.names.index("c99")] == 2
    assert (found.counts[-1, -1], found.counts.sum()) == (130, 152)


def test_multi_label_outcomes_and_mistakes():
    targets = np.array([[1, 0], [1, 1], [0, 0], [1, 0]])
    probabilities = np.array([[0.9, 0.1], [0.4, 0.05], [0.8, 0.3], [0.7, 0.2]])
    decisions = probabilities > 0.5
    assert breakdowns.outcomes_by_label(targets, decisions).tolist() == [[2, 1, 1, 0], [0, 1, 0, 3]]
    rows, classes = breakdowns.surest_mistakes(
        targets, Predictions(probabilities, decisions, None), 5
    )
    assert (rows.tolist(), classes.tolist()) == ([1, 2], [1, 0])


def test_the_surest_mistakes_come_first():
    predictions = Predictions(None, np.array([1, 0, 2, 1]), np.array([0.6, 0.99, 0.9, 0.7]))
    rows, classes = breakdowns.surest_mistakes(np.zeros(4, int), predictions, 2)
    assert (rows.tolist(), classes.tolist()) == ([2, 3], [2, 1])


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1))
def test_length_bands_hold_every_row_once(rows):
    bands = breakdowns.accuracy_by_length(*map(np.array, zip(*rows, strict=True)))
    assert sum(band.rows for band in bands) == len(rows)
    for band in bands:
        inside = [right for length, right in rows if band.shortest <= length <= band.longest]
        assert (band.rows, band.accuracy) == (len(inside), pytest.approx(np.mean(inside)))


def test_points_line_up_with_their_ticks():
    chart = line_chart({"loss": [(1, 1.0), (2, 0.4), (3, np.nan), (3, 0.0)]}, whole_x=True)
    assert chart.x_ticks == {"1": 0, "2": 0.5, "3": 1}
    assert chart.lines["loss"] == [(0, 1), (0.5, chart.y_ticks["0.4"]), (1, 0)]


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=40))
def test_a_curve_stays_inside_its_chart(values):
    points = np.array(line_chart({"": list(enumerate(values, 1))}, whole_x=True).lines[""])
    assert len(points) == len(values)
    assert (np.abs(points - 0.5) < 0.501).all()
