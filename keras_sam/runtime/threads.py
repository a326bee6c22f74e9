"""Batches side by side. No thread outlives a call, so a process may fork between calls."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

_MOST_THREADS = 8  # Between its array operations, a thread needs the interpreter to itself.
_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_limiting = threading.Lock()


def side_by_side(function: Callable[[_Item], _Answer], items: Iterable[_Item]) -> list[_Answer]:
    """`function` of each item, in order, with only a few items in memory at once."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2:
        return list(map(function, head))
    answers: list[_Answer] = []
    with _threads_of_blas() as threads, ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[_Answer]] = deque()
        for item in chain(head, items):
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                answers.append(pending.popleft().result())
        return answers + [each.result() for each in pending]


def one_ahead(items: Iterable[_Item]) -> Iterator[_Item]:
    """Prepares the next item while the caller works on this one."""
    items = iter(items)
    if (item := next(items, None)) is None:
        return
    with ThreadPoolExecutor(1) as pool:
        while item is not None:
            upcoming = pool.submit(next, items, None)
            yield item
            item = upcoming.result()


@contextmanager
def _threads_of_blas() -> Iterator[int]:
    """Takes over as many threads as BLAS may use, which follows OMP_NUM_THREADS and joblib.

    The limit holds for the whole process, so a second caller at the same time gets one thread.
    """
    if not _limiting.acquire(blocking=False):
        yield 1
        return
    try:
        from threadpoolctl import threadpool_limits

        limits: Any = threadpool_limits(1, "blas")
        with limits:
            threads = limits.get_original_num_threads()["blas"] or os.cpu_count() or 1
            yield min(threads, _MOST_THREADS)
    finally:
        _limiting.release()
