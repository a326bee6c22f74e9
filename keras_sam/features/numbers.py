"""What makes up a model's `numeric` input: the numeric columns, then the dates' features."""

import numpy as np

from keras_sam.features.dates import date_features, feature_names
from keras_sam.tables import Columns, Schema


def raw_numbers(schema: Schema, columns: Columns) -> np.ndarray:
    """Float32 `(rows, numbers)`, before scaling."""
    parts = [np.array([columns[n] for n in schema.numeric], np.float32).T] if schema.numeric else []
    if schema.dates:
        parts.append(date_features(columns[name] for name in schema.dates))
    return np.ascontiguousarray(np.hstack(parts))


def number_names(schema: Schema) -> list[str]:
    return [*schema.numeric, *(name for name, _ in feature_names(schema.dates))]


def number_sources(schema: Schema) -> tuple[list[str], np.ndarray]:
    """What a user knows the numbers by: columns, and pairs of dates. Then each number's place."""
    sources = [source for _, source in feature_names(schema.dates)]
    names = [*schema.numeric, *dict.fromkeys(sources)]
    places = [*range(len(schema.numeric)), *(names.index(s, len(schema.numeric)) for s in sources)]
    return names, np.array(places, np.int32)
