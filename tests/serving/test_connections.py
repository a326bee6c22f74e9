"""What is refused before it reaches a route: long or slow headers, and foreign names."""

import socket
from contextlib import suppress

import pytest

from keras_sam.serving import limits
from tests.serving.helpers import MODEL

START = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nX: "


def exchange(client, *pieces):
    """All that the server says before it closes the connection."""
    host, port = client.address.split(":")
    with socket.create_connection((host, int(port)), timeout=120) as connection:
        said = b""
        with suppress(ConnectionError):
            for piece in pieces:
                connection.sendall(piece)
        with suppress(ConnectionError):
            while more := connection.recv(4096):
                said += more
        return said


def test_headers_at_and_past_the_limit(client):
    def status(size):
        return exchange(client, START.ljust(size - 4, b"x") + b"\r\n\r\n")[9:12]

    assert [status(65_536), status(65_537)] == [b"200", b"431"]
    assert status(20_000_000) in (b"431", b"")  # A reset may overtake the answer.


def test_a_long_trailer_is_refused_too(client):
    head = f"POST {MODEL}:predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    assert exchange(client, head, b"1\r\n{\r\n0\r\nX: ", b"x" * 200_000)[9:12] in (b"431", b"")


def test_half_a_header_and_silence_are_timed_out(client, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.3)
    assert exchange(client, START).startswith(b"HTTP/1.1 408")
    assert exchange(client) == b""
    with client.connect() as connection:
        connection.request("GET", "/health")
        connection.getresponse().read()
        connection.send(START)
        assert connection.sock.recv(4096).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("path", ["/", MODEL, "/metrics"])
@pytest.mark.parametrize(
    "header",
    [
        "Host: pages.test:8501",
        "Host: localhost.pages.test",
        "Host: 127.0.0.1.pages.test",
        "Host: [",
        "Origin: https://pages.test",
        "Origin: null",
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, path, header):
    assert "--allow-host" in client.send("GET", path, headers=[header.split(": ")]).error(403)


@pytest.mark.parametrize("host", ["LocalHost", "app.localhost:80", "127.0.0.1:8501", "[::1]:8501"])
def test_this_machines_own_names_are_served(client, host):
    assert client.send("GET", "/", headers={"Host": host, "Origin": f"http://{host}"}).status == 200
