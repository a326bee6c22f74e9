"""What examples go through, wherever they came from."""

from dataclasses import replace

import numpy as np

from keras_sam.cells import counted, text_of
from keras_sam.errors import KerasSamError, warn
from keras_sam.tables.examples.examples import TRAIN, Examples
from keras_sam.tables.features import Schema, feature_chunks


def labelled_only(examples: Examples, keep: np.ndarray) -> Examples:
    if keep.all():
        return examples
    count = int((~keep).sum())
    first = next(examples.table.located_chunks([], examples.positions[~keep][:1]))
    where = first.source.where(first.frame.index[0])
    warn(f"Skipped {counted(count, 'row')} without a label. The first is {where}.")
    arrays = ("positions", "targets", "part", "groups", "weights")
    kept = {name: array[keep] for name in arrays if (array := getattr(examples, name)) is not None}
    return replace(examples, skipped={"no label": count}, **kept)


def checked(examples: Examples) -> Examples:
    """Meet every fault in the features now, before any time goes into training."""
    table, schema, train = examples.table, examples.schema, examples.rows(TRAIN)
    # Outputs that compete need a rival.
    if not examples.task.independent and np.count_nonzero(examples.class_counts(train)) < 2:
        raise KerasSamError(
            f"The training rows of {table.name} have only one class or none. Training needs "
            "examples of at least two."
        )
    chunks = table.located_chunks(schema.columns, examples.positions[train])
    cells = (cell for chunk in chunks for name in schema.text for cell in chunk.values(name))
    if not any(text_of(cell).strip() for cell in cells):
        warn(f"{table.name}: the text of every training row is empty. Is it the right column?")
    if (parsed := Schema((), schema.numeric, dates=schema.dates)).columns:
        for _ in feature_chunks(table, parsed, examples.positions):
            pass
    return examples
