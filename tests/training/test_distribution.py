"""Real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.cli import main
from tests.samples import tickets

FRAME = tickets(250)
# Each replica draws its own dropout, so only a run without any can match to rounding.
SETTINGS = ["units=4", "embedding_dim=8", "dropout=0", "word_dropout=0"]
TOLERANCE, ENCODER_TOLERANCE = 1e-4, 1e-3


def arguments(folder, out, model="text_sam_max"):
    """`model` may also be "encoder", for `auto` with only that member."""
    FRAME.drop(columns="tags").to_csv(folder / "rows.csv", index=False)
    network = ["--model", model, *(f"--set={each}" for each in SETTINGS)]
    return [
        *("train", str(folder / "rows.csv"), "--text", "text", "--label", "team"),
        *("--numeric", "order_value", "--epochs", "8", "--batch-size", "16"),
        *(["--members", model] if model == "encoder" else network),
        *("--out", str(folder / out)),
    ]


@pytest.fixture
def start_workers():
    started = []

    def start(flags):
        with socket.socket() as first, socket.socket() as second:
            for each in (first, second):
                each.bind(("127.0.0.1", 0))
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
        for index in (0, 1):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = [sys.executable, "-m", "keras_sam", *flags, "--distribute"]
            environment = os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"}
            started.append(
                subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
            )
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def assert_matches_one_process(folder, model="text_sam_max"):
    main(arguments(folder, "alone", model))
    alone, together = (keras_sam.load(folder / name) for name in ("alone", "together"))
    tolerance = ENCODER_TOLERANCE if model == "encoder" else TOLERANCE
    assert_allclose(together.predict_proba(FRAME), alone.predict_proba(FRAME), atol=tolerance)
    assert sorted(path.name for path in folder.iterdir()) == ["alone", "rows.csv", "together"]


@pytest.mark.full
@pytest.mark.parametrize("model", ["text_sam_max", "encoder"])
def test_two_workers_survive_a_kill_and_match_one_process(tmp_path, start_workers, model):
    flags = arguments(tmp_path, "together", model)
    workers = start_workers(flags)
    assert any(line.startswith("Epoch 2") for line in workers[1].stderr)
    for worker in reversed(workers):
        worker.kill()
        worker.wait()
    assert not (tmp_path / "together").exists()
    for worker in start_workers([*flags, "--resume"]):
        errors = worker.communicate(timeout=600)[1]
        assert worker.returncode == 0, errors
        assert "Resuming" in errors
    assert_matches_one_process(tmp_path, model)


@pytest.mark.full
def test_two_devices_in_one_process_match_one(tmp_path):
    script = (
        "import sys, tensorflow as tf;"
        "cpu = tf.config.list_physical_devices('CPU')[0];"
        "half = tf.config.LogicalDeviceConfiguration();"
        "tf.config.set_logical_device_configuration(cpu, [half, half]);"
        "from keras_sam.training.descent import distribution as d;"
        "d.make_strategy = lambda: tf.distribute.MirroredStrategy(['CPU:0', 'CPU:1']);"
        "from keras_sam.cli import main; main()"
    )
    flags = [*arguments(tmp_path, "together"), "--distribute"]
    subprocess.run([sys.executable, "-c", script, *flags], check=True)
    assert_matches_one_process(tmp_path)


@pytest.mark.full
def test_auto_trains_on_two_workers(tmp_path, start_workers):
    for worker in start_workers(arguments(tmp_path, "together", "auto")):
        errors = worker.communicate(timeout=600)[1]
        assert worker.returncode == 0, errors
    assert keras_sam.load(tmp_path / "together").score(FRAME, FRAME["team"]) > 0.8
