"""`info`, the model card, and `--like`."""

import hashlib
import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import keras_sam
from keras_sam.cli import main
from keras_sam.runtime.facts import without_details
from keras_sam.sample_data import synthetic_listings
from tests.samples import fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore")
RELEASED = Path(__file__).parents[1] / "models/released"
ODD = "a|b <b>it's</b>, *really*"
FRAME = tickets(120).rename(columns={"channel": ODD}).assign(customer=lambda rows: rows.index // 2)
FRAME["tags"] = FRAME["tags"].str.join("+")
TRAININGS = {
    "classes": "--text title,text --label team --numeric auto --categorical auto --ignore tags "
    "--group customer --model ngram --seed 3 --set c=0.5 --set calibrate=false "
    """--set 'class_weight={"billing": 2, "delivery": 1, "technical": 1}'""",
    "labels": "--text text --label tags --multi-label + --members ngrams --metric macro_f1",
    "number": "--text text --label customer_age --task regression --model ngram",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "private place").mkdir()
    monkeypatch.chdir(tmp_path / "private place")
    FRAME.to_csv("rows.csv", index=False, sep=";", decimal=",", encoding="cp1252")

    def command(line):
        capsys.readouterr()
        main(shlex.split(line))
        return capsys.readouterr().out

    return command


def train(run, flags, out="first"):
    here = Path.cwd()
    run(f"train '{here}/rows.csv' {flags} --encoding cp1252 --out '{here}/{out}'")
    return json.loads(run(f"info {out} --json"))


@pytest.mark.parametrize(
    "kind",
    ["classes", *(pytest.param(each, marks=pytest.mark.full) for each in ("labels", "number"))],
)
def test_like_and_the_printed_command_give_the_same_predictions(run, kind):
    command = train(run, TRAININGS[kind])["command"]
    shutil.move("first", "earlier")
    run(command.removeprefix("keras-sam "))
    run("train rows.csv --like earlier --out alike")
    shutil.move("alike", "alike earlier")
    run(json.loads(run("info 'alike earlier' --json"))["command"].removeprefix("keras-sam "))
    expected = keras_sam.load("earlier").predict_frame(FRAME)
    for name in ("first", "alike earlier", "alike"):
        pd.testing.assert_frame_equal(keras_sam.load(name).predict_frame(FRAME), expected)


def test_flags_beside_like_win(run):
    train(run, TRAININGS["classes"])
    FRAME.drop(columns=["customer", "tags"]).assign(extra=1).to_csv("next.csv", index=False)
    flags = "--like first --ignore order_value --categorical customer_age --group '' --set c=2"
    run(f"train next.csv {flags} --out next")
    made = keras_sam.load("next")
    assert (made.c, made.seed, made.model) == (2, 3, "ngram")
    assert (made.numeric, made.categorical) == (["days_since_order"], ["customer_age"])


@pytest.mark.full
def test_like_a_model_from_python_with_described_classes(run):
    flats = synthetic_listings(60).assign(
        size=lambda rows: (rows["area"] > 60).map({True: "large", False: "small"})
    )
    options = {"text": "description", "dates": "listed", "effort": "quick"}
    made = keras_sam.DocumentClassifier(class_descriptions={"boat": "a house boat"}, **options)
    made.fit(flats, flats["size"]).save("made")
    flats.to_csv("flats.csv", index=False)
    run("train flats.csv --like made --out alike")
    assert_array_equal(keras_sam.load("alike").predict_proba(flats), made.predict_proba(flats))
    assert made.info()["encoder"]["revision"]
    assert "--encoder auto" in keras_sam.load("alike").info()["command"]


def test_info_and_the_card_tell_the_truth_and_name_no_folder(run):
    facts, estimator = train(run, TRAININGS["classes"]), keras_sam.load("first")
    checksum = hashlib.sha256(Path("rows.csv").read_bytes()).hexdigest()
    assert facts["data"] == [{"name": "rows.csv", "rows": 120, "checksum": checksum}]
    assert facts["classes"] == FRAME["team"].value_counts().to_dict()
    assert (facts["columns"]["categorical"], facts["label"]) == ([ODD], "team")
    assert (facts["version"], facts["threshold"]) == (keras_sam.__version__, None)
    assert abs(pd.Timestamp(facts["created"]) - pd.Timestamp.now("UTC")) < pd.Timedelta("1h")
    low, high = facts["validation"]["interval"]
    assert facts["validation"]["majority"] < low < facts["validation"]["score"] <= high
    assert estimator.info() == facts
    card, page = Path("first/README.md").read_text("utf-8"), estimator.info()._repr_html_()
    for text in (card, page, run("info first"), json.dumps(facts)):
        assert "private place" not in text and checksum[:16] in text
    assert r"a\|b \<b\>it's\</b\>, \*really\*" in card and "<b>it" not in page
    assert f"{facts['validation']['score']:.3f}" in card


def test_the_card_follows_a_threshold_and_an_edited_one_is_kept(run):
    rows, readme = tickets(300, seed=5), Path("model/README.md")
    fitted("ngram").save("model")
    readme.write_text("Ours.")
    gated = keras_sam.load("model").threshold(rows, rows["team"], min_precision=0.7)
    gated.save("model", overwrite=True)
    assert "a precision of 0.7, 95% sure" in readme.read_text()
    assert json.loads(run("info model --json"))["threshold"] == gated.threshold_
    gated.save("model", overwrite=True)
    assert [path.read_text() for path in readme.parent.glob("README.md.*")] == ["Ours."]


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("[12]-*.zip")), ids=lambda path: path.stem)
def test_an_older_folder_shows_what_it_has(run, archive):
    shutil.unpack_archive(archive, "old")
    facts = json.loads(run("info old/model --json"))
    assert (facts["command"], facts["created"], facts["data"]) == (None, None, [])
    assert f"{facts['validation']['score']:.3f}" in run("info old/model")
    assert facts == keras_sam.load("old/model").info()


def test_a_kept_warning_quotes_no_cell_and_no_folder():
    given = [
        '/home/ada/rows.csv, row 3: column "paid" holds "Ada "the boss" Okonjo". Fix it.',
        'C:\\Users\\ada\\more.csv and/or exports/new.csv has "billing", "555 0100".',
    ]
    assert [without_details(each, {"billing"}) for each in given] == [
        'rows.csv, row 3: column "paid" holds "...". Fix it.',
        'more.csv and/or new.csv has "billing", "...".',
    ]
