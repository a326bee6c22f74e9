import subprocess
import sys

import pytest

from keras_sam import KerasSamError
from keras_sam.analysis.comparison.plan import make_plan


def rows(models, settings=None, sweep=None):
    plan = make_plan(models, settings or {}, sweep, None).with_controls()
    return {variant.name: variant for variant in plan.variants}


def test_the_controls_belong_to_numeric_embedding_or_else_to_the_first_model():
    both = rows(["text_han", "numeric_embedding"])
    assert list(both) == [
        "stratified guess",
        "ngram",
        "text_han",
        "numeric_embedding",
        "text only",
        "text + plain numbers",
    ]
    assert both["text only"].model == "numeric_embedding" and both["text only"].text_only
    assert both["text + plain numbers"].settings == {"combine": "concatenate"}
    assert rows(["text_han", "auto"])["text only"].model == "text_han"


def test_paper_and_the_models_settings_leave_the_baseline_alone():
    planned = rows(["text_han", "auto"], {"paper": True, "max_sentences": 3, "seed": 4})
    assert planned["ngram"].settings == {"seed": 4}
    assert (planned["text_han"].settings["paper"], planned["auto"].settings["paper"]) == (1, 0)


def test_text_only_has_no_columns_to_describe():
    assert rows("numeric_embedding", {"descriptions": {"n": "count"}})["text only"].settings == {}


def test_a_sweep_covers_models_and_controls_and_each_value_once():
    planned = rows("text_han", {"units": 9}, {"units": [2, 3, 2]})
    assert [name for name in planned if "=" not in name] == ["stratified guess", "ngram"]
    assert len(planned) == 2 + 2 * 3
    assert planned["text only units=3"].settings == {"units": 3}
    assert planned["text only units=3"].control_of == "text_han units=3"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "at least one model"),
        ((["text_hen"],), 'Did you mean "text_han"'),
        (([lambda: 1, lambda: 2],), "as a dict"),
        (({"text only": "auto"},), "Two rows"),
        (("auto", {"paper": True}), "no paper"),
        (("auto", {}, {"units": []}), "one setting and its values"),
        (("auto", {}, {"units": [1], "seed": [1]}), "one setting and its values"),
        (("auto", {}, {"units": [0]}), "at least 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(KerasSamError, match=message):
        rows(*arguments)


@pytest.mark.parametrize(
    ("flags", "status"), [("--help", 0), ("--sweep units", 2), ("--models ngram,nope", 2)]
)
def test_help_and_flag_mistakes_load_nothing_heavy(flags, status):
    command = f"-X importtime -m keras_sam compare a.csv --text t --label y {flags}"
    result = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == status and "click" in imported
    assert not imported & {"tensorflow", "pandas", "numpy"}
