"""Examples from a table and the command's flags."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_sam.cells import quoted
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import Progress
from keras_sam.tables.examples.automatic import with_automatic
from keras_sam.tables.examples.checks import checked, labelled_only
from keras_sam.tables.examples.examples import PART_NAMES, TEST, TRAIN, Examples
from keras_sam.tables.examples.keys import (
    check_no_split,
    group_codes,
    parts_of,
    read_times,
    split_columns,
)
from keras_sam.tables.examples.roles import Roles, choose_schema, one_column
from keras_sam.tables.features import Schema
from keras_sam.tables.labels import TARGET, LabelCells, LabelColumns, ValueCells, check_values
from keras_sam.tables.table import Table
from keras_sam.tasks import Classification, Regression, Task, is_regression


def load_examples(table: Table, roles: Roles) -> Examples:
    """The labelled rows of a table, checked so that training will not fail on them later."""
    if roles.multi_label == "":
        raise KerasSamError('--multi-label needs the separator between labels, such as ";".')
    regression = is_regression(roles.task, roles.multi_label is not None)
    label = LabelColumns(table, roles.label) if roles.label or not roles.class_names else None
    labels = label.names if label else []
    keys = {
        flag: one_column(table, value, f"--{flag}")
        for flag in ("split", "group", "time")
        if (value := getattr(roles, flag)) is not None
    }
    for flag, name in keys.items():
        if name in labels:
            raise KerasSamError(f"Column {quoted(name)} is both the label and --{flag}.")
    schema, free, automatic = choose_schema(
        table,
        roles.text,
        roles.numeric,
        roles.categorical,
        roles.dates,
        labels=labels,
        ignore=roles.ignore,
        reserved=list(keys.values()),
    )
    prior = {name: fit for name, fit in roles.readers.items() if name in schema.columns}
    schema = replace(schema, readers=prior)
    if "split" not in keys:
        check_no_split(table, [*labels, *schema.columns, *table.resolve(roles.ignore)])
    if not label and (regression or roles.multi_label not in (None, "none")):
        raise KerasSamError("Descriptions alone give one class to a row. Name the --label column.")
    subject = f"{table.name}: {label.subject}" if label else "--class-descriptions"
    cells: LabelCells | ValueCells = LabelCells(subject, roles.multi_label)
    if regression:
        cells = ValueCells(subject, table, labels, roles.readers.get(TARGET))
    part = _read_labels(table, label, cells, keys.get("split"))
    if not (part == TRAIN).any():
        raise KerasSamError(f'{table.name} has no "train" rows in column {quoted(keys["split"])}.')
    task: Any = Regression()
    if isinstance(cells, LabelCells):
        task = cells.learn(part != TEST, roles.class_names)
    else:
        check_values(cells.encode()[part == TRAIN], subject)
        schema = replace(schema, readers={**schema.readers, TARGET: cells.column.learnt()})
    positions, targets = np.arange(len(part)), cells.encode(task)
    everything = Examples(
        table, positions, schema, task, label.remembered if label else None, targets, part
    )
    examples = with_automatic(labelled_only(everything, cells.labelled()), free, automatic)
    examples = checked(examples, roles.class_names)
    if "group" in keys:
        chunks = table.located_chunks([keys["group"]], examples.positions)
        groups = group_codes(cell for chunk in chunks for cell in chunk.values(keys["group"]))
        examples = replace(examples, groups=groups)
    if "time" in keys:
        times = read_times(table, keys["time"], examples.positions, roles.readers.get(keys["time"]))
        examples = replace(examples, times=times)
    return examples


def load_evaluation(
    table: Table,
    schema: Schema,
    task: Task,
    label_column: str | Sequence[str],
    split: str | None = None,
    part: int = TEST,
) -> Examples:
    """The labelled rows to score a model on, all marked as TEST. `split` keeps those of `part`."""
    label = LabelColumns(table, label_column)
    split = None if split is None else one_column(table, split, "--split")
    if not split and (unused := split_columns(table, label.names)):
        warn(
            f"{table.name} is divided into training and test rows, which are all used alike here. "
            f"To keep them apart, pass --split {quoted(unused[0])}."
        )
    subject = f"{table.name}: {label.subject}"
    cells: Any
    if isinstance(task, Classification):
        cells = LabelCells(subject, task=task)
    else:
        cells = ValueCells(subject, table, label.names, schema.readers.get(TARGET), learning=False)
    parts = _read_labels(table, label, cells, split, only=part)
    positions = np.flatnonzero(parts == part) if split else np.arange(len(parts))
    if not len(positions):
        raise KerasSamError(
            f'{table.name} has no "{PART_NAMES[part]}" rows in column {quoted(split)}.'
        )
    if not cells.labelled().any():
        raise KerasSamError(f"{cells.subject} is empty, so there is nothing to score.")
    if isinstance(task, Classification):
        task = cells.widened(task)
    parts = np.full(len(positions), TEST, np.int8)
    examples = Examples(table, positions, schema, task, label.remembered, cells.encode(task), parts)
    return labelled_only(examples, cells.labelled())


def _read_labels(
    table: Table,
    label: LabelColumns | None,
    cells: LabelCells | ValueCells,
    split: str | None,
    only: int | None = None,
) -> np.ndarray:
    """Add the rows' labels to `cells`, and return each row's part."""
    parts, names = [], label.names if label else []
    with Progress(f"Reading {table.name}") as progress:
        for chunk in table.located_chunks([*names, split] if split else names):
            count = len(chunk.frame)
            parts.append(parts_of(chunk, split) if split else np.full(count, TRAIN, np.int8))
            if split and only is not None:
                chunk = replace(chunk, frame=chunk.frame[parts[-1] == only])
            cells.add(label.cells(chunk) if label else [None] * count, chunk)
            progress.advance(count)
    if not parts:
        raise KerasSamError(f"{table.name} has no rows.")
    return np.concatenate(parts)
