"""The state of a training after each epoch, for `--resume`."""

import itertools
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file
from keras_sam.progress import note

_IDENTITY = "identity.json"
_EPOCH = re.compile(r"(.+)-([0-9]+)\.npz")


@dataclass
class Checkpoints:
    """One file for each stage and epoch. Two epochs are kept, as workers may die one apart."""

    folder: Path
    _identity: dict[str, Any] = field(default_factory=dict, init=False, compare=False)

    def open(self, identity: dict[str, Any], resume: bool) -> None:
        """Start afresh, or check that the interrupted run had this same `identity`."""
        identity, stored = json.loads(json.dumps(identity)), self.folder / _IDENTITY
        if resume and stored.exists():
            with _reading(stored):
                before = dict(json.loads(stored.read_text("utf-8")))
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
        self._identity = identity  # A run that ends before its first epoch leaves nothing behind.

    def remove(self) -> None:
        """Our own files, and the folder if that empties it."""
        if (self.folder / _IDENTITY).exists():
            with suppress(OSError):
                for path in self.folder.iterdir():
                    if _EPOCH.match(path.name):  # Hidden drafts and locks match too.
                        path.unlink()
                (self.folder / _IDENTITY).unlink()
                self.folder.rmdir()

    def last_epoch(self, stage: str) -> int:
        found = (_EPOCH.fullmatch(path.name) for path in self.folder.glob("*.npz"))
        return max((int(each[2]) for each in found if each and each[1] == stage), default=0)

    def save(self, stage: str, epoch: int, state: dict[str, Any], arrays: Iterable[Any]) -> None:
        """As `np.savez` would, but holding one array at a time."""
        if not (self.folder / _IDENTITY).exists():
            with atomic_file(self.folder / _IDENTITY, overwrite=False) as draft:
                draft.write_text(json.dumps(self._identity), "utf-8")
        path = self._path(stage, epoch)
        with atomic_file(path, overwrite=True) as draft, zipfile.ZipFile(draft, "w") as archive:
            for index, array in enumerate(itertools.chain([json.dumps(state)], arrays)):
                with archive.open(f"arr_{index}.npy", "w", force_zip64=True) as file:
                    np.save(file, array)
        self._path(stage, epoch - 2).unlink(missing_ok=True)

    def load(self, stage: str, epoch: int) -> tuple[dict[str, Any], list[np.ndarray]]:
        path = self._path(stage, epoch)
        with _reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            state, *arrays = (stored[f"arr_{index}"] for index in range(len(stored)))
            return json.loads(str(state)), arrays

    def _path(self, stage: str, epoch: int) -> Path:
        return self.folder / f"{stage}-{epoch}.npz"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise KerasSamError(
            f"Cannot resume: {path} is damaged. Delete that file to resume from what came before "
            "it, or drop --resume to start again."
        ) from error
