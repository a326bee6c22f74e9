"""Batches side by side. No thread outlives a call, so a process may fork between calls."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # Between its array operations, a thread needs the interpreter to itself.
_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_pooling = threading.Lock()
_is_unwanted: ContextVar[Callable[[], bool]] = ContextVar("is_unwanted", default=lambda: False)


class Abandoned(Exception):
    """Nobody waits for the work any longer."""


@contextmanager
def abandoned_once(is_unwanted: Callable[[], bool]) -> Iterator[None]:
    """Within the block, work raises `Abandoned` at its next batch once `is_unwanted` says so."""
    token = _is_unwanted.set(is_unwanted)
    try:
        yield
    finally:
        _is_unwanted.reset(token)


def stop_if_abandoned() -> None:
    if _is_unwanted.get()():
        raise Abandoned


def side_by_side(function: Callable[[_Item], _Answer], items: Iterable[_Item]) -> list[_Answer]:
    """`function` of each item, in order, with only a few items in memory at once.

    Each item gets one thread. BLAS's own threads wait for each other at every product, which
    makes small work many times slower as soon as another program needs a core.
    """

    def answer(item: _Item) -> _Answer:
        stop_if_abandoned()
        return function(item)

    items = iter(items)
    head = list(islice(items, 2))
    with _BLAS.single_threaded() as threads:
        # There is one pool at a time, so a call inside another stays in its thread.
        if len(head) < 2 or not _pooling.acquire(blocking=False):
            return list(map(answer, chain(head, items)))
        try:
            return _in_pool(answer, chain(head, items), min(threads, _MOST_THREADS))
        finally:
            _pooling.release()


def _in_pool(
    function: Callable[[_Item], _Answer], items: Iterable[_Item], threads: int
) -> list[_Answer]:
    answers: list[_Answer] = []
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[_Answer]] = deque()
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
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


class _Blas:
    """Its limit holds for the whole process, so the last caller to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._threads = threading.Lock(), 0, 1
        self._limit: Any = None

    @contextmanager
    def single_threaded(self) -> Iterator[int]:
        """Yields how many threads BLAS had, which follows OMP_NUM_THREADS and joblib."""
        with self._lock:
            if not self._callers:
                counts = (library["num_threads"] for library in _blas_libraries().info())
                self._threads = min(counts, default=os.cpu_count() or 1)
                self._limit = _blas_libraries().limit(limits=1)
            self._callers += 1
        try:
            yield self._threads
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.restore_original_limits()


@cache
def _blas_libraries() -> ThreadpoolController:
    """Finding them takes longer than a short prediction does."""
    return ThreadpoolController().select(user_api="blas")


_BLAS = _Blas()
