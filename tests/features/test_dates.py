from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from keras_sam.features import dates
from keras_sam.layers.graph import dates as graph_dates

ZONES = st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=ZONES)


def test_the_features_of_a_saturday_evening_and_the_gap_to_the_next_date():
    names = [name for name, _ in dates.feature_names(["sent", "paid"])]
    (row,) = dates.date_features([["2024-03-30T18:00"], ["2024-04-02"]])
    found = dict(zip(names, row, strict=True))
    assert found["sent trend"] == (datetime(2024, 3, 30) - datetime(1970, 1, 1)).days + 0.75
    assert [found[f"sent {part}"] for part in ("weekday", "weekend", "hour")] == [5, 1, 18]
    assert [found["paid weekday"], found["paid weekend"], found["sent to paid"]] == [1, 0, 2.25]
    assert found["sent spring"] == pytest.approx(1, abs=0.01)


@settings(max_examples=25)
@given(st.lists(MOMENTS, min_size=1, max_size=8))
def test_python_and_the_graph_read_any_moment_as_the_standard_library_does(moments):
    cells = [moment.isoformat(timespec="seconds") for moment in moments]
    expected = [(m - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(seconds=1) for m in moments]
    assert list(map(dates.seconds_of, cells)) == expected
    assert_array_equal(graph_dates.seconds_of(tf.constant(cells)), expected)
    assert_allclose(
        graph_dates.date_features([tf.constant(cells)]), dates.date_features([cells]), atol=1e-5
    )


def test_what_is_no_date_is_missing():
    cells = ["", "2023-02-29", "1900-02-29", "2024-04-31", "2024-01-00", "0000-01-01", "3/4/2024"]
    assert np.isnan(dates.date_features([cells])).all()
    assert np.isnan(graph_dates.date_features([tf.constant(cells)])).all()
