"""Warnings about labels that can be read, but may not be what was meant."""

from collections import Counter
from typing import Any

from keras_sam.cells import listed, quoted, text_of, trimmed
from keras_sam.errors import warn
from keras_sam.progress import note


def report_spellings(subject: str, spellings: dict[str, list[Any]]) -> None:
    merged = [
        value
        for same in spellings.values()
        if len(set(map(text_of, same))) > 1 or text_of(same[0]) != trimmed(same[0])
        for value in same
    ]
    if merged:
        note(
            f"{subject}: outer spaces and a final .0 do not make another class ({listed(merged)})."
        )
    cases = Counter(name.casefold() for name in spellings)
    if alike := sorted((n for n in spellings if cases[n.casefold()] > 1), key=str.casefold):
        warn(
            f"{subject} has labels that differ only in case: {listed(alike)}. Each is its own "
            "class; spell them alike if they are the same."
        )


def warn_of_joined_labels(subject: str, names: list[str]) -> None:
    """A class such as "crime, romance" is suspect if "crime" is a class too, or in another."""
    for separator in ";|,":
        pieces = {name: {part.strip() for part in name.split(separator)} for name in names}
        uses = Counter(piece for each in pieces.values() for piece in each)
        for name, each in pieces.items():
            alone, shared = each & pieces.keys(), all(uses[piece] > 1 for piece in each)
            if len(each) > 1 and (alone or shared):
                warn(
                    f"{subject} has labels such as {quoted(name)}, each read as one class. If they "
                    f'are lists, pass --multi-label "{separator}" (in Python, split them).'
                )
                return
