import numpy as np
import pytest

from keras_sam.tables import Roles, as_table, examples_from, load_examples

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(["ask", "bug", "praise"], 60)
TEXTS = [f"text {i}" for i in range(60)]


def chosen(columns, **roles):
    table = as_table({"text": TEXTS, "label": LABELS} | columns)
    roles = {"numeric": "auto", "categorical": "auto"} | roles
    return load_examples(table, Roles(["text"], "label", **roles)).schema


def test_every_column_is_taken_or_named_with_a_reason(capsys):
    columns = {
        "engine": RANDOM.choice(["998 cc", "1197 cc"], 60),
        "salary": RANDOM.permutation(900_000)[:60] + 100_000,
        "number of views": RANDOM.permutation(900_000)[:60],
        "version": RANDOM.choice(["1.6.1", "2.0", "2.10.11"], 60),
        "Case no.": RANDOM.permutation(900_000)[:60],
        "Bestellnummer": RANDOM.permutation(900_000)[:60],
        "t": RANDOM.permutation(900)[:60] + 4_500_000,
        "seen": RANDOM.choice(["31-Jul-18", "2-Aug-18"], 60),
        "vu": RANDOM.choice(["3 février 2020", "4 août 2020"], 60),
        "site": ["north"] * 60,
        "blank": [""] * 60,
        "tags": [["a"], ["b"]] * 30,
        "remark": TEXTS,
    }
    assert chosen(columns).roles == {
        "text": ("text",),
        "numeric": ("engine", "salary", "number of views"),
        "categorical": ("version",),
        "dates": (),
    }
    assert capsys.readouterr().err.splitlines()[2:] == [
        'Left out as identifiers: "Case no.", "Bestellnummer", "t".',
        'Left out as dates, which --dates takes: "seen", "vu".',
        'Left out as constant: "site".',
        'Left out as empty: "blank".',
        'Left out as lists or objects: "tags".',
        'Left out as free text, or names that seldom repeat: "remark".',
    ]
    assert chosen(columns, dates=["auto"]).dates == ("seen", "vu")


def test_the_label_under_another_name_is_left_out_and_a_strong_column_stays(capsys):
    codes = np.unique(LABELS, return_inverse=True)[1]
    columns = {
        "queue": np.array(["Q", "R", "S"])[codes],
        "gaps": np.where(np.arange(60) % 4, np.char.upper(LABELS), ""),
        "rank": codes * 10,
        "hint": np.where(np.arange(60) % 10, LABELS, np.roll(LABELS, 1)),
    }
    assert chosen(columns).columns == ("text", "hint")
    assert 'the label under another name: "queue", "gaps", "rank".' in capsys.readouterr().err
    assert chosen(columns, categorical=["queue"]).categorical == ("queue",)


def test_a_target_in_another_unit_is_left_out():
    price = RANDOM.uniform(1, 99, 60)
    X = {"text": TEXTS, "log": np.log(price), "guess": price + RANDOM.normal(0, 5, 60)}
    schema = examples_from(X, price, text="text", numeric="auto", task="regression").schema
    assert schema.numeric == ("guess",)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_flag_is_no_copy_of_a_rare_class(seed):
    random = np.random.default_rng(seed)
    X = {"text": ["a b"] * 1000, "flag": random.random(1000) < 0.01}
    examples = examples_from(X, random.random(1000) < 0.01, text="text", numeric="auto")
    assert examples.schema.numeric == ("flag",)
