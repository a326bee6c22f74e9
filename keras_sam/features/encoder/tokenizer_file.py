"""Hugging Face's `tokenizer.json`, and the settings that override it, as our `Subwords`."""

from typing import Any

import numpy as np

from keras_sam.features.encoder.emoji import with_emoji_names
from keras_sam.features.encoder.files import EncoderFiles
from keras_sam.features.encoder.pieces import Subwords
from keras_sam.features.encoder.rules import unigram_rules, wordpiece_rules
from keras_sam.features.tokenizer import CONTINUATION, Rules

_SCORE_UNITS = 1e6
_STEPS = {
    "WordPiece": {"BertNormalizer", "BertPreTokenizer"},
    # SentencePiece's own table, and what tidies and marks the spaces.
    "Unigram": {"Precompiled", "Replace", "Strip", "Metaspace", "WhitespaceSplit"},
}


def check_tokenizer(files: EncoderFiles, tokenizer: dict[str, Any]) -> None:
    kind = _kind(tokenizer)
    files.require(kind in _STEPS, f"has neither a WordPiece nor a unigram vocabulary ({kind})")
    steps = {step["type"] for step in _steps(tokenizer)}
    others = sorted(steps - _STEPS[kind])
    files.require(not others, f"prepares its text in a way that we do not ({', '.join(others)})")
    files.require(steps & {"BertNormalizer", "Precompiled"}, "has no normalizer")
    files.require(tokenizer["normalizer"].get("clean_text", True), "has clean_text turned off")
    added = [each["content"] for each in tokenizer["added_tokens"] if not each.get("special", True)]
    files.require(not added, f"has tokens added to its vocabulary ({', '.join(added[:3])})")
    files.require(_unknown_id(tokenizer), "gives unknown words the id 0, which is padding here")


def read_subwords(files: EncoderFiles, tokenizer: dict[str, Any]) -> Subwords:
    model = tokenizer["model"]
    lowers_first = files.json("sentence_bert_config.json").get("do_lower_case", False)
    if _kind(tokenizer) == "Unigram":
        pieces, logarithms = zip(*model["vocab"], strict=True)
        scores = np.rint(np.array(logarithms) * _SCORE_UNITS).astype(int).tolist()
        rules = unigram_rules(lowers_first)
    else:
        by_id = {index: piece for piece, index in model["vocab"].items()}
        pieces = tuple(by_id.get(index, "") for index in range(max(by_id) + 1))
        rules, scores = _wordpiece_rules(files, tokenizer["normalizer"], lowers_first), None
    # A text that spells a special token, such as "</s>", stays text.
    special = {0, *(token["id"] for token in tokenizer["added_tokens"])}
    lines = ("" if i in special or "\n" in piece else piece for i, piece in enumerate(pieces))
    subwords = Subwords(rules, "\n".join(lines), _unknown_id(tokenizer), scores)
    return subwords if scores else with_emoji_names(subwords)


def marker_ids(files: EncoderFiles, tokenizer: dict[str, Any]) -> tuple[int, int]:
    """Of the start and the end token."""
    processor = tokenizer.get("post_processor") or {}
    if "cls" in processor:
        return processor["cls"][1], processor["sep"][1]
    template = [part.get("SpecialToken", {}).get("id") for part in processor.get("single", ())]
    is_usual = list(map(bool, template)) == [True, False, True]
    files.require(is_usual, "does not put a text between one start and one end token")
    start, end = (processor["special_tokens"][name]["ids"][0] for name in template[::2])
    return start, end


def _kind(tokenizer: dict[str, Any]) -> str:
    """Older files do not give their model's type."""
    model = tokenizer["model"]
    if model.get("continuing_subword_prefix") == CONTINUATION and "merges" not in model:
        return "WordPiece"
    return "Unigram" if "unk_id" in model else model.get("type", "BPE")


def _unknown_id(tokenizer: dict[str, Any]) -> int:
    model = tokenizer["model"]
    return model["unk_id"] if "unk_id" in model else model["vocab"][model["unk_token"]]


def _steps(tokenizer: dict[str, Any]) -> list[dict[str, Any]]:
    steps = []
    for stage, inner in (("normalizer", "normalizers"), ("pre_tokenizer", "pretokenizers")):
        if step := tokenizer.get(stage):
            steps += step.get(inner, [step])
    return steps


def _wordpiece_rules(files: EncoderFiles, normalizer: dict[str, Any], lowers_first: bool) -> Rules:
    """As in transformers, `tokenizer_config.json` has the last word."""
    config = files.json("tokenizer_config.json")
    lowercase = config.get("do_lower_case", normalizer["lowercase"])
    accents = config.get("strip_accents", normalizer.get("strip_accents"))
    chinese = config.get("tokenize_chinese_chars", normalizer.get("handle_chinese_chars", True))
    strips_accents = lowercase if accents is None else accents
    return wordpiece_rules(lowercase or lowers_first, strips_accents, chinese)
