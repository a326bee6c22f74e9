"""Emoji as the words of their Unicode names, for a WordPiece vocabulary that has none of them."""

import itertools
import re
import unicodedata

from keras_sam.features.encoder.pieces import Subwords

_BLOCKS = (
    *(range(0x231A, 0x231C), range(0x23F0, 0x23F4), range(0x2600, 0x27C0)),
    *(range(0x2B50, 0x2B56), range(0x1F300, 0x1FB00)),
)
# These tell of the drawing: a red heart is a "heavy black heart".
_LOOKS = re.compile(r"^((heavy|black|white|medium|large) )+| (sign|symbol)$")
_MOST_PIECES_A_WORD = 2  # A name that must be spelt letter by letter says nothing.


def with_emoji_names(subwords: Subwords) -> Subwords:
    names = {}
    for emoji in map(chr, itertools.chain(*_BLOCKS)):
        if unicodedata.category(emoji) == "So" and emoji not in subwords.ids:
            words = _LOOKS.sub("", unicodedata.name(emoji).lower()).split()
            ids = [index for word in words for index in subwords.cut(word)[0]]
            if len(ids) <= _MOST_PIECES_A_WORD * len(words) and subwords.unknown not in ids:
                names[emoji] = ids
    if not names:
        return subwords
    # Each is a word, like a punctuation mark. A skin tone or a variation selector is left out.
    blocks = "".join(f"{chr(block.start)}-{chr(block.stop - 1)}" for block in _BLOCKS)
    rules = subwords.rules | {
        "token": f"[{blocks}]|" + subwords.rules["token"].replace("[^ ", f"[^ {blocks}"),
        "folds": subwords.rules["folds"] + " 1f3fb:5:0: fe0f:1:0:",
    }
    return Subwords(rules, "\n".join(subwords.vocabulary), subwords.unknown, names=names)
