"""Batches, limits, faults and the end of the process."""

import asyncio
import gzip
import json
import signal
import socket
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from keras_sam.cli import main
from keras_sam.serving import limits
from keras_sam.serving.batching import Lane
from keras_sam.serving.protocol import Refusal, inflated
from tests.serving.helpers import MODEL, ROW, eventually, released, started

PREDICT = f"{MODEL}:predict"


@pytest.fixture
def held(client, monkeypatch):
    """`serving_default` starts, and then waits for the test's leave."""
    signatures, running, leave = (
        client.versions.current.signatures,
        *(threading.Event() for _ in "ab"),
    )
    real = signatures["serving_default"]

    def run(tensors):
        running.set()
        assert leave.wait(120)
        return real.run(tensors)

    monkeypatch.setitem(signatures, "serving_default", real._replace(run=run))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.predict, instances=[ROW])
        assert running.wait(120)
        yield
        leave.set()
        assert first.result().status == 200


def through_a_lane(jobs, rows=4, joins=True, gone=False):
    """Each job's result, and the numbers in each run. A job is a sign and its numbers."""
    runs = []

    def work_for(sign):
        def work(tensors):
            runs.append(tensors["x"].tolist())
            return {"y": np.array([sign * 60 // x for x in runs[-1]])}

        return work

    async def is_gone():
        return gone

    async def together():
        lane, works = Lane(rows, joins, lambda _: None), {sign: work_for(sign) for sign in (1, -1)}
        calls = (lane.run(works[sign], {"x": np.array(x)}, is_gone) for sign, x in jobs)
        return await asyncio.gather(*calls, return_exceptions=True)

    results = asyncio.run(together())
    return [type(r) if isinstance(r, Exception) else r["y"].tolist() for r in results], runs


def test_waiting_requests_share_a_run_with_their_like():
    jobs = [(1, [1]), (-1, [2]), (1, [3, 4]), (1, [5, 6]), (1, [10]), (-1, [12])]
    results, runs = through_a_lane(jobs)
    assert results == [[60], [-30], [20, 15], [12, 10], [6], [-5]]
    assert runs == [[1, 3, 4, 10], [2, 12], [5, 6]]
    assert through_a_lane(jobs, joins=False) == (results, [x for _, x in jobs])


def test_a_fault_fails_only_its_own_request():
    assert through_a_lane([(1, [1]), (1, [0]), (1, [2])])[0] == [[60], ZeroDivisionError, [30]]


def test_a_large_request_takes_turns_while_its_client_is_there():
    jobs = [(1, [1, 2, 3, 4, 5]), (1, [6])]
    results, runs = through_a_lane(jobs, rows=2)
    assert (results, runs) == ([[60, 30, 20, 15, 12], [10]], [[1, 2], [6], [3, 4], [5]])
    assert through_a_lane(jobs, rows=2, gone=True) == ([Refusal, [10]], [[1, 2], [6]])


def test_a_busy_model_leaves_health_and_explanations_free(client, held):
    assert client.get("/health").status == 200
    assert client.predict(instances=[ROW], signature_name="explain").status == 200


@pytest.mark.parametrize(
    ("limit", "value", "status", "message"),
    [
        ("OPEN_REQUESTS", 1, 429, "limit of 1 open requests"),
        ("OPEN_BYTES", 200, 429, "limit of 200 bytes"),
        ("SECONDS", 0.2, 504, "waited"),
    ],
)
def test_a_full_server_refuses(client, held, monkeypatch, limit, value, status, message):
    monkeypatch.setattr(limits, limit, value)
    assert message in client.predict(instances=[ROW]).error(status)


def test_a_body_that_stalls_or_breaks_off_gives_its_place_back(client, monkeypatch):
    def begin(connection):
        connection.request("POST", PREDICT, "{", {"Content-Length": "100"})

    monkeypatch.setattr(limits, "OPEN_REQUESTS", 1)
    with client.connect() as connection:
        begin(connection)
    eventually(lambda: client.metric('request_count{model_name="reviews",status="CANCELLED"'))
    with client.connect() as connection, monkeypatch.context() as patch:
        patch.setattr(limits, "SECONDS", 0.01)
        begin(connection)
        assert connection.getresponse().status == 408
    assert client.predict(instances=[ROW]).status == 200


def test_sizes_at_and_past_the_limits(client):
    assert len(client.predict(instances=[ROW] * 1024).json["predictions"]) == 1024
    assert "limit is 1,024" in client.predict(instances=[ROW] * 1025).error()
    assert (
        "limit is 1,024" in client.predict(inputs={n: [v] * 1025 for n, v in ROW.items()}).error()
    )
    full = json.dumps({"instances": [ROW]}).encode().ljust(8_000_000)
    packed = {"Content-Encoding": "gzip"}
    assert client.send("POST", PREDICT, full).status == 200
    assert client.send("POST", PREDICT, gzip.compress(full, 1), packed).status == 200
    assert (
        "After gzip" in client.send("POST", PREDICT, gzip.compress(full + b" ", 1), packed).error()
    )
    assert "8,000,000 bytes" in client.send("POST", PREDICT, iter([full, b" "])).error(413)
    # This one is refused before any of it is sent.
    assert "8,000,000" in client.send("POST", PREDICT, None, {"Content-Length": 10**12}).error(413)


def test_gzip_is_inflated_only_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 100_000)
    packed = gzip.compress(bytes(20_000_000), 1)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="After gzip"):
            inflated(packed)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_failure_is_logged_without_the_users_text(client, monkeypatch, capfd):
    signatures = client.versions.current.signatures
    failing = signatures["embed"]._replace(run=lambda tensors: float(tensors["text"][0]))
    monkeypatch.setitem(signatures, "embed", failing)
    assert "ValueError" in client.predict(instances=[ROW], signature_name="embed").error(500)
    client.predict(instances=[ROW | {"order_value": "charged"}]).error()
    log = "".join(capfd.readouterr())
    assert "ValueError" in log
    assert "charged" not in log


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_the_command_follows_versions_and_finishes_its_work_on_sigterm(tmp_path):
    released("auto", tmp_path / "reviews/1")
    command = [sys.executable, "-m", "keras_sam", "serve", tmp_path / "reviews"]
    with started(command) as (process, client, greeting), client.connect() as connection:
        assert "no authentication" in greeting
        released("ngram", tmp_path / "reviews/2")
        assert "Version 2 now answers" in process.stderr.readline()
        body = json.dumps({"instances": [ROW]}).encode()
        connection.request("POST", PREDICT, body[:9], {"Content-Length": len(body)})
        assert client.get("/health").json["version"] == "2"
        process.send_signal(signal.SIGTERM)

        def refuses():
            with socket.socket() as probe:
                return probe.connect_ex((connection.host, connection.port))

        eventually(refuses)
        connection.send(body[9:])
        assert "selected" in json.load(connection.getresponse())["predictions"][0]
        assert (process.wait(120), process.stderr.read()) == (0, "")


def test_mistakes_at_the_start(tmp_path, capsys):
    def refusal(path, port=0):
        with pytest.raises(SystemExit, match="2"):
            main(["serve", str(path), "--port", str(port)])
        return capsys.readouterr().err

    assert "neither a model folder" in refusal(tmp_path / "absent")
    (tmp_path / "1").mkdir()
    (tmp_path / "1/saved_model.pb").touch()
    assert "not an export" in refusal(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal(tmp_path, taken.getsockname()[1])
