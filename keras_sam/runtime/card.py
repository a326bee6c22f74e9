"""A model's facts in words: as tables for `info`, and in Markdown as its model card."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from keras_sam.cells import counted
from keras_sam.errors import printable
from keras_sam.runtime.facts import Facts
from keras_sam.tasks.metrics import METRICS
from keras_sam.tasks.scoring.scorer import Listing

FILE_NAME = "README.md"
ENDING = """## Limits

A score holds for rows like the training rows: `keras-sam drift` tells whether new ones are.
Weights can betray their training rows, so share a model with the care that its data needs.
"""
_KINDS = {
    "classification": "A document classifier",
    "multi_label": "A multi-label document classifier",
    "regression": "A document regressor",
}
_CHECKSUM_SHOWN = 16
_UNKNOWN = "not recorded"
# An underscore inside a word is plain text already.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)")


def listings_of(facts: Facts) -> list[Listing]:
    roles = {role: names for role, names in facts["columns"].items() if names}
    if label := facts["label"]:
        roles["label"] = [label] if isinstance(label, str) else label
    columns = [[role, ", ".join(names)] for role, names in roles.items()]
    classes = [[name, _UNKNOWN if n is None else n] for name, n in (facts["classes"] or {}).items()]
    data = [
        [each["name"], each["rows"], (each["checksum"] or _UNKNOWN)[:_CHECKSUM_SHOWN]]
        for each in facts["data"]
    ]
    listings = [
        Listing("model", _KINDS[facts["task"]], ["What", "Is"], list(_overview(facts)), left=3),
        Listing("score", "Score", [], [], note=_score(facts.get("validation"))),
        Listing("agreement", "Teacher", [], [], note=_agreement(facts.get("agreement"))),
        Listing("threshold", "Threshold", [], [], note=" ".join(_promises(facts["threshold"]))),
        Listing("warnings", "Warnings in training", [], [], note="\n".join(facts["warnings"])),
        Listing("columns", "Columns", ["Role", "Columns"], columns, left=2),
        Listing("classes", "Classes", ["Class", "Labelled rows"], classes),
        Listing("data", "Data", ["File", "Rows", "SHA-256 starts with"], data),
        Listing("command", "Command", [], [], note=facts["command"] or ""),
    ]
    return [each for each in listings if each.rows or each.note]


def card_of(facts: Facts) -> str:
    blocks: list[str] = []
    for listing in listings_of(facts):
        blocks.append(f"{'##' if blocks else '#'} {listing.title}")
        if listing.rows:
            head, *rows = ([_inert(c) for c in row] for row in (listing.header, *listing.rows))
            lines = (head, ["---"] * len(head), *rows)
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        if listing.key == "command":
            blocks.append("\n".join(f"    {line}" for line in printable(listing.note).split("\n")))
        elif listing.note:
            blocks += map(_inert, listing.note.split("\n"))
    return "\n\n".join([*blocks, ENDING])


def _overview(facts: Facts) -> Iterator[list[str]]:
    made = f"keras-sam {facts['version']}"
    yield ["Made by", f"{made}, at {facts['created']}" if facts["created"] else made]
    if facts["model"]:
        yield ["Model", facts["model"]]
    if facts["rows"] is not None:
        yield ["Labelled rows", f"{facts['rows']:,}"]
    if facts["members"]:
        yield ["Members", ", ".join(facts["members"])]
    if encoder := facts["encoder"]:
        revision = f", revision {encoder['revision']}" if encoder["revision"] else ""
        yield ["Encoder", encoder["name"] + revision]
    for name, why in facts["left_out"].items():
        yield ["Left out", f"{name}: {why}"]


def _score(validation: Mapping[str, Any] | None) -> str:
    if not validation:
        return "It has none. The evaluate command gives one, from labelled rows that it never saw."
    metric, rows = METRICS[validation["metric"]], counted(validation["rows"], "held-out row")
    words = f"{metric.heading} on {rows}: {_figure(validation['score'])}"
    if interval := validation["interval"]:
        words += ", with a 95% interval from {} to {}".format(*map(_figure, interval))
    beside = {"baseline": "Plain n-grams give", "majority": "One answer for every row gives"}
    known = [key for key in beside if validation[key] is not None]
    sentences = [f"{beside[key]} {_figure(validation[key])}." for key in known]
    if validation.get("cross_validated") or validation.get("refitted"):
        sentences.append("It errs low, since it comes from fits with fewer rows.")
    if validation.get("before_tuning"):
        sentences.append("The score is from before the encoder was tuned.")
    return " ".join([f"{words}.", *sentences])


def _agreement(agreement: Mapping[str, Any] | None) -> str:
    if not agreement:
        return ""
    title, rows = METRICS[agreement["metric"]].heading, counted(agreement["rows"], "row")
    return f"{title} against its answers, on {rows} never learnt: {_figure(agreement['score'])}."


def _promises(threshold: Mapping[str, Any] | None) -> Iterator[str]:
    if not threshold:
        return
    for name, cut in threshold.get("cutoffs", {}).items():
        aim = next(key for key in ("min_precision", "min_recall", "miss_cost") if key in cut)
        yield (
            f'"{name}" is given from a probability of {cut["cutoff"]:.3g}, for a '
            f"{aim.removeprefix('min_').replace('_', ' ')} of {cut[aim]:g}{_sureness(cut)}."
        )
    if "coverage" in threshold:
        yield (
            f"Rows are accepted for a precision of {threshold['min_precision']:g}"
            f"{_sureness(threshold)}. That was {threshold['coverage']:.1%} of the rows that set it."
        )


def _sureness(figures: Mapping[str, Any]) -> str:
    return f", {figures['confidence']:.0%} sure" if "confidence" in figures else ""


def _figure(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 or not value else f"{value:,.4g}"


def _inert(cell: object) -> str:
    """The user's names stay text."""
    text = f"{cell:,}" if isinstance(cell, int) else " ".join(printable(cell).split())
    return _MARKUP.sub(r"\\\g<0>", text)
