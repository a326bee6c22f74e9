"""The table that `keras-sam predict` writes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from keras_sam.cells import listed
from keras_sam.errors import KerasSamError
from keras_sam.tasks import Task

DECIMALS = 6
# The key in a frame's `attrs` that names the columns to print with exactly DECIMALS places.
PROBABILITY_COLUMNS = "probability_columns"
_ANSWER = ("decisions", "confidence", "probabilities")
_VALUES = {"value": "predicted_value", "lower": "lower", "upper": "upper"}


def prediction_frame(
    kept: pd.DataFrame | None,
    task: Task,
    named: Mapping[str, np.ndarray],
    top_k: int | None = None,
) -> pd.DataFrame:
    """The kept columns, the prediction, then every class's probability or the best `top_k`.

    `named` is a predictor's outputs. Any further one with a value for each row comes last.
    """
    if "value" not in named:
        outputs = _labels(task, named, top_k)
    elif top_k is None:
        # By way of text, so that a float32 0.1 does not turn into 0.10000000149.
        given = {title: named[name] for name, title in _VALUES.items() if name in named}
        outputs = {
            f"predicted_{title}" if _is_kept(title, kept) and title in _VALUES else title: (
                values.astype(str).astype(np.float64)
            )
            for title, values in given.items()
        }
    else:
        raise KerasSamError("--top-k chooses among classes, but this model predicts a number.")
    exact = set(outputs) if "value" in named else ()
    for name, values in named.items():
        if name not in (*_ANSWER, *_VALUES) and values.ndim == 1:
            title = f"predicted_{name}" if _is_kept(name, kept) else name
            is_number = values.dtype.kind == "f"
            outputs[title] = values.astype(np.float64).round(DECIMALS) if is_number else values
    frame = pd.DataFrame(outputs)
    if kept is not None:
        if clashes := [name for name in kept.columns if name in outputs]:
            raise KerasSamError(
                f"The kept column {listed(clashes)} has the name of an output column. Rename it, "
                "or choose the others with --keep."
            )
        frame = pd.concat([kept.reset_index(drop=True), frame], axis=1)
    frame.attrs[PROBABILITY_COLUMNS] = [
        n for n, cells in outputs.items() if cells.dtype == float and n not in exact
    ]
    return frame


def _is_kept(name: str, kept: pd.DataFrame | None) -> bool:
    return kept is not None and name in kept.columns


def _labels(
    task: Task, named: Mapping[str, np.ndarray], top_k: int | None
) -> dict[str, np.ndarray]:
    decisions, confidence, probabilities = (named[name] for name in _ANSWER)
    rounded = np.asarray(probabilities, np.float64).round(DECIMALS)
    outputs = {
        "predicted_label": np.array(task.texts(decisions), dtype=object),
        "confidence": np.asarray(confidence, np.float64).round(DECIMALS),
    }
    if top_k is None:
        return outputs | {f"p_{name}": rounded[:, i] for i, name in enumerate(task.names)}
    if top_k < 1:
        raise KerasSamError(f"--top-k must be at least 1; received {top_k}.")
    best = np.argsort(-np.asarray(probabilities), axis=1, kind="stable")[:, :top_k]
    for rank, ids in enumerate(best.T, 1):
        outputs[f"label_{rank}"] = np.array(task.names, dtype=object)[ids]
        outputs[f"probability_{rank}"] = rounded[np.arange(len(ids)), ids]
    return outputs
