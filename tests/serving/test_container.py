import json
import os
import re
import shlex
import socket
import subprocess
import sys
import venv
from pathlib import Path

import keras
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam import KerasSamError
from keras_sam.cli import main
from keras_sam.export import container
from keras_sam.runtime.folder import read_folder
from tests.export.helpers import small_model
from tests.samples import tickets
from tests.serving.helpers import released, running, started

ALONE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("container")
    expected = released("auto", root / "2")
    main(
        [
            "export",
            str(root / "2"),
            "--name=reviews",
            "--format",
            "container",
            "--out",
            str(root / "out"),
        ]
    )
    return root / "out", expected


def python_lines(folder, python):
    readme = (folder / "README.md").read_text("utf-8")
    return [[python, *shlex.split(line)] for line in re.findall(r"^    python (.*)", readme, re.M)]


def assert_it_serves(command, folder, expected):
    with started(command, cwd=folder, env=ALONE) as (_, client, _):
        path = re.search(r"8501(/v1/\S+)", (folder / "README.md").read_text("utf-8"))[1]
        assert client.send("POST", path, (folder / "request.json").read_bytes()).status == 200
        (answer,) = client.predict(instances=expected["rows"][1:2]).json["predictions"]
        assert_allclose(answer["probabilities"], expected["probabilities"][1], atol=1e-5)
        assert b"Predicted" in client.send("POST", "/", "text=Refund+it").body


def test_the_dockerfiles_command_serves_from_the_folder(exported):
    folder, expected = exported
    dockerfile = (folder / "Dockerfile").read_text()
    *command, flag, host = json.loads(re.search("^CMD (.*)", dockerfile, re.M)[1])
    assert ([command], flag, host) == (python_lines(folder, "python")[1:], "--host", "0.0.0.0")
    assert all(
        (folder / name).exists() for name in re.findall(r"^COPY.* (\S+) \S+$", dockerfile, re.M)
    )
    pins = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    assert {"numpy", "uvicorn", "anyio"} <= set(pins)
    assert not {"tensorflow", "keras", "scikit-learn", "gensim"} & set(pins)
    assert_it_serves([sys.executable, *command[1:]], folder, expected)


def test_the_health_check_ignores_a_proxy(exported):
    dockerfile = (exported[0] / "Dockerfile").read_text()
    _, flag, code = json.loads(re.search("^HEALTHCHECK CMD (.*)", dockerfile, re.M)[1])

    def fails(address):
        command = [sys.executable, flag, code.replace("127.0.0.1:8501", address)]
        proxied = ALONE | {"http_proxy": f"http://{deaf}", "no_proxy": "", "NO_PROXY": ""}
        return bool(subprocess.run(command, env=proxied, capture_output=True).returncode)

    with socket.socket() as unheard, running(exported[0] / "model") as client:
        unheard.bind(("127.0.0.1", 0))
        deaf = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert (fails(client.address), fails(deaf)) == (False, True)


def test_the_code_comes_with_its_licence(exported):
    ours = Path(__file__).parents[2] / "LICENSE"
    assert (exported[0] / "LICENSE").read_text() == ours.read_text()
    assert "COPY LICENSE" in (exported[0] / "Dockerfile").read_text()


@pytest.mark.full
def test_its_own_commands_work_in_a_fresh_environment(exported, tmp_path):
    folder, expected = exported
    venv.create(tmp_path, with_pip=True)
    python = str(tmp_path / ("Scripts" if os.name == "nt" else "bin") / "python")
    install, start = python_lines(folder, python)
    subprocess.run([*install, "--quiet", "--no-compile"], cwd=folder, env=ALONE, check=True)
    assert subprocess.run([python, "-c", "import tensorflow"], env=ALONE).returncode
    assert_it_serves(start, folder, expected)


def test_an_export_is_replaced_only_by_one_that_runs_on_its_pins(exported, monkeypatch):
    folder, predictor = exported[0], read_folder(exported[0] / "model")
    (folder / "compose.yaml").write_text("mine")
    with monkeypatch.context() as patch, pytest.raises(KerasSamError, match=r"failed.*h5py"):
        patch.setattr(container, "_LIBRARIES", set(container._LIBRARIES) - {"h5py"})
        container.write_container(predictor, folder, "reviews", overwrite=True)
    container.write_container(predictor, folder, "reviews", overwrite=True)
    assert ((folder / "compose.yaml").read_text(), list(folder.rglob("*.kept"))) == ("mine", [])
    with pytest.raises(KerasSamError, match="holds other files"):
        container.write_container(predictor, folder.parent, "reviews", overwrite=True)


def test_a_model_that_needs_keras_is_served_but_has_no_container(tmp_path):
    def build(preprocessor, *_):
        return small_model(preprocessor, last=keras.layers.UnitNormalization())

    frame = tickets(60)
    classifier = keras_sam.DocumentClassifier(model=build, text="text", epochs=1, verbose=False)
    classifier.fit(frame, frame["team"]).save(tmp_path / "model")
    with pytest.raises(KerasSamError, match="--format saved_model"):
        container.write_container(read_folder(tmp_path / "model"), tmp_path / "out", "m", False)
    with running(tmp_path / "model") as client:
        answers = client.predict(inputs=frame["text"].tolist()).json["outputs"]
    assert_allclose(answers["probabilities"], classifier.predict_proba(frame), atol=1e-5)
