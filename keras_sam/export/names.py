"""What a SavedModel and `serve` agree on: the signatures, and the names of their inputs."""

import keyword
import re
import unicodedata
from collections.abc import Sequence

DEFAULT, FROM_STRINGS, EMBED, EXPLAIN = "serving_default", "from_strings", "embed", "explain"
LONGEST_NUMBER = 31  # Characters, in `from_strings`. Some builds of TensorFlow parse no more.

_USABLE = re.compile("[A-Za-z][A-Za-z0-9_]*")
# A signature is a Python function, and TF Serving reads {"b64": ...} as bytes.
_RESERVED = ("self", "b64", *keyword.kwlist)


def input_names(columns: Sequence[str]) -> dict[str, str]:
    """Usable names come first. TensorFlow needs names that differ in more than letter case."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for column in sorted(columns, key=lambda name: not _USABLE.fullmatch(name)):
        name = stem = _spelling(column, columns.index(column) + 1)
        copy = 1
        while name in _RESERVED or name.lower() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        names[column] = name
        taken.add(name.lower())
    return {column: names[column] for column in columns}


def _spelling(column: str, position: int) -> str:
    if _USABLE.fullmatch(column):
        return column
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", column))
    name = re.sub("[^A-Za-z0-9]+", "_", plain).strip("_")
    return name if _USABLE.fullmatch(name) else f"column_{name or position}"
