"""Which column does what: from the user's flags to a checked schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_sam.cells import listed, quoted
from keras_sam.cells.conventions import Fitted
from keras_sam.cells.numbers import readings
from keras_sam.errors import KerasSamError
from keras_sam.progress import note
from keras_sam.tables.features import Schema
from keras_sam.tables.source import TEXT_NAMES, folded
from keras_sam.tables.table import Table

_WORDS_IN_A_DOCUMENT = 3


@dataclass(frozen=True)
class Roles:
    """The flags' values as typed. `multi_label` is the separator between a row's labels."""

    text: Sequence[str]
    label: str | Sequence[str] = ()
    numeric: Sequence[str] | str = ()
    categorical: Sequence[str] | str = ()
    ignore: Sequence[str] = ()
    multi_label: str | None = None
    split: str | None = None
    group: str | None = None
    time: str | None = None
    dates: Sequence[str] = ()
    task: str | None = None
    class_names: Sequence[str] = ()  # the described classes, which need no labelled row
    readers: Mapping[str, Fitted] = field(default_factory=dict)  # an earlier model's


def one_column(table: Table, value: str, flag: str) -> str:
    names = table.resolve([value])
    if len(names) != 1:
        raise KerasSamError(f"{flag} takes one column; received {quoted(value)}.")
    return names[0]


def choose_schema(
    table: Table,
    text: Sequence[str] | None,
    numeric: Sequence[str] | str,
    categorical: Sequence[str] | str,
    dates: Sequence[str] = (),
    *,
    labels: Sequence[str],
    ignore: Sequence[str] = (),
    reserved: Sequence[str] = (),
) -> tuple[Schema, list[str], list[str]]:
    """The named features, the columns with no role, and the roles that are left to "auto"."""
    given = {"numeric": numeric, "categorical": categorical, "dates": dates}
    automatic = [role for role, names in given.items() if names == "auto" or [*names] == ["auto"]]
    if "auto" in map(folded, table.columns):
        automatic = ["numeric"] * ("numeric" in automatic)
    named = {role: [] if role in automatic else table.resolve(given[role]) for role in given}
    roles = {
        "the label": list(labels),
        "numeric": named["numeric"],
        "categorical": named["categorical"],
        "a date": named["dates"],
        "ignored": table.resolve(ignore),
    }
    taken = {*reserved, *(name for names in roles.values() for name in names)}
    roles["text"] = [_obvious_text(table, taken)] if text is None else table.resolve(text)
    if not roles["text"]:
        raise KerasSamError(
            f"Name a text column with --text. {table.name} has {listed(table.columns, 30)}."
        )
    role_of: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if role_of.setdefault(name, role) != role:
                raise KerasSamError(
                    f"Column {quoted(name)} is named both as {role_of[name]} and as {role}. "
                    "Give it one role."
                )
    free = [name for name in table.columns if name not in taken and name not in role_of]
    return Schema(roles["text"], **named), free, automatic  # type: ignore[arg-type]


def _obvious_text(table: Table, taken: set[str]) -> str:
    free = [name for name in table.columns if name not in taken]
    strings, prose = [], []
    for chunk in table.located_chunks(free):
        for name in free:
            texts = [v for v in chunk.values(name) if isinstance(v, str) and not readings(v)]
            if texts:
                strings.append(name)
                if np.mean([len(text.split()) for text in texts]) >= _WORDS_IN_A_DOCUMENT:
                    prose.append(name)
        break
    named = [name for name in free if folded(name) in TEXT_NAMES]
    for candidates in (free, strings, named, prose):
        if len(candidates) == 1:
            if len(strings) > 1:
                note(f"Using column {quoted(candidates[0])} as the text; text= chooses others.")
            return candidates[0]
    raise KerasSamError(
        f"Cannot tell which column of {table.name} holds the text. Pass text= with one or more "
        f"of {listed(strings or table.columns, 30)}."
    )
