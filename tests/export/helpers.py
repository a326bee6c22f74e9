"""The rows that exports are asked about, exports made once for a test run, and small models."""

import atexit
import runpy
import shutil
import tempfile
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import keras_sam
from keras_sam.layers import Preprocessor
from tests.samples import NUMERIC, fitted, tickets

SCRATCH = Path(tempfile.mkdtemp(prefix="keras-sam-exports-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
TEXTS = [
    "",
    "I was charged twice. Please help. " * 9_000,
    "The parcel is late 😀👍🏽 Thanks!",
    "这家餐厅很好。服务太慢了！",
    'Dr. Smith said "it is urgent",\r\nand the app crashes.<br>Caf\u00e9 &amp; more',
    "NA",
]


def questions():
    """Ordinary rows, and then rows with every awkward kind of cell."""
    awkward = pd.DataFrame(
        {
            "title": ["", "Quick, please", "", "问题", "A question", "null"],
            "text": TEXTS,
            "order_value": [np.nan, 1e30, -1e30, np.inf, 0, 1e-30],
            "days_since_order": [np.nan, 3, 3e38, -5, np.nan, 1e9],
            "customer_age": [np.nan, 40, 0, -np.inf, 1e19, 33.25],
            "channel": ["", "pigeon", " email\u00a0", "email", "chat", "phone"],
        }
    )
    return pd.concat([tickets(10, seed=5)[list(awkward)], awkward], ignore_index=True)


def feeds(frame, columns):
    return {
        name: frame[name].to_numpy(np.float32 if frame[name].dtype.kind in "if" else object)
        for name in columns
    }


def moved(folder):
    """Nothing in an artifact may depend on where it was written."""
    return folder.rename(Path(tempfile.mkdtemp(prefix="moved é ", dir=SCRATCH)) / folder.name)


@cache
def saved_model(*case):
    root = tempfile.mkdtemp(dir=SCRATCH)
    return moved(keras_sam.export.to_saved_model(fitted(*case), root))


@cache
def tflite(*case, quantize=None):
    root = tempfile.mkdtemp(dir=SCRATCH)
    return moved(keras_sam.export.to_tflite(fitted(*case), root, quantize=quantize))


def script(folder):
    return runpy.run_path(str(folder / "predict.py"))


def adapted(frame=None, **columns):
    preprocessor = Preprocessor(**(columns or {"text": "text", "numeric": NUMERIC}))
    preprocessor.adapt(tickets() if frame is None else frame)
    return preprocessor


def small_model(preprocessor, outputs=3, activation="softmax", last=None):
    """A user's own model, and about the quickest that can be exported. It reads every column."""
    keras.utils.set_random_seed(0)
    inputs = preprocessor.make_inputs()
    size = preprocessor.vectorizer.vocabulary_size()
    words = keras.layers.Embedding(size, 32, keras.initializers.RandomNormal(0, 1))
    vectors = words(inputs["token_ids"]) * keras.ops.expand_dims(
        keras.ops.cast(inputs["token_ids"] > 0, "float32"), -1
    )
    parts = [keras.ops.tanh(keras.ops.sum(vectors, axis=(1, 2)) / 4)]
    parts += [
        keras.ops.cast(inputs[n], "float32") for n in ("numeric", "categories") if n in inputs
    ]
    features = keras.ops.concatenate(parts, axis=1)
    features = features if last is None else last(features)
    return keras.Model(inputs, keras.layers.Dense(outputs, activation)(features))


def own(preprocessor=None, classes=("a", "b", "c"), **options):
    """A small model, and the keywords that its export needs."""
    preprocessor = preprocessor or adapted()
    model = small_model(preprocessor, len(classes), **options)
    return model, {"preprocessor": preprocessor, "classes": list(classes)}
