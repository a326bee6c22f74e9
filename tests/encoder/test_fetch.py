import hashlib
import json
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download
from numpy.testing import assert_allclose

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder import fetch
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.fetch import EncoderUnavailable
from keras_sam.layers import Preprocessor, PretrainedEncoder
from keras_sam.progress import verbosity
from tests.tiny_encoders import ENGLISH, change, write_encoder

OLD, NEW, PINNED = "1" * 40, "2" * 40, fetch.REVISIONS[ENGLISH]


@pytest.fixture
def hub_at(monkeypatch, tmp_path):
    """An empty cache, and the hub at a loopback port."""

    def point(port, offline=False):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)

    return point


@pytest.fixture
def hub(tmp_path, hub_at):
    """Serves each commit from a folder of that name, and notes each request."""
    served = tmp_path / "served"
    for commit in (OLD, PINNED):
        write_encoder(served / commit)

    class Handler(SimpleHTTPRequestHandler):
        def do_HEAD(self):
            parts = self.path.partition("?")[0].split("/")
            commit = next((part for part in parts if len(part) == 40), server.main)
            path = served.joinpath(commit, *parts[5:])
            if "tree" in parts:
                files = [each for each in (served / commit).rglob("*") if each.is_file()]
                names = [each.relative_to(served / commit).as_posix() for each in files]
                listed = [{"type": "file", "path": name, "size": 1, "oid": name} for name in names]
                content = json.dumps(listed).encode()
            elif "api" in parts:
                content = json.dumps({"id": "some/encoder", "sha": commit}).encode()
            else:
                content = path.read_bytes() if path.exists() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            server.requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.folder, server.main = [], served, OLD
        hub_at(server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_default_is_downloaded_once_at_its_pinned_revision(hub, capsys):
    checkpoint = Checkpoint(ENGLISH)
    assert (checkpoint.label, checkpoint.revision) == (ENGLISH, PINNED)
    assert not any("safetensors" in path for path in hub.requests)
    weights = checkpoint.download()
    assert weights.read_bytes() == (hub.folder / PINNED / weights.name).read_bytes()
    assert f"Downloading the encoder {ENGLISH}" in capsys.readouterr().err
    hub.requests.clear()
    assert Checkpoint(f"hf://{ENGLISH}").download() == weights
    assert (hub.requests, capsys.readouterr().err) == ([], "")

    weights.unlink()  # As after a download that was cut short.
    with verbosity(False):
        assert Checkpoint(ENGLISH).download().is_file()
    assert capsys.readouterr().err == ""


def test_a_new_commit_during_a_download_mixes_no_files(hub):
    (write_encoder(hub.folder / NEW) / "model.safetensors").write_bytes(b"newer")
    earlier, hub.main = Checkpoint("some/encoder"), NEW
    assert earlier.revision == OLD
    assert earlier.download().read_bytes() != b"newer"
    assert Checkpoint("some/encoder").download() == earlier.download()
    assert Checkpoint(f"some/encoder@{NEW}").download().read_bytes() == b"newer"


@pytest.mark.parametrize("offline", [False, True])
def test_a_cache_that_transformers_filled_is_completed_or_used(offline, hub, hub_at):
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        hf_hub_download("some/encoder", file)
    hub_at(hub.server_port, offline)
    checkpoint = Checkpoint("some/encoder")
    assert checkpoint.download().is_file()
    assert checkpoint.architecture()["unit_length"] == (not offline)


def test_an_encoder_that_we_cannot_run_is_refused_before_its_weights_come(hub):
    change(hub.folder / OLD / "config.json", {"is_decoder": True})
    with pytest.raises(KerasSamError, match="is_decoder"):
        PretrainedEncoder.from_preset("some/encoder")
    assert not any("safetensors" in path for path in hub.requests)
    (hub.folder / PINNED / "model.safetensors").unlink()
    with pytest.raises(KerasSamError, match=r"has no model\.safetensors"):
        PretrainedEncoder.from_preset(ENGLISH)


def test_offline_mode_asks_nothing_of_the_network(hub, hub_at):
    hub_at(hub.server_port, offline=True)
    with pytest.raises(EncoderUnavailable, match="HF_HUB_OFFLINE is set"):
        Checkpoint(ENGLISH)
    assert hub.requests == []


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_without_an_answer_it_gives_up_after_one_try(listens, hub_at, monkeypatch):
    monkeypatch.setattr(fetch, "_SECONDS_TO_ANSWER", 0.1)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("It waited to try again."))
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        hub_at(port.getsockname()[1])
        with pytest.raises(EncoderUnavailable, match="cannot be downloaded"):
            Checkpoint(ENGLISH)


TEXTS = [
    "How do I top up my card? It didn't work yesterday!",
    "Das Essen war großartig, aber der Service zu langsam.",
    "送餐太慢了，饭都凉了。",
    "The soup was cold. " * 90,
]
# The start of each text's vector, as sentence-transformers 6.3 gives it.
EMBEDDINGS = {
    fetch.MINILM: [
        [-0.0245, -0.0251, -0.0223, 0.0539],
        [-0.1090, 0.0720, 0.0210, -0.0976],
        [0.0490, 0.1399, 0.0594, 0.0393],
        [-0.0112, -0.0245, 0.0896, 0.0204],
    ],
    fetch.E5_SMALL: [  # with "query: " before each of the first three
        [-0.0485, 0.0780, 0.0477, -0.0132],
        [-0.0833, 0.0597, 0.0069, 0.0003],
        [-0.0373, 0.0422, 0.0777, -0.0219],
    ],
    fetch.MULTILINGUAL: [
        [-0.0188, 0.2370, -0.0632, 0.0409],
        [-0.0164, -0.0535, 0.1423, 0.0834],
        [-0.0982, 0.1240, 0.1885, 0.5393],
        [0.0499, 0.3415, 0.2558, 0.3815],
    ],
}


@pytest.mark.parametrize(
    "name", [fetch.MINILM, *(pytest.param(n, marks=pytest.mark.full) for n in list(EMBEDDINGS)[1:])]
)
def test_the_real_encoder_embeds_as_sentence_transformers_does(name, real_hub):
    """Downloads 90 MB, and in the full run 610 MB more."""
    preprocessor = Preprocessor("text", encoder=name)
    preprocessor.adapt(TEXTS)
    ids = preprocessor.encode({"text": TEXTS}).inputs(np.arange(len(TEXTS)))["encoder_ids"]
    layer = PretrainedEncoder.from_preset(name, vectors="document")
    vectors = layer(ids).numpy()
    assert_allclose(vectors[: len(EMBEDDINGS[name]), :4], EMBEDDINGS[name], atol=1e-4)
    assert_allclose(layer.to_numpy()(ids), vectors, atol=1e-5)
