"""The model that answers: the highest numbered version that loads."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from keras_sam.errors import KerasSamError
from keras_sam.memory import return_freed_memory
from keras_sam.progress import note
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder
from keras_sam.runtime.predictor import Predictor
from keras_sam.serving.protocol import LARGEST_VERSION, Address, Refusal
from keras_sam.serving.signatures import Signature, signatures

_SECONDS_BETWEEN_LOOKS = 1.0


class Version(NamedTuple):
    number: int
    predictor: Predictor
    signatures: dict[str, Signature]


class Versions:
    """A request holds on to the `Version` that it began with, so a switch drops none.

    Args:
        path: A model folder, which is version 1, or a folder of numbered model folders.
    """

    def __init__(
        self, path: Path, name: str, read: Callable[[Path], Predictor] = read_folder
    ) -> None:
        self.name, self._path, self._read = name, path, read
        self._states: dict[int, tuple[str, str]] = {}  # the state, and why a load failed
        self._failed: dict[int, object] = {}  # what a folder held when it failed
        self._is_one_model = (path / manifest.FILE_NAME).exists()
        if not (first := self._load_best(None)):
            if self._states:
                raise KerasSamError(self._states[max(self._states)][1])
            raise KerasSamError(
                f"{path} is neither a model folder nor a folder of numbered ones, such as "
                f"{path / '1'}. Name the --out folder of a training."
            )
        self.current = first
        self._states[first.number] = ("AVAILABLE", "")

    def find(self, address: Address) -> Version:
        current = self.current
        if address.name == self.name and address.label is not None:
            raise Refusal("This server has no version labels. Name a version, or none.")
        if address.name != self.name or address.version not in (None, current.number):
            raise _not_found(address)
        return current

    def status(self, address: Address) -> dict[str, Any]:
        states = sorted(self._states.copy().items(), reverse=True)
        listed = [
            {
                "version": str(number),
                "state": state,
                "status": {"error_code": "DATA_LOSS" if error else "OK", "error_message": error},
            }
            for number, (state, error) in states
            if address.name == self.name and address.version in (None, number)
        ]
        if not listed:
            raise _not_found(address)
        return {"model_version_status": listed}

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            self.refresh()

    def refresh(self) -> None:
        if self._is_one_model or not (new := self._load_best(self.current.number)):
            return
        old, self.current = self.current.number, new
        self._states |= {new.number: ("AVAILABLE", ""), old: ("END", "")}
        note(f"Version {new.number} now answers in place of {old}.")
        return_freed_memory()

    def _load_best(self, loaded: int | None) -> Version | None:
        """Nothing, if `loaded` is the best there is, or if no folder is any good."""
        for number, folder in sorted(self._folders().items(), reverse=True):
            if number == loaded:
                break
            # A folder that was still being copied gets another try when it changes.
            if self._failed.get(number) == (contents := _contents(folder)):
                continue
            self._states[number] = ("LOADING", "")
            try:
                predictor = self._read(folder)
                version = Version(number, predictor, signatures(predictor))  # That warms it up.
            except Exception as error:  # Whatever a new folder holds, the old version must go on.
                self._failed[number], self._states[number] = contents, ("END", str(error) or "?")
                if not self._is_one_model:
                    note(f"Version {number} does not load. {error}")
            else:
                self._failed.pop(number, None)
                return version
        return None

    def _folders(self) -> dict[int, Path]:
        if self._is_one_model:
            return {1: self._path}
        with suppress(OSError):
            named = (each for each in self._path.iterdir() if re.fullmatch("[0-9]+", each.name))
            return {int(each.name): each for each in named if int(each.name) <= LARGEST_VERSION}
        return {}


def _contents(folder: Path) -> object:
    with suppress(OSError):
        files = ((each.name, each.stat()) for each in folder.iterdir())
        return {name: (stat.st_size, stat.st_ctime_ns) for name, stat in files}
    return {}


def _not_found(address: Address) -> Refusal:
    name, version = address.name[:256], address.version
    wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
    return Refusal(f"Servable not found for request: {wanted}", 404)
