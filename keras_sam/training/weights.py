"""How much each row counts."""

from collections.abc import Mapping

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.tables import TRAIN, Examples
from keras_sam.tasks import with_classes


def row_weights(
    examples: Examples, rows: np.ndarray, class_weight: str | Mapping[str, float] | None
) -> np.ndarray:
    """Sample weights times class weights, with a mean of one."""
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    if class_weight is not None:
        by_class = _class_weights(examples, class_weight)
        weights = weights * with_classes(examples.task).row_weights(
            examples.targets[rows], by_class
        )
    if not weights.any():
        raise KerasSamError("Every row has a weight of zero. Check the sample and class weights.")
    return (weights / weights.mean()).astype(np.float32)


def _class_weights(examples: Examples, class_weight: str | Mapping[str, float]) -> np.ndarray:
    if isinstance(class_weight, str):
        counts = np.maximum(examples.class_counts(examples.rows(TRAIN)), 1)
        return (counts.mean() / counts).astype(np.float32)
    weights = np.ones(len(examples.task.names), np.float32)
    for label, weight in class_weight.items():
        if not isinstance(weight, int | float) or not 0 <= weight < np.inf:
            raise KerasSamError(f'The class_weight of "{label}" must be a number from 0 up.')
        weights[with_classes(examples.task).index(label)] = weight
    return weights
