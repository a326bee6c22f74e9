"""The model folder. It holds JSON, arrays and a `.keras` file: no pickle, and no code."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import __version__
from keras_sam.runtime import manifest
from keras_sam.runtime.archive import Archive
from keras_sam.runtime.facts import DECISIONS, Facts, facts_of
from keras_sam.runtime.names import PROBABILITIES
from keras_sam.runtime.predictor import Predictor
from keras_sam.runtime.stored_model import ForkedError
from keras_sam.tasks import task_from_json

_NETWORK = "model.keras"
_PREPROCESSOR = "preprocessor.json"
_FINGERPRINTS = "fingerprints.npy"


def write_folder(predictor: Predictor, folder: Path) -> None:
    """Fill an empty folder. The caller makes that atomic."""
    predictor.write_model(folder / _NETWORK)
    (folder / _PREPROCESSOR).write_text(json.dumps(predictor.preprocessor_config()), "utf-8")
    np.save(folder / _FINGERPRINTS, predictor.fingerprints)
    for name, extra in predictor.extras.items():
        if isinstance(extra, np.ndarray):
            np.save(folder / f"{name}.npy", extra, allow_pickle=False)
        else:
            (folder / f"{name}.json").write_text(json.dumps(extra), "utf-8")
    from keras_sam.runtime.card import FILE_NAME

    manifest.write(folder, _description(predictor), {FILE_NAME: model_card(predictor)})


def model_card(predictor: Predictor) -> str:
    from keras_sam.runtime.card import card_of  # It loads SciPy, which would slow a prediction.

    return card_of(facts(predictor))


def facts(predictor: Predictor) -> Facts:
    description, decisions = _description(predictor), predictor.extras
    return json.loads(json.dumps(facts_of(description, decisions)))


def read_facts(folder: Path) -> Facts:
    """Without opening the network, which may need TensorFlow or the user's own layers."""
    description = manifest.read(folder)
    with manifest.reading(folder, manifest.FILE_NAME):
        names = set(DECISIONS) & set(description["extras"])
        return facts_of(description, {name: _read(folder / f"{name}.json") for name in names})


def read_readers(folder: Path) -> dict[str, Any]:
    """How the training rows' numbers and dates were written."""
    return _read(folder / _PREPROCESSOR).get("readers", {})


def _description(predictor: Predictor) -> dict[str, Any]:
    return {
        "keras_sam_version": __version__,
        "columns": predictor.schema.roles,
        "label_column": predictor.label_column,
        **predictor.task.to_json(),
        "training": predictor.record,
        "extras": list(predictor.extras),
    }


def read_folder(
    path: str | Path, custom_objects: dict[str, Any] | None = None, mapped: bool = False
) -> Predictor:
    """`mapped` is as for `Archive`, and suits a process that ends soon."""
    folder = Path(path)
    description = manifest.read(folder)
    files = {Path(name).stem: folder / Path(name).name for name in description["files"]}
    with manifest.reading(folder, manifest.FILE_NAME):
        task = task_from_json(description)
        label_column = description["label_column"]
        extras = {name: _read(files[name]) for name in description["extras"]}
        if description["format_version"] < manifest.FORMAT_VERSION:
            from keras_sam.runtime.older.folders import upgraded_extras

            extras = upgraded_extras(extras)
    with manifest.reading(folder, _NETWORK):
        archive = Archive(folder / _NETWORK, mapped)
    with manifest.reading(folder, _PREPROCESSOR):
        predictor = Predictor(
            _read(folder / _PREPROCESSOR),
            archive,
            task,
            label_column,
            description["training"],
            _read(folder / _FINGERPRINTS),
            extras,
            custom_objects,
        )
    # The description has no checksum, so it must prove that it fits the network.
    with suppress(ForkedError):
        labels = description.get("labels") or {}
        lists = (task.names, labels.get("classes"), description.get("thresholds"))
        widths = {len(each) for each in lists if each is not None}
        if widths != {predictor.network.widths[PROBABILITIES]}:
            raise manifest.damaged(folder, manifest.FILE_NAME)
    return predictor


def _read(path: Path) -> Any:
    with manifest.reading(path.parent, path.name):
        if path.suffix == ".npy":
            return np.load(path, allow_pickle=False)
        return json.loads(path.read_text("utf-8"))
