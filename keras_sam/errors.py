"""What the package raises and warns with when the user can put things right."""

import difflib
import warnings
from collections.abc import Iterable


class KerasSamError(ValueError):
    """A mistake in the input or the request. The message names the cause and the remedy."""


class KerasSamWarning(UserWarning):
    """Something in the data that the user should know about, though the run goes on."""


def warn(message: str) -> None:
    warnings.warn(message, KerasSamWarning, stacklevel=2)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known names nearest to a mistyped one, or "" if none is near."""
    near = difflib.get_close_matches(name, list(known), n=3)
    return " Did you mean " + " or ".join(f'"{other}"' for other in near) + "?" if near else ""
