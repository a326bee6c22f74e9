import itertools
import json
import pickle
from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_sam.features.documents import Documents
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.pieces import MOST_PIECES, PieceTokenizer
from keras_sam.features.preprocessing import Preprocessing
from keras_sam.layers import DocumentVectorizer, Preprocessor
from tests.features.helpers import FRAGMENTS, any_bytes, any_text, make_tokenizer
from tests.tiny_encoders import ENGLISH, MULTILINGUAL, change, write_encoder

CAPPED = {"max_sentences": 3, "max_words": 4, "max_bytes": 161}
VARIANTS = {
    "wordpiece": (ENGLISH, {}),
    "unigram": (MULTILINGUAL, {}),
    "capped paper": (MULTILINGUAL, {"paper": True, **CAPPED}),
    "within subwords": (ENGLISH, {"tokenizer": "wordpiece", **CAPPED}),
}


@cache
def subwords(name):
    return Checkpoint(name).subwords()


@cache
def adapted(variant):
    name, options = VARIANTS[variant]
    preprocessor = Preprocessor("text", encoder=name, vectorizer=DocumentVectorizer(**options))
    preprocessor.adapt({"text": FRAGMENTS * 2})
    return preprocessor


def spelt(name, text, **options):
    """Each piece with its word's place, and " | " between sentences."""
    encoded, places = PieceTokenizer(make_tokenizer(**options), subwords(name)).align([text])
    pieces = [
        f"{subwords(name).vocabulary[index] or '?'}:{place}"
        for index, place in zip(encoded.ids, places, strict=True)
    ]
    rows = np.split(np.array(pieces, object), np.cumsum(encoded.sentence_lengths))[:-1]
    return " | ".join(" ".join(row) for row in rows)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            ENGLISH,
            "Unplayed CAFÉ. Good!",
            "un:0 ##p:0 ##l:0 ##a:0 ##y:0 ##ed:0 cafe:1 .:2 | good:0 !:1",
        ),
        (ENGLISH, "it's goodness,tea", "it:0 ':0 s:0 good:1 ##ness:1 ,:2 tea:3"),
        (ENGLISH, "tea😀 好吃难", "tea:0 ?:1 好:2 吃:3 ?:4"),
        (ENGLISH, "a" * 101 + " <b>[PAD]</b>", "?:0 ?:1 p:2 ##a:2 ##d:2 ?:3"),
        (ENGLISH, "caf&eacute;,tea", "cafe:0 ,:1 tea:2"),
        (MULTILINGUAL, "Good cafe\u0301, ｔｅａ", "▁Good:0 ▁café:1 ,:2 ▁tea:3"),
        (MULTILINGUAL, "很好吃。不好", "▁:0 很:0 好吃:1 。:3 | 不好:0"),
        (MULTILINGUAL, "tea😀😀s </s>", "▁tea:0 ?:1 s:3 ▁:4 ?:4 s:6 ?:7"),
        (MULTILINGUAL, "tea\u2028tea\n\n\u200b", "▁tea:0 | ▁tea:0"),
    ],
)
def test_pieces_go_with_the_words_that_they_start_in(name, text, expected):
    assert spelt(name, text) == expected


def test_an_emoji_that_the_vocabulary_lacks_is_read_as_its_name(tmp_path):
    file = write_encoder(tmp_path) / "tokenizer.json"
    tokenizer = json.loads(file.read_text())
    known = tokenizer["model"]["vocab"]
    known |= {word: len(known) + n for n, word in enumerate(["heart", "thumbs", "up", "credit"])}
    change(file, tokenizer)
    text = "tea❤\ufe0f👍🏽 💳good 😀"
    assert spelt(tmp_path, text) == "tea:0 heart:1 thumbs:2 up:2 credit:3 card:3 good:4 ?:5"
    preprocessor = Preprocessor("text", encoder=tmp_path)
    preprocessor.adapt([text])
    restored = Preprocessor.from_config(json.loads(json.dumps(preprocessor.get_config())))
    assert_twins_agree(restored, [text, "", "👍" * 99, "a&#x2764;b", "🏽", "💳" + "a" * 101])
    assert restored.pieces.subwords.names["❤"] == [known["heart"]]


def test_pieces_are_cut_and_wrapped_with_their_words():
    text = "played the tea. bad. late. good"
    assert spelt(ENGLISH, text, max_sentences=2, max_words=2) == "play:0 ##ed:0 the:1 | good:0"
    assert len(spelt(MULTILINGUAL, "xy" * 5000).split()) == MOST_PIECES


@given(st.text("a好吃不很", min_size=1, max_size=7))
def test_the_unigram_cut_is_the_likeliest_of_all(word):
    vocabulary, unit = subwords(MULTILINGUAL), f"▁{word}"

    def score(pieces):
        known = all(piece in vocabulary.ids for piece in pieces)
        return sum(vocabulary.scores[vocabulary.ids[p]] for p in pieces) if known else -np.inf

    inner = range(1, len(unit))
    cuts = itertools.chain(*(itertools.combinations(inner, n) for n in range(len(unit))))
    best = max(score([unit[a:b] for a, b in itertools.pairwise([0, *c, None])]) for c in cuts)
    found = [vocabulary.vocabulary[index] for index in vocabulary.cut(word)[0]]
    assert ("".join(found), score(found)) == (unit, best)


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=60)
@given(texts=st.lists(any_text | any_bytes, max_size=6))
def test_twins_agree_on_any_text_and_bytes(variant, texts):
    assert_twins_agree(adapted(variant), texts)


@pytest.mark.parametrize("variant", ["wordpiece", "unigram"])
def test_twins_agree_on_every_character_and_on_long_runs(variant):
    codes = [*range(0x3400), *range(0xF900, 0x10000), *range(0x1F000, 0x1F300), 0x1FFFF, 0xE0001]
    texts = ["".join(f"a{chr(c)}b " for c in codes[i : i + 99]) for i in range(0, len(codes), 99)]
    assert_twins_agree(
        adapted(variant), [*texts, "很好吃。" * 90, "好" * 250, "a" * 100, "a" * 101]
    )


def assert_twins_agree(preprocessor, texts):
    encoded, places = preprocessor.pieces.align(texts)
    ids, found_places = preprocessor.graph_pieces.align(tf.constant(texts, tf.string))
    assert ids.flat_values.numpy().tolist() == encoded.ids.tolist()
    assert found_places.flat_values.numpy().tolist() == places.tolist()
    counts, lengths = (sizes.numpy().tolist() for sizes in ids.nested_row_lengths())
    assert lengths == encoded.sentence_lengths.tolist()
    words = preprocessor.vectorizer.tokenizer.encode(texts)
    assert counts == encoded.sentence_counts.tolist() == words.sentence_counts.tolist()
    assert (places < np.repeat(words.sentence_lengths, lengths)).all()


def test_every_form_of_the_preprocessor_gives_the_same_ids_without_the_checkpoint(tmp_path):
    table = {"title": ["Good", "", "tea"], "text": ["bad tea. late", "", ""]}
    preprocessor = Preprocessor(["title", "text"], encoder=ENGLISH)
    preprocessor.adapt(table)
    good, tea, bad, stop, late = map(subwords(ENGLISH).ids.get, ["good", "tea", "bad", ".", "late"])
    blank = [0, 0, 0]
    expected = [[[good, 0, 0], [bad, tea, stop], [late, 0, 0]], [blank] * 3]
    expected.append([[tea, 0, 0], blank, blank])
    config = json.loads(json.dumps(preprocessor.get_config())) | {"encoder": "long/gone"}
    assert Preprocessor.from_config(config)(table)["encoder_ids"].numpy().tolist() == expected
    documents = pickle.loads(pickle.dumps(Preprocessing.from_config(config))).encode(table)
    stored = Documents.store([documents, documents], tmp_path)
    assert stored.inputs(np.arange(3, 6))["encoder_ids"].tolist() == expected
    assert stored.piece_counts.tolist() == [5, 0, 1] * 2

    preprocessor.set_encoder(None)
    assert set(preprocessor(table)) == {"token_ids", "sentence_columns"}
    assert "subwords" not in preprocessor.get_config()
