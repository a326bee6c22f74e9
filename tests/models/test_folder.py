import json
import shutil
import zipfile
from pathlib import Path

import keras
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam import KerasSamError
from keras_sam.runtime import manifest

RELEASED = Path(__file__).parent / "released"


def assert_same_outputs(found, answers):
    found = found[answers.columns]
    if "novelty" in answers:  # A rank among close values magnifies a processor's rounding.
        assert_allclose(found.pop("novelty"), answers.pop("novelty"), atol=0.01)
    pd.testing.assert_frame_equal(found, answers, check_dtype=False, rtol=1e-5, atol=1e-5)


def test_the_current_format_has_saved_models():
    assert list(RELEASED.glob(f"{manifest.FORMAT_VERSION}-*.zip"))


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_model_still_gives_its_predictions(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text("utf-8"))
    estimator, rows = keras_sam.load(tmp_path / "model"), pd.DataFrame(expected["rows"])
    if archive.stem.startswith("1-"):
        assert_allclose(estimator.predict_proba(rows), expected["probabilities"], atol=1e-5)
        assert list(estimator.predict(rows)) == expected["labels"]
    else:
        assert_same_outputs(estimator.predict_frame(rows), pd.DataFrame(expected["answers"]))


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(RELEASED / "1-auto.zip", tmp_path)
    return tmp_path / "model"


@pytest.mark.parametrize("name", ["model.keras", "preprocessor.json", "model.json"])
def test_a_truncated_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(KerasSamError, match=f"damaged: {name}"):
        keras_sam.load(folder)


def test_missing_foreign_and_newer_folders_are_told_apart(folder):
    with pytest.raises(KerasSamError, match="no folder"):
        keras_sam.load(folder / "absent")
    with pytest.raises(KerasSamError, match="not a keras-sam model"):
        keras_sam.load(folder.parent)
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(KerasSamError, match=r"newer format version 99.*Upgrade"):
        keras_sam.load(folder)


def test_a_folder_that_carries_code_is_refused(folder):
    inputs = keras.Input((1,))
    keras.Model(inputs, keras.layers.Lambda(lambda x: x + 1)(inputs)).save(folder / "model.keras")
    description = json.loads((folder / "model.json").read_text())
    del description["files"]
    (folder / "model.json").unlink()
    manifest.write(folder, description)
    with pytest.raises(KerasSamError, match="Lambda"):
        keras_sam.load(folder)


def test_a_folder_holds_no_pickle(folder):
    names = [path.name for path in folder.iterdir()] + zipfile.ZipFile(
        folder / "model.keras"
    ).namelist()
    assert {Path(name).suffix for name in names} == {".json", ".keras", ".npy", ".h5"}
