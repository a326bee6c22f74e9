import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.analysis.reports.charts import line_chart


def test_points_line_up_with_their_ticks():
    chart = line_chart({"loss": [(1, 1.0), (2, 0.4), (3, np.nan), (3, 0.0)]}, whole_x=True)
    assert chart.x_ticks == {"1": 0, "2": 0.5, "3": 1}
    assert chart.lines["loss"] == [(0, 1), (0.5, chart.y_ticks["0.4"]), (1, 0)]


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=40))
def test_a_curve_stays_inside_its_chart(values):
    points = np.array(line_chart({"": list(enumerate(values, 1))}, whole_x=True).lines[""])
    assert len(points) == len(values)
    assert (np.abs(points - 0.5) < 0.501).all()


def test_ticks_are_readable_for_tiny_and_huge_values():
    chart = line_chart({"": [(0.0004, 0), (0.0005, 2.4e6)]})
    assert list(chart.x_ticks)[:2] == ["0.0004", "0.00042"]
    assert list(chart.y_ticks) == ["0", "0.5M", "1M", "1.5M", "2M", "2.5M"]
