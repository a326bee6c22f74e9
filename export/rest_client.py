"""Calls TF Serving over REST, with the standard library only.

python export/rest_client.py serving/reviews/1/assets.extra/request.json
"""

import argparse
import json
import urllib.error
import urllib.request
from pathlib import Path

ROWS_PER_REQUEST = 128  # max_batch_size in config/batching.config


class BadRequest(RuntimeError):
    """The request is at fault, as with a cell that is no number or date."""


def make_request(rows, address, model, signature="serving_default", version=None):
    """`rows` are dicts by input name. Use from_strings for rows with missing numbers."""
    path = model if version is None else f"{model}/versions/{version}"
    body = json.dumps({"signature_name": signature, "instances": rows}, allow_nan=False)
    headers = {"Content-Type": "application/json"}
    return urllib.request.Request(
        f"http://{address}/v1/models/{path}:predict", body.encode(), headers
    )


def predict(rows, address, model, signature="serving_default", version=None):
    """One answer for each row: a dict by output name, or a bare list for `embed`."""
    answers = []
    for start in range(0, len(rows), ROWS_PER_REQUEST):
        some = rows[start : start + ROWS_PER_REQUEST]
        request = make_request(some, address, model, signature, version)
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                answers += json.load(response)["predictions"]
        except urllib.error.HTTPError as error:
            kind = BadRequest if error.code == 400 else RuntimeError
            raise kind(f"The server refused: {error.read().decode()}") from error
    return answers


def command_line(predict, description, address):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("request", type=Path, help='A JSON file of the form {"instances": [...]}')
    parser.add_argument("--address", default=address)
    parser.add_argument("--model", default="reviews")
    parser.add_argument("--signature", default="serving_default")
    parser.add_argument("--version", type=int)
    flags = parser.parse_args()
    rows = json.loads(flags.request.read_text("utf-8"))["instances"]
    for answer in predict(rows, flags.address, flags.model, flags.signature, flags.version):
        print(json.dumps(answer))


if __name__ == "__main__":
    command_line(predict, __doc__, "localhost:8501")
