"""Scoring a predictor on a table of labelled rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, Examples, Table, load_evaluation, text_fingerprints
from keras_sam.tasks.scores import Predictions, score


class Evaluation(NamedTuple):
    examples: Examples
    predictions: Predictions
    scores: dict[str, Any]


def evaluate_table(
    predictor: Predictor, table: Table, label: str | None, split: str | None
) -> Evaluation:
    if not (label := label or predictor.label_column):
        raise KerasSamError("The model's labels came without a column name. Give it with --label.")
    schema = predictor.preprocessor.schema
    examples = load_evaluation(table, schema, predictor.task, label, split)
    fingerprints = []

    def chunks() -> Iterator[Columns]:
        for columns in examples.features():
            fingerprints.append(text_fingerprints(columns, schema))
            yield columns

    predictions = predictor.predict(chunks())
    texts = np.concatenate(fingerprints)
    if seen := int(np.isin(texts[texts != 0], predictor.fingerprints).sum()):
        warn(
            f"{seen:,} of the {len(examples):,} rows have a text that the model was trained on, "
            "which flatters the scores. Score other rows, such as those of --split."
        )
    return Evaluation(
        examples, predictions, score(examples.targets, predictions, predictor.task.names)
    )
