"""A `.keras` file in memory, and its layers' settings and weights, read without Keras."""

import io
import json
import zipfile
from collections.abc import Mapping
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
    """Holds the file's content, so that a model outlives its folder."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as file:
            self._entries = file.infolist()
            self._contents = {entry.filename: file.read(entry) for entry in self._entries}
        self.config = json.loads(self._contents[_CONFIG])

    def write(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as file:
            for entry in self._entries:
                file.writestr(entry, self._contents[entry.filename])

    def layers(self) -> dict[str, SavedLayer]:
        """A functional model's layers and operations, by name."""
        content = self._contents[_WEIGHTS]
        arrays: dict[str, np.ndarray] = {}

        def note(path: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                arrays[path] = _view(item, content)

        with h5py.File(io.BytesIO(content)) as file:
            file["layers"].visititems(note)
            paths = {group["vars"].attrs["name"]: path for path, group in file["layers"].items()}
        return {
            entry["name"]: SavedLayer(entry["config"], paths.get(entry["name"], ""), arrays)
            for entry in self.config["config"]["layers"]
        }


def _view(dataset: h5py.Dataset, content: bytes) -> np.ndarray:
    """Keras stores each array in one piece, so it needs no second copy in memory."""
    if not dataset.size:
        return np.zeros(dataset.shape, dataset.dtype)
    flat = np.frombuffer(content, dataset.dtype, dataset.size, dataset.id.get_offset())
    return np.require(flat.reshape(dataset.shape), requirements="A")
