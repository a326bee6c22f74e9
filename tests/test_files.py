import errno
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_sam import files
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, atomic_folder, cached, check_output

MARKER = "model.json"
OLD, NEW = {MARKER: "old", "weights": "old"}, {MARKER: "new", "weights": "new"}

# Replaces a folder, and dies without any clean-up just before its n-th file operation.
DIES_AT_STEP = """
import filelock, os, sys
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
with files.atomic_folder(path, overwrite=True, own=lambda _: ["weights", "model.json"]) as draft:
    for name in ("weights", "model.json"):
        (draft / name).write_text("new")
"""


def own(folder):
    return list(OLD) if (folder / MARKER).exists() else []


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, texts):
    with atomic_folder(folder, overwrite=True, own=own) as draft:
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


def test_replacing_keeps_what_is_not_ours(model, tmp_path):
    for name in ("rows.csv", "notes/a/b.txt", "parts/mine", "parts/ours", "extra"):
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(name)
    (model / "link").symlink_to(tmp_path, target_is_directory=True)
    with atomic_folder(model, overwrite=True, own=lambda _: [*OLD, "parts/ours"]) as draft:
        (draft / "extra").write_text("a new file of ours")
    assert (model / "link").readlink() == tmp_path
    (model / "link").unlink()
    files = {str(f.relative_to(model)): f.read_text() for f in model.rglob("*") if f.is_file()}
    assert files == {
        **{name: name for name in ("rows.csv", "notes/a/b.txt", "parts/mine")},
        "extra": "a new file of ours",
        "extra.kept": "extra",
    }


def test_a_run_waits_for_the_one_that_is_filling_the_cache(tmp_path, monkeypatch):
    waiting, writers, second = threading.Event(), [], []
    monkeypatch.setattr(files, "note", lambda text: "Waiting" in text and waiting.set())

    def fill(draft):
        writers.append(draft)
        second.append(pool.submit(cached, tmp_path / "entry", "it", writers.append))
        assert waiting.wait(60)
        draft.write_text("whole")

    with ThreadPoolExecutor(1) as pool:
        cached(tmp_path / "entry", "it", fill)
        assert (second[0].result().read_text(), len(writers)) == ("whole", 1)


def test_what_may_be_replaced(model, tmp_path):
    (tmp_path / "empty").mkdir()
    check_output(tmp_path / "empty", overwrite=False, own=own)
    for path, options, message in [
        (model, {"overwrite": False, "own": own}, "pass --overwrite"),
        (tmp_path, {"overwrite": True, "own": own}, "holds other files"),
        (model, {"overwrite": True}, "not an ordinary file"),
        (model / "weights", {"overwrite": True, "own": own}, "not a folder"),
        (model / "weights" / "a.csv", {"overwrite": True}, "is a file"),
    ]:
        with pytest.raises(KerasSamError, match=message):
            check_output(path, **options)


def test_a_read_only_parent_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Real modes do not bind a superuser.
    with pytest.raises(KerasSamError, match="read-only"):
        check_output(tmp_path / "a.csv", overwrite=False)


def test_a_second_run_is_refused_and_harms_nothing(model):
    with atomic_folder(model, overwrite=True, own=own) as draft:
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
    with pytest.raises(raised), atomic_folder(model, overwrite=True, own=own) as draft:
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
    (model / "rows.csv").write_text("the user's")
    for step in itertools.count():
        command = [sys.executable, "-c", DIES_AT_STEP, model, str(step), str(exchange)]
        status = subprocess.run(command, check=False).returncode
        assert status in (0, 9)
        assert model.exists() or not exchange
        # The next run finds the lock free, and puts right what the killed one left.
        with pytest.raises(KeyboardInterrupt), atomic_folder(model, overwrite=True, own=own):
            raise KeyboardInterrupt
        assert list(model.parent.iterdir()) == [model]
        seen.append(contents(model))
        assert seen[-1].pop("rows.csv") == "the user's"
        if status == 0:
            break
        write(model, OLD)
    assert seen == [OLD] * seen.count(OLD) + [NEW] * seen.count(NEW)
    assert min(seen.count(OLD), seen.count(NEW)) > 2
