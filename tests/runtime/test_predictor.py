"""The Predictor's two sides, its threads, and its folder. The model is a released one."""

import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import keras_sam
from keras_sam import KerasSamError
from keras_sam.cli import main
from keras_sam.runtime import outputs
from keras_sam.runtime.folder import read_folder
from keras_sam.tables import read_features

RELEASED = Path(__file__).parents[1] / "models" / "released"
WITHOUT_TENSORFLOW = """
import pickle, sys
import pandas as pd
import keras_sam
from keras_sam.cli import main
from keras_sam.serving.signatures import signatures

label = sys.argv[1]
main(["predict", "model", "rows.csv"])
assert not {"sklearn", "scipy", "gensim", "matplotlib"} & set(sys.modules)
main(["embed", "model", "rows.csv", "--out", "rows.npy"])
main(["explain", "model", "rows.csv", "--out", "why.html"])
main(["evaluate", "model", "rows.csv", "--label", label, "--report", "report.html"])
classifier, rows = pickle.loads(pickle.dumps(keras_sam.load("model"))), pd.read_csv("rows.csv")
classifier.predict(rows), classifier.transform(rows), classifier.explain(rows)
classifier.score(rows, rows[label]), classifier.save("copy"), signatures(classifier._predictor)
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def unpacked(name, root):
    shutil.unpack_archive(RELEASED / f"1-{name}.zip", root)
    expected = json.loads((root / "expected.json").read_text("utf-8"))
    return root / "model", pd.DataFrame(expected["rows"]), expected


@pytest.fixture
def released(tmp_path):
    return unpacked("auto", tmp_path)


def test_nothing_but_training_and_exports_imports_tensorflow(released, tmp_path):
    _, rows, expected = released
    rows.assign(truth=expected["labels"]).to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, "truth"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_changed_weights_are_predicted_with_and_saved(released, tmp_path):
    folder, rows, expected = released
    classifier = keras_sam.load(folder)
    shutil.rmtree(folder)
    before, blend = classifier.predict_proba(rows), classifier.model_.get_layer("probabilities")
    assert_array_equal(classifier.predict_proba(rows), before)
    for shift in (1, 2):
        blend.bias.assign_add([1, 0, 0])
        odds = np.array(expected["probabilities"]) * [np.e**shift, 1, 1]
        wanted = odds / odds.sum(axis=1, keepdims=True)
        if shift == 2:
            classifier.save(tmp_path / "changed")
            classifier = keras_sam.load(tmp_path / "changed")
        assert_allclose(classifier.predict_proba(rows), wanted, atol=1e-5)


@pytest.mark.parametrize("share", [0, 1], ids=["emptied", "overwritten"])
def test_a_mapped_model_outlives_a_copy_over_its_file(released, tmp_path, share):
    folder, rows, expected = released
    keras_sam.load(folder).save(copy := tmp_path / "copy")
    predictor = read_folder(copy, mapped=True)
    file = copy / "model.keras"
    file.write_bytes(b"\xff" * file.stat().st_size * share)
    columns = read_features(rows, predictor.schema)
    assert_allclose(
        predictor.predict([columns]).probabilities, expected["probabilities"], atol=1e-5
    )
    in_keras = predictor.model(predictor.preprocessor(columns))
    assert_allclose(in_keras, expected["probabilities"], atol=1e-5)


def test_threads_keep_the_rows_in_order_and_give_blas_back(released):
    folder, rows, expected = released
    picks = np.random.default_rng(0).choice(np.flatnonzero(rows["text"].str.len() < 300), 1500)
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        found = keras_sam.load(folder).predict_proba(rows.iloc[picks])
        assert threadpool_info()[: len(before)] == before
    assert_allclose(found, np.array(expected["probabilities"])[picks], atol=1e-5)


def in_forked_pool(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=120)


def model_name(classifier):
    return classifier.model_.name


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_predicts_and_says_why_it_cannot_use_keras(released):
    folder, rows, expected = released
    classifier = keras_sam.load(folder)
    many = pd.concat([rows[:3]] * 200)
    classifier.predict(many)
    assert model_name(classifier) == "auto"
    found = in_forked_pool(classifier.predict_proba, many)
    assert_allclose(found, expected["probabilities"][:3] * 200, atol=1e-5)
    with pytest.raises(KerasSamError, match="spawn"):
        in_forked_pool(model_name, classifier)


def test_extras_are_kept_and_bring_their_outputs(released, tmp_path, monkeypatch):
    def doubled(task, extras, given, ops):
        return {"doubled": given["confidence"] * extras["factor"]["by"] + extras["shift"]}

    monkeypatch.setitem(outputs.ADDITIONS, "factor", doubled)
    folder, rows, expected = released
    classifier = keras_sam.load(folder)
    classifier._predictor.extras |= {"factor": {"by": 2}, "shift": np.ones(1, np.float32)}
    pickle.loads(pickle.dumps(classifier)).save(tmp_path / "copy")
    rows.assign(doubled="mine").to_csv(tmp_path / "rows.csv", index=False)
    paths = [str(tmp_path / name) for name in ("copy", "rows.csv", "out.csv")]
    main(["predict", *paths[:2], "--keep", "doubled", "--out", paths[2]])
    written = pd.read_csv(paths[2])
    assert (written.columns[0], written.columns[-1]) == ("doubled", "predicted_doubled")
    wanted = 2 * np.max(expected["probabilities"], axis=1) + 1
    assert_allclose(written["predicted_doubled"], wanted, atol=1e-4)


def paths_in(value, depth):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield (key,)
        yield from ((key, *rest) for rest in paths_in(value[key], depth - 1) if depth > 1)


@pytest.mark.parametrize("name", ["ngram", "text_han", "numeric_embedding"])
def test_a_description_with_any_entry_removed_is_refused_or_harmless(name, tmp_path):
    folder, rows, expected = unpacked(name, tmp_path)
    text, refused = (folder / "model.json").read_text("utf-8"), set()
    for *way, last in paths_in(json.loads(text), 3):
        if way[1:] == ["settings"]:
            continue
        description = json.loads(text)
        del reduce(lambda value, key: value[key], way, description)[last]
        (folder / "model.json").write_text(json.dumps(description))
        try:
            read_folder(folder)
        except KerasSamError as error:
            assert "model.json" in str(error)
            refused.add((*way, last))
        else:
            assert list(keras_sam.load(folder).predict(rows[:2])) == expected["labels"][:2]
    assert refused >= {("labels", "names", 0), ("labels", "classes", 0), ("training", "history")}


def test_explain_keeps_columns_and_stops_at_the_limit(released, tmp_path):
    folder, rows, expected = released
    ids = ["<b>007</b>", None, *map(str, range(2, len(rows)))]
    rows.assign(id=ids, big=np.inf).to_parquet(tmp_path / "rows.parquet")
    for out in ("why.json", "why.html"):
        paths = map(str, (folder, tmp_path / "rows.parquet", "--out", tmp_path / out))
        main(["explain", *paths, "--keep", "id,big", "--limit", "2"])
    records = json.loads((tmp_path / "why.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert [record["label"] for record in records] == expected["labels"][:2]
    assert [record["kept"]["id"] for record in records] == ids[:2]
    page = (tmp_path / "why.html").read_text("utf-8")
    assert page.count("<article>") == 2 and "&lt;b&gt;007" in page
