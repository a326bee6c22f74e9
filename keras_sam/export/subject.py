"""What is exported: a fitted classifier's predictor, or one made around a user's own model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_sam.cells import text_of
from keras_sam.errors import KerasSamError
from keras_sam.export.probes import probe_rows
from keras_sam.export.tracing import without_notices
from keras_sam.layers import Preprocessor
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import MultiLabel, Regression, SingleLabel, Task, is_regression
from keras_sam.tasks.target_scale import TargetScale

_ROUNDING = 1e-3


def predictor_of(
    model: Any, preprocessor: Any, classes: Any, thresholds: Any, task: str | None = None
) -> Predictor:
    if is_regression(task) and isinstance(model, keras.Model):
        if classes is not None or thresholds is not None:
            raise KerasSamError("A regression has no classes or thresholds. Leave those out.")
        return _around_regression(model, preprocessor)
    if isinstance(model, keras.Model):
        return _around(model, preprocessor, classes, thresholds)
    if not hasattr(type(model), "_predictor"):
        raise KerasSamError(
            f"Export a fitted estimator or a keras.Model, not a {type(model).__name__}. "
            "keras_sam.load(folder) opens a model folder."
        )
    if any(each is not None for each in (preprocessor, classes, thresholds)):
        raise KerasSamError(
            f"A {type(model).__name__} has its own preprocessor, classes and thresholds. Leave "
            "those out, or export its model_."
        )
    if task and is_regression(task) != isinstance(model._predictor.task, Regression):
        raise KerasSamError(f"A {type(model).__name__} does not do {task}. Leave out task=.")
    return model._predictor


@without_notices()
def _around_regression(model: keras.Model, preprocessor: Any) -> Predictor:
    """It has no intervals, since we never saw its errors."""
    if not isinstance(preprocessor, Preprocessor):
        raise KerasSamError(
            "To export a keras.Model, pass preprocessor= (the adapted Preprocessor that feeds it)."
        )
    preprocessor.check_adapted()
    if (shape := _output_shape(model, preprocessor)) is None or tuple(shape[1:]) != (1,):
        raise KerasSamError(
            "A regression must return values of shape (batch, 1), but this model returns "
            f"{shape or 'several outputs'}."
        )
    predictor = Predictor(preprocessor, model, Regression())
    values = predictor.predict([probe_rows(preprocessor)]).decisions
    if not np.isfinite(values).all():
        raise KerasSamError(
            "The model answers NaN or infinity on sample rows that include an empty text and "
            "extreme numbers. Make it accept those."
        )
    # The export's check judges differences by the spread of the values.
    predictor.task = Regression(TargetScale(unit=float(values.std()) or 1.0))
    return predictor


@without_notices()
def _around(model: keras.Model, preprocessor: Any, classes: Any, thresholds: Any) -> Predictor:
    if not isinstance(preprocessor, Preprocessor) or classes is None or isinstance(classes, str):
        raise KerasSamError(
            "To export a keras.Model, pass preprocessor= (the adapted Preprocessor that feeds it) "
            "and classes= (a list with the name of each output), or task='regression'."
        )
    preprocessor.check_adapted()
    names = tuple(map(text_of, classes))
    if len(set(names)) < len(names):
        raise KerasSamError(f"classes= names a class twice. Received: {list(names)}.")
    _check_shapes(model, preprocessor, len(names))
    if thresholds is None and _ends_in_sigmoid(model):
        thresholds = 0.5
    task: Task = SingleLabel(names, names)
    if thresholds is not None:
        cuts = tuple(_one_each(thresholds, len(names)).tolist())
        task = MultiLabel(names, names, thresholds=cuts)
    predictor = Predictor(preprocessor, model, task)
    _check_probabilities(predictor)
    return predictor


def _output_shape(model: keras.Model, preprocessor: Preprocessor) -> Any:
    try:
        return getattr(model(preprocessor.make_inputs()), "shape", None)
    except (ValueError, TypeError, KeyError) as error:
        raise KerasSamError(
            "The model does not accept this preprocessor's outputs, which are "
            f"{list(preprocessor.output_specs())}. Build it on preprocessor.make_inputs()."
        ) from error


def _check_shapes(model: keras.Model, preprocessor: Preprocessor, classes: int) -> None:
    shape = _output_shape(model, preprocessor)
    if shape is None or tuple(shape[1:]) != (classes,):
        raise KerasSamError(
            f"classes= has {classes} names, so the model must return probabilities of shape "
            f"(batch, {classes}), but it returns {shape or 'several outputs'}."
        )


def _ends_in_sigmoid(model: keras.Model) -> bool:
    last = (getattr(model, "operations", None) or model.layers or [None])[-1]
    if isinstance(last, keras.Model):
        return _ends_in_sigmoid(last)
    return getattr(last, "activation", None) in ("sigmoid", keras.activations.sigmoid)


def _one_each(thresholds: float | Sequence[float], count: int) -> np.ndarray:
    mistake = KerasSamError(
        f"thresholds= must be one number from 0 to 1, or {count} of them. Received: {thresholds}."
    )
    try:
        values = np.broadcast_to(np.asarray(thresholds, np.float32), count)
    except (ValueError, TypeError):
        raise mistake from None
    if not np.all((values >= 0) & (values <= 1)):
        raise mistake
    return values.copy()


def _check_probabilities(predictor: Predictor) -> None:
    outputs = predictor.predict([probe_rows(predictor.preprocessor)]).probabilities
    if not np.all(np.abs(outputs - 0.5) <= 0.5 + _ROUNDING):
        raise KerasSamError(
            "The model's outputs are not all probabilities, on sample rows that include an empty "
            "text. End it with a softmax, or with a sigmoid for several labels."
        )
    if not predictor.task.independent and not np.allclose(outputs.sum(axis=1), 1, atol=_ROUNDING):
        raise KerasSamError(
            "The model's outputs do not add up to 1. End it with a softmax, or, if a row may have "
            "several labels, pass thresholds=0.5."
        )
