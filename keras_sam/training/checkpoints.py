"""The state of a training after each epoch, for `--resume`."""

import itertools
import json
import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file
from keras_sam.progress import note

_IDENTITY = "identity.json"


@dataclass(frozen=True)
class Checkpoints:
    """One file for each stage and epoch. Two epochs are kept, as workers may die one apart."""

    folder: Path

    def open(self, identity: dict[str, Any], resume: bool) -> None:
        """Start afresh, or check that the interrupted run had this same `identity`."""
        identity, stored = json.loads(json.dumps(identity)), self.folder / _IDENTITY
        if resume and stored.exists():
            before = json.loads(stored.read_text("utf-8"))
            if changed := [name for name, value in identity.items() if before.get(name) != value]:
                raise KerasSamError(
                    f"Cannot resume: {', '.join(changed)} changed since the interrupted run. "
                    "Give the same data and settings, or drop --resume to start again."
                )
            return
        if resume:
            note("There is no checkpoint to resume from, so training starts at the beginning.")
        elif any(self.folder.glob("*.npz")):
            note("Starting again, in place of an interrupted run. --resume continues such a run.")
        self.remove()
        with atomic_file(stored, overwrite=False) as draft:
            draft.write_text(json.dumps(identity), "utf-8")

    def remove(self) -> None:
        if (self.folder / _IDENTITY).exists():
            shutil.rmtree(self.folder, ignore_errors=True)

    def last_epoch(self, stage: str) -> int:
        paths = self.folder.glob(f"{stage}-*.npz")
        return max((int(path.stem.rpartition("-")[2]) for path in paths), default=0)

    def save(self, stage: str, epoch: int, state: dict[str, Any], arrays: Iterable[Any]) -> None:
        """As `np.savez` would, but holding one array at a time."""
        path = self._path(stage, epoch)
        with atomic_file(path, overwrite=True) as draft, zipfile.ZipFile(draft, "w") as archive:
            for index, array in enumerate(itertools.chain([json.dumps(state)], arrays)):
                with archive.open(f"arr_{index}.npy", "w", force_zip64=True) as file:
                    np.save(file, array)
        self._path(stage, epoch - 2).unlink(missing_ok=True)

    def load(self, stage: str, epoch: int) -> tuple[dict[str, Any], list[np.ndarray]]:
        with np.load(self._path(stage, epoch), allow_pickle=False) as stored:
            state, *arrays = (stored[f"arr_{index}"] for index in range(len(stored)))
        return json.loads(str(state)), arrays

    def _path(self, stage: str, epoch: int) -> Path:
        return self.folder / f"{stage}-{epoch}.npz"
