"""The model folder. It holds JSON, arrays and a `.keras` file: no pickle, and no code."""

import json
import warnings
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_sam import __version__
from keras_sam.errors import KerasSamError
from keras_sam.layers import Preprocessor
from keras_sam.layers.parts.keras_hub_encoder import import_keras_hub
from keras_sam.runtime import manifest
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import task_from_json

_NETWORK = "model.keras"
_PREPROCESSOR = "preprocessor.json"
_FINGERPRINTS = "fingerprints.npy"


def write_folder(predictor: Predictor, folder: Path) -> None:
    """Fill an empty folder. The caller makes that atomic."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # Keras's own, on NumPy 2
        predictor.model.save(folder / _NETWORK)
    (folder / _PREPROCESSOR).write_text(json.dumps(predictor.preprocessor.get_config()), "utf-8")
    np.save(folder / _FINGERPRINTS, predictor.fingerprints)
    description = {
        "keras_sam_version": __version__,
        "columns": vars(predictor.preprocessor.schema),
        "label_column": predictor.label_column,
        **predictor.task.to_json(),
        "training": predictor.record,
    }
    manifest.write(folder, description)


def read_folder(path: str | Path, custom_objects: dict[str, Any] | None = None) -> Predictor:
    folder = Path(path)
    description = manifest.read(folder)
    try:
        if description["training"].get("encoder"):
            import_keras_hub()
        model = keras.saving.load_model(
            folder / _NETWORK, custom_objects=custom_objects, compile=False, safe_mode=True
        )
        return Predictor(
            Preprocessor.from_config(json.loads((folder / _PREPROCESSOR).read_text("utf-8"))),
            model,
            task_from_json(description),
            description["label_column"],
            description["training"],
            np.load(folder / _FINGERPRINTS, allow_pickle=False),
        )
    except KerasSamError:
        raise
    except (TypeError, ValueError, KeyError, OSError) as error:
        cause = str(error).rpartition("Exception encountered: ")[2].partition("\n")[0][:200]
        raise KerasSamError(
            f"The model in {folder} cannot be rebuilt: {cause} If it has layers of your own, pass "
            "them as keras_sam.load(path, custom_objects=...). Lambda layers are refused, since "
            "they would run code from the folder."
        ) from error
