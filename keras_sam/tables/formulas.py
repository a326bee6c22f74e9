"""The apostrophe that keeps a spreadsheet from running a CSV cell's text as a formula."""

import re
from collections.abc import Sequence

# Text that has such an apostrophe already gets another, so that reading can always drop one.
_FORMULA = re.compile(r"(?!\s*[-+]+\s*\Z|\s*[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*\Z)'*\s*[=+\-@]")
_OUR_COLUMNS = {"predicted_label", "predicted_value", "suggested_label", "suggested_value"}


def escaped(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def is_our_output(columns: Sequence[str]) -> bool:
    """In anyone else's file, a leading apostrophe is part of the text."""
    return not _OUR_COLUMNS.isdisjoint(columns)
