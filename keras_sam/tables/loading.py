"""Examples from a table and flags, or from scikit-learn's X and y."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import counted, quoted, text_of
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import Progress
from keras_sam.tables.examples import TEST, TRAIN, VALID, Examples
from keras_sam.tables.features import Schema, feature_chunks
from keras_sam.tables.keys import group_codes, parts_of, read_times
from keras_sam.tables.roles import Roles, choose_schema, one_column
from keras_sam.tables.table import Table, as_table
from keras_sam.tables.targets import LabelCells, encode_labels, label_cells, label_matrix
from keras_sam.tasks import Classification


def load_examples(table: Table, roles: Roles) -> Examples:
    """The labelled rows of a table, checked so that training will not fail on them later."""
    if roles.multi_label == "":
        raise KerasSamError('--multi-label needs the separator between labels, such as ";".')
    label = one_column(table, roles.label, "--label")
    keys = {
        flag: one_column(table, value, f"--{flag}")
        for flag in ("split", "group", "time")
        if (value := getattr(roles, flag)) is not None
    }
    for flag, name in keys.items():
        if name == label:
            raise KerasSamError(f"Column {quoted(name)} is both the label and --{flag}.")
    schema = choose_schema(
        table,
        roles.text,
        roles.numeric,
        roles.categorical,
        label=label,
        ignore=roles.ignore,
        reserved=list(keys.values()),
    )
    cells, part = _read_labels(table, label, roles.multi_label, keys.get("split"))
    if not (part == TRAIN).any():
        raise KerasSamError(f'{table.name} has no "train" rows in column {quoted(keys["split"])}.')
    labels = cells.learn(part != TEST, natural_order=True)
    everything = _all_rows(table, schema, labels, label, cells.encode(labels), part)
    examples = _checked(_labelled(everything, cells.labelled()))
    if "group" in keys:
        chunks = table.located_chunks([keys["group"]], examples.positions)
        groups = group_codes(cell for chunk in chunks for cell in chunk.values(keys["group"]))
        examples = replace(examples, groups=groups)
    if "time" in keys:
        examples = replace(examples, times=read_times(table, keys["time"], examples.positions))
    return examples


def load_evaluation(
    table: Table,
    schema: Schema,
    labels: Classification,
    label_column: str,
    split: str | None = None,
) -> Examples:
    """The labelled rows to score a trained model on, all marked as TEST."""
    label = one_column(table, label_column, "--label")
    split = None if split is None else one_column(table, split, "--split")
    separator = getattr(labels, "separator", None)
    cells, part = _read_labels(table, label, separator, split, only_test=True)
    positions = np.flatnonzero(part == TEST) if split else np.arange(len(part))
    if not len(positions):
        raise KerasSamError(f'{table.name} has no "test" rows in column {quoted(split)}.')
    if not cells.labelled().any():
        raise KerasSamError(f"{cells.subject} is empty, so there is nothing to score.")
    part = np.full(len(positions), TEST, np.int8)
    examples = Examples(table, positions, schema, labels, label, cells.encode(labels), part)
    return _labelled(examples, cells.labelled())


def examples_from(
    X: Any,
    y: Any,
    *,
    text: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    validation_data: tuple[Any, Any] | None = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> Examples:
    """The estimator's arguments as examples. Validation rows follow the training rows."""
    table = as_table(X)
    name = y.name if isinstance(y, pd.Series) else None
    label_column = None if name is None else str(name)
    schema = choose_schema(
        table,
        None if text is None else _names(text),
        _names(numeric),
        _names(categorical),
        label=label_column if label_column in table.columns and len(table.columns) > 1 else None,
    )
    sizes, answers = [_count_rows(table)], [y]
    if validation_data is not None:
        if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
            raise KerasSamError("validation_data must be a pair (X, y).")
        validation = as_table(validation_data[0], "validation_data")
        table = Table(table.sources + validation.sources, table.decimal)
        sizes.append(_count_rows(validation))
        answers.append(validation_data[1])
    labels, targets, labelled = _learn_labels(answers, sizes)
    part = np.repeat(np.array([TRAIN, VALID][: len(sizes)], np.int8), sizes)
    examples = _all_rows(table, schema, labels, label_column, targets, part)
    extra = len(part) - sizes[0]
    if groups is not None:
        cells = _one_a_row("groups", list(groups), sizes[0])
        examples = replace(examples, groups=group_codes(cells + [None] * extra))
    if sample_weight is not None:
        weights = np.pad(_weights(sample_weight, sizes[0]), (0, extra), constant_values=1)
        examples = replace(examples, weights=weights)
    return _checked(_labelled(examples, labelled))


def evaluation_from(
    X: Any, y: Any, schema: Schema, task: Classification, sample_weight: Any = None
) -> Examples:
    """The labelled rows of X and y to score a trained model on, all marked as TEST."""
    table = as_table(X)
    rows = _count_rows(table)
    targets = _one_a_row("y", encode_labels(y, task), rows)
    examples = _all_rows(table, schema, task, None, targets, np.full(rows, TEST, np.int8))
    if sample_weight is not None:
        examples = replace(examples, weights=_weights(sample_weight, rows))
    return examples


def _names(value: Any) -> list[str]:
    if value is None:
        return []
    return [str(value)] if isinstance(value, str | int) else [str(name) for name in value]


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
        weights = np.asarray(sample_weight, np.float32)
    except (TypeError, ValueError) as error:
        raise KerasSamError(f"sample_weight must hold numbers: {error}.") from error
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise KerasSamError(
            "sample_weight must hold a finite number for each row, none negative and not all zero."
        )
    return _one_a_row("sample_weight", weights, rows)


def _learn_labels(
    answers: list[Any], sizes: list[int]
) -> tuple[Classification, np.ndarray, np.ndarray]:
    """The classes, the targets and which rows are labelled, for y and then the validation y."""
    names = ("y", "the y of validation_data")
    if given := label_matrix(answers[0]):
        matrix, labels = given
        matrices = [matrix, *(encode_labels(y, labels) for y in answers[1:])]
        targets = np.concatenate(list(map(_one_a_row, names, matrices, sizes)))
        return labels, targets, np.ones(len(targets), bool)
    cells = LabelCells("y")
    for column in map(_one_a_row, names, map(label_cells, answers), sizes):
        cells.add(column)
    labels = cells.learn(np.ones(len(cells), bool), natural_order=False)
    return labels, cells.encode(labels), cells.labelled()


def _read_labels(
    table: Table, label: str, separator: str | None, split: str | None, only_test: bool = False
) -> tuple[LabelCells, np.ndarray]:
    cells = LabelCells(f"{table.name}: column {quoted(label)}", separator)
    parts = []
    with Progress(f"Reading {table.name}") as progress:
        for chunk in table.located_chunks([label, split] if split else [label]):
            values = chunk.values(label)
            part = parts_of(chunk, split) if split else np.full(len(values), TRAIN, np.int8)
            if split and only_test:
                values = [values[row] for row in np.flatnonzero(part == TEST)]
            cells.add(values)
            parts.append(part)
            progress.advance(len(part))
    if not parts:
        raise KerasSamError(f"{table.name} has no rows.")
    return cells, np.concatenate(parts)


def _all_rows(
    table: Table,
    schema: Schema,
    labels: Classification,
    label_column: str | None,
    targets: np.ndarray,
    part: np.ndarray,
) -> Examples:
    return Examples(table, np.arange(len(part)), schema, labels, label_column, targets, part)


def _labelled(examples: Examples, keep: np.ndarray) -> Examples:
    if keep.all():
        return examples
    count = int((~keep).sum())
    first = next(examples.table.located_chunks([], examples.positions[~keep][:1]))
    where = first.source.where(first.frame.index[0])
    warn(f"Skipped {counted(count, 'row')} without a label. The first is {where}.")
    arrays = ("positions", "targets", "part", "groups", "weights")
    kept = {name: array[keep] for name in arrays if (array := getattr(examples, name)) is not None}
    return replace(examples, skipped={"no label": count}, **kept)


def _checked(examples: Examples) -> Examples:
    """Meet every fault in the features now, before any time goes into training."""
    table, schema, train = examples.table, examples.schema, examples.rows(TRAIN)
    if not examples.task.multi_label and np.count_nonzero(examples.class_counts(train)) < 2:
        raise KerasSamError(
            f"The training rows of {table.name} have only one class or none. Training needs "
            "examples of at least two."
        )
    chunks = table.located_chunks(schema.columns, examples.positions[train])
    cells = (cell for chunk in chunks for name in schema.text for cell in chunk.values(name))
    if not any(text_of(cell).strip() for cell in cells):
        warn(f"{table.name}: the text of every training row is empty. Is it the right column?")
    if schema.numeric:
        for _ in feature_chunks(table, Schema((), schema.numeric), examples.positions):
            pass
    return examples
