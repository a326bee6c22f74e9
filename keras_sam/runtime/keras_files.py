"""Saving and loading with Keras itself."""

import json
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.keras_internals import all_layers
from keras_sam.layers import Preprocessor  # Importing the layers registers them.
from keras_sam.runtime.archive import Archive
from keras_sam.runtime.forms.registry import FORMS, kind_of


def save(model: keras.Model, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # Keras's own, on NumPy 2
        model.save(path)


def archive_of(model: keras.Model) -> Archive:
    with _scratch_file() as path:
        save(model, path)
        return Archive(path)


@tf.init_scope()
def load(archive: Archive, custom_objects: dict[str, Any] | None) -> keras.Model:
    try:
        with _scratch_file() as path:
            archive.write(path)
            if '"keras_sam>PretrainedEncoder"' in json.dumps(archive.config):
                from keras_sam.runtime.older.keras_hub import migrate

                migrate(path)
            return keras.saving.load_model(path, custom_objects, compile=False, safe_mode=True)
    except (TypeError, ValueError, KeyError, OSError) as error:
        cause = str(error).rpartition("Exception encountered: ")[2].partition("\n")[0][:200]
        raise KerasSamError(
            f"The model cannot be rebuilt: {cause} If it has layers of your own, pass them as "
            "keras_sam.load(path, custom_objects=...). Lambda layers are refused, since they "
            "would run code from the folder."
        ) from error


def has_forms(model: keras.Model) -> bool:
    """Whether it is worth saving the model to try it. A user's own may not even save."""
    classes = map(type, [model, *getattr(model, "operations", [])])
    name_of = keras.saving.get_registered_name
    kinds = {kind_of(each.__module__, each.__name__, name_of(each)) for each in classes}
    return kinds <= {*FORMS, "InputLayer", "Functional"}


def preprocessor_from(config: dict[str, Any]) -> Preprocessor:
    return Preprocessor.from_config(config)


@tf.init_scope()  # The model may first be asked for inside a `tf.function`.
def weights_checksum(model: keras.Model) -> int:
    checksum = 0
    for weight in model.weights:
        checksum = zlib.crc32(np.ravel(weight.numpy()).view(np.uint8).data, checksum)
    return checksum


def own_layers(model: keras.Model) -> dict[str, type]:
    kinds = {type(layer) for layer in all_layers(model)}
    return {kind.__name__: kind for kind in kinds if not kind.__module__.startswith("keras")}


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as folder:
        yield Path(folder, "model.keras")
