"""Brings the parts of an older folder up to the present format, in memory."""

from typing import Any


def upgraded_description(description: dict[str, Any]) -> dict[str, Any]:
    """`description` is the content of `model.json`."""
    return {"extras": []} | description  # Format 1 had none.
