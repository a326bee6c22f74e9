import numpy as np
import pandas as pd
import pytest

from keras_sam.errors import KerasSamError
from keras_sam.features.vocabulary import WordCounts, each_text, with_reserved_ids
from tests.features.helpers import make_tokenizer


def counted(texts, **options):
    rows = ([text] if isinstance(text, str) else text for text in texts)
    return WordCounts(rows, make_tokenizer(), **options)


def test_counts_words_in_their_normal_form():
    counts = counted(["Tea, TEA<br>tea.", "x" * 101])
    assert counts.occurrences == {"tea": 3, ",": 1, ".": 1, "[UNK]": 1}


def test_counting_is_bounded_and_keeps_the_frequent_words():
    counts = counted((f"oftenn w{number}" for number in range(1000)), capacity=50)
    assert len(counts.occurrences) <= 50
    assert counts.occurrences["oftenn"] == 1000
    assert counts.chosen(10) == ["oftenn"]


def test_rare_words_go_unless_known_or_the_corpus_is_tiny():
    texts = ["pear plum date", "plum date lime"]
    tiny, large = counted(texts), counted([*texts, "the " * 10_000, "the"])
    assert tiny.chosen(10) == ["date", "plum", "lime", "pear"]
    assert large.chosen(10) == ["the", "date", "plum"]
    assert large.chosen(10, known={"pear", "melon"}) == ["the", "date", "plum", "pear"]
    assert large.chosen(2) == ["the", "date"]


@pytest.mark.parametrize("options", [{}, {"min_count": 1}])
def test_a_word_of_one_row_stays_only_if_it_is_an_ordinary_word(options):
    row = ["Okonjo: refund", "Refund John Okonjo, okonjo@example.org, 4111 1111 1111, tr0ub4dor"]
    kept = counted([row, "parcel"], **options).chosen(99, known={"john", "okonjo"})
    assert set(kept) == {"refund", "parcel", ",", ":"}


def test_ordinary_words_of_other_languages_stay():
    kept = counted(["Meine Rechnung ist falsch, Margaret", "mi factura", "发票"]).chosen(99)
    assert {"rechnung", "falsch", "factura", "发", "票"} <= set(kept)
    assert "margaret" not in kept


def test_copies_of_a_row_count_as_one():
    copies = [f"Ticket {n}:  please call Okonjo about the late parcel" for n in range(1000, 1030)]
    assert "okonjo" not in counted([*copies, copies[0].upper()]).chosen(99)
    assert "okonjo" in counted([copies[0], "Okonjo again"]).chosen(99)


def test_what_a_crowd_writes_is_not_a_copy():
    assert counted(["xq7"] * 3 + ["xq8"] * 2).chosen(9) == ["xq7"]
    logs = [f"the server has answered with the status code {code}" for code in [404, 500] * 9]
    assert {"404", "500", "server"} <= set(counted(logs).chosen(99))


def test_an_address_or_a_long_number_needs_ten_rows():
    texts = [f"{word} help@example.org 00441234567" for word in "abcdefghij"]
    assert {"help@example.org", "00441234567"} <= set(counted(texts).chosen(99))
    assert not {"help@example.org", "00441234567"} & set(counted(texts[1:]).chosen(99))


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
