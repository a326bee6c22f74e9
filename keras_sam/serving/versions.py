"""The model that answers: the highest numbered version that loads, and that suits the clients."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from keras_sam.errors import KerasSamError
from keras_sam.export.names import DEFAULT
from keras_sam.export.succession import what_would_break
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
    contents: object  # of its folder, when it was read


class _State(NamedTuple):
    name: str
    error_code: str = "OK"
    error_message: str = ""


class _Unsuitable(Exception):
    """A sound model, with which the present clients would fail."""


class Versions:
    """A request holds on to the `Version` that it began with, so a switch drops none.

    Args:
        path: A model folder, which is version 1, or a folder of numbered model folders.
    """

    def __init__(
        self, path: Path, name: str, read: Callable[[Path], Predictor] = read_folder
    ) -> None:
        self.name, self._path, self._read = name, path, read
        self._states: dict[int, _State] = {}
        self._failed: dict[int, object] = {}  # what a folder held when it failed
        self._is_one_model = (path / manifest.FILE_NAME).exists()
        if not (first := self._load_best(None)):
            if self._states:
                raise KerasSamError(self._states[max(self._states)].error_message)
            raise KerasSamError(
                f"{path} is neither a model folder nor a folder of numbered ones, such as "
                f"{path / '1'}. Name the --out folder of a training."
            )
        self.current = first
        self._states[first.number] = _State("AVAILABLE")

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
                "status": {"error_code": code, "error_message": message},
            }
            for number, (state, code, message) in states
            if address.name == self.name and address.version in (None, number)
        ]
        if not listed:
            raise _not_found(address)
        return {"model_version_status": listed}

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            self.refresh()

    def refresh(self) -> None:
        if not (new := self._load_best(self.current)):
            return
        old, self.current = self.current.number, new
        self._states |= {old: _State("END"), new.number: _State("AVAILABLE")}
        if new.number == old:
            note(f"Version {old} was replaced, and its new model now answers.")
        else:
            note(f"Version {new.number} now answers in place of {old}.")
        return_freed_memory()

    def _load_best(self, loaded: Version | None) -> Version | None:
        """Nothing, if `loaded` is the best there is, or if no folder is any good."""
        for number, folder in sorted(self._folders().items(), reverse=True):
            contents = _contents(folder)
            is_loaded = loaded is not None and number == loaded.number
            # A folder that was still being copied gets another try when it changes.
            is_tried = contents == self._failed.get(number)
            if loaded and is_loaded and (is_tried or contents in (loaded.contents, {})):
                break
            if is_tried:
                continue
            if not is_loaded:
                self._states[number] = _State("LOADING")
            try:
                return self._load(number, folder, contents, loaded)
            except Exception as error:  # Whatever a new folder holds, the old version must go on.
                self._failed[number] = contents
                self._report(number, error, loaded)
            if is_loaded:
                break
        return None

    def _load(self, number: int, folder: Path, contents: object, loaded: Version | None) -> Version:
        predictor = self._read(folder)
        version = Version(number, predictor, signatures(predictor), contents)  # That warms it up.
        if loaded:
            if _contents(folder) != contents:  # Its files might then belong to two models.
                raise KerasSamError("Its folder changed while it was read.")
            _check_succession(loaded, version)
        self._failed.pop(number, None)
        return version

    def _report(self, number: int, error: Exception, loaded: Version | None) -> None:
        is_sound = isinstance(error, _Unsuitable)
        code = "FAILED_PRECONDITION" if is_sound else "DATA_LOSS"
        state = "AVAILABLE" if loaded and number == loaded.number else "END"
        self._states[number] = _State(state, code, str(error) or "?")
        if loaded or not self._is_one_model:
            which = f"The new model in version {number}" if state != "END" else f"Version {number}"
            note(f"{which} {'is held back' if is_sound else 'does not load'}. {error}")

    def _folders(self) -> dict[int, Path]:
        if self._is_one_model:
            return {1: self._path}
        with suppress(OSError):
            named = (each for each in self._path.iterdir() if re.fullmatch("[0-9]+", each.name))
            return {int(each.name): each for each in named if int(each.name) <= LARGEST_VERSION}
        return {}


def _check_succession(old: Version, new: Version) -> None:
    before, after = old.signatures[DEFAULT], new.signatures[DEFAULT]
    # Whoever rolls back gives up what the later version added.
    lost = () if new.number < old.number else before.outputs.keys() - after.outputs.keys()
    if reason := what_would_break(old.number, _dtypes(before), _dtypes(after), lost):
        raise _Unsuitable(
            f"{reason} Clients could fail, so version {old.number} goes on as it was. If you "
            "mean it, restart the server."
        )


def _dtypes(signature: Signature) -> dict[str, str]:
    return {name: spec.dtype for name, spec in signature.inputs.items()}


def _contents(folder: Path) -> object:
    with suppress(OSError):
        files = ((each.name, each.stat()) for each in folder.iterdir())
        return {name: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for name, stat in files}
    return {}


def _not_found(address: Address) -> Refusal:
    name, version = address.name[:256], address.version
    wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
    return Refusal(f"Servable not found for request: {wanted}", 404)
