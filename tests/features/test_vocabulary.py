import numpy as np
import pandas as pd
import pytest

from keras_sam.errors import KerasSamError
from keras_sam.features.vocabulary import choose_words, count_words, each_text, with_reserved_ids
from tests.features.helpers import make_tokenizer


def test_counts_words_in_their_normal_form():
    counts = count_words(["Tea, TEA<br>tea.", "x" * 101], make_tokenizer())
    assert counts == {"tea": 3, ",": 1, ".": 1, "[UNK]": 1}


def test_counting_is_bounded_and_keeps_the_frequent_words():
    texts = (f"often w{number}" for number in range(1000))
    counts = count_words(texts, make_tokenizer(), capacity=50)
    assert len(counts) <= 50
    assert counts["often"] == 1000


def test_rare_words_go_unless_known_or_the_corpus_is_tiny():
    text = "pear fig fig date date lime"
    tiny = count_words([text], make_tokenizer())
    large = count_words([text, "the " * 10_000], make_tokenizer())
    assert choose_words(tiny, 10, min_count=2) == ["date", "fig", "lime", "pear"]
    assert choose_words(large, 10, min_count=2) == ["the", "date", "fig"]
    assert choose_words(large, 10, 2, known={"pear", "plum"}) == ["the", "date", "fig", "pear"]
    assert choose_words(large, 2, min_count=2) == ["the", "date"]


def test_missing_texts_have_no_words():
    assert list(each_text(["a", None, np.nan, pd.NA, "nan", [["b"], ["c"]]])) == ["a", "nan", *"bc"]


@pytest.mark.parametrize("texts", ["one text", pd.DataFrame({"text": ["a"]}), [("a", 1)], [3]])
def test_refuses_what_is_not_a_sequence_of_texts(texts):
    with pytest.raises(KerasSamError, match="Expected"):
        list(each_text(texts))


def test_reserved_ids_are_added_once_and_repeats_refused():
    assert with_reserved_ids(with_reserved_ids(["a"])) == ["", "[UNK]", "a"]
    assert with_reserved_ids(["[PAD]", "[UNK]", "a"]).index("a") == 4
    with pytest.raises(KerasSamError, match='"a" twice'):
        with_reserved_ids(["a", "b", "a"])
