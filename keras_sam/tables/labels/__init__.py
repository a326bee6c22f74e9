"""From the many ways to write a row's labels to a task and its targets."""

from keras_sam.tables.labels.collecting import LabelCells
from keras_sam.tables.labels.columns import LabelColumns
from keras_sam.tables.labels.from_python import (
    encode_labels,
    label_cells,
    label_matrix,
    targets_for,
)
from keras_sam.tables.labels.values import TARGET, ValueCells, check_values, values_from

__all__ = [
    "TARGET",
    "LabelCells",
    "LabelColumns",
    "ValueCells",
    "check_values",
    "encode_labels",
    "label_cells",
    "label_matrix",
    "targets_for",
    "values_from",
]
