"""What the package raises and warns with when the user can put things right."""

import difflib
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Control codes but for tab and newline, marks that reverse the writing direction, and surrogates.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class KerasSamError(ValueError):
    """A mistake in the input or the request. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class KerasSamWarning(UserWarning):
    """Something in the data that the user should know about, though the run goes on."""


_recorded: ContextVar[list[str]] = ContextVar("recorded")


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """The messages of `warn` meanwhile, whatever the filters show of them."""
    token = _recorded.set([])
    try:
        yield _recorded.get()
    finally:
        _recorded.reset(token)


def warn(message: str) -> None:
    _recorded.get([]).append(message)
    warnings.warn(printable(message), KerasSamWarning, stacklevel=2)


def printable(text: object) -> str:
    """Messages quote the user's names and cells, which a terminal must show and not obey."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known names nearest to a mistyped one, or "" if none is near."""
    near = difflib.get_close_matches(name, list(known), n=3)
    return " Did you mean " + " or ".join(f'"{other}"' for other in near) + "?" if near else ""
