"""Whether a table's text is English, which decides the default encoder."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from keras_sam.features.encoder.fetch import ENGLISH, MULTILINGUAL

_SAMPLE, _CHARACTERS = 1000, 400
# Short English is often nearer to some other language, but seldom by much.
_LEAST_ODDS = 100
# The multilingual encoder is weaker in English, so a few stray rows are not worth it.
_MOST_FOREIGN = 0.06
_NO_LANGUAGE = "zxx"
# Markup, addresses and tags, and then codes such as "k8s" and "getUser".
_NOT_WORDS = re.compile(
    r"<[^<>]*>|&\w+;|(?:https?://|www\.|[@#])[!-~]*|\b\w*(?:[0-9_]|[a-z][A-Z]|[A-Z]{2}[a-z])\w*",
    re.ASCII,
)
_OTHER_SCRIPTS = re.compile(r"(?=\w)[\u0370-\u1cff\u2c00-\ud7ff]")


def default_encoder(texts: Sequence[str]) -> str:
    """Emoji have no say, since the English encoders read them by their names."""
    return ENGLISH if foreign_share(texts) <= _MOST_FOREIGN else MULTILINGUAL


def foreign_share(texts: Sequence[str]) -> float:
    """Of the texts with words, the share that is clearly in another language than English."""
    rows = np.random.default_rng(0).permutation(len(texts))[:_SAMPLE]
    words = (_NOT_WORDS.sub(" ", texts[row][:_CHARACTERS]) for row in rows)
    verdicts = [_is_foreign(text) for text in words if any(map(str.isalpha, text))]
    return sum(verdicts) / max(len(verdicts), 1)


def _is_foreign(text: str) -> bool:
    if 2 * len(_OTHER_SCRIPTS.findall(text)) > sum(map(str.isalpha, text)):
        return True  # Even one word of these is enough.
    odds = dict(_identifier().rank(text))
    del odds[_NO_LANGUAGE]
    return max(odds.values()) > _LEAST_ODDS * odds["en"]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
