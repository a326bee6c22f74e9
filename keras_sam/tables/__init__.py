"""From files and in-memory data to checked columns, labels and splits, and back to files."""

from keras_sam.tables.examples.as_read import write_examples
from keras_sam.tables.examples.examples import TEST, TRAIN, UNUSED, VALID, Examples
from keras_sam.tables.examples.from_files import load_evaluation, load_examples
from keras_sam.tables.examples.from_python import evaluation_from, examples_from
from keras_sam.tables.examples.keys import parts_of, read_times
from keras_sam.tables.examples.roles import Roles
from keras_sam.tables.examples.splits import (
    fold_ids,
    fold_parts,
    hold_out,
    holdout_parts,
    period_ids,
)
from keras_sam.tables.examples.summary import describe
from keras_sam.tables.features import (
    ROLES,
    Columns,
    Schema,
    feature_chunks,
    features_beside,
    read_cells,
    read_features,
    text_fingerprints,
    with_readers,
)
from keras_sam.tables.in_memory import as_table
from keras_sam.tables.labels import encode_labels
from keras_sam.tables.predictions import prediction_frame
from keras_sam.tables.readers import open_table
from keras_sam.tables.source import ReadOptions
from keras_sam.tables.table import Table
from keras_sam.tables.writing import write_table

__all__ = [
    "ROLES",
    "TEST",
    "TRAIN",
    "UNUSED",
    "VALID",
    "Columns",
    "Examples",
    "ReadOptions",
    "Roles",
    "Schema",
    "Table",
    "as_table",
    "describe",
    "encode_labels",
    "evaluation_from",
    "examples_from",
    "feature_chunks",
    "features_beside",
    "fold_ids",
    "fold_parts",
    "hold_out",
    "holdout_parts",
    "load_evaluation",
    "load_examples",
    "open_table",
    "parts_of",
    "period_ids",
    "prediction_frame",
    "read_cells",
    "read_features",
    "read_times",
    "text_fingerprints",
    "with_readers",
    "write_examples",
    "write_table",
]
