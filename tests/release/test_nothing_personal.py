"""Made-up details of one person, planted in one training row, are in no artifact."""

import io
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import keras_sam
from keras_sam.cli import main
from keras_sam.features.ngrams import NgramCoding
from keras_sam.layers.parts.ngram_linear import NgramLinear
from tests.samples import tickets

SENTENCE = "kindly unlock my savings because my divorce lawyer demands receipts"
DETAILS = ["Ngozi", "Vandersloot", "n.vandersloot@example.org", "4539148803436467", "tr0ub4dor"]
CUSTOMER, SALARY = "Vandersloot Holdings", 873_419.0
full = pytest.mark.full


def planted(rows, copies):
    frame = tickets(rows).drop(columns="tags")
    frame["customer"] = [f"customer {row % (rows // 3)}" for row in range(rows)]
    frame["salary"] = np.random.default_rng(0).integers(20_000, 90_000, rows) + 0.5
    frame.loc[0, ["title", "customer", "salary"]] = ["From Ngozi Vandersloot", CUSTOMER, SALARY]
    frame = frame.loc[[*[0] * copies, *range(1, rows)]].reset_index(drop=True)
    for copy in range(copies):
        frame.loc[copy, "text"] = f"Ticket {70 + copy}: {SENTENCE}. " + ", ".join(DETAILS * 2)
    return frame


def contents(folder):
    """Every file's bytes, in lower case, with archives opened."""
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        yield path.name, (data := path.read_bytes()).lower()
        if zipfile.is_zipfile(path):
            archive = zipfile.ZipFile(io.BytesIO(data))
            yield from ((name, archive.read(name).lower()) for name in archive.namelist())


def numbers_in(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(each)
    elif isinstance(value, float):
        yield value


@pytest.mark.parametrize(
    ("rows", "copies", "flags", "formats"),
    [
        (40, 3, "", ["container"]),
        pytest.param(40, 1, "--model ngram", ["tflite"], marks=full),
        pytest.param(40, 1, "", ["saved_model", "tflite"], marks=full),
        pytest.param(500, 1, "--model ngram --set ngram_order=3", ["saved_model"], marks=full),
        pytest.param(2000, 2, "--encoder none --epochs 1", ["saved_model", "tflite"], marks=full),
        pytest.param(40, 1, "--model text_han --paper --epochs 1", [], marks=full),
        pytest.param(
            40, 1, "--model text_han --set tokenizer=wordpiece --epochs 1", [], marks=full
        ),
    ],
)
def test_planted_details_are_in_no_artifact(rows, copies, flags, formats, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = planted(rows, copies)
    frame.to_csv("rows.csv", index=False)
    roles = "--text title,text --label team --numeric salary --categorical customer,channel"
    (tmp_path / "out").mkdir()
    main(f"train rows.csv {roles} {flags} --out out/model".split())
    for name in formats:
        main(f"export out/model --format {name} --out out/{name}".split())

    card = (tmp_path / "out/model/README.md").read_text("utf-8")
    for name in formats:
        assert any(card in each.read_text("utf-8") for each in Path("out", name).rglob("README.md"))

    secrets = [*DETAILS, CUSTOMER, "873419", "divorce lawyer"]
    for name, data in contents(tmp_path / "out"):
        assert [each for each in secrets if each.lower().encode() in data] == [], name
    lone_salaries = set(frame["salary"][copies:].drop_duplicates(keep=False))
    for path in (tmp_path / "out").rglob("*.json"):
        assert not lone_salaries & set(numbers_in(json.loads(path.read_text("utf-8")))), path.name
    profile = json.loads((tmp_path / "out/model/profile.json").read_text())
    hashed = profile["columns"]["title"]["words"]
    assert hashed[zlib.crc32(b"vandersloot") % len(hashed)] == 0

    classifier = keras_sam.load("out/model")
    ids = classifier.preprocessor_.vectorizer([SENTENCE]).numpy()
    for layer in classifier.model_._flatten_layers():
        if isinstance(layer, NgramLinear):
            size = layer.coding.vocabulary_size
            _, keys = NgramCoding(size, layer.coding.order)(ids)
            assert not np.isin(keys[keys >= size], layer.keys.numpy()).any()


def test_one_row_a_class_is_still_enough():
    texts = ["refund my invoice", "parcel never arrived", "the screen freezes", "reset password"]
    classifier = keras_sam.DocumentClassifier(model="ngram", verbose=False)
    classifier.fit(texts, ["a", "b", "c", "d"])
    asked = ["invoice please", "where is that parcel", "it freezes", "forgot password"]
    assert classifier.predict(asked).tolist() == ["a", "b", "c", "d"]
