"""Comparing a reloaded artifact with its model, and saying what was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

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
            f"{self.rows} generated rows: the largest difference in a probability is "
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


def check_labels(predictor: Predictor, labels: Sequence[str], probabilities: np.ndarray) -> None:
    """Labels must follow from the artifact's own probabilities: rounding may settle a tie."""
    if list(labels) != predictor.task.texts(predictor.predictions(probabilities).decisions):
        raise failure("its labels do not follow from its probabilities.")
