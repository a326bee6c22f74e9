"""Choosing which predictions to accept, so that those accepted are right often enough."""

import copy
from typing import Any, NamedTuple

import numpy as np

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.result import Result
from keras_sam.analysis.threshold import wording
from keras_sam.analysis.threshold.promise import Cuts, Promise
from keras_sam.cells import counted, listed
from keras_sam.errors import warn
from keras_sam.runtime.abstention import THRESHOLD
from keras_sam.runtime.names import NOVELTY
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks.scoring.scorer import Listing

NEVER = 2.0  # a confidence that no row has
_MARGIN = 1e-5  # between a limit and any row, so that an export's rounding accepts the same rows
_COUNTS = ("rows", "accepted", "coverage", "precision")


class Rows(NamedTuple):
    right: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    classes: np.ndarray  # that each is filed under


class Policy(NamedTuple):
    """Each field has a value for each class."""

    confidence: np.ndarray  # the least
    novelty: np.ndarray  # the most
    lower_bounds: np.ndarray  # of the precision

    def accepts(self, rows: Rows) -> np.ndarray:
        sure = rows.confidence >= self.confidence[rows.classes]
        return sure & (rows.novelty <= self.novelty[rows.classes])


def best_policy(
    rows: Rows, classes: int, promise: Promise, per_class: bool = False, by_novelty: bool = False
) -> Policy:
    """The one that accepts the most rows, and nothing less sure or more novel than those.

    `by_novelty` also tries ranking the rows by that, which uses half of the risk.
    """
    promise = _shared(promise, rows, per_class, by_novelty)
    policies = [_policy(rows, classes, promise, per_class, novel) for novel in {False, by_novelty}]
    return max(policies, key=lambda policy: policy.accepts(rows).sum())


def with_acceptance(scored: Scored, promise: Promise, per_class: bool) -> tuple[Predictor, Result]:
    answers, names = scored.answers, scored.predictor.task.names
    has_novelty = NOVELTY in answers
    rows = Rows(
        scored.outcomes["errors"] == 0,
        answers["confidence"].to_numpy(float),
        answers[NOVELTY].to_numpy(float) if has_novelty else np.zeros(len(answers)),
        scored.outcomes["leading"],
    )
    by_novelty = has_novelty and bool(scored.unknown.any())
    policy = best_policy(rows, len(names), promise, per_class, by_novelty)
    shared = _shared(promise, rows, per_class, by_novelty)
    if not (accepted := policy.accepts(rows)).any():
        groups = _groups(rows, per_class).values()
        rankings = [_cuts(rows, own, novel) for own in groups for novel in {False, by_novelty}]
        what = f"a precision of {promise.share:g}" + " for any class" * per_class
        raise wording.refusal(shared, what, len(accepted), rankings)

    used = policy.confidence < NEVER
    by_class = {}
    for number, name in enumerate(names):
        own = rows.classes == number
        by_class[name] = _counts(rows.right[own], accepted[own])
        if per_class:
            limits = {"lower_bound": policy.lower_bounds, "min_confidence": policy.confidence}
            by_class[name] |= {
                key: float(values[number]) if used[number] else None
                for key, values in limits.items()
            }
    figures = {
        "min_precision": promise.share,
        "confidence": promise.confidence,
        **_counts(rows.right, accepted),
        "lower_bound": float(policy.lower_bounds[used].min()),
        "min_confidence": None if per_class else float(policy.confidence[0]),
        "max_novelty": float(policy.novelty[used].max()) if has_novelty else None,
        "per_class": by_class,
    }
    if scored.unknown.any():
        unknown = accepted[scored.unknown]
        figures["unknown"] = {"rows": len(unknown), "accepted": int(unknown.sum())}
    _warn_of_classes(figures, shared, scored.predictor.task.multi_label)

    changed = copy.copy(scored.predictor)
    most = policy.novelty.tolist() if has_novelty else None
    stored = {"confidence": policy.confidence.tolist(), "novelty": most, "figures": figures}
    changed.extras = changed.extras | {THRESHOLD: stored}
    return changed, Result(figures, _listings(figures, promise))


def _shared(promise: Promise, rows: Rows, per_class: bool, by_novelty: bool) -> Promise:
    """The classes' promises hold together. One with too few rows to try takes none of the risk."""
    sizes = np.array([own.sum() for own in _groups(rows, per_class).values()])
    for count in range(1, len(sizes) + 1):
        shared = promise._replace(shared_by=count * (1 + by_novelty))
        if (sizes >= shared.fewest_rows).sum() <= count:
            break
    return shared


def _groups(rows: Rows, per_class: bool) -> dict[int | None, np.ndarray]:
    """The rows that share a threshold, by their class."""
    if not per_class:
        return {None: np.ones(len(rows.right), bool)}
    return {int(number): rows.classes == number for number in np.unique(rows.classes)}


def _cuts(rows: Rows, among: np.ndarray, by_novelty: bool) -> Cuts:
    return Cuts.of((-rows.novelty if by_novelty else rows.confidence)[among], rows.right[among])


def _policy(
    rows: Rows, classes: int, promise: Promise, per_class: bool, by_novelty: bool
) -> Policy:
    least, most, bounds = np.full(classes, NEVER), np.ones(classes), np.zeros(classes)
    for number, own in _groups(rows, per_class).items():
        cuts = _cuts(rows, own, by_novelty)
        if (place := promise.widest(cuts)) is not None:
            ids = slice(None) if number is None else number
            least[ids], most[ids] = (
                (0, -cuts.least[place]) if by_novelty else (cuts.least[place], 1)
            )
            bounds[ids] = promise.lower_bound(cuts, place)
    if not (accepted := Policy(least, most, bounds).accepts(rows)).any():
        return Policy(least, most, bounds)
    if by_novelty:
        return Policy(least.clip(rows.confidence[accepted].min() - _MARGIN), most, bounds)
    return Policy(least, most.clip(max=rows.novelty[accepted].max() + _MARGIN), bounds)


def _counts(right: np.ndarray, accepted: np.ndarray) -> dict[str, Any]:
    count = int(accepted.sum())
    precision = float(right[accepted].mean()) if count else None
    values = (len(right), count, count / max(len(right), 1), precision)
    return dict(zip(_COUNTS, values, strict=True))


def _warn_of_classes(figures: dict[str, Any], promise: Promise, several: bool) -> None:
    by_class, wanted = figures["per_class"], promise.share
    never = [name for name, each in by_class.items() if not each["accepted"]]
    if figures["min_confidence"] is None:
        if never:
            warn(
                f"Nothing is accepted as {listed(never)}. To promise {wanted:g}, a class needs "
                f"{counted(promise.fewest_rows, 'row')} that are all right, or more with a few "
                "mistakes. Label more rows, or set one threshold for all."
            )
        return
    short = [name for name, each in by_class.items() if each["accepted"]]
    short = sorted(short, key=lambda name: by_class[name]["precision"])
    short = [name for name in short if by_class[name]["precision"] < wanted]
    faults = [f"the answers fall short of {wanted:g} for {listed(short)}"] if short else []
    faults += [f"nothing is accepted as {listed(never)}"] if never and not several else []
    if faults:
        warn(
            f"The promise is for all accepted rows together, and {', and '.join(faults)}. If one "
            "class matters most, use --positive CLASS; --per-class holds each to the precision."
        )


def _listings(figures: dict[str, Any], promise: Promise) -> list[Listing]:
    least, most = figures["min_confidence"], figures["max_novelty"]
    note = wording.promised(
        promise, "the precision" if least is not None else "each class's precision"
    )
    note += " A row is accepted from "
    note += "its class's confidence" if least is None else f"a confidence of {least:.4f}"
    note += "." if most is None else f", up to a novelty of {most:.4f}."
    if unknown := figures.get("unknown"):
        rows = counted(unknown["rows"], "row")
        note += f" That accepts {unknown['accepted']:,} of the {rows} of unknown classes."
    header = ["Rows", "Accepted", "Coverage", "Precision", wording.bound_heading(promise)]
    overall = [figures[key] for key in (*_COUNTS, "lower_bound")]
    by_class = sorted(figures["per_class"].items(), key=lambda item: item[1]["precision"] or 0)
    lines = [[name, *("-" if v is None else v for v in each.values())] for name, each in by_class]
    class_header = ["Predicted", *header, "Confidence from"][: len(lines[0])]
    title = f"Threshold for a precision of {promise.share:g}"
    return [
        Listing("threshold", title, header, [overall], 0, note),
        Listing("classes", "By class, worst first", class_header, lines),
    ]
