"""Builds the splitting rules that a new model freezes and saves.

Only this file and the encoders' rules ask Python about Unicode. The tokenizers read the result, so
changing it never changes a saved model. Patterns keep to what Python's `re` and RE2 read alike: no
look-around, no case folding, no `\\w` or `\\s`. `[:name:]` stands for the ranges in `classes`.
"""

import html.entities
import itertools
import re
import unicodedata
from collections.abc import Callable
from functools import cache

from keras_sam.features.tokenizer import LINE_BREAK, LONGEST_FOLD, RULES_VERSION, Rules

_ABBREVIATIONS = (
    "dr mr mrs ms mx prof rev st sr sra jr mme mlle capt col lt sgt gov vs etc approx appt apt "
    "ave blvd rd hwy mt ft oz lb lbs tsp tbsp inc ltd corp dept cf fig vol pp ph\\.d esp incl "
    "jan feb apr aug sept oct nov dec bzw usw ggf nr ул др"
)
_BLOCK_TAGS = "br p div hr li ul ol tr table tbody thead blockquote pre h1 h2 h3 h4 h5 h6 html body"
_INLINE_TAGS = "a b i u em strong span font img td th sub sup small big code center strike"
_LOOKALIKES = {
    "'": "‘’‚‛′´`ʼ",
    '"': "“”„‟″",
    "-": "‐‑‒−",
    " ": "\u200b\ufffc\ufffd",
    LINE_BREAK: "\n\r\x1e\u2028\u2029",
    "": "\u0640",  # Arabic tatweel only stretches a word.
    "i": "İ",
    "σ": "ς",  # Capital sigma has two lower cases; the table knows no context.
}
_COMPATIBLE_FORMS = re.compile("<(wide|narrow|small|font|initial|medial|final|isolated|noBreak)>")
_LIGATURES = "ﬀﬁﬂﬃﬄﬅﬆĳĲµ…‼⁇⁈⁉"
_SCANNED = (range(0xD800), range(0xFB00, 0x1F000), range(0xE0000, 0xE01F0))
_WRITTEN = (range(0xC0, 0xD800), range(0xFB00, 0xFDD0))

_IDEOGRAPHS = "\u3005-\u3007\u3041-\u3096\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003fffd"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
_CLUSTERED = "\u0e01-\u0e30\u0e32\u0e33\u0e40-\u0e46\u0e81-\u0eff\u1000-\u1049\u1780-\u17d3"
_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
_STOPS = ".!?。؟۔।॥։።။។"

_PATH = r"[[:letter:]0-9._~:/?#@!$&*+,;=%-]*[[:letter:]0-9/_=]"
_EMOTICON = r"[:;]-?(?:[()]|[dp]\b)|<3\b"
_ABBREVIATED = rf"(?:{'|'.join(_ABBREVIATIONS.split())}|[b-hj-tvwz])\."  # Initials, but not "I."
_TOKENS = (
    LINE_BREAK,
    rf"(?:https?://|www\.){_PATH}",
    r"[a-z0-9][a-z0-9._+-]{0,40}@[a-z0-9][a-z0-9.-]{0,40}\.[a-z]{2,10}\b",
    rf"(?:[a-z0-9][a-z0-9-]{{0,30}}\.){{1,3}}(?:com|org|net|edu|gov|io|co\.uk)\b(?:/{_PATH})?",
    r"[a-z](?:\.[a-z]\b)+\.?|[а-я]\.(?:[а-я]\.)+",  # e.g., a.m., т.е.
    _ABBREVIATED,
    r"[a-z]?[0-9]+(?:[.,:/][0-9]+)+|^\.[0-9]+",
    "[[:letter:]0-9]+(?:['\u200c\u200d][[:letter:]0-9]+)*",
    _EMOTICON,
    r"[!?]{1,3}|\.{1,3}|-{1,2}",
    "[[:katakana:]]+",
    # Thai, Lao, Khmer and Burmese: a consonant with the vowels and marks written around it.
    "[เ-ไເ-ໄ]?[[:clustered:]][[:mark:]ะาำະາຳ]*",
    "[\U0001f1e6-\U0001f1ff]{2}",  # Flags.
    "[^ ](?:[[:mark:]\U0001f3fb-\U0001f3ff]|\u200d[[:emoji:]]?)*",
)


def default_rules() -> Rules:
    """Lower case, accents kept and composed, punctuation and emoji kept as tokens."""
    entities = html.entities.name2codepoint | {"apos": 39, "AMP": 38, "QUOT": 34}
    return {
        "version": RULES_VERSION,
        "block_markup": _tags(_BLOCK_TAGS),
        "inline_markup": _tags(_INLINE_TAGS),
        "entities": " ".join(f"{name}={code:x}" for name, code in entities.items()),
        "folds": fold_table(_fold_dotless),
        # The last is the dot left by a decomposed Turkish capital.
        "compositions": compositions(_fold) + "i\u0307i",
        "hangul": "join",
        "classes": dict(_classes()),
        "token": "|".join(_TOKENS),
        "stop": f"[{_STOPS}]+",
        "closer": f"[\"')\\]}}»」』】》〉]|[[:emoji:]].*|{_EMOTICON}",
        "comma": "[,;:、،]",
        "quotes": "\"'",
        "minor": f"[^[:letter:]0-9[:unspaced:]]+|[[:letter:]0-9]|{_EMOTICON}",
        "apart": "",
    }


def _fold(character: str) -> str:
    """The plain lower-case spelling of one character."""
    if character in _lookalikes():
        return _lookalikes()[character]
    category = unicodedata.category(character)
    if category == "Cc":
        # Controls from 0x80 up are Windows-1252 read as Latin-1, as in "&#146;".
        meant = character.encode("latin-1").decode("cp1252", errors="ignore")
        return " " if meant in ("", character) else _fold(meant)
    if category == "Zs":
        return " "
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f" or character >= "\U000e0100":
        return character if character in "\u200c\u200d" else ""
    decomposition = unicodedata.decomposition(character)
    plain = character.lower()
    if decomposition:
        compatible = character in _LIGATURES or _COMPATIBLE_FORMS.match(decomposition)
        plain = unicodedata.normalize("NFKC" if compatible else "NFC", character).lower()
    if plain == character or " " in plain or len(plain) > LONGEST_FOLD:
        return character
    return "".join(map(_fold, plain))


def _fold_dotless(character: str) -> str:
    """The capital I stands for both of Turkish's small ones, so they must be one letter."""
    return _fold(character).replace("ı", "i")


@cache
def _lookalikes() -> dict[str, str]:
    # TensorFlow cannot encode Unicode's noncharacters, so they must not outlive the table.
    ends = (plane + last for plane in range(0, 0x110000, 0x10000) for last in (0xFFFE, 0xFFFF))
    table = {chr(code): " " for code in (*range(0xFDD0, 0xFDF0), *ends)}
    return table | {odd: plain for plain, odds in _LOOKALIKES.items() for odd in odds}


@cache
def fold_table(fold: Callable[[str], str], blocks: tuple[range, ...] = _SCANNED) -> str:
    """Runs "first:count:step:target,...", in hex; a step of 1 counts the target up as well."""
    changed = {
        ord(character): [ord(part) for part in folded]
        for character in itertools.chain(map(chr, itertools.chain(*blocks)), _lookalikes())
        if (folded := fold(character)) != character
    }
    runs: list[tuple[int, int, int, list[int]]] = []
    for code, target in sorted(changed.items()):
        if runs:
            first, count, step, start = runs[-1]
            step = int(target != start) if count == 1 else step
            if code == first + count and target == [part + step * count for part in start]:
                runs[-1] = (first, count + 1, step, start)
                continue
        runs.append((code, 1, 0, target))
    return " ".join(
        f"{first:x}:{count:x}:{step}:" + ",".join(f"{part:x}" for part in target)
        for first, count, step, target in runs
    )


@cache
def compositions(fold: Callable[[str], str]) -> str:
    """Triples of a character, a mark that follows it, and the one character they make."""
    bases, marks = set(), set()
    for character in map(chr, range(0x3100)):
        parts = unicodedata.normalize("NFD", character)
        if len(parts) > 1 and fold(character) == character:
            bases |= {parts[0], character}
            marks |= set(parts[1:])
    triples = [
        base + mark + joined
        for base, mark in itertools.product(sorted(bases - marks), sorted(marks))
        if len(joined := unicodedata.normalize("NFC", base + mark)) == 1
    ]
    return "".join(triples)


@cache
def _classes() -> dict[str, str]:
    unspaced = _IDEOGRAPHS + _KATAKANA + _CLUSTERED
    is_unspaced = re.compile(f"[{unspaced}\u0e00-\u0eff]").match

    def is_letter(character: str) -> bool:
        category = unicodedata.category(character)
        spelling = category[0] in "LM" or category in ("Nd", "Cn")
        return spelling and not is_unspaced(character)

    return {
        "letter": "a-z" + class_ranges(is_letter) + "\U00010000-\U0001cfff\U0001e000-\U0001efff",
        "mark": class_ranges(lambda character: unicodedata.category(character)[0] == "M"),
        "katakana": _KATAKANA,
        "clustered": _CLUSTERED,
        "unspaced": unspaced,
        "emoji": _EMOJI,
    }


def class_ranges(belongs: Callable[[str], bool], blocks: tuple[range, ...] = _WRITTEN) -> str:
    """The characters of these blocks, none ASCII, that belong, as the inside of a `[...]`."""
    ranges = []
    for block in blocks:
        for inside, group in itertools.groupby(map(chr, block), belongs):
            if inside:
                first, *rest = group
                ranges.append(f"{first}-{rest[-1]}" if rest else first)
    return "".join(ranges)


def _tags(names: str) -> str:
    """Attributes must have values, so that "a <b and c> d" stays text."""
    name = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", names)
    name = f"/?(?:{name.replace(' ', '|')})"
    space = r"[ \t\r\n]"
    attribute = rf"""{space}+[a-zA-Z:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^ \t\r\n"'<>]+)"""
    return f"<{name}(?:{attribute})*{space}*/?>|&lt;{name} ?/?&gt;"
