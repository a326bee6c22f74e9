"""A model folder's `model.json`: its format version, its description and its files' checksums."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from keras_sam.errors import KerasSamError

FILE_NAME = "model.json"
FORMAT_VERSION = 3
_FORMAT = "keras-sam model"
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, BadZipFile)
_RECORDED = {"model", "settings", "chosen_settings", "vectors", "history", "choices", "validation"}
_VALIDATION = {"metric", "rows", "score"}


def write(folder: Path, description: dict[str, Any], notes: dict[str, str] | None = None) -> None:
    """Describe the files that are now in the folder, and add `notes`, which a user may edit."""
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    head = {"format": _FORMAT, "format_version": FORMAT_VERSION, "files": checksums}
    for name, text in (notes or {}).items():
        (folder / name).write_text(text, "utf-8", "backslashreplace")
    head["notes"] = {name: _checksum(folder / name) for name in notes or ()}
    (folder / FILE_NAME).write_text(json.dumps(head | description, indent=1), "utf-8")


def read(folder: Path) -> dict[str, Any]:
    """The description, once the folder has proved to be a whole model that we can open."""
    if not folder.is_dir():
        raise KerasSamError(f"There is no folder {folder}. Name the --out folder of a training.")
    foreign = KerasSamError(
        f"{folder} is not a keras-sam model folder: it has no {FILE_NAME} of ours. Name the --out "
        "folder of a training, not an export."
    )
    try:
        description = json.loads((folder / FILE_NAME).read_text("utf-8"))
    except FileNotFoundError:
        raise foreign from None
    except (OSError, ValueError, RecursionError):
        raise damaged(folder, FILE_NAME) from None
    if not isinstance(description, dict) or description.get("format") != _FORMAT:
        raise foreign
    version, files = description.get("format_version"), description.get("files")
    if not isinstance(version, int):
        raise damaged(folder, FILE_NAME)
    if version > FORMAT_VERSION:
        raise KerasSamError(
            f"{folder} has the newer format version {version}, and this keras-sam reads up to "
            f"{FORMAT_VERSION}. Upgrade keras-sam."
        )
    if not isinstance(files, dict):
        raise damaged(folder, FILE_NAME)
    for name, checksum in files.items():
        path = folder / Path(name).name
        if not path.is_file() or _checksum(path) != checksum:
            raise damaged(folder, name)
    with reading(folder, FILE_NAME):
        if version < FORMAT_VERSION:
            from keras_sam.runtime.older.folders import upgraded_description

            description = upgraded_description(description)
        record = description["training"]
        validation = record["validation"] or dict.fromkeys(_VALIDATION)
        if not (record.keys() >= _RECORDED and validation.keys() >= _VALIDATION):
            raise damaged(folder, FILE_NAME)
    return description


@contextmanager
def reading(folder: Path, name: str) -> Iterator[None]:
    """Blames the file for whatever its content makes go wrong."""
    try:
        yield
    except KerasSamError:
        raise
    except _MALFORMED as error:
        raise damaged(folder, name) from error


def own_files(folder: Path) -> list[str]:
    """What we wrote in a model folder, whole or not. Nothing, if it is someone else's folder."""
    try:
        description = json.loads((folder / FILE_NAME).read_text("utf-8"))
        if description["format"] != _FORMAT:
            return []
        unedited = [
            name
            for name, checksum in description.get("notes", {}).items()
            if (folder / name).is_file() and _checksum(folder / name) == checksum
        ]
        return [FILE_NAME, *description["files"], *unedited]
    except (OSError, ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return []


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def damaged(folder: Path, name: str) -> KerasSamError:
    return KerasSamError(
        f"The model in {folder} is damaged: {name} is missing, truncated or changed. Copy the "
        "whole folder again, or train anew."
    )
