"""A `.keras` file in memory, and its layers' settings and weights, read without Keras."""

import io
import json
import mmap
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"


@dataclass(frozen=True)
class SavedLayer:
    config: dict[str, Any]
    path: str
    arrays: Mapping[str, np.ndarray]  # of the whole model, by their paths in the weights file

    @property
    def weights(self) -> list[np.ndarray]:
        """Its own, read-only: those created as trainable, then the others."""
        weights: list[np.ndarray] = []
        while (path := f"{self.path}/vars/{len(weights)}") in self.arrays:
            weights.append(self.arrays[path])
        return weights

    def part(self, attribute: str) -> Self:
        """A sublayer, such as "lstm" or "blocks/dense_1". It has no config but its parent's."""
        return replace(self, path=f"{self.path}/{attribute}")


class Archive:
    """Holds the file's content, so that a model outlives its folder.

    With `mapped`, the weights stay on disk until they are used, which for most rows of a large
    table is never.
    """

    def __init__(self, path: Path, mapped: bool = False) -> None:
        with zipfile.ZipFile(path) as file:
            maps = {_WEIGHTS: _mapped_copy(file, _WEIGHTS)} if mapped else {}
            self._contents = {name: maps.get(name) or file.read(name) for name in file.namelist()}
        self.config = json.loads(self._contents[_CONFIG][:])

    def write(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as file:
            for name in sorted(self._contents):
                file.writestr(zipfile.ZipInfo(name), self._contents[name])

    def layers(self) -> dict[str, SavedLayer]:
        """A functional model's layers and operations, by name."""
        content = self._contents[_WEIGHTS]
        arrays: dict[str, np.ndarray] = {}

        def note(path: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                arrays[path] = _view(item, content)

        with h5py.File(io.BytesIO(content) if isinstance(content, bytes) else content) as file:
            file["layers"].visititems(note)
            paths = {group["vars"].attrs["name"]: path for path, group in file["layers"].items()}
        return {
            entry["name"]: SavedLayer(entry["config"], paths.get(entry["name"], ""), arrays)
            for entry in self.config["config"]["layers"]
        }


def _mapped_copy(file: zipfile.ZipFile, name: str) -> mmap.mmap | None:
    """A map of the model's own file would change, or vanish, when someone copies over that file.

    None where there is no room for a temporary file.
    """
    with suppress(OSError), tempfile.TemporaryFile() as copy, file.open(name) as entry:
        shutil.copyfileobj(entry, copy)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    return None


def _view(dataset: h5py.Dataset, content: bytes | mmap.mmap) -> np.ndarray:
    """Keras stores each array in one piece, so it needs no second copy in memory."""
    if not dataset.size:
        return np.zeros(dataset.shape, dataset.dtype)
    flat = np.frombuffer(content, dataset.dtype, dataset.size, dataset.id.get_offset())
    return np.require(flat.reshape(dataset.shape), requirements="A")
