"""TF Serving's warm-up file. Its few nested fields are encoded here, to spare a dependency."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

FILE_NAME = "tf_serving_warmup_requests"
# Field numbers in prediction_log.proto, predict.proto and model.proto.
_PREDICT_LOG, _REQUEST, _MODEL_SPEC, _INPUTS, _SIGNATURE_NAME, _KEY, _VALUE = 6, 1, 1, 2, 3, 1, 2


def write_warmup(path: Path, requests: Iterable[tuple[str, Mapping[str, np.ndarray]]]) -> None:
    """One `PredictionLog` record for each pair of a signature's name and its inputs."""
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in requests:
            request = _field(_MODEL_SPEC, _field(_SIGNATURE_NAME, signature.encode()))
            for name, values in inputs.items():
                tensor = tf.make_tensor_proto(values).SerializeToString()
                request += _field(_INPUTS, _field(_KEY, name.encode()) + _field(_VALUE, tensor))
            writer.write(_field(_PREDICT_LOG, _field(_REQUEST, request)))


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited field: its tag, its length as a varint, and its bytes."""
    head, size = [number << 3 | 2], len(payload)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + payload
