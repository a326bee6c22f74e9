"""Notes and progress bars on standard error: live in a terminal, plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from keras_sam.errors import printable

_SECONDS_BETWEEN_REDRAWS = 0.1
_SECONDS_BETWEEN_LINES = 30.0
_BAR_WIDTH = 24
_Chunk = TypeVar("_Chunk", bound=Mapping[str, Sized])
_verbose: ContextVar[bool] = ContextVar("verbose", default=True)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Silence notes and bars inside the block unless `verbose`. Silence outside it carries in."""
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def note(message: str) -> None:
    if _verbose.get():
        print(printable(message), file=sys.stderr, flush=True)


class Progress:
    """Counts work done towards `total`, if that is known. Quick work prints nothing."""

    def __init__(self, title: str, total: int | None = None, unit: str = "rows") -> None:
        self._title, self._total, self._unit = printable(title), total, unit
        self._done = self._drawn_width = 0
        self._visible = _verbose.get()
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._started = time.monotonic()
        self._next_draw = self._started + (1.0 if self._live else _SECONDS_BETWEEN_LINES)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, count: int = 1) -> None:
        self._done += count
        now = time.monotonic()
        if not self._visible or now < self._next_draw:
            return
        line = self._line(now - self._started)
        if self._live:
            print("\r" + line.ljust(self._drawn_width), end="", file=sys.stderr, flush=True)
            self._drawn_width = len(line)
        else:
            print(line, file=sys.stderr, flush=True)
        self._next_draw = now + (_SECONDS_BETWEEN_REDRAWS if self._live else _SECONDS_BETWEEN_LINES)

    def close(self) -> None:
        if self._drawn_width:
            print("\r" + " " * self._drawn_width + "\r", end="", file=sys.stderr, flush=True)
            self._drawn_width = 0

    def _line(self, seconds: float) -> str:
        if not self._total:
            return f"{self._title}: {self._done:,} {self._unit}, {seconds:.0f} s"
        share = min(max(self._done, 1) / self._total, 1.0)
        bar = f"[{'#' * round(share * _BAR_WIDTH):.<{_BAR_WIDTH}}] " if self._live else ""
        left = seconds * (1 - share) / share
        return f"{self._title}: {bar}{self._done:,}/{self._total:,} {self._unit}, {left:.0f} s left"


def with_progress(chunks: Iterable[_Chunk], title: str) -> Iterator[_Chunk]:
    """Count the rows of chunks of columns as they pass."""
    with Progress(title) as progress:
        for columns in chunks:
            yield columns
            progress.advance(len(next(iter(columns.values()))))


@contextmanager
def without_native_output() -> Iterator[None]:
    """Hide what libraries write to standard error past Python and past any log level."""
    with ExitStack() as stack:
        with suppress(OSError, AttributeError):  # A windowed program has no standard error.
            sys.stderr.flush()
            kept = stack.enter_context(os.fdopen(os.dup(2), "wb"))
            stack.callback(os.dup2, kept.fileno(), 2)
            os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), 2)
        yield
