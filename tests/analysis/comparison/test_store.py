import functools
import threading

import numpy as np
import pytest

from keras_sam.analysis.comparison.store import Run, RunStore, model_digest
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tasks import Predictions

SOURCE = """
import keras
WIDTH = 8
class Head(keras.layers.Layer):
    def call(self, x):
        return super().call(x) * 2
def helper(rate=0.1):
    return [WIDTH for _ in "ab"]
def build(preprocessor, num_classes, multi_label):
    return Head(helper(), "relu")
"""


def builder(source):
    namespace = {"__name__": "notebook"}
    exec(source, namespace)
    return namespace["build"]


@pytest.mark.parametrize("edit", [("= 8", "= 9"), ("* 2", "* 3"), ("0.1", "0.2"), ("relu", "tanh")])
def test_a_builders_digest_follows_everything_in_its_module_that_it_uses(edit):
    original = model_digest(builder(SOURCE))
    assert model_digest(builder(f"# A comment.\nUNUSED = 1\n{SOURCE}")) == original
    assert model_digest(builder(SOURCE.replace(*edit))) != original


def test_closures_and_partials_count_and_the_unreadable_is_never_the_same():
    def closed(value):
        return lambda: value

    for wrap in (closed, functools.partial(functools.partial, closed)):
        assert model_digest(wrap(1)) == model_digest(wrap(1)) != model_digest(wrap(2))
    locked = closed(threading.Lock())
    assert model_digest(locked) != model_digest(locked)


def test_runs_come_back_unless_damaged_or_overwritten(tmp_path):
    run = Run(Predictions(np.eye(2), np.array([0, 1]), np.ones(2)), {"seconds": 1.5})
    RunStore(tmp_path, overwrite=False).put("key", run)
    np.testing.assert_equal(RunStore(tmp_path, overwrite=False).get("key"), run)
    assert RunStore(tmp_path, overwrite=True).get("key") is None
    (path,) = tmp_path.rglob("*.npz")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.warns(KerasSamWarning, match="damaged"):
        assert RunStore(tmp_path, overwrite=False).get("key") is None


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "scores.png").touch()
    with pytest.raises(KerasSamError, match="holds other files"):
        RunStore(tmp_path, overwrite=True)
