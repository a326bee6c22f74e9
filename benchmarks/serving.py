"""`keras-sam serve` against a plain FastAPI handler, and under a mixed load.

    python -m benchmarks.serving DATA [--task banking77|clothing] [--models DIR]

It trains one model with the sentence encoder and one without, on a sample, and starts every server
itself, on the loopback address. `--models` keeps the models for the next run.
"""

import argparse
import asyncio
import itertools
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks.processes import run_module

TASKS = {
    "banking77": ("suite/banking77.parquet", "label", ["text"], []),
    "clothing": ("clothing.parquet", "rating", ["title", "text"], ["age"]),
}
MODELS = {
    "with the encoder": ["--encoder", "auto", "--effort", "quick"],
    "without": ["--encoder", "none", "--epochs", "1"],
}
TRAINING_ROWS, CLIENTS, ROUNDS, LOAD = 600, 32, 3, 10_000
BAD = [b"{", b'{"instances": [{"nothing": 1}]}', b'{"signature_name": "?"}', b" " * 8_000_001]


class Server(NamedTuple):
    port: int
    process: psutil.Process

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


def plain_server(folder: str, port: str) -> None:
    """What a user would write: the same model, called once for each request."""
    import uvicorn
    from fastapi import FastAPI

    from keras_sam.cli.startup import open_model
    from keras_sam.serving.signatures import signatures

    run, app = signatures(open_model(Path(folder)))["serving_default"].run, FastAPI()

    @app.post("/v1/models/m:predict")
    def predict(body: dict[str, Any]) -> dict[str, Any]:
        (row,) = body["instances"]
        outputs = run({name: np.array([value], object) for name, value in row.items()})
        return {"predictions": [{name: each.tolist()[0] for name, each in outputs.items()}]}

    uvicorn.run(app, port=int(port), log_level="warning", access_log=False, timeout_keep_alive=75)


@contextmanager
def started(folder: Path, plain: bool = False) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = "import sys; from benchmarks.serving import plain_server as s; s(*sys.argv[1:])"
    ours = ["-m", "keras_sam", "serve", folder, "--name", "m", "--port"]
    command = [sys.executable, *(["-c", program, folder] if plain else ours), str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                if process.poll() is not None:
                    raise SystemExit(f"Failed: {command}")
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            yield Server(port, psutil.Process(process.pid))
        finally:
            process.terminate()


def send(
    server: Server, bodies: Iterator[bytes], clients: int, seen: Callable[[bytes, int, float], None]
) -> None:
    """Each client sends its next body when it has the answer. Bare streams keep clients cheap."""

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for body in bodies:
            began = time.perf_counter()
            writer.write(
                b"POST /v1/models/m:predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: "
                b"application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            seen(body, int(head.split()[1]), time.perf_counter() - began)
        writer.close()

    async def everyone() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 900)

    asyncio.run(everyone())


def timed(server: Server, bodies: list[bytes], clients: int, seconds: float) -> dict[str, float]:
    latencies: list[float] = []

    def seen(_: bytes, status: int, latency: float) -> None:
        if status != 200:
            raise SystemExit(f"A good request got the status {status}.")
        latencies.append(latency)

    began, cpu = time.perf_counter(), server.cpu_seconds()
    in_time = itertools.takewhile(
        lambda _: time.perf_counter() < began + seconds, itertools.cycle(bodies)
    )
    send(server, in_time, clients, seen)
    return {
        "rate": len(latencies) / (time.perf_counter() - began),
        "median": 1000 * statistics.median(latencies),
        "cpu": 1000 * (server.cpu_seconds() - cpu) / len(latencies),
    }


def compare(folder: Path, bodies: list[bytes], seconds: float) -> None:
    """The two take turns, and each figure is the median of the rounds."""
    with started(folder) as ours, started(folder, plain=True) as plain:
        rounds = [
            {"server": name, "clients": clients} | timed(server, bodies, clients, seconds * share)
            for share in [0.25] + [1] * ROUNDS
            for clients in (1, CLIENTS)
            for name, server in (("ours", ours), ("plain", plain))
        ]
    table = pd.DataFrame(rounds[4:]).groupby(["clients", "server"]).median()
    rate, cpu = table.loc[CLIENTS, "rate"], table.loc[CLIENTS, "cpu"]
    median = table.loc[1, "median"]
    print(
        f"  {CLIENTS} clients: {rate.ours:,.0f} requests a second against {rate.plain:,.0f}, "
        f"{rate.ours / rate.plain:.2f} times (the aim is 2). Server CPU for each: {cpu.ours:.2f} "
        f"ms against {cpu.plain:.2f}\n"
        f"  1 client: median {median.ours:.2f} ms against {median.plain:.2f}, "
        f"{median.ours - median.plain:+.2f} ms (the aim is at most +2)",
        flush=True,
    )


def endure(model: Path, bodies: list[bytes], root: Path) -> None:
    """Every tenth request is bad. A new version comes at 30%, and a damaged one at 60%."""
    for number in "123":
        shutil.copytree(model, root / f".{number}")
    (root / ".3/model.keras").write_bytes(b"damaged")
    (root / ".1").rename(root / "1")
    statuses, megabytes = Counter[tuple[str, int]](), []

    def seen(body: bytes, status: int, _: float) -> None:
        statuses["bad" if body in BAD else "good", status] += 1
        if (done := statuses.total()) % (LOAD // 10) == 0:
            megabytes.append(round(server.process.memory_info().rss / 1e6))
        if number := {LOAD * 3 // 10: "2", LOAD * 6 // 10: "3"}.get(done):
            (root / f".{number}").rename(root / number)

    good, bad = itertools.cycle(bodies), itertools.cycle(BAD[:-1] * 10 + BAD[-1:])
    with started(root) as server:
        send(server, (next(good if n % 10 else bad) for n in range(LOAD)), CLIENTS, seen)
        with urllib.request.urlopen(f"http://127.0.0.1:{server.port}/v1/models/m") as reply:
            listed = json.load(reply)["model_version_status"]
    print(f"  {LOAD:,} requests, by kind and status: {dict(statuses)}")
    print(f"  Versions: {[(v['version'], v['state'], v['status']['error_code']) for v in listed]}")
    print(f"  MB after each tenth: {megabytes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--task", choices=TASKS, default="banking77")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    flags = parser.parse_args()
    file, label, text, numeric = TASKS[flags.task]
    frame = pd.read_parquet(flags.data / file).sample(frac=1, random_state=0)
    frame = frame.fillna(dict.fromkeys(text, ""))
    rows = frame[frame["split"] == "test"][text + numeric].to_dict("records")
    bodies = [json.dumps({"instances": [row]}).encode() for row in rows]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        frame[frame["split"] == "train"][:TRAINING_ROWS].to_parquet(scratch / "rows.parquet")
        for title, options in MODELS.items():
            folder = (flags.models or scratch) / f"{flags.task}-{options[1]}"
            if not folder.exists():
                roles = ["--text", ",".join(text), "--label", label]
                roles += [f"--numeric={column}" for column in numeric]
                train = ["train", scratch / "rows.parquet", *roles, *options, "--out", folder]
                run_module("keras_sam", *train)
            print(f"{flags.task}, {title}:", flush=True)
            compare(folder, bodies, flags.seconds)
        endure(folder, bodies, scratch / "versions")


if __name__ == "__main__":
    main()
