"""Words are cut from the user's own text."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_sam
from keras_sam.explain import pages
from tests.samples import fitted, tickets

WRAPPED = [f"w{number}" for number in range(70)]
CASES = {
    "Café cre\u0300me İstanbul ﬁne": ["Café", "cre\u0300me", "İstanbul", "ﬁne"],
    "😀 late 🎉 parcel": ["😀", "late", "🎉", "parcel"],
    "caf&eacute; &amp; tea<br />Refundings": ["caf&eacute;", "&amp;", "tea", "Refundings"],
    "  " + " ".join(WRAPPED): WRAPPED,
    "late " * 31 + "trackingless": ["late"] * 31 + ["trackingless"],
}


def explained(classifier, texts):
    frame = pd.DataFrame([tickets(1).iloc[0]] * len(texts)).assign(title="Ça va", text=texts)
    return classifier.explain(frame)


def check_cases(classifier):
    for (text, expected), each in zip(CASES.items(), explained(classifier, [*CASES]), strict=True):
        record, cells = each.to_dict(), {"title": "Ça va", "text": text}
        assert [word["text"] for word in record["words"]] == ["Ça", "va", *expected]
        for part in record["words"] + record["sentences"]:
            assert cells[part["column"]][part["start"] : part["end"]] == part["text"]


@pytest.mark.parametrize(
    "options", [{}, {"model": "ngram", "tokenizer": "wordpiece"}], ids=["words", "wordpiece"]
)
def test_offsets_cut_each_word_from_the_original(options):
    check_cases(fitted(**options))


def test_a_model_saved_after_explaining_explains_the_same_when_reloaded(tmp_path):
    (before,) = explained(fitted(), ["The invoice is wrong. Please help."])
    fitted().save(tmp_path / "model")
    reloaded = keras_sam.load(tmp_path / "model")
    check_cases(reloaded)
    assert explained(reloaded, [before.texts["text"]])[0].to_dict() == before.to_dict()


fragments = st.sampled_from(["late", "refundings ", " ", ". ", "\n", "&lt;", "<p>", "½", "…", "㍿"])


@settings(max_examples=40)
@given(st.lists(fragments | st.text(max_size=3), max_size=80).map("".join))
def test_words_never_overlap_and_the_page_shows_the_whole_cell(text):
    (explanation,) = explained(fitted("ngram", tokenizer="wordpiece"), [text])
    words = [word for word in explanation.words if word.column == "text"]
    edges = [edge for word in words for edge in (word.start, word.end)]
    assert edges == sorted(edges)
    assert all(word.text and word.text == text[word.start : word.end] for word in words)
    pieces = [piece for line in pages._lines(explanation, "text") for piece in line.pieces]
    assert "".join(shown for shown, _ in pieces) == text
    assert [word for _, word in pieces if word] == words
