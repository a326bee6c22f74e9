"""Loading TensorFlow without its notices."""

import atexit
import gc
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from keras_sam.catalog import encoder_reads_words
from keras_sam.memory import reuse_freed_memory
from keras_sam.progress import without_native_output

if TYPE_CHECKING:
    from pathlib import Path

    from keras_sam.runtime.predictor import Predictor


def start_tensorflow(onednn: bool = False) -> None:
    """Set TF_CPP_MIN_LOG_LEVEL yourself to see everything."""
    reuse_freed_memory()
    gc.set_threshold(100_000)  # Importing and tracing make millions of objects that all live on.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if "tensorflow" not in sys.modules:
        atexit.register(gc.freeze)  # Or the exit spends seconds on taking them apart.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes the whole card
        # oneDNN keeps a compiled kernel for each batch shape: hundreds of megabytes.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(onednn)))
        if not onednn and _cores() == 2:  # The two LSTM directions already fill both.
            os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with without_native_output():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")


def _cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def gains_from_onednn(flags: Mapping[str, Any], chosen: Mapping[str, Any]) -> bool:
    """Transformers do, and bfloat16 is slow without it."""
    over_encoder = encoder_reads_words(flags.get("model"), flags["encoder"])
    transformer = over_encoder or chosen.get("effort") == "best"
    return bool(transformer) or chosen.get("precision") == "mixed_bfloat16"


def open_model(folder: "Path", mapped: bool = False) -> "Predictor":
    """TensorFlow starts only if the model or the command turns out to need it."""
    from keras_sam.runtime.folder import read_folder
    from keras_sam.runtime.stored_model import KerasProcess

    KerasProcess.start = start_tensorflow
    reuse_freed_memory()
    return read_folder(folder, mapped=mapped)


def open_for_one_pass(folder: "Path") -> "Predictor":
    """For a command that reads its rows once and ends."""
    # By default the tokenizer's thread would hold up each array operation of the others for 5 ms.
    sys.setswitchinterval(1e-4)
    return open_model(folder, mapped=True)
