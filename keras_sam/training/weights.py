"""How much each row counts."""

from collections.abc import Callable, Mapping

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.tasks import Classification, Task, with_classes


def with_class_weights(
    task: Task,
    targets: np.ndarray,
    weights: np.ndarray,
    class_weight: str | Mapping[str, float] | None,
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From any rows' targets and weights to their final weights. These rows keep their total."""
    if class_weight is None or not len(targets):
        _check(weights)
        return lambda _, own: own.astype(np.float32)
    classes = with_classes(task)
    by_class = _class_weights(classes, targets, class_weight)
    _check(weighed := weights * classes.row_weights(targets, by_class))
    factor = weights.sum() / weighed.sum()
    return lambda some, own: (factor * own * classes.row_weights(some, by_class)).astype(np.float32)


def _check(weights: np.ndarray) -> None:
    if len(weights) and not weights.any():
        raise KerasSamError("Every row has a weight of zero. Check the sample and class weights.")


def _class_weights(
    task: Classification, targets: np.ndarray, class_weight: str | Mapping[str, float]
) -> np.ndarray:
    if isinstance(class_weight, str):
        counts = np.maximum(task.counts(targets), 1)
        return (counts.mean() / counts).astype(np.float32)
    weights = np.ones(task.width, np.float32)
    for label, weight in class_weight.items():
        if not isinstance(weight, int | float) or not 0 <= weight < np.inf:
            raise KerasSamError(f'The class_weight of "{label}" must be a number from 0 up.')
        weights[task.index(label)] = weight
    return weights
