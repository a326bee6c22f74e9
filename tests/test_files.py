import errno
import itertools
import os
import subprocess
import sys

import pytest

from keras_sam import files
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, atomic_folder, check_output

MARKER = "model.json"
OLD, NEW = {MARKER: "old", "weights": "old"}, {MARKER: "new", "weights": "new"}

# Replaces a folder, and dies without any clean-up just before its n-th file operation.
DIES_AT_STEP = """
import os, sys
from keras_sam import files

path, steps, exchange = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
if not exchange:
    files._exchange = lambda *_: False

def count(event, _):
    global steps
    if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod"):
        steps -= 1
        if steps < 0:
            os._exit(9)

sys.addaudithook(count)
with files.atomic_folder(path, overwrite=True, marker="model.json") as draft:
    for name in ("weights", "model.json"):
        (draft / name).write_text("new")
"""


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, texts):
    with atomic_folder(folder, overwrite=True, marker=MARKER) as draft:
        for name, text in texts.items():
            (draft / name).write_text(text)


@pytest.fixture
def model(tmp_path):
    write(tmp_path / "model", OLD)
    return tmp_path / "model"


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / "a.npy"
    with atomic_file(path, overwrite=False) as draft:
        draft.write_text("done")
        assert (draft.suffix, path.exists()) == (".npy", False)
    assert contents(path.parent) == {"a.npy": "done"}


def test_replacing_leaves_nothing_of_the_old_folder(model):
    write(model, {MARKER: "new"})
    assert contents(model) == {MARKER: "new"}
    assert list(model.parent.iterdir()) == [model]


def test_what_may_be_replaced(model, tmp_path):
    (tmp_path / "empty").mkdir()
    check_output(tmp_path / "empty", overwrite=False, folder=True)
    for path, options, message in [
        (model, {"overwrite": False, "folder": True}, "pass --overwrite"),
        (tmp_path, {"overwrite": True, "folder": True}, "holds other files"),
        (model, {"overwrite": True}, "not an ordinary file"),
        (model / "weights", {"overwrite": True, "folder": True}, "not a folder"),
        (model / "weights" / "a.csv", {"overwrite": True}, "is a file"),
    ]:
        with pytest.raises(KerasSamError, match=message):
            check_output(path, marker=MARKER, **options)


def test_a_read_only_parent_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Real modes do not bind a superuser.
    with pytest.raises(KerasSamError, match="read-only"):
        check_output(tmp_path / "a.csv", overwrite=False)


def test_a_second_run_is_refused_and_harms_nothing(model):
    with atomic_folder(model, overwrite=True, marker=MARKER) as draft:
        (draft / MARKER).write_text("first")
        with pytest.raises(KerasSamError, match="another run"):
            write(model, NEW)
    assert contents(model) == {MARKER: "first"}


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(KerasSamError, match="exists"), atomic_file(path, overwrite=False) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert contents(tmp_path) == {"a.csv": "theirs"}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), KerasSamError),
        (RuntimeError(f"variables.data; {os.strerror(errno.ENOSPC)}"), KerasSamError),
        (RuntimeError("a bug"), RuntimeError),
    ],
)
def test_a_failure_leaves_the_earlier_folder(failure, raised, model):
    with pytest.raises(raised), atomic_folder(model, overwrite=True, marker=MARKER) as draft:
        (draft / "weights").write_text("half")
        raise failure
    assert contents(model) == OLD
    assert list(model.parent.iterdir()) == [model]


def test_a_write_that_the_system_refuses(model):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(KerasSamError, match="disk is full"):
            write(model, {MARKER: "x" * 5000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(model) == OLD


@pytest.mark.parametrize("exchange", [True, False])
def test_a_kill_at_any_step_leaves_a_whole_folder(exchange, model, tmp_path_factory):
    pair = [tmp_path_factory.mktemp("swap") for _ in range(2)]
    if exchange and not files._exchange(*pair):
        pytest.skip("this file system cannot exchange two names")
    seen = []
    for step in itertools.count():
        command = [sys.executable, "-c", DIES_AT_STEP, model, str(step), str(exchange)]
        status = subprocess.run(command, check=False).returncode
        assert status in (0, 9)
        assert model.exists() or not exchange
        # The next run finds the lock free, and puts right what the killed one left.
        with pytest.raises(KeyboardInterrupt), atomic_folder(model, overwrite=True, marker=MARKER):
            raise KeyboardInterrupt
        assert list(model.parent.iterdir()) == [model]
        seen.append(contents(model))
        if status == 0:
            break
        write(model, OLD)
    assert seen == [OLD] * seen.count(OLD) + [NEW] * seen.count(NEW)
    assert min(seen.count(OLD), seen.count(NEW)) > 2
