import numpy as np
import pytest

from keras_sam import KerasSamError
from keras_sam.catalog import settings_for
from keras_sam.settings import FIELDS, Settings, checked, parse


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("units=64", 64),
        (" dropout = 0 ", 0.0),
        ("learning_rate=1e-3", 0.001),
        ("sentence_lstm=False", False),
        ("class_weight=balanced", "balanced"),
        ('class_weight={"5": 2}', {"5": 2}),
    ],
)
def test_an_assignment_gets_its_settings_type(text, value):
    parsed = parse(text)[1]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit=3", 'Did you mean "units"'),
        ("units", "KEY=VALUE"),
        ("units=1.5", "whole number"),
        ("units=0", "at least 1"),
        ("dropout=1", "below 1"),
        ("learning_rate=nan", "a number"),
        ("scale=maybe", "true or false"),
        ("tokenizer=bpe", '"words" or "wordpiece"'),
    ],
)
def test_a_bad_assignment_is_named(text, message):
    with pytest.raises(KerasSamError, match=message):
        parse(text)


def test_numpy_values_from_a_grid_search_become_plain_ones():
    values = checked({"units": np.int64(3), "scale": np.False_, "class_weight": {1: np.float32(2)}})
    assert repr(values) == "{'units': 3, 'scale': False, 'class_weight': {'1': 2.0}}"


def test_every_default_passes_its_own_check():
    defaults = {name: setting.default for name, setting in FIELDS.items()}
    assert Settings(**checked(defaults)) == Settings()


def test_a_student_has_its_own_defaults_only_under_auto_and_the_users_win():
    usual, student = Settings(), settings_for("auto", {"dropout": 0.4}, teacher="teacher")
    assert student.learning_rate > usual.learning_rate and student.dropout == 0.4
    assert settings_for("text_sam_max", {}, teacher="teacher") == usual


def test_the_papers_settings_apply_unless_the_user_changes_them():
    paper = settings_for("text_sam_max", {"paper": True, "max_words": 20})
    assert (paper.optimizer, paper.learning_rate, paper.clip_norm) == ("sgd", 0.001, 5)
    assert (paper.max_sentences, paper.max_words, paper.scale) == (30, 20, False)
    with pytest.raises(KerasSamError, match="no paper"):
        settings_for("auto", {"paper": True})
