"""Calls TF Serving over gRPC. Needs `pip install tensorflow-serving-api`.

python export/grpc_client.py serving/reviews/1/assets.extra/request.json
"""

import grpc
import numpy as np
import tensorflow as tf
from rest_client import ROWS_PER_REQUEST, command_line
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def make_request(rows, model, signature="serving_default", version=None):
    """`rows` are dicts by input name. A missing number is None or NaN; missing text is ""."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = model, signature
    if version is not None:
        request.model_spec.version.value = version
    for name in rows[0]:
        cells = [row[name] for row in rows]
        is_text = any(isinstance(cell, str) for cell in cells)
        values = np.array(cells, object if is_text else np.float32)
        request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
    return request


def read_response(response):
    """One dict for each row, by output name."""
    columns = {}
    for name, tensor in response.outputs.items():
        values = tf.make_ndarray(tensor)
        if values.dtype == object:
            values = np.frompyfunc(bytes.decode, 1, 1)(values)
        columns[name] = values.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def predict(rows, address, model, signature="serving_default", version=None):
    answers = []
    with grpc.insecure_channel(address) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        for start in range(0, len(rows), ROWS_PER_REQUEST):
            request = make_request(
                rows[start : start + ROWS_PER_REQUEST], model, signature, version
            )
            answers += read_response(service.Predict(request, timeout=60))
    return answers


if __name__ == "__main__":
    command_line(predict, __doc__, "localhost:8500")
