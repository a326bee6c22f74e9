"""What a model is, as `info` gives it. It names no cell and no folder of the user's."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from keras_sam.runtime.abstention import CUTOFFS, THRESHOLD, threshold_figures

Facts = dict[str, Any]  # as JSON
DECISIONS = (THRESHOLD, CUTOFFS)  # the extras that the facts read

_MEMBERS = {
    "n-grams": "ngrams",
    "the encoder": "encoder",
    "TextSAM": "text_sam",
    "other columns": "columns",
}
_QUOTED = re.compile(r'"([^"]*)"')
_FOLDERS = re.compile(r'(?<![^\s"(])(?:(?:[/~.]|\w:\\)\S*[/\\]|\S+[/\\](?=[^\s/\\]+\.[a-z]))')


def facts_of(description: Mapping[str, Any], extras: Mapping[str, Any]) -> Facts:
    """`description` is the content of `model.json`. What a model did not record is None."""
    record, labels = description["training"], description.get("labels")
    kind = "multi_label" if labels and labels["multi_label"] else "classification"
    members = record.get("members") or []
    facts = {
        "version": record.get("version", description["keras_sam_version"]),
        "created": record.get("created"),
        "command": record.get("command"),
        "data": record.get("data", []),
        "model": record.get("model"),
        "task": kind if labels else "regression",
        "rows": record.get("rows"),
        "columns": {role: list(names) for role, names in description["columns"].items()},
        "label": description["label_column"],
        "classes": labels and _classes(labels["names"], record.get("class_counts")),
        "members": [_member(each) for each in members if each.get("weight")],
        "left_out": {_member(each): _why_not(each) for each in members if not each.get("weight")},
        "encoder": record.get("encoder_used"),
        "validation": _validation(record["validation"]) if record.get("validation") else None,
        "threshold": _threshold(extras),
        "warnings": record.get("warnings", []),
    }
    if not facts["validation"]:
        del facts["validation"]
    return facts | ({"agreement": record["agreement"]} if "agreement" in record else {})


def without_details(message: str, names: Collection[str] = ()) -> str:
    """A message without the cells that it quotes, and without folders. Quoted `names` stay."""
    for found in _QUOTED.finditer(message):
        before = message[: found.start()]
        if found[1] not in names and not before.lower().endswith("column "):
            # A cell may hold quotes itself, so only the message's last is sure to end it.
            message = before + '"...' + message[message.rindex('"') :]
            break
    return _FOLDERS.sub("", message)


def _classes(names: list[str], counts: list[int] | None) -> dict[str, int | None]:
    return dict(zip(names, counts, strict=True)) if counts else dict.fromkeys(names)


def _member(account: Mapping[str, Any]) -> str:
    return _MEMBERS.get(account["name"], account["name"])


def _why_not(account: Mapping[str, Any]) -> str:
    return without_details(account.get("skipped", "it did not help on held-out rows"))


def _validation(recorded: Mapping[str, Any]) -> dict[str, Any]:
    return dict.fromkeys(("metric", "score", "interval", "baseline", "majority")) | dict(recorded)


def _threshold(extras: Mapping[str, Any]) -> dict[str, Any] | None:
    """What `threshold --json` printed last. Under `cutoffs`, that of each positive class."""
    figures = threshold_figures(extras)
    return figures | {CUTOFFS: extras[CUTOFFS]} if figures and extras.get(CUTOFFS) else figures
