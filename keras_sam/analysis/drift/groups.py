"""Groups of unfamiliar rows, described so that a person can name them."""

from collections import Counter
from typing import Any

import numpy as np

from keras_sam.analysis.drift.checks import Check
from keras_sam.cells import counted, listed
from keras_sam.features import profile
from keras_sam.features.landscape import Group
from keras_sam.tasks.scoring.scorer import Listing

_WORDS, _EXAMPLES, _EXCERPT = 6, 5, 160
_LEAST_SHARE = 0.15  # of a group's rows, for a word to describe it

Described = dict[str, Any]  # as JSON


def described(
    groups: list[Group], texts: list[str], numbers: np.ndarray, answers: list[str]
) -> list[Described]:
    """`numbers` are the rows' own, from 1, and `answers` what the model makes of each."""
    words = [set(profile.words_by_bucket(text).values()) for text in texts]
    everywhere = Counter(word for own in words for word in own)
    return [
        {
            "drifted": group.strength >= 1,
            "share": len(group.rows) / len(texts),
            "words": _telling_words([words[row] for row in group.rows], everywhere, len(texts)),
            "rows": numbers[group.rows].tolist(),
            "examples": [
                {"row": int(numbers[row]), "predicted": answers[row], "text": _excerpt(texts[row])}
                for row in group.rows[:_EXAMPLES]
            ],
        }
        for group in groups
    ]


def check(groups: list[Described]) -> Check:
    reasons = [
        f"{group['share']:.0%} of the rows are like each other and unlike the training rows, as a "
        f"new class would be{_about(group)}"
        for group in groups
        if group["drifted"]
    ]
    return Check(reasons, "none", counted(len(reasons), "group") if reasons else "none")


def listings(groups: list[Described], drifted: bool) -> list[Listing]:
    """Of the groups that count as drift, or of the others."""
    kind = "A new subject" if drifted else "Less familiar, but within chance"
    return [
        Listing(
            f"group-{number}",
            f"{kind}: {counted(len(group['rows']), 'row')}{_about(group)}",
            ["Row", "Predicted", "Text"],
            [[str(each["row"]), each["predicted"], each["text"]] for each in group["examples"]],
            left=3,
        )
        for number, group in enumerate(groups, 1)
        if group["drifted"] == drifted
    ]


def _telling_words(inside: list[set[str]], everywhere: Counter[str], rows: int) -> list[str]:
    """Those whose share in the group most exceeds their share in all rows, by relative entropy."""
    shares = {w: n / len(inside) for w, n in Counter(w for own in inside for w in own).items()}
    gains = {
        word: share * np.log(share * rows / everywhere[word])
        for word, share in sorted(shares.items())
        if share >= _LEAST_SHARE and share > 2 * everywhere[word] / rows
    }
    return sorted(gains, key=gains.__getitem__, reverse=True)[:_WORDS]


def _about(group: Described) -> str:
    return f", with {listed(group['words'])}" if group["words"] else ""


def _excerpt(text: str) -> str:
    text = " ".join(text[: 4 * _EXCERPT].split())
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}..."
