"""What examples go through, wherever they came from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_sam.cells import counted, text_of
from keras_sam.errors import KerasSamError, warn
from keras_sam.tables.examples.examples import TRAIN, Examples
from keras_sam.tables.features import with_readers
from keras_sam.tables.labels.descriptions import with_classes_named
from keras_sam.tasks import SingleLabel


def labelled_only(examples: Examples, keep: np.ndarray) -> Examples:
    """Training rows without a label are set aside where a model can learn from their text."""
    if keep.all():
        return examples
    useful = ~keep & (examples.part == TRAIN) & isinstance(examples.task, SingleLabel)
    skipped = {}
    if len(useless := examples.positions[~keep & ~useful]):
        first = next(examples.table.located_chunks([], useless[:1]))
        where = first.source.where(first.frame.index[0])
        warn(f"Skipped {counted(len(useless), 'row')} without a label. The first is {where}.")
        skipped["no label"] = len(useless)
    arrays = ("positions", "targets", "part", "groups", "times", "weights")
    kept = {name: array[keep] for name in arrays if (array := getattr(examples, name)) is not None}
    return replace(examples, skipped=skipped, unlabeled=examples.positions[useful], **kept)


def checked(examples: Examples, class_names: Sequence[Any]) -> Examples:
    """Fit the columns' readers, and so meet every fault before any time goes into training."""
    examples = with_classes_named(examples, class_names)
    table, schema, train = examples.table, examples.schema, examples.rows(TRAIN)
    needs_a_rival = not examples.task.independent and not class_names
    if needs_a_rival and np.count_nonzero(examples.class_counts(train)) < 2:
        raise KerasSamError(
            f"The training rows of {table.name} have only one class or none. Training needs "
            "examples of at least two."
        )
    chunks = table.located_chunks(
        schema.columns, np.union1d(examples.positions[train], examples.unlabeled)
    )
    cells = (cell for chunk in chunks for name in schema.text for cell in chunk.values(name))
    if not any(text_of(cell).strip() for cell in cells):
        warn(f"{table.name}: the text of every training row is empty. Is it the right column?")
    rows = examples.positions if len(examples) else examples.unlabeled
    return examples.with_schema(with_readers(table, schema, rows))
