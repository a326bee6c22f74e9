"""Finished runs, each filed under a digest of everything that it depends on."""

import hashlib
import json
import uuid
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_sam.errors import warn
from keras_sam.files import atomic_file, check_output
from keras_sam.tasks import Predictions

_FOLDER = "finished-runs"


class Run(NamedTuple):
    """One model on one fold."""

    predictions: Predictions  # for the test rows
    record: dict[str, Any]  # `seconds`, `validation` and `choices`


class RunStore:
    """Holds the runs of this comparison, and with a folder those of earlier ones too."""

    def __init__(self, out: Path | None, overwrite: bool) -> None:
        self._runs: dict[str, Run] = {}
        self._folder, self._overwrite = out and out / _FOLDER, overwrite
        if out:
            check_output(out, overwrite=True, own=_own_files)

    def get(self, key: str) -> Run | None:
        if key in self._runs or self._overwrite or not self._folder:
            return self._runs.get(key)
        path = self._folder / f"{key}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                predictions = Predictions(*(stored.get(name) for name in Predictions._fields))
                return Run(predictions, json.loads(str(stored["record"])))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            warn(f"{path} is damaged, so that run is made again.")
            return None

    def put(self, key: str, run: Run, lasting: bool = True) -> None:
        self._runs[key] = run
        if self._folder and lasting:
            with atomic_file(self._folder / f"{key}.npz", overwrite=True) as draft:
                given = {k: v for k, v in run.predictions._asdict().items() if v is not None}
                np.savez(draft, record=json.dumps(run.record), **given)


def _own_files(folder: Path) -> list[str]:
    return [_FOLDER] if (folder / _FOLDER).is_dir() else []


def digest(*parts: Any) -> str:
    """Of arrays, and of anything else whose `repr` is the same in every process."""
    result = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode()
        result.update(hashlib.sha256(content).digest())
    return result.hexdigest()[:32]


def model_digest(model: Any) -> str:
    """Nothing tells whether a user's function has changed, so its runs last for one comparison."""
    return model if isinstance(model, str) else uuid.uuid4().hex
