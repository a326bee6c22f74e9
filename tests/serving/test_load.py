"""Batches, limits, faults and the end of the process."""

import asyncio
import gzip
import itertools
import json
import signal
import socket
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from keras_sam.cli import main
from keras_sam.runtime.threads import Abandoned, side_by_side
from keras_sam.serving import limits
from keras_sam.serving.batching import Lane
from keras_sam.serving.protocol import Refusal, inflated
from tests.serving.helpers import MODEL, ROW, eventually, released, running, started, variant

PREDICT = f"{MODEL}:predict"
EXPLAIN = json.dumps({"signature_name": "explain", "instances": [ROW]})


@pytest.fixture
def held(client, monkeypatch):
    """`serving_default` starts, and then waits for the test's leave."""
    signatures = client.versions.current.signatures
    begun, leave = threading.Event(), threading.Event()
    real = signatures["serving_default"]

    def run(tensors):
        begun.set()
        assert leave.wait(120)
        return real.answer(tensors)

    monkeypatch.setitem(signatures, "serving_default", real._replace(answer=run))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.predict, instances=[ROW])
        assert begun.wait(120)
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


def explain_for_ever(client):
    """Makes `explain` endless. The events tell that it has begun, and that it was stopped."""
    begun, stopped = threading.Event(), threading.Event()

    def run(_):
        begun.set()
        try:
            side_by_side(time.sleep, itertools.repeat(0.01, 20_000))
        except Abandoned:
            stopped.set()
            raise

    signatures = client.versions.current.signatures
    signatures["explain"] = signatures["explain"]._replace(answer=run)
    return begun, stopped


@pytest.fixture
def folder(tmp_path):
    released("auto", tmp_path / "model")
    return tmp_path / "model"


def test_an_explanation_stops_when_its_client_leaves_or_its_time_is_up(folder, monkeypatch):
    with running(folder) as client:
        monkeypatch.setattr(limits, "EXPLAINING_SECONDS", 1000)
        begun, stopped = explain_for_ever(client)
        with client.connect() as connection:
            connection.request("POST", PREDICT, EXPLAIN)
            assert begun.wait(120)
        assert stopped.wait(120)
        assert b"Predicted" in client.send("POST", "/", "text=Refund").body

        monkeypatch.setattr(limits, "EXPLAINING_SECONDS", 0.05)
        _, stopped = explain_for_ever(client)
        assert "after 0 of 1 rows" in client.send("POST", PREDICT, EXPLAIN).error(504)
        assert stopped.wait(120)


def test_the_time_limit_counts_all_of_a_requests_rows(client, monkeypatch):
    monkeypatch.setattr(limits, "EXPLAINING_SECONDS", 0.02)
    reply = client.predict(instances=[ROW] * 1024, signature_name="explain")
    assert "of 1,024 rows" in reply.error(504)


def test_a_closing_server_ends_a_stalled_body_and_long_work(folder, monkeypatch):
    assert limits.CLOSING_SECONDS < 10
    monkeypatch.setattr(limits, "CLOSING_SECONDS", 0.05)
    with ExitStack() as connections:
        with running(folder) as client:
            begun, stopped = explain_for_ever(client)
            stalled, long = (connections.enter_context(client.connect()) for _ in range(2))
            stalled.request("POST", PREDICT, "{", {"Content-Length": "100"})
            long.request("POST", PREDICT, EXPLAIN)
            assert begun.wait(120)
        assert [each.getresponse().status for each in (stalled, long)] == [503, 503]
        assert stopped.wait(120)


def test_a_body_that_stalls_or_breaks_off_gives_its_place_back(client, monkeypatch):
    def begin(connection):
        connection.request("POST", PREDICT, "{", {"Content-Length": "100"})

    monkeypatch.setattr(limits, "OPEN_REQUESTS", 1)
    with client.connect() as connection:
        begin(connection)
    eventually(lambda: client.metric('request_count{model_name="reviews",status="CANCELLED"'))
    with client.connect() as connection, monkeypatch.context() as patch:
        connection.request("GET", "/health")
        connection.getresponse().read()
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
    failing = signatures["embed"]._replace(answer=lambda tensors: float(tensors["text"][0]))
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
    command += ["--allow-host", "Models.test"]
    with started(command) as (process, client, greeting), client.connect() as connection:
        assert "no authentication" in greeting
        for host, status in {"models.test": 200, "other.test": 403}.items():
            assert client.send("GET", "/health", headers={"Host": host}).status == status
        variant(tmp_path / "reviews/2", tmp_path / "reviews/1", "new")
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
        assert json.load(connection.getresponse())["predictions"][0]["label"].startswith("new")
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
