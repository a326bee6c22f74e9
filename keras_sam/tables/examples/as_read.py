"""The labelled rows as training sees them, for a user to check."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sam.tables.examples.examples import Examples
from keras_sam.tables.writing import write_table
from keras_sam.tasks import Classification


def write_examples(examples: Examples, path: Path, *, overwrite: bool = False) -> None:
    """The used columns, with plain numbers and ISO 8601 dates in UTC, and then the answer."""
    write_table(_frames(examples), path, overwrite=overwrite)


def _frames(examples: Examples) -> Iterator[pd.DataFrame]:
    schema, task, start = examples.schema, examples.task, 0
    answer = examples.label_column if isinstance(examples.label_column, str) else "label"
    while answer in schema.columns:
        answer += "_"
    if not len(examples):
        yield pd.DataFrame(columns=[*schema.columns, answer])
    for columns in examples.features():
        frame = pd.DataFrame(columns)
        targets = examples.targets[start : (start := start + len(frame))]
        if isinstance(task, Classification):
            names = np.array(task.names, object)
            frame[answer] = [";".join(names[row > 0]) for row in task.truth(targets)]
        else:
            frame[answer] = targets
        yield frame
