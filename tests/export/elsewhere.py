"""Run as a script: answers from exports, in a process where some packages cannot be imported."""

import pickle
import runpy
import sys
from pathlib import Path


def from_saved_model(folder, columns):
    import tensorflow as tf

    signature = tf.saved_model.load(folder).signatures["serving_default"]
    answers = signature(**{name: tf.constant(cells) for name, cells in columns.items()})
    answers = {name: tensor.numpy() for name, tensor in answers.items()}
    return answers | {"label": [label.decode() for label in answers.get("label", ())]}


def from_tflite(folder, columns):
    return runpy.run_path(str(Path(folder) / "predict.py"))["Classifier"]().predict(columns)


if __name__ == "__main__":
    kind, exchange = sys.argv[1], Path(sys.argv[2])
    blocked = ["keras_sam", "tensorflow_text"]
    if kind == "tflite":
        blocked += ["tensorflow", "keras", "pandas", "scipy", "sklearn"]
    sys.modules.update(dict.fromkeys(blocked))
    answer = from_tflite if kind == "tflite" else from_saved_model
    jobs = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps([answer(*job) for job in jobs]))
