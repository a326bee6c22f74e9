"""Real servers on the loopback address, and a small client."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from keras_sam.files import atomic_folder
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder, write_folder
from keras_sam.serving.server import make_server
from keras_sam.serving.versions import Versions

MODEL = "/v1/models/reviews"
ROW = {"title": "Help", "text": "I was charged twice.", "order_value": 30.5, "channel": "web"}
ROW |= {"days_since_order": 3, "customer_age": 40}


def released(name, folder):
    """Put a released model there, and return the rows and answers that were saved with it."""
    unpacked = folder.with_name(f"unpacked-{folder.name}")
    shutil.unpack_archive(Path(__file__).parents[1] / f"models/released/1-{name}.zip", unpacked)
    (unpacked / "model").rename(folder)
    return json.loads((unpacked / "expected.json").read_text("utf-8"))


def variant(folder, source, prefix=None, accepts_from=None, renamed=()):
    """`source` with other class names, a threshold or other columns, as --overwrite writes it."""
    predictor = read_folder(source)
    if prefix:
        predictor.task = replace(predictor.task, names=tuple(prefix + n for n in "123"))
    predictor.extras.pop("threshold", None)
    if accepts_from:
        policy = {"confidence": [accepts_from] * 3, "novelty": None, "figures": {}}
        predictor.extras["threshold"] = policy
    for old, new in dict(renamed).items():
        config = predictor.preprocessor_config()
        config["text"] = [new if name == old else name for name in config["text"]]
    with atomic_folder(folder, overwrite=True, own=manifest.own_files) as draft:
        write_folder(predictor, draft)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.headers["content-type"] == "application/json"
        return json.loads(self.body)

    def error(self, status=400):
        assert (self.status, list(self.json)) == (status, ["error"])
        return self.json["error"]


class Client(NamedTuple):
    address: str
    versions: Versions | None = None

    def connect(self):
        return closing(http.client.HTTPConnection(self.address, timeout=120))

    def send(self, method, path, body=None, headers=()):
        with self.connect() as connection:
            connection.request(method, path, body, dict(headers))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path):
        return self.send("GET", path)

    def predict(self, path=MODEL, **content):
        return self.send("POST", f"{path}:predict", json.dumps(content))

    def metric(self, name):
        lines = self.get("/metrics").body.decode().splitlines()
        found = (line for line in lines if line.startswith(f":tensorflow:serving:{name}"))
        return sum(int(line.split()[-1]) for line in found)


@contextmanager
def running(path, name="reviews"):
    """In a thread of this process. New versions load when the test calls `versions.refresh`."""
    versions = Versions(path, name)
    server = make_server(versions)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Client(f"127.0.0.1:{listener.getsockname()[1]}", versions)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def started(command, **options):
    """The command's process, a client of it, and the lines with which it greeted."""
    command = [*command, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            greeting = "".join(process.stderr.readline() for _ in range(3))
            address = re.search(r"http://(127\.0\.0\.1:\d+)/", greeting)
            assert address, greeting
            yield process, Client(address[1]), greeting
        finally:
            process.kill()
