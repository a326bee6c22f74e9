import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.features import tokenizer as module
from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import Tokenizer
from tests.features.helpers import any_text, make_tokenizer, split

WORDS = ("good", "bad", ".", "a", "##ness", "##a")


def written(text, **options):
    sentences = make_tokenizer(*WORDS, **options).locate(text)
    return [[text[token.start : token.end] for token in sentence] for sentence in sentences]


def test_encodes_flat_and_as_a_grid():
    encoded = make_tokenizer(*WORDS).encode(["Good odd. Bad", "", "a"])
    assert [part.tolist() for part in encoded] == [[2, 1, 4, 3, 5], [3, 1, 1], [2, 0, 1], [0, 0, 0]]
    assert {part.dtype for part in (*encoded[:3], encoded.grid())} == {np.dtype("int32")}
    assert encoded.grid().tolist() == [
        [[2, 1, 4], [3, 0, 0]],
        [[0, 0, 0], [0, 0, 0]],
        [[5, 0, 0], [0, 0, 0]],
    ]


@pytest.mark.parametrize("texts", [[], [""], ["", " \n"]])
def test_an_empty_grid_has_one_cell_a_document(texts):
    assert make_tokenizer().encode(texts).grid().shape == (len(texts), 1, 1)


@pytest.mark.parametrize(
    ("options", "expected", "lost"),
    [
        ({"max_words": 2}, "aa bb | cc dd | . | ee . | ff gg", 0),
        ({"max_words": 2, "max_sentences": 3}, "aa bb | cc dd | ff gg", 3),
        ({"max_sentences": 1}, "aa bb cc dd .", 4),
        ({"max_words": 3, "max_sentences": 2, "paper": True}, "aa bb cc | ee", 3),
    ],
)
def test_caps_wrap_or_cut_and_count_the_loss(options, expected, lost):
    text = "aa bb cc dd. ee. ff gg"
    assert split(text, **options) == expected
    assert make_tokenizer(**options).encode(["ok", text]).lost.tolist() == [0, lost]


def test_a_giant_text_keeps_whole_words_from_both_ends_and_estimates_the_rest():
    text = "Début " + "étés " * 100_000 + "FIN"
    assert written(text, max_bytes=32) == [["Début", "étés"], ["étés", "FIN"]]
    encoded = make_tokenizer().encode([text])
    assert len(encoded.ids) + encoded.lost[0] == pytest.approx(100_002, rel=0.01)


def test_offsets_cut_each_word_as_it_was_written():
    text = "😀 Cafe\u0301 <b>DON&#39;T</b>&nbsp;ﬁne&amp;❤\ufe0f…<br />\r\nİyi ＯＫ好"
    assert written(text, max_words=4) == [
        ["😀", "Cafe\u0301", "DON&#39;T", "ﬁne"],
        ["&amp;", "❤\ufe0f", "…"],
        ["İyi", "ＯＫ", "好"],
    ]


def test_pieces_carry_their_whole_word():
    assert written("a GOODNESS", wordpiece=True) == [["a", "GOODNESS", "GOODNESS"]]


@pytest.mark.parametrize(
    "options",
    [{}, {"paper": True}, {"wordpiece": True, "max_bytes": 41, "max_words": 3, "max_sentences": 3}],
)
@given(texts=st.lists(any_text, max_size=4))
def test_locate_agrees_with_encode_in_any_batch(options, texts):
    tokenizer = make_tokenizer(*WORDS, **options)
    for text, rows in zip(texts, tokenizer.encode(texts).grid(), strict=True):
        sentences = tokenizer.locate(text)
        assert [[token.id for token in sentence] for sentence in sentences] == [
            row[row > 0].tolist() for row in rows if row.any()
        ]
        for token in (token for sentence in sentences for token in sentence):
            assert token.word.removeprefix("##") in tokenizer.spelling.normalise(
                text[token.start : token.end]
            )


def test_results_survive_a_full_cache_and_many_blocks(monkeypatch):
    monkeypatch.setattr(module, "_CACHE_ENTRIES", 5)
    monkeypatch.setattr(module, "_BLOCK_BYTES", 40)
    tokenizer = Tokenizer.from_config(make_tokenizer(*WORDS).to_config())
    encoded = tokenizer.encode(f"good w{number}. bad" for number in range(50))
    assert encoded.grid().tolist() == [[[2, 1, 4], [3, 0, 0]]] * 50
    assert len(tokenizer._chunk_codes) <= 5


def test_pickles():
    assert pickle.loads(pickle.dumps(make_tokenizer(*WORDS))).encode(["bad"]).ids.tolist() == [3]


def test_follows_the_saved_rules_rather_than_todays():
    config = make_tokenizer("Good").to_config()
    cased = Tokenizer.from_config(
        config | {"rules": default_rules() | {"folds": "", "token": "[^ ]+"}}
    )
    assert cased.encode(["Good good"]).ids.tolist() == [2, 1]
    with pytest.raises(ValueError, match="newer keras-sam"):
        Tokenizer.from_config(config | {"rules": default_rules() | {"version": 99}})


def test_a_copy_of_the_file_runs_alone(tmp_path):
    shutil.copy(module.__file__, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(make_tokenizer(*WORDS).to_config()))
    program = (
        "import json, sys; sys.modules['keras_sam'] = sys.modules['tensorflow'] = None\n"
        "from tokenizer import Tokenizer\n"
        "print(Tokenizer.from_config(json.load(open('config.json'))).encode(['Good.']).ids)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"[2 4]"
    )
