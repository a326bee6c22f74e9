"""What is predicted: encoding the answers, the loss, calibration, decisions and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras_sam.tasks.classification import Classification
from keras_sam.tasks.multi_label import MultiLabel
from keras_sam.tasks.single_label import SingleLabel
from keras_sam.tasks.task import Predictions, Task

__all__ = [
    "Classification",
    "MultiLabel",
    "Predictions",
    "SingleLabel",
    "Task",
    "classification_task",
    "task_from_json",
]


def classification_task(
    classes: Sequence[Any], names: Sequence[str], multi_label: bool, separator: str = ";"
) -> Classification:
    if multi_label:
        return MultiLabel(tuple(classes), tuple(names), separator)
    return SingleLabel(tuple(classes), tuple(names))


def task_from_json(description: Mapping[str, Any]) -> Task:
    """From a model folder's description."""
    labels = description["labels"]
    classes, names = tuple(labels["classes"]), tuple(labels["names"])
    if not labels["multi_label"]:
        return SingleLabel(classes, names)
    thresholds = description["thresholds"] and tuple(description["thresholds"])
    return MultiLabel(classes, names, labels["separator"], labels["form"], thresholds)
