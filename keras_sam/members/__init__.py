"""The members that the zoo's models are lists of, a file or folder each."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """A member's module is imported on first use, so that a new one needs no line here."""
    if name.startswith("_"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
