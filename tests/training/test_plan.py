"""What `auto` trains follows from sizes and values, and `preview` shows it."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest

import keras_sam
from keras_sam import KerasSamError
from keras_sam.errors import KerasSamWarning
from keras_sam.settings import Settings
from keras_sam.tables import as_table, examples_from
from keras_sam.training.options import TrainingOptions, source_name
from keras_sam.training.survey import survey
from tests.samples import NUMERIC, tickets

FRAME = tickets(60)
DESCRIBED = {"class_descriptions": {"praise": "The customer is happy"}}


def plan(settings=None, numeric=(), **options):
    examples = examples_from(FRAME, FRAME["team"], text="text", numeric=numeric)
    return survey(examples, TrainingOptions("auto", settings or {}, **options)).plan


def test_typing_the_defaults_or_asking_for_callbacks_changes_nothing():
    assert plan().members == ("ngrams", "encoder")
    assert plan(asdict(Settings()), callbacks=[object()], resume=True, strategy=object()) == plan()


@pytest.mark.parametrize(
    ("settings", "options", "members"),
    [
        ({"epochs": 2, "batch_size": 8, "learning_rate": 0.1}, {}, "ngrams encoder"),
        ({}, {"numeric": NUMERIC[2]}, "ngrams encoder columns"),
        ({}, {"unlabeled": as_table(["some more words"] * 70_000)}, "ngrams encoder"),
        ({"units": 7}, {}, "ngrams encoder text_sam"),
        ({}, {"vectors": "corpus"}, "ngrams encoder text_sam"),
        ({}, {"encoder": "none"}, "ngrams text_sam"),
        ({"effort": "quick"}, {"encoder": "none"}, "ngrams"),
        ({"members": "text_sam, ngrams"}, {"numeric": NUMERIC[2]}, "ngrams text_sam"),
    ],
)
def test_the_members_follow_from_values(settings, options, members):
    assert plan(settings, **options).members == tuple(members.split())


def test_a_student_takes_only_word_vectors_from_the_encoder_unless_it_is_asked_for():
    student = plan(teacher="teacher")
    assert (student.members, student.vectors) == (("ngrams", "text_sam"), "encoder")
    assert student.describe()[-1].endswith("for its word vectors")
    assert plan({"effort": "quick"}, teacher="teacher").encoder is None
    assert "encoder" in plan(teacher="teacher", encoder="auto").members
    assert "encoder" in plan({"effort": "best"}, teacher="teacher").members


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"members": "ngram"}, {}, 'Did you mean "ngrams"'),
        ({"members": []}, {}, "Choose from ngrams"),
        ({"members": "columns"}, {}, "reads only text"),
        ({"members": "encoder"}, {"encoder": "none"}, "turned off"),
        ({"metric": "r2"}, {}, "not a metric for one label"),
        (DESCRIBED, {"encoder": "none"}, "Only the encoder can find"),
        (DESCRIBED | {"members": "ngrams"}, {}, "Only the encoder can find"),
    ],
)
@pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
def test_what_cannot_be_done_is_refused(settings, options, message):
    with pytest.raises(KerasSamError, match=message):
        plan(settings, **options)


@pytest.mark.filterwarnings("ignore:No training row")
def test_an_encoder_that_cannot_be_fetched_is_an_error_only_where_it_is_needed(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    with pytest.warns(KerasSamWarning, match="goes on without it"):
        assert plan().skipped["encoder"] == "it could not be downloaded"
    for needs in (DESCRIBED, {"effort": "best"}, {"members": "encoder"}):
        with pytest.raises(KerasSamError, match="cannot be downloaded"):
            plan(needs)


@pytest.mark.parametrize("setting", [{"epochs": 3}, {"learning_rate": 0.1}, {"batch_size": 8}])
def test_a_networks_setting_applies_or_is_refused(setting):
    quick = {"effort": "quick"}
    assert plan(quick | setting).budget.tunes and not plan(quick).budget.tunes
    assert plan(quick | setting, encoder="none").members == ("ngrams", "text_sam")
    with pytest.raises(KerasSamError, match=f'Drop "{next(iter(setting))}".*--members'):
        plan({"members": "ngrams"} | setting)


def test_the_record_does_not_name_the_owner_of_the_home_folder():
    vectors = Path.home() / "data" / "words.bin"
    assert Path(source_name(vectors)) == Path(source_name(str(vectors))) == Path("~/data/words.bin")
    assert source_name("intfloat/e5-small-v2") == "intfloat/e5-small-v2"


def test_auto_cannot_be_built_and_invents_no_epoch():
    fitted = keras_sam.DocumentClassifier(members=["ngrams"]).fit(FRAME["text"], FRAME["team"])
    assert fitted.history_ == {}
    with pytest.raises(KerasSamError, match="text_sam_max"):
        keras_sam.models.build("auto", fitted.preprocessor_, 3)


def test_preview_shows_the_plan_and_the_rows_without_tensorflow(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "note;price;day;kind\nGood value;1.234,50;31/01/2024;b\nToo dear;7,25;01/02/2024;a\n"
        "No label;1,00;02/02/2024;\n"
    )
    code = (
        "import sys, atexit; from keras_sam.cli import main; "
        "atexit.register(lambda: print('tensorflow' in sys.modules, file=sys.stderr)); main()"
    )
    flags = "preview rows.csv --text note --label kind --numeric price --dates day --json"
    command = [sys.executable, "-c", code, *flags.split(), "--out", "read.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.endswith("False\n")
    found = json.loads(done.stdout)
    assert found["members"] == ["ngrams", "encoder", "columns"]
    assert (found["rows"], found["classes"], found["dates"]) == (2, ["a", "b"], ["day"])
    assert np.array_equal(pd.read_csv(tmp_path / "read.csv")["price"], [1234.5, 7.25])
