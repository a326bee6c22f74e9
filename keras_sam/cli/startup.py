"""Loading TensorFlow without its notices."""

import os
import sys
from typing import TYPE_CHECKING

from keras_sam.memory import reuse_freed_memory
from keras_sam.progress import without_native_output

if TYPE_CHECKING:
    from pathlib import Path

    from keras_sam.models.bundle import Bundle


def start_tensorflow() -> None:
    """Set TF_CPP_MIN_LOG_LEVEL yourself to see everything."""
    reuse_freed_memory()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with without_native_output():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")


def open_model(folder: "Path") -> "Bundle":
    """A wrong folder is refused before the wait for TensorFlow."""
    from keras_sam import manifest

    manifest.read(folder)
    start_tensorflow()
    from keras_sam.models.folder import read_folder

    return read_folder(folder)
