import json
import zipfile
from functools import cache
from pathlib import Path

from hypothesis import strategies as st

from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import Tokenizer

FRAGMENTS = [
    *"aIb1.,!?'\"()-:;&#<>/@_ \t\n\r\v\f\x00\x1c\x1e\x85\x92\xa0\xad`",
    *"éİΣßﬁ…“’１ｶﾞカか好。กเ่ำनि।م،😀🏽❤🇫🇷각",
    *"\u0301\u0302\u0323\u0307\u3099\u1100\u1161\u11a8\u200b\u200c\u200d\u2028\ufe0f\ufeff\uffff",
    *["Dr.", "e.g.", "3.5", "don't", "good", "goodness", "http://", "www.", ".com", ":)", "<3"],
    *["<br />", "<B>", "</p>", "<a href=", '"x y"', "&lt;br&gt;", "&amp;", "amp;", "&eacute;"],
    *["&#", "&#x", "39;", "&#10;", "&#769;", "&#xD800;", "&#xFFFF;", "&#9999999;", "&#0;", "##"],
    *[" ", ". ", "a" * 51],
]
tricky_text = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)
any_text = tricky_text | st.text()
any_bytes = st.lists(st.binary(max_size=4) | st.sampled_from(FRAGMENTS).map(str.encode)).map(
    b"".join
)


@cache
def make_tokenizer(*words, rules=default_rules, **options):
    caps = {"max_sentences": 256, "max_words": 32, "max_bytes": 1 << 17}
    return Tokenizer(rules(), ["", "[UNK]", *words], **caps | options)


def split(text, *words, **options):
    """The tokens with spaces between them, and " | " between sentences."""
    sentences = make_tokenizer(*words, **options).locate(text)
    return " | ".join(" ".join(token.word for token in sentence) for sentence in sentences)


def bert_rules():
    """Those of a stored model with a KerasHub encoder."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "release/fixtures/encoder.zip") as file:
        return json.loads(file.read("model/preprocessor.json"))["vectorizer"]["rules"]
