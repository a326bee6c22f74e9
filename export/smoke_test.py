"""Checks that a running TF Serving answers as the exported version does on this machine.

    python export/smoke_test.py serving/reviews/1 --rest localhost:8501 --grpc localhost:8500

Needs `pip install tensorflow-serving-api`, and tensorflow-text for a WordPiece model. It sends the
version's warm-up requests to every signature, and exits with 1 if an answer differs.
"""

import argparse
import contextlib
import sys
from pathlib import Path

import grpc_client
import numpy as np
import rest_client
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

with contextlib.suppress(ImportError):
    import tensorflow_text  # noqa: F401  (registers WordPiece's op)


def cases(folder):
    """Each warm-up request's signature and rows, with the answers that they get here."""
    model = tf.saved_model.load(str(folder))
    records = tf.data.TFRecordDataset(str(folder / "assets.extra" / "tf_serving_warmup_requests"))
    for record in records.as_numpy_iterator():
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        signature = request.model_spec.signature_name
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        # Standard JSON has no NaN.
        inputs = {name: np.nan_to_num(values) for name, values in inputs.items()}
        outputs = model.signatures[signature](**{n: tf.constant(v) for n, v in inputs.items()})
        yield signature, as_rows(inputs), as_rows(outputs)


def as_rows(tensors):
    protos = {name: tf.make_tensor_proto(values) for name, values in tensors.items()}
    return grpc_client.read_response(predict_pb2.PredictResponse(outputs=protos))


def same(found, expected):
    if not isinstance(found, dict):  # REST leaves out the name of a lone output.
        found = dict.fromkeys(expected, found)
    return found.keys() == expected.keys() and all(
        _same_values(np.atleast_1d(found[name]), np.atleast_1d(expected[name])) for name in expected
    )


def _same_values(found, expected):
    # On a busy server, explain's outputs are padded to the longest document in the batch.
    found = found[: len(expected)]
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    return np.allclose(found, expected, rtol=1e-3, atol=1e-3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="A version folder that the server has loaded")
    parser.add_argument("--rest", metavar="HOST:PORT")
    parser.add_argument("--grpc", metavar="HOST:PORT")
    parser.add_argument("--model", default="reviews")
    flags = parser.parse_args()
    given = ((rest_client, flags.rest), (grpc_client, flags.grpc))
    clients = [(client, address) for client, address in given if address]
    if not clients:
        parser.error("Give the server's address with --rest, --grpc or both.")
    version, failed = int(flags.folder.resolve().name), False
    for signature, rows, expected in cases(flags.folder):
        for client, address in clients:
            found = client.predict(rows, address, flags.model, signature, version)
            good = len(found) == len(expected) and all(map(same, found, expected))
            print(f"{'ok' if good else 'DIFFERS'}: {address}, {signature}, {len(rows)} rows")
            failed |= not good
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
