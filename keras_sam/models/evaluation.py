"""Scoring a bundle on a table of labelled rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.metrics.scores import Predictions, score
from keras_sam.models.bundle import Bundle
from keras_sam.tables import Columns, Examples, Table, load_evaluation, text_fingerprints


class Evaluation(NamedTuple):
    examples: Examples
    predictions: Predictions
    scores: dict[str, Any]


def evaluate_table(
    bundle: Bundle, table: Table, label: str | None, split: str | None
) -> Evaluation:
    if not (label := label or bundle.label_column):
        raise KerasSamError("The model's labels came without a column name. Give it with --label.")
    schema = bundle.preprocessor.schema
    examples = load_evaluation(table, schema, bundle.labels, label, split)
    fingerprints = []

    def chunks() -> Iterator[Columns]:
        for columns in examples.features():
            fingerprints.append(text_fingerprints(columns, schema))
            yield columns

    predictions = bundle.predict(chunks())
    texts = np.concatenate(fingerprints)
    if seen := int(np.isin(texts[texts != 0], bundle.fingerprints).sum()):
        warn(
            f"{seen:,} of the {len(examples):,} rows have a text that the model was trained on, "
            "which flatters the scores. Score other rows, such as those of --split."
        )
    return Evaluation(
        examples, predictions, score(examples.targets, predictions, bundle.labels.names)
    )
