"""Running the model beside the event loop, on all the requests that came while it was busy."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from keras_sam.progress import verbosity
from keras_sam.serving import limits
from keras_sam.serving.protocol import Refusal
from keras_sam.serving.signatures import Tensors

Work = Callable[[Tensors], Any]


class _Job(NamedTuple):
    work: Work
    tensors: Tensors
    answer: "asyncio.Future[Any]"
    expiry: asyncio.TimerHandle


class Lane:
    """One thread, and the jobs that wait for it. It never waits for a batch to fill.

    Args:
        rows: The most rows in one run. A larger request takes several turns.
        joins: Whether requests may share a run. If not, `work` may return anything.
        observe: Is told the seconds of each run.
    """

    def __init__(self, rows: int, joins: bool, observe: Callable[[float], None]) -> None:
        self._rows, self._joins, self._observe = rows, joins, observe
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None

    async def run(self, work: Work, tensors: Tensors, gone: Callable[[], Awaitable[bool]]) -> Any:
        """`work(tensors)`. Between turns, it gives up if the client has `gone`."""
        if _count(tensors) <= self._rows:
            return await self._turn(work, tensors)
        parts: list[Tensors] = []
        for start in range(0, _count(tensors), self._rows):
            if parts and await gone():
                raise Refusal("The client has gone.", 499)
            parts.append(await self._turn(work, _cut(tensors, start, start + self._rows)))
        return _joined(parts)

    def _turn(self, work: Work, tensors: Tensors) -> "asyncio.Future[Any]":
        def expire() -> None:
            self._waiting = deque(job for job in self._waiting if job.answer is not answer)
            _settle(answer, Refusal(f"The request waited for {limits.SECONDS:.0f} seconds.", 504))

        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        self._waiting.append(_Job(work, tensors, answer, loop.call_later(limits.SECONDS, expire)))
        if self._worker is None or self._worker.done():
            self._worker = loop.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, started = self._take(), time.perf_counter()
            results = await loop.run_in_executor(self._thread, _results, batch)
            self._observe(time.perf_counter() - started)
            for job, result in zip(batch, results, strict=True):
                _settle(job.answer, result)

    def _take(self) -> list[_Job]:
        """The oldest job, and those for the same signature and version that fit beside it."""
        batch, others = [self._waiting.popleft()], deque[_Job]()
        room = self._rows - _count(batch[0].tensors) if self._joins else 0
        while room > 0 and self._waiting:
            job = self._waiting.popleft()
            if job.work is batch[0].work and _count(job.tensors) <= room:
                batch.append(job)
                room -= _count(job.tensors)
            else:
                others.append(job)
        self._waiting = others + self._waiting
        for job in batch:
            job.expiry.cancel()
        return batch


def _results(batch: list[_Job]) -> list[Any]:
    """Each job's answer or error. One request's fault must not fail its neighbours."""
    try:
        with verbosity(False):
            outputs = batch[0].work(_joined([job.tensors for job in batch]))
    except Exception as error:
        return [error] if len(batch) == 1 else [_results([job])[0] for job in batch]
    if len(batch) == 1:
        return [outputs]
    ends = np.cumsum([_count(job.tensors) for job in batch]).tolist()
    return [_cut(outputs, start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _settle(answer: "asyncio.Future[Any]", result: Any) -> None:
    if not answer.cancelled():
        (answer.set_exception if isinstance(result, Exception) else answer.set_result)(result)


def _count(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def _cut(tensors: Tensors, start: int, end: int) -> Tensors:
    return {name: values[start:end] for name, values in tensors.items()}


def _joined(parts: list[Tensors]) -> Tensors:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate(_padded([part[name] for part in parts])) for name in parts[0]}


def _padded(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """`explain` gives each run as many columns as its longest document has words."""
    if len({each.shape[1:] for each in arrays}) == 1:
        return arrays
    width, blank = max(each.shape[1] for each in arrays), "" if arrays[0].dtype == object else 0
    return [
        np.hstack([each, np.full((len(each), width - each.shape[1]), blank, each.dtype)])
        for each in arrays
    ]
