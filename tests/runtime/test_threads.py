import threading

import numpy  # noqa: F401  It brings the BLAS library.
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from keras_sam.runtime import threads
from keras_sam.runtime.threads import Abandoned, abandoned_once, side_by_side


def blas_threads(_=None):
    ours = {library["filepath"] for library in threads._blas_libraries().info()}
    return {library["num_threads"] for library in threadpool_info() if library["filepath"] in ours}


@pytest.mark.parametrize("items", [1, 3])
def test_each_item_gets_one_blas_thread(items):
    with threadpool_limits(2, "blas"):
        assert side_by_side(blas_threads, range(items)) == [{1}] * items
        assert blas_threads() == {2}


def test_the_parts_of_a_lone_item_still_run_side_by_side():
    both = threading.Barrier(2, timeout=120)
    with threadpool_limits(2, "blas"):
        (arrivals,) = side_by_side(lambda _: side_by_side(both.wait, [None, None]), [0])
    assert sorted(arrivals) == [0, 1]


def test_abandoned_work_stops_at_its_next_item_however_deep():
    done = []
    with (
        threadpool_limits(1, "blas"),
        abandoned_once(lambda: len(done) == 3),
        pytest.raises(Abandoned),
    ):
        side_by_side(lambda _: side_by_side(done.append, range(100)), range(100))
    assert done == [0, 1, 2]
    assert side_by_side(abs, [-1, -2]) == [1, 2]
