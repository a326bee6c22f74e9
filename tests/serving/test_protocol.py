"""The rules of TF Serving's REST protocol."""

import gzip
import json
import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_sam.serving import protocol
from keras_sam.serving.protocol import Refusal
from keras_sam.serving.signatures import Spec
from tests.serving.helpers import MODEL, ROW, released, running

BODY = json.dumps({"instances": [ROW]})
COLUMNS = {name: [value] for name, value in ROW.items()}
PREDICT = f"{MODEL}:predict"
TEXT, NUMBER = {"x": Spec("string", (None,))}, {"x": Spec("float32", (None,))}


def tensor(request, inputs=TEXT):
    return protocol.tensors_of(protocol.parsed(request.encode())[1], inputs)["x"].tolist()


@pytest.mark.parametrize("path", [MODEL, f"{MODEL}/versions/07", "/v1/models/%72eviews"])
def test_rows_and_columns_get_the_models_answers(served, path):
    client, expected = served
    rows = [{k: math.nan if v is None else v for k, v in row.items()} for row in expected["rows"]]
    by_row = client.predict(path, instances=rows, other="ignored").json
    assert list(by_row) == ["predictions"]
    assert [row["label"] for row in by_row["predictions"]] == expected["labels"]
    columns = {name: [row[name] for row in rows] for name in ROW} | {"extra": None}
    outputs = client.predict(path, inputs=columns, signature_name="").json["outputs"]
    assert set(outputs) == {"label", "confidence", "probabilities", "classes"}
    assert_allclose(outputs["probabilities"], expected["probabilities"], atol=1e-5)
    assert outputs == {name: [row[name] for row in by_row["predictions"]] for name in outputs}


def test_a_lone_output_has_no_name(client):
    (embedding,) = client.predict(instances=[ROW], signature_name="embed").json["predictions"]
    assert {type(value) for value in embedding} == {float}
    assert client.predict(inputs=COLUMNS, signature_name="embed").json == {"outputs": [embedding]}


def test_columns_may_be_empty(client):
    assert client.predict(inputs={name: [] for name in ROW}).json["outputs"]["label"] == []


@pytest.mark.parametrize(
    "request_line",
    [
        f"GET {PREDICT}",
        f"POST {MODEL}",
        f"POST {MODEL}/metadata",
        f"PUT {PREDICT}",
        f"DELETE {MODEL}",
        f"OPTIONS {PREDICT}",
        f"GET {MODEL}/",
        f"GET {MODEL}/versions/one",
        f"GET {MODEL}/versions/7/labels/stable",
        f"POST {PREDICT}?x=1",
        "GET /v1/models",
        "GET /v1/models/a:b",
        "GET /v1/",
    ],
)
def test_any_other_request_under_v1_is_malformed(client, request_line):
    assert client.send(*request_line.split()).error() == f"Malformed request: {request_line}"


def test_a_paths_own_words_ignore_case_and_the_name_does_not(client):
    assert client.send("POST", "/V1/Models/reviews/VERSIONS/7:Predict", BODY).status == 200
    assert "metadata" in client.get("/v1/MODELS/reviews/MetaData").json
    client.get("/v1/models/Reviews").error(404)


def test_other_paths_origins_and_content_types(client):
    for path in ("/v2/models", "/v1", "/health/"):
        assert (client.get(path).status, client.get(path).body) == (404, b"Not Found")
    reply = client.send("OPTIONS", PREDICT, headers={"Origin": "http://localhost:3000"})
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, None)
    assert client.send("POST", PREDICT, BODY + " junk", {"Content-Type": "image/png"}).status == 200
    assert client.get("/health").json == {"status": "ok", "name": "reviews", "version": "7"}


def test_what_is_not_served(client):
    for path, wanted in [
        ("/v1/models/other", "Latest(other)"),
        (f"{MODEL}/versions/3", "Specific(reviews, 3)"),
        (f"{MODEL}/versions/{2**63 - 1}", f"Specific(reviews, {2**63 - 1})"),
    ]:
        for reply in (client.predict(path), client.get(path), client.get(f"{path}/metadata")):
            assert reply.error(404) == f"Servable not found for request: {wanted}"
    for digits in (2**63, "9" * 5000):
        assert "too large" in client.get(f"{MODEL}/versions/{digits}").error()
    assert "labels" in client.predict(f"{MODEL}/labels/stable", instances=[ROW]).error()
    for verb in ("classify", "regress"):
        assert "tf.Example" in client.send("POST", f"{MODEL}:{verb}", BODY).error()


def test_status_and_metadata(client):
    fine = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "7", "state": "AVAILABLE", "status": fine}]}
    for path in (MODEL, f"{MODEL}/versions/7", f"{MODEL}/labels/any"):
        assert client.get(path).json == status
    metadata = client.get(f"{MODEL}/metadata").json
    assert metadata.pop("model_spec") == {"name": "reviews", "signature_name": "", "version": "7"}
    signatures = metadata.pop("metadata")["signature_def"]["signature_def"]
    assert (metadata, set(signatures)) == (
        {},
        {"serving_default", "from_strings", "embed", "explain"},
    )
    default = signatures["serving_default"]
    assert set(default) == {"inputs", "outputs", "method_name", "defaults"}
    assert (default["method_name"], default["defaults"]) == ("tensorflow/serving/predict", {})
    dimensions = [{"size": "-1", "name": ""}, {"size": "3", "name": ""}]
    assert default["outputs"]["probabilities"] == {
        "dtype": "DT_FLOAT",
        "name": "serving_default_probabilities:0",
        "tensor_shape": {"dim": dimensions, "unknown_rank": False},
    }
    assert signatures["from_strings"]["inputs"]["order_value"]["dtype"] == "DT_STRING"


def test_the_order_of_checks(client):
    other = "/v1/models/other"
    assert "Parse" in client.send("POST", f"{other}:predict", "{").error()
    assert "signature_name" in client.predict(other, signature_name=1).error()
    assert "Servable" in client.predict(other, signature_name="absent").error(404)
    assert "no signature" in client.predict(signature_name="absent", instances=5).error()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "Parse"),
        ("[" * 100_000, "Parse"),
        ([ROW], "must be a JSON object"),
        ({}, "exactly one"),
        ({"instances": [ROW], "inputs": COLUMNS}, "exactly one"),
        ({"instances": [ROW], "signature_name": None}, "must be a string, but is null"),
        ({"instances": []}, "at least one row"),
        ({"instances": ROW}, "must be a list"),
        ({"instances": ["bare"]}, "Row 0 must be an object"),
        ({"instances": [ROW, {"text": ""}]}, 'Row 1 lacks the keys ["title"'),
        ({"instances": [ROW | {"more": 1}]}, 'Row 0 has the unknown keys ["more"]'),
        ({"instances": [ROW, ROW | {"text": ["a"]}]}, 'Row 1, key "text": ["a"] is not a string'),
        ({"instances": [ROW | {"order_value": "9" * 999}]}, f'"{"9" * 255}... is not a number'),
        ({"inputs": ["bare"]}, "must be an object"),
        ({"inputs": {"text": [""]}}, '"title" must be a list with a value per row, but is missing'),
        ({"inputs": ROW}, "must be a list"),
        ({"inputs": COLUMNS | {"text": ["a", "b"]}}, "differ in length"),
        ({"inputs": COLUMNS | {"order_value": [[1, [2]]]}}, "is not a number"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_bodies(client, body, message):
    body = body if isinstance(body, str) else json.dumps(body)
    assert message in client.send("POST", PREDICT, body).error()


def test_one_input_may_be_bare():
    for content in ('["a", {"b64": "Yg=="}]', '["a", {"b64": "Yg"}]'):
        assert tensor(f'{{"instances": {content}}}') == ["a", b"b"]
        assert tensor(f'{{"inputs": {content}}}') == ["a", b"b"]
    assert tensor('{"instances": [{"b64": "Yg=="}, "a"]}') == [b"b", "a"]
    assert tensor('{"instances": [{"x": "a"}, {"x": {"b64": ""}}]}') == ["a", b""]
    for mixed in ('["a", {"x": "b"}]', '[{"x": "a"}, "b"]', '[{"x": "a"}, {"b64": "Yg=="}]'):
        with pytest.raises(Refusal, match="Row 1"):
            tensor(f'{{"instances": {mixed}}}')


def test_numbers_are_rounded_to_float32():
    found = tensor('{"inputs": [16777217, 0.1, 1e39, Infinity, -Infinity, NaN]}', NUMBER)
    assert found[:5] == [16777216, 0.10000000149011612, math.inf, math.inf, -math.inf]
    assert math.isnan(found[5])


@pytest.mark.parametrize(
    ("inputs", "values"),
    [
        (NUMBER, ['"1.5"', '"NaN"', "true", "null", '{"b64": "Yg=="}', "1" * 400]),
        (TEXT, ["1", "false", "null", '{"b64": "*"}', '{"b64": 1}', '{"b64": "Yg==", "a": 1}']),
    ],
)
def test_values_of_the_wrong_type(inputs, values):
    for value in values:
        with pytest.raises(Refusal, match='Row 0, key "x"'):
            tensor(f'{{"instances": [{{"x": {value}}}]}}', inputs)


KEYS = st.sampled_from(["x", "b64", "inputs", "instances", "signature_name"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=6,
)


@given(st.sampled_from(["inputs", "instances"]), JSON)
def test_any_json_is_read_or_refused(key, content):
    for inputs, kinds in ((TEXT, {str, bytes}), (NUMBER, {float})):
        with suppress(Refusal):
            assert set(map(type, tensor(json.dumps({key: content}), inputs))) <= kinds


@given(st.lists(st.floats(width=32), min_size=1, max_size=4))
def test_any_output_is_passed_on_and_floats_read_back(numbers):
    values = np.array(numbers, np.float32)
    outputs = {"value": values, "accepted": values > 0, "pair": np.stack([values, values]).T}
    rows = json.loads(protocol.answer(outputs, by_row=True))["predictions"]
    assert {(type(row["value"]), type(row["accepted"])) for row in rows} == {(float, bool)}
    for name, expected in outputs.items():
        np.testing.assert_array_equal(np.array([r[name] for r in rows], expected.dtype), expected)


def test_floats_are_short():
    values = {"x": np.array([0.1, 2], np.float32)}
    assert protocol.answer(values, by_row=False) == b'{"outputs":[0.1,2.0]}'


def test_gzip(client):
    headers, packed = (
        {"Content-Encoding": "gzip", "Accept-Encoding": "gzip"},
        gzip.compress(BODY.encode()),
    )
    assert (
        client.send("POST", PREDICT, packed, headers).json == client.predict(instances=[ROW]).json
    )
    for broken in (packed[:-4], BODY):
        assert "not valid gzip" in client.send("POST", PREDICT, broken, headers).error()


def test_metrics(tmp_path):
    released("ngram", tmp_path / "model")
    with running(tmp_path / "model", 'a"b') as client:
        path = "/v1/models/a%22b"
        client.predict(path, instances=[ROW]), client.get(path), client.predict(path)
        client.get(MODEL)
        reply = client.get("/monitoring/prometheus/metrics")
    assert reply.headers["content-type"].startswith("text/plain")
    lines = reply.body.decode().replace(":tensorflow:serving:", "").splitlines()
    labels = r'model_name="a\"b",API="predict",entrypoint="REST"'
    assert {
        "# TYPE request_count counter",
        r'request_count{model_name="a\"b",status="OK"} 2',
        r'request_count{model_name="a\"b",status="INVALID_ARGUMENT"} 1',
        'request_count{model_name="",status="NOT_FOUND"} 1',
        "# TYPE request_latency histogram",
        f'request_latency_bucket{{{labels},le="18"}} 0',
        f'request_latency_bucket{{{labels},le="+Inf"}} 1',
        r'runtime_latency_count{model_name="a\"b",API="Predict",runtime="TF1"} 1',
    } <= set(lines)
    assert sum(line.startswith("runtime_latency_bucket") for line in lines) == 34


def test_the_kits_clients_work_as_they_are(served, tmp_path):
    client, expected = served

    def run(script, rows, *flags):
        (tmp_path / "rows.json").write_text(json.dumps({"instances": rows}))
        command = [sys.executable, Path(__file__).parents[2] / "export" / script, "rows.json"]
        printed = subprocess.check_output(
            [*command, "--address", client.address, *flags], cwd=tmp_path
        )
        return [json.loads(line) for line in printed.splitlines()]

    answers = run("rest_client.py", expected["rows"][1:2] * 130, "--version", "7")
    assert [answer["label"] for answer in answers] == expected["labels"][1:2] * 130
    confidence = np.max(expected["probabilities"], axis=1)
    routed = run("triage.py", expected["rows"], "--threshold", str(np.median(confidence)))
    assert [row["route"] == "accepted" for row in routed] == list(
        confidence > np.median(confidence)
    )
    routed = run("triage.py", [ROW, ROW | {"order_value": "ask"}, ROW], "--threshold", "0")
    assert [row["route"] for row in routed] == ["accepted", "person", "accepted"]
    assert "order_value" in routed[1]["error"]
