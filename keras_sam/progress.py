"""Notes and progress bars on standard error: live in a terminal, plain lines anywhere else."""

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from keras_sam.errors import printable

_SECONDS_BETWEEN_LINES = 30.0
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
        self._options: dict[str, Any] = {
            "desc": printable(title),
            "total": total,
            "unit": f" {unit}",
        }
        if not (live := sys.stderr.isatty() or "ipykernel" in sys.modules):
            line = "{desc}: {n_fmt}" + "/{total_fmt}{unit}, {remaining} left" * bool(total)
            self._options["bar_format"] = line + "{unit}" * (not total) + "\n"
            self._options["mininterval"] = _SECONDS_BETWEEN_LINES
        delay = 1.0 if live else _SECONDS_BETWEEN_LINES
        self._shown_from = time.monotonic() + delay if _verbose.get() else math.inf
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() > self._shown_from:
            from tqdm import tqdm  # Only now, to spare a quick command the import.

            self._bar = tqdm(initial=self._done, leave=False, miniters=1, **self._options)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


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
