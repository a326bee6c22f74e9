"""Lists and objects in a cell, which a CSV file holds as text, and Label Studio's among them."""

import ast
import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from keras_sam.cells import SEQUENCES

_LONGEST = 100_000
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-\w.]++"""
_WITHOUT_COMMAS = re.compile(rf"\[\s*(?:{_ITEM})(?:\s+(?:{_ITEM}))+\s*\]")  # As NumPy prints one.


def literal(text: str) -> Any:
    """The list or object that the text spells in JSON or in Python, or else the text."""
    bare = text.strip()
    if not bare.startswith(("[", "{", "('")) or len(bare) > _LONGEST:
        return text
    value = _parsed(bare)
    return value if isinstance(value, (*SEQUENCES, dict)) else text


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    if _WITHOUT_COMMAS.fullmatch(text):  # Python would join ['a' 'b'] into one label.
        text = f"[{','.join(re.findall(_ITEM, text))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def is_from_label_studio(cell: Any) -> bool:
    if isinstance(cell, dict):
        return isinstance(cell.get("choices"), SEQUENCES)
    return isinstance(cell, SEQUENCES) and any(isinstance(a, dict) and "result" in a for a in cell)


def label_studio_answers(cell: Any) -> list[Sequence[Any]]:
    """The choices of each annotation that was not cancelled. Those marked as true come last."""
    if isinstance(cell, dict):
        return [cell["choices"]]
    annotations = [a for a in cell if isinstance(a, dict) and not a.get("was_cancelled")]
    annotations.sort(key=lambda annotation: bool(annotation.get("ground_truth")))
    answers = (
        [
            choice
            for result in _items(annotation, "result")
            for choice in _items(isinstance(result, dict) and result.get("value"), "choices")
        ]
        for annotation in annotations
    )
    return [choices for choices in answers if choices]


def _items(holder: Any, key: str) -> Any:
    items = holder.get(key) if isinstance(holder, dict) else None
    return items if isinstance(items, SEQUENCES) else ()
