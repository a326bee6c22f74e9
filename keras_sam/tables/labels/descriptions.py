"""Words for each class, and classes that have only those."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.cells import category_of, counted, listed, quoted, text_of, values_of
from keras_sam.errors import KerasSamError, suggestion, warn
from keras_sam.progress import verbosity
from keras_sam.tables.examples.examples import Examples
from keras_sam.tables.readers import open_table
from keras_sam.tables.source import ReadOptions, folded
from keras_sam.tables.table import Table
from keras_sam.tasks import Classification, MultiLabel

_CLASS_HEADER = re.compile(
    r"(?i)((class|label|category|intent|topic)[ _]?(name|id)?|name|tag|type|team|queue|[ck]lasse"
    r"|[ck]lasa?|clase|[ck]at[eé]gor[ií][ae]|[eé]tiquet+[ae]|класс|категория|类别|标签|ラベル)"
)
_WORDS_HEADER = re.compile(
    r"(?i)(\w+[ _])?(descri\w+|beschr\w+|omschr\w+|definition|meaning|(key)?words|text|opis"
    r"|описание|描述|说明|説明)"
)


def read_descriptions(
    path: str | Path, labelled: Callable[[], Table] | None = None
) -> dict[str, str]:
    """The first row is a header only if it reads like one, and names no class.

    `labelled` opens the training data, whose cells and column names settle a doubt.
    """
    table = open_table([path], ReadOptions(no_header=True))
    if len(table.columns) != 2:
        raise KerasSamError(
            f"{table.name} has {counted(len(table.columns), 'column')}. --class-descriptions "
            "takes two: a class, and words for it."
        )
    rows: list[tuple[Any, Any]] = []
    for chunk in table.chunks():
        rows += zip(*(values_of(chunk[name]) for name in table.columns), strict=True)
    if rows and table.columns == ["1", "2"] and _is_header(rows[0], labelled):
        del rows[0]
    descriptions: dict[str, str] = {}
    for label, words in rows:
        if (name := category_of(label)) and (text := text_of(words).strip()):
            descriptions[name] = f"{descriptions[name]}. {text}" if name in descriptions else text
    if not descriptions:
        raise KerasSamError(f"{table.name} describes no class. Fill in both of its columns.")
    return descriptions


def _is_header(row: tuple[Any, Any], labelled: Callable[[], Table] | None) -> bool:
    first, second = map(category_of, row)
    signs = [_CLASS_HEADER.fullmatch(first), _WORDS_HEADER.fullmatch(second)]
    if all(signs) or labelled is None:
        return any(signs)
    with warnings.catch_warnings(action="ignore"), verbosity(False):  # Training reads it again.
        table = labelled()
        if not any(signs) and folded(first) not in map(folded, table.columns):
            return False
        return not any(
            first in map(category_of, chunk.values(name))
            for chunk in table.located_chunks(table.columns)
            for name in table.columns
        )


def with_described(examples: Examples, descriptions: Mapping[str, Any] | None) -> Examples:
    """With every described class among the task's."""
    for name, text in (descriptions or {}).items():
        if not (isinstance(text, str) and text.strip() and category_of(name)):
            raise KerasSamError(f"Describe the class {quoted(name)} in words, not as {text!r}.")
    return with_classes_named(examples, list(descriptions or ()))


def with_classes_named(examples: Examples, names: Sequence[Any]) -> Examples:
    """With these among the task's classes, in sorted order."""
    if not names:
        return examples
    if not isinstance(task := examples.task, Classification):
        raise KerasSamError("A number has no classes to describe. Drop the class descriptions.")
    wider = task.including(names)
    if not (new := wider.names[task.width :]):
        return examples
    if isinstance(task, MultiLabel) and task.form != "lists":
        raise KerasSamError(f"{listed(new)} is described, but y has no such column. Add one.")
    for name in new:
        if hint := suggestion(name, task.names):
            warn(f"No row has the described class {quoted(name)}, so it is a new one.{hint}")

    classes = [*task.classes, *(_like(task.classes[0], name) for name in new)]
    order = np.array(sorted(range(len(classes)), key=classes.__getitem__))
    if task.independent:
        targets = np.pad(examples.targets, [(0, 0), (0, len(new))])[:, order]
    else:
        targets = np.append(np.argsort(order), -1)[examples.targets].astype(examples.targets.dtype)
    ordered = (tuple(each[index] for index in order) for each in (classes, wider.names))
    task = replace(task, **dict(zip(("classes", "names"), ordered, strict=True)))
    return replace(examples, task=task, targets=targets)


def _like(other: Any, name: str) -> Any:
    """The name in the type of the other classes."""
    try:
        if not isinstance(other, bool):
            return type(other)(name)
    except ValueError:
        pass
    raise KerasSamError(
        f"The described class {quoted(name)} is not of the same kind as the others, such as "
        f"{other!r}. Describe each class under its label."
    )
