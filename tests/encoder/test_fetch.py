import hashlib
import json
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from huggingface_hub import constants
from numpy.testing import assert_allclose

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder import fetch
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.fetch import EncoderUnavailable, fetch_encoder
from keras_sam.layers import Preprocessor, PretrainedEncoder
from keras_sam.progress import verbosity
from tests.tiny_encoders import ENGLISH, write_encoder


@pytest.fixture
def hub_at(monkeypatch, tmp_path):
    """An empty cache, and the hub at a loopback port."""

    def point(port, offline=False):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)

    return point


@pytest.fixture
def hub(tmp_path):
    """Serves one encoder without a `modules.json`, and notes each request."""
    folder = write_encoder(tmp_path / "served")
    (folder / "modules.json").unlink()

    class Handler(SimpleHTTPRequestHandler):
        def do_HEAD(self):
            path = folder / self.path.split("/", 5)[5]
            content = path.read_bytes() if path.exists() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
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

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.folder = [], folder
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_it_is_downloaded_once_and_then_found_without_a_request(hub, hub_at, capsys):
    hub_at(hub.server_port)
    folder = fetch_encoder("some/encoder")
    for name in ("model.safetensors", "tokenizer.json", "1_Pooling/config.json"):
        assert (folder / name).read_bytes() == (hub.folder / name).read_bytes()
    assert "Downloading the encoder some/encoder" in capsys.readouterr().err
    hub.requests.clear()
    assert fetch_encoder("hf://some/encoder") == folder
    assert (hub.requests, capsys.readouterr().err) == ([], "")

    (folder / "model.safetensors").unlink()  # As after a download that was cut short.
    with verbosity(False):
        assert (fetch_encoder("some/encoder") / "model.safetensors").is_file()
    assert capsys.readouterr().err == ""


def test_offline_mode_asks_nothing_of_the_network(hub, hub_at):
    hub_at(hub.server_port, offline=True)
    with pytest.raises(EncoderUnavailable, match="HF_HUB_OFFLINE is set"):
        fetch_encoder(ENGLISH)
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
            fetch_encoder(ENGLISH)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", b"cut short", "cannot be read"),
        ("tokenizer.json", b"{", "cannot be read"),
        ("tokenizer.json", {"model": {"type": "BPE"}}, "neither a WordPiece nor a unigram"),
        ("config.json", {"model_type": "mpnet"}, r"no plain BERT \(mpnet\)"),
        ("config.json", {"vocab_size": 9}, "cannot be read"),
        ("modules.json", b'[{"type": "models.Dense"}]', r"more layers after its pooling \(Dense\)"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pools by neither"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_with_the_reason(file, change, message, tmp_path):
    path = write_encoder(tmp_path) / file
    if change is None:
        path.unlink()
    elif isinstance(change, dict):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    else:
        path.write_bytes(change)
    with pytest.raises(KerasSamError, match=message):
        Checkpoint(tmp_path).subwords()
        PretrainedEncoder.from_preset(tmp_path)


TEXTS = [
    "How do I top up my card? It didn't work yesterday!",
    "Das Essen war großartig, aber der Service zu langsam.",
    "送餐太慢了，饭都凉了。",
    "The soup was cold. " * 90,
]
# The start of each text's vector, as sentence-transformers 6.3 gives it.
EMBEDDINGS = {
    fetch.ENGLISH: [
        [-0.0245, -0.0251, -0.0223, 0.0539],
        [-0.1090, 0.0720, 0.0210, -0.0976],
        [0.0490, 0.1399, 0.0594, 0.0393],
        [-0.0112, -0.0245, 0.0896, 0.0204],
    ],
    fetch.MULTILINGUAL: [
        [-0.0188, 0.2370, -0.0632, 0.0409],
        [-0.0164, -0.0535, 0.1423, 0.0834],
        [-0.0982, 0.1240, 0.1885, 0.5393],
        [0.0499, 0.3415, 0.2558, 0.3815],
    ],
}


@pytest.mark.parametrize(
    "name", [fetch.ENGLISH, pytest.param(fetch.MULTILINGUAL, marks=pytest.mark.full)]
)
def test_the_real_encoder_embeds_as_sentence_transformers_does(name, real_hub):
    """Downloads 90 MB, and in the full run 480 MB more."""
    preprocessor = Preprocessor("text", encoder=name)
    preprocessor.adapt(TEXTS)
    ids = preprocessor.encode({"text": TEXTS}).inputs(np.arange(len(TEXTS)))["encoder_ids"]
    layer = PretrainedEncoder.from_preset(name, vectors="document")
    vectors = layer(ids).numpy()
    assert_allclose(vectors[:, :4], EMBEDDINGS[name], atol=1e-4)
    assert_allclose(layer.to_numpy()(ids), vectors, atol=1e-5)
