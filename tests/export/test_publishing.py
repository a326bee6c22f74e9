"""Version numbers, races, kills and full disks: an export is whole or absent."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from keras_sam import KerasSamError
from keras_sam.export import to_saved_model, to_tflite
from keras_sam.export.versions import new_version
from tests.export.helpers import adapted, own

TEXT = {"text": tf.string}
OUTPUTS = ["label", "confidence", "probabilities", "classes"]
# Each exporter is killed just before the named function would run.
KILLED = """
import os, pkgutil, signal, sys
import keras_sam.export
from tests.export.helpers import adapted, own

exporter, path, module, function = sys.argv[1:]
setattr(pkgutil.resolve_name(module), function, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
model, keywords = own(adapted(text="text"))
getattr(keras_sam.export, exporter)(model, path, overwrite=True, **keywords)
"""


@pytest.fixture(scope="module")
def subject():
    return own(adapted(text="text"))


@pytest.fixture(scope="module")
def earlier(subject, tmp_path_factory):
    root = tmp_path_factory.mktemp("earlier")
    for exporter in (to_saved_model, to_tflite):
        exporter(subject[0], root / exporter.__name__, **subject[1])
    return root


@pytest.fixture
def root(earlier, tmp_path):
    return Path(shutil.copytree(earlier / "to_saved_model", tmp_path / "root"))


def visible(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    named = {file.relative_to(folder): file for file in files}
    return {name: file.read_bytes() for name, file in named.items() if str(name)[0] != "."}


def graph_that_gives(outputs):
    saved = SavedModel()
    signature = saved.meta_graphs.add().signature_def["serving_default"]
    signature.inputs["text"].dtype = tf.string.as_datatype_enum
    for name in outputs:
        signature.outputs[name].name = name
    return saved.SerializeToString()


def publish(
    root, inputs=TEXT, version=None, overwrite=False, meanwhile=lambda: None, outputs=OUTPUTS
):
    with new_version(root, inputs, version, overwrite) as (draft, folder):
        (draft / "mark").touch()
        (draft / "saved_model.pb").write_bytes(graph_that_gives(outputs))
        meanwhile()
    return folder


def test_versions_count_up_from_the_highest_number(root):
    assert [each.name for each in root.iterdir()] == ["1"]
    for name in ("9", "0010", "notes", "²"):
        (root / name).mkdir()
    assert publish(root) == root / "11"


def test_other_inputs_need_an_explicit_version(root):
    for inputs in ({"text": tf.string, "age": tf.float32}, {"text": tf.float32}):
        with pytest.raises(KerasSamError, match=r"differ from those of version 1.*--version 2"):
            publish(root, inputs)
    assert publish(root, {"title": tf.string}, version=2) == root / "2"


def test_a_version_may_add_outputs_but_loses_none_unasked(root):
    assert publish(root, outputs=[*OUTPUTS, "accepted"]) == root / "2"
    with pytest.raises(KerasSamError, match=r"version 2 gives: accepted.*--version 3"):
        publish(root)
    assert publish(root, version=3) == root / "3"


def test_a_version_is_replaced_only_on_request(root):
    with pytest.raises(KerasSamError, match="--overwrite"):
        publish(root, version=1)
    assert (publish(root, version=1, overwrite=True) / "mark").exists()


@pytest.mark.parametrize("version", [-1, 1.5, "2", 2**63])
def test_a_version_is_a_whole_number(root, version):
    with pytest.raises(KerasSamError, match="whole number"):
        publish(root, version=version)


def test_a_path_that_cannot_hold_versions_is_refused(root):
    with pytest.raises(KerasSamError, match="itself holds a model"):
        publish(root / "1")
    with pytest.raises(KerasSamError, match="brackets"):
        publish(root / "a [b]")
    with pytest.raises(KerasSamError, match="is a file"):
        publish(root / "1" / "saved_model.pb")


def test_racing_exports_each_get_a_number(root):
    barrier = Barrier(6, timeout=60)
    with ThreadPoolExecutor(6) as pool:
        folders = list(pool.map(lambda _: publish(root, meanwhile=barrier.wait), range(6)))
    assert sorted(folders) == sorted(root.iterdir())[1:] == [root / str(n) for n in range(2, 8)]


def test_a_rival_with_other_inputs_that_ends_first_wins(earlier, tmp_path):
    def rival():
        shutil.copytree(earlier / "to_saved_model/1", tmp_path / "2")

    with pytest.raises(KerasSamError, match="differ"):
        publish(tmp_path, {"title": tf.string}, meanwhile=rival)
    assert [each.name for each in tmp_path.iterdir()] == ["2"]


@pytest.mark.parametrize("exporter", [to_saved_model, to_tflite])
def test_a_full_disk_leaves_the_earlier_artifact(exporter, subject, earlier, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before, path = visible(earlier), earlier / exporter.__name__
    monkeypatch.setattr(Path, "write_text", no_room)
    with pytest.raises(KerasSamError, match="disk is full"):
        exporter(subject[0], path, overwrite=True, **subject[1])
    assert visible(earlier) == before
    assert not list(earlier.rglob(".*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("exporter", "module", "function"),
    [
        ("to_saved_model", "keras_sam.files", "_publish"),
        *(
            pytest.param(*point, marks=pytest.mark.full)
            for point in [
                ("to_saved_model", "keras_sam.export.saved_model", "holder"),
                ("to_saved_model", "keras_sam.export.warmup", "write_warmup"),
                ("to_tflite", "keras_sam.export.tflite", "pack"),
                ("to_tflite", "keras_sam.files", "_publish"),
            ]
        ),
    ],
)
@pytest.mark.full
def test_a_killed_export_changes_nothing(exporter, module, function, earlier, tmp_path):
    path = Path(shutil.copytree(earlier / exporter, tmp_path / "out"))
    command = [sys.executable, "-c", KILLED, exporter, path, module, function]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment)
    assert ended.returncode == -signal.SIGKILL
    assert visible(path) == visible(earlier / exporter)
    if exporter == "to_saved_model":
        assert publish(path) == path / "2"
        assert sorted(each.name for each in path.iterdir()) == ["1", "2"]


def test_a_tflite_folder_replaces_only_another_and_only_on_request(subject, earlier):
    with pytest.raises(KerasSamError, match="--overwrite"):
        to_tflite(subject[0], earlier / "to_tflite", **subject[1])
    with pytest.raises(KerasSamError, match="holds other files"):
        to_tflite(subject[0], earlier / "to_saved_model", overwrite=True, **subject[1])
