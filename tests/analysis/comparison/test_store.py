import numpy as np
import pytest

from keras_sam.analysis.comparison.store import Run, RunStore
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tasks import Predictions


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
