"""Examples from scikit-learn's X and y."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import counted
from keras_sam.errors import KerasSamError, warn
from keras_sam.tables.examples.automatic import with_automatic
from keras_sam.tables.examples.checks import checked, labelled_only
from keras_sam.tables.examples.examples import TEST, TRAIN, VALID, Examples
from keras_sam.tables.examples.keys import group_codes, read_times
from keras_sam.tables.examples.roles import choose_schema
from keras_sam.tables.features import Schema
from keras_sam.tables.in_memory import as_table, unwrapped
from keras_sam.tables.labels import (
    TARGET,
    LabelCells,
    check_values,
    label_cells,
    label_matrix,
    targets_for,
    values_from,
)
from keras_sam.tables.table import Table
from keras_sam.tasks import Classification, Regression, Task, is_regression

_Y_NAMES = ("y", "the y of validation_data")


def examples_from(
    X: Any,
    y: Any = None,
    *,
    text: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    dates: str | Sequence[str] = (),
    task: str | None = None,
    validation_data: tuple[Any, Any] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    times: Any = None,
    class_names: Iterable[Any] = (),
) -> Examples:
    """The estimator's arguments as examples. Validation rows follow the training rows.

    `class_names` are the described classes. With them, y may be None.
    """
    _warn_of_shuffled(X, y=y, groups=groups, sample_weight=sample_weight, times=times)
    table, y = as_table(X).with_text(_names(text) or ["text"]), unwrapped(y)
    label_columns = _label_columns(y)
    schema, free, automatic = choose_schema(
        table,
        None if text is None else _names(text),
        _names(numeric),
        _names(categorical),
        _names(dates),
        labels=[name for name in label_columns if name in table.columns and table.columns[1:]],
    )
    sizes, described = [_count_rows(table)], list(class_names)
    answers = [[None] * sizes[0] if y is None and described else y]
    if validation_data is not None:
        if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
            raise KerasSamError("validation_data must be a pair (X, y).")
        _warn_of_shuffled(validation_data[0], y=validation_data[1])
        validation = as_table(validation_data[0], "validation_data").with_text(schema.text)
        table = Table(table.sources + validation.sources, table.options)
        sizes.append(_count_rows(validation))
        answers.append(validation_data[1])
    learnt: Task
    if is_regression(task):
        fitted, targets = _learn_values(answers, sizes)
        learnt, labelled = Regression(), ~np.isnan(targets)
        schema = replace(schema, readers={TARGET: fitted})
    else:
        learnt, targets, labelled = _learn_labels(described, answers, sizes)
    part = np.repeat(np.array([TRAIN, VALID][: len(sizes)], np.int8), sizes)
    label_column = label_columns if label_columns[1:] else next(iter(label_columns), None)
    examples = Examples(table, np.arange(len(part)), schema, learnt, label_column, targets, part)
    extra = len(part) - sizes[0]
    if groups is not None:
        cells = _one_a_row("groups", list(unwrapped(groups)), sizes[0])
        examples = replace(examples, groups=group_codes(cells + [None] * extra))
    if sample_weight is not None:
        weights = np.pad(_weights(sample_weight, sizes[0]), (0, extra), constant_values=1)
        examples = replace(examples, weights=weights)
    if times is not None:
        if isinstance(times, str):
            raise KerasSamError("times must be the column itself, not its name.")
        column = as_table({"times": _one_a_row("times", unwrapped(times), sizes[0])}, "times")
        dated = np.flatnonzero(labelled[: sizes[0]])
        moments = np.zeros(len(part))
        moments[dated] = read_times(column, "times", dated)
        moments[sizes[0] :] = moments[dated].max(initial=0)
        examples = replace(examples, times=moments)
    return checked(with_automatic(labelled_only(examples, labelled), free, automatic), described)


def evaluation_from(
    X: Any, y: Any, schema: Schema, task: Task, sample_weight: Any = None
) -> Examples:
    """The labelled rows of X and y to score a trained model on, all marked as TEST."""
    _warn_of_shuffled(X, y=y, sample_weight=sample_weight)
    table = as_table(X).with_text(schema.text)
    rows = _count_rows(table)
    if isinstance(task, Classification):
        targets, labelled, task = targets_for(y, task, widen=True)
    else:
        labelled = ~np.isnan(
            targets := values_from(y, "y", schema.readers.get(TARGET), learning=False).encode()
        )
    if not _one_a_row("y", labelled, rows).any():
        raise KerasSamError("y is empty, so there is nothing to score.")
    weights = None if sample_weight is None else _weights(sample_weight, rows)
    part = np.full(rows, TEST, np.int8)
    examples = Examples(table, np.arange(rows), schema, task, None, targets, part, weights=weights)
    return labelled_only(examples, labelled)


def _names(value: Any) -> list[str]:
    if value is None:
        return []
    return [
        str(n) for n in ([value] if isinstance(value, str) or not np.iterable(value) else value)
    ]


def _label_columns(y: Any) -> list[str]:
    """The names that y came with. A frame's default 0, 1, 2 are none."""
    if isinstance(y, pd.DataFrame):
        return [] if isinstance(y.columns, pd.RangeIndex) else _names(y.columns)
    return [str(y.name)] if isinstance(y, pd.Series) and y.name is not None else []


def _warn_of_shuffled(X: Any, **columns: Any) -> None:
    for name, column in columns.items():
        if all(isinstance(each, pd.Series | pd.DataFrame) for each in (X, column)):
            ours, theirs = X.index, column.index
            if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
                warn(
                    f"The index of {name} is that of X in another order, but rows are paired by "
                    f"position. To pair them by index, pass {name}.loc[X.index]."
                )


def _count_rows(table: Table) -> int:
    if count := sum(map(len, table.chunks([]))):
        return count
    raise KerasSamError(f"{table.name} has no rows.")


def _one_a_row(what: str, values: Any, rows: int) -> Any:
    if len(values) != rows:
        raise KerasSamError(f"X has {counted(rows, 'row')}, but {what} has {len(values):,}.")
    return values


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    try:
        weights = np.asarray(unwrapped(sample_weight), np.float32)
    except (TypeError, ValueError) as error:
        raise KerasSamError(f"sample_weight must hold numbers: {error}.") from error
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise KerasSamError(
            "sample_weight must hold a finite number for each row, none negative and not all zero."
        )
    return _one_a_row("sample_weight", weights, rows)


def _learn_values(answers: list[Any], sizes: list[int]) -> tuple[dict[str, Any], np.ndarray]:
    """How y is written, and the targets."""
    cells = list(map(values_from, answers, _Y_NAMES))
    columns = list(map(_one_a_row, _Y_NAMES, (each.encode() for each in cells), sizes))
    check_values(columns[0], "y")
    return cells[0].column.learnt(), np.concatenate(columns)


def _learn_labels(
    described: list[Any], answers: list[Any], sizes: list[int]
) -> tuple[Classification, np.ndarray, np.ndarray]:
    """The task, the targets and which rows are labelled, for y and then the validation y."""
    if given := label_matrix(answers[0]):
        matrix, task = given
        matrices = [matrix, *(targets_for(y, task)[0] for y in answers[1:])]
        targets = np.concatenate(list(map(_one_a_row, _Y_NAMES, matrices, sizes)))
        return task, targets, np.ones(len(targets), bool)
    cells = LabelCells("y")
    for column in map(_one_a_row, _Y_NAMES, map(label_cells, answers), sizes):
        cells.add(column)
    learnt = cells.learn(np.ones(len(cells), bool), described, as_given=True)
    return learnt, cells.encode(learnt), cells.labelled()
