"""Running the model beside the event loop, on all the requests that came while it was busy."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keras_sam.progress import verbosity
from keras_sam.runtime.threads import Abandoned, abandoned_once
from keras_sam.serving import limits
from keras_sam.serving.protocol import Refusal
from keras_sam.serving.signatures import Tensors

Work = Callable[[Tensors], Any]
Gone = Callable[[], Awaitable[bool]]
_SECONDS_BETWEEN_CHECKS = 0.1


@dataclass(eq=False)
class _Job:
    """One turn of a request."""

    work: Work
    tensors: Tensors
    answer: "asyncio.Future[Any]" = field(default_factory=asyncio.Future)
    queued: float = field(default_factory=time.monotonic)
    started: float | None = None

    def seconds_run(self) -> float:
        return 0 if self.started is None else time.monotonic() - self.started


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

    async def run(self, work: Work, tensors: Tensors, gone: Gone, seconds: float = math.inf) -> Any:
        """`work(tensors)`. It stops once the client has `gone`, or it has run for `seconds`."""
        parts: list[Any] = []
        spent = 0.0

        async def check(job: _Job) -> None:
            if await gone():
                raise Refusal("The client has gone.", 499)
            if job.started is None and time.monotonic() - job.queued > limits.SECONDS:
                raise Refusal(f"The request waited for {limits.SECONDS:.0f} seconds.", 504)
            if spent + job.seconds_run() > seconds:
                raise Refusal(
                    f"The request reached its limit of {seconds:.0f} seconds after {start:,} of "
                    f"{_count(tensors):,} rows. Send fewer at once, or use keras-sam explain.",
                    504,
                )

        for start in range(0, max(_count(tensors), 1), self._rows):
            job = _Job(work, _cut(tensors, start, start + self._rows))
            if parts:
                await check(job)
            parts.append(await self._turn(job, check))
            spent += job.seconds_run()
        return _joined(parts)

    async def _turn(self, job: _Job, check: Callable[[_Job], Awaitable[None]]) -> Any:
        self._waiting.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        try:
            while not job.answer.done():
                await asyncio.wait([job.answer], timeout=_SECONDS_BETWEEN_CHECKS)
                if not job.answer.done():
                    await check(job)
            return job.answer.result()
        finally:
            job.answer.cancel()  # If the model's thread is still at it, this stops it.
            if job.started is None:
                self._waiting.remove(job)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch = self._take()
            results = await loop.run_in_executor(self._thread, _results, batch)
            self._observe(batch[0].seconds_run())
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
            job.started = time.monotonic()
        return batch


def _results(batch: list[_Job]) -> list[Any]:
    """Each job's answer or error. One request's fault must not fail its neighbours."""
    try:
        with verbosity(False), abandoned_once(lambda: all(j.answer.cancelled() for j in batch)):
            outputs = batch[0].work(_joined([job.tensors for job in batch]))
    except Abandoned:
        return [None] * len(batch)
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
