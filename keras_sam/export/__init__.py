"""Artifacts that give a trained model's answers from raw columns, with nothing to rewrite."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_sam.progress import note as _note

__all__ = ["to_saved_model", "to_tflite"]


def to_saved_model(
    model: Any,
    path: str | Path,
    *,
    preprocessor: Any = None,
    classes: Sequence[Any] | None = None,
    thresholds: float | Sequence[float] | None = None,
    task: str | None = None,
    version: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a SavedModel for TF Serving to `path/<version>`, check it, and return that folder.

    Args:
        model: A fitted estimator, or a `keras.Model` that gives probabilities or a value.
        preprocessor: For a `keras.Model`, the adapted `Preprocessor` that feeds it.
        classes: For a `keras.Model`, the name of each output.
        thresholds: For a multi-label `keras.Model`, the probability from which a label is chosen:
            one for all, or one each. A model that ends in a sigmoid gets 0.5.
        task: `"regression"` for a `keras.Model` that gives a number, `(batch, 1)`. Its only
            output is `value`; a `DocumentRegressor` also gives `lower` and `upper`.
        version: By default the next number, and then the inputs must equal the last version's.
        overwrite: Replace `version` if it exists.
    """
    from keras_sam.export.saved_model import write_saved_model
    from keras_sam.export.subject import predictor_of

    predictor = predictor_of(model, preprocessor, classes, thresholds, task)
    report = write_saved_model(predictor, Path(path), version, overwrite)
    _note(str(report))
    return report.path


def to_tflite(
    model: Any,
    path: str | Path,
    *,
    preprocessor: Any = None,
    classes: Sequence[Any] | None = None,
    thresholds: float | Sequence[float] | None = None,
    task: str | None = None,
    quantize: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a folder with `model.tflite` and a `predict.py` that needs no TensorFlow, and check it.

    Args:
        model, preprocessor, classes, thresholds, task: As for `to_saved_model`.
        quantize: `"int8"` or `"float16"`, to store the weights in a quarter or half of the space.
        overwrite: Replace an earlier TFLite folder at `path`.
    """
    from keras_sam.export.subject import predictor_of
    from keras_sam.export.tflite import write_tflite

    predictor = predictor_of(model, preprocessor, classes, thresholds, task)
    report = write_tflite(predictor, Path(path), quantize, overwrite)
    _note(str(report))
    return report.path
