"""What is predicted: encoding the answers, the loss, calibration, decisions and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras_sam.errors import KerasSamError
from keras_sam.tasks.classification import Classification
from keras_sam.tasks.multi_label import MultiLabel
from keras_sam.tasks.regression import Regression
from keras_sam.tasks.single_label import SingleLabel
from keras_sam.tasks.task import Predictions, Task

__all__ = [
    "Classification",
    "MultiLabel",
    "Predictions",
    "Regression",
    "SingleLabel",
    "Task",
    "classification_task",
    "is_regression",
    "task_from_json",
    "with_classes",
]


def classification_task(
    classes: Sequence[Any], names: Sequence[str], multi_label: bool, separator: str = ";"
) -> Classification:
    if multi_label:
        return MultiLabel(tuple(classes), tuple(names), separator)
    return SingleLabel(tuple(classes), tuple(names))


def with_classes(task: Task) -> Classification:
    if not isinstance(task, Classification):
        raise KerasSamError("A regression has no classes. Drop the options that name classes.")
    return task


def is_regression(task: str | None, multi_label: bool = False) -> bool:
    """`task` is the user's word for it."""
    if task not in (None, "classification", "regression"):
        raise KerasSamError(f'task must be "classification" or "regression", but is {task!r}.')
    if task == "regression" and multi_label:
        raise KerasSamError("A regression predicts one number for each row. Drop --multi-label.")
    return task == "regression"


def task_from_json(description: Mapping[str, Any]) -> Task:
    """From a model folder's description."""
    if "regression" in description:
        return Regression.from_json(description["regression"])
    labels = description["labels"]
    classes, names = tuple(labels["classes"]), tuple(labels["names"])
    if not labels["multi_label"]:
        return SingleLabel.from_json(description)
    thresholds = description["thresholds"] and tuple(description["thresholds"])
    return MultiLabel(classes, names, labels["separator"], labels["form"], thresholds)
