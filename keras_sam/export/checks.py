"""Comparing a reloaded artifact with its model, and saying what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.cells import text_of
from keras_sam.errors import KerasSamError
from keras_sam.runtime.predictor import Predictor

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Report:
    path: Path
    rows: int
    difference: float
    remarks: Sequence[str] = ()

    def __str__(self) -> str:
        summary = (
            f"Wrote {self.path} ({folder_size(self.path) / 1e6:,.2f} MB). Reloaded and checked on "
            f"{self.rows} generated rows: the largest difference in an output is "
            f"{self.difference:.1e}."
        )
        return "\n".join([summary, *self.remarks])


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def failure(what: str) -> KerasSamError:
    return KerasSamError(f"The export failed its check, so nothing was published: {what}")


def check_close(what: str, found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference; in a row with values beyond 1, as a share of the largest."""
    if found.shape != expected.shape:
        raise failure(f"{what} have the shape {found.shape}, not {expected.shape}.")
    scale = np.abs(expected).max(axis=1, keepdims=True, initial=1)
    difference = float(np.max(np.abs(found - expected) / scale, initial=0))
    if not difference <= TOLERANCE:
        raise failure(
            f"{what} differ from the model's by {difference:.1e}. Look for a layer that is random "
            "at prediction, or that reads padding or the other rows of its batch."
        )
    return difference


def main_outputs(predictor: Predictor, named: Mapping[str, Any]) -> np.ndarray:
    """The probabilities, or a regression's value and interval in units of the target's spread."""
    if "probabilities" in named:
        return named["probabilities"]
    values = [named[name] for name in ("value", "lower", "upper") if name in named]
    return np.stack(values, axis=1).astype(np.float64) / predictor.task.spread


def check_labels(predictor: Predictor, named: Mapping[str, Any]) -> None:
    """Labels must follow from the artifact's own probabilities: rounding may settle a tie."""
    if "label" not in named:
        return
    decisions = predictor.predictions(named["probabilities"]).decisions
    if list(map(text_of, named["label"])) != predictor.task.texts(decisions):
        raise failure("its labels do not follow from its probabilities.")
