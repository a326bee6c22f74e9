"""The spelling of BERT's and of SentencePiece's tokenizers, as rules that a model freezes.

They differ from the originals on purpose in one way: HTML entities are read as what they mean.
"""

import unicodedata
from collections.abc import Callable
from functools import cache, partial

from keras_sam.features.encoder.pieces import LONGEST_UNIT, WORD_START
from keras_sam.features.rules import class_ranges, compositions, default_rules, fold_table
from keras_sam.features.tokenizer import LONGEST_FOLD, Rules

_SCANNED = (range(0xD800), range(0xE000, 0x20000), range(0xE0000, 0xE01F0))
_PAST_ASCII = (range(0x80, 0xD800), range(0xFB00, 0x1F000))
_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ceaf\U0002f800-\U0002fa1f"
_SENTENCEPIECE_SPACES = f"\0\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\ufeff\ufffd{WORD_START}"


@cache
def wordpiece_rules(lowercase: bool, strip_accents: bool, split_chinese: bool = True) -> Rules:
    """Each punctuation mark is a word, and as a rule so is each Chinese character."""
    marks = class_ranges(lambda character: unicodedata.category(character)[0] == "P", _PAST_ASCII)
    alone = f"!-/:-@\\[-`{{-~{marks}{_IDEOGRAPHS * split_chinese}"
    return _rules(partial(_bert_fold, lowercase, strip_accents)) | {
        "compositions": "",
        "hangul": "split" if strip_accents else "join",
        "token": f"[{alone}]|[^ {alone}]+",
    }


@cache
def unigram_rules(lowercase: bool = False) -> Rules:
    """NFKC. A long run without spaces is cut, at a Chinese stop if it has one."""
    fold = _lowercase_fold if lowercase else _sentencepiece_fold
    return _rules(fold) | {
        "compositions": compositions(fold),
        "hangul": "join",
        "token": f"[^ ]{{32,{LONGEST_UNIT - 1}}}[。、]|[^ ]{{1,{LONGEST_UNIT}}}",
    }


def _rules(fold: Callable[[str], str]) -> Rules:
    shared = {name: default_rules()[name] for name in ("version", "entities")}
    return shared | {"folds": fold_table(fold, _SCANNED)}


def _bert_fold(lowercase: bool, strip_accents: bool, character: str) -> str:
    category = unicodedata.category(character)
    if character in "\t\n\r" or category[0] == "Z":
        return " "
    if category in ("Cc", "Cf", "Co") or character == "\ufffd" or _is_noncharacter(character):
        return ""
    if "\uac00" <= character <= "\ud7a3":  # Hangul is taken apart by arithmetic, not by table.
        return character
    if strip_accents:
        parts = unicodedata.normalize("NFD", character)
        character = "".join(part for part in parts if unicodedata.category(part) != "Mn")
    return (character.lower() if lowercase else character)[:LONGEST_FOLD]


def _sentencepiece_fold(character: str) -> str:
    category = unicodedata.category(character)
    if character in _SENTENCEPIECE_SPACES or category[0] == "Z" or _is_noncharacter(character):
        return " "
    if category == "Cc" and (character < "\x80" or character in "\x8f\x9f"):
        return ""
    plain = unicodedata.normalize("NFKC", character)
    # SentencePiece keeps the full-width tilde, which means something else in Japanese.
    return character if len(plain) > LONGEST_FOLD or character == "～" else plain


def _lowercase_fold(character: str) -> str:
    return "".join(map(_sentencepiece_fold, character.lower()))[:LONGEST_FOLD]


def _is_noncharacter(character: str) -> bool:
    """TensorFlow cannot encode these, so they must not outlive the table."""
    return "\ufdd0" <= character <= "\ufdef" or ord(character) & 0xFFFE == 0xFFFE
