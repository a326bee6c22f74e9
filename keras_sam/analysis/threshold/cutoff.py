"""Moving the probability from which one class is given: for a precision, a recall or a cost."""

import copy
from typing import Any

import numpy as np
from scipy import special

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.result import Result
from keras_sam.analysis.threshold import wording
from keras_sam.analysis.threshold.promise import Cuts, Promise
from keras_sam.cells import counted, listed, quoted
from keras_sam.errors import KerasSamError, warn
from keras_sam.runtime.abstention import CUTOFFS, THRESHOLD
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import with_classes
from keras_sam.tasks.scoring.scorer import Listing, readable

_SHIFTS = np.linspace(-12, 12, 961)  # of the cut-off's log-odds from where calibration puts it
_SLACK = 1e-4  # as a share of a cut-off, so that an export's rounding flags the same rows


def for_precision(
    positive: np.ndarray, probabilities: np.ndarray, promise: Promise
) -> tuple[float, float] | None:
    """The cut-off that finds the most and the precision's lower bound, or None."""
    cuts = _flagged(positive, probabilities)
    passing = promise.passing(cuts.rows, cuts.mistakes)
    if not passing.any():
        return None
    place = int(np.argmax((cuts.rows - cuts.mistakes) * passing))
    return float(np.exp(cuts.least[place])), promise.lower_bound(cuts, place)


def for_recall(
    positive: np.ndarray, probabilities: np.ndarray, promise: Promise
) -> tuple[float, float] | None:
    """The highest cut-off that misses few enough and the recall's lower bound, or None."""
    own = np.sort(probabilities[positive])
    misses = _misses(len(own))
    if (place := promise.widest(misses)) is None:
        return None
    return float(own[place]) * (1 - _SLACK), promise.lower_bound(misses, place)


def for_cost(positive: np.ndarray, probabilities: np.ndarray, miss_cost: float) -> float:
    """A mean of cut-offs, each weighed by how little it costs on these rows.

    The cheapest one alone follows the luck of a few rows. For calibrated probabilities the best is
    `1 / (1 + miss_cost)`, so the weights also lean towards that.
    """
    log_odds = _SHIFTS - np.log(miss_cost)
    misses, cleared = (
        np.searchsorted(np.sort(probabilities[own]), special.expit(log_odds))
        for own in (positive, ~positive)
    )
    costs = (miss_cost * misses - cleared) / max(miss_cost, 1)
    return float(special.expit(special.softmax(-costs - _SHIFTS**2 / 2) @ log_odds))


def with_cutoff(
    scored: Scored, aim: str, wanted: float, confidence: float
) -> tuple[Predictor, Result]:
    """`aim` is `min_precision`, `min_recall` or `miss_cost`."""
    assert scored.positive is not None
    task = with_classes(scored.predictor.task)
    name, promise = task.names[scored.positive], Promise(wanted, confidence)
    positive, probabilities = scored.outcomes["positive"], scored.outcomes["probability"]
    if positive.all() or not positive.any():
        raise KerasSamError(
            f"{'All' if positive.any() else 'None'} of the {counted(len(positive), 'row')} are "
            f"{quoted(name)}. A cut-off needs rows with it and without, mixed as new rows will be."
        )
    figures: dict[str, Any] = {"positive": name, aim: wanted}
    if aim == "miss_cost":
        cutoff = for_cost(positive, probabilities, wanted)
    else:
        choose = for_recall if aim == "min_recall" else for_precision
        if (chosen := choose(positive, probabilities, promise)) is None:
            raise _refusal(aim, name, positive, probabilities, promise)
        cutoff = chosen[0]
        figures |= {"confidence": confidence, "lower_bound": chosen[1]}
    figures |= {"cutoff": cutoff, "rows": len(positive), "positives": int(positive.sum())}
    figures |= _counts(positive, probabilities >= np.float32(cutoff), figures.get("miss_cost"))
    figures["before"] = _counts(positive, scored.outcomes["flagged"], figures.get("miss_cost"))

    changed = copy.copy(scored.predictor)
    changed.task = task.with_cutoff(scored.positive, cutoff)
    changed.extras = _extras(scored.predictor, name, figures)
    return changed, Result(figures, [_listing(figures, aim, promise)])


def _flagged(positive: np.ndarray, probabilities: np.ndarray) -> Cuts:
    """By the logarithm, since a rare class's probabilities may all be tiny."""
    return Cuts.of(np.log(probabilities.astype(float).clip(1e-37)), positive)


def _misses(positives: int) -> Cuts:
    """Every cut-off is judged on all positive rows: the n-th from the lowest misses n of them."""
    return Cuts(np.zeros(positives), np.full(positives, positives), np.arange(positives))


def _refusal(
    aim: str, name: str, positive: np.ndarray, probabilities: np.ndarray, promise: Promise
) -> KerasSamError:
    count = int(positive.sum())
    cuts = _misses(count) if aim == "min_recall" else _flagged(positive, probabilities)
    what = f"a {aim.removeprefix('min_')} of {promise.share:g} for {quoted(name)}"
    return wording.refusal(promise, what, len(positive), [cuts], count)


def _counts(positive: np.ndarray, flagged: np.ndarray, miss_cost: float | None) -> dict[str, Any]:
    hits, count, wanted = int((positive & flagged).sum()), int(flagged.sum()), int(positive.sum())
    counts = {
        "flagged": count,
        "false_alarms": count - hits,
        "missed": wanted - hits,
        "precision": hits / count if count else None,
        "recall": hits / wanted,
    }
    return counts | ({"cost": miss_cost * (wanted - hits) + count - hits} if miss_cost else {})


def _extras(predictor: Predictor, name: str, figures: dict[str, Any]) -> dict[str, Any]:
    """With the new cut-off's figures last, and without the promises that it undoes."""
    extras = dict(predictor.extras)
    if extras.pop(THRESHOLD, None):
        warn(
            "The new cut-off changes the answers, so the model's threshold and its accepted output "
            "are dropped. To have both, run threshold --min-precision on the new model."
        )
    others = {other: each for other, each in extras.get(CUTOFFS, {}).items() if other != name}
    if others and not predictor.task.multi_label:
        warn(f"A row has one class, so this cut-off replaces that of {listed(others)}.")
        others = {}
    return extras | {CUTOFFS: others | {name: figures}}


def _listing(figures: dict[str, Any], aim: str, promise: Promise) -> Listing:
    name, score = quoted(figures["positive"]), aim.removeprefix("min_")
    keys = list(figures["before"])
    header = ["", *(key.replace("_", " ").capitalize() for key in keys)]
    rows = [
        [when, *(_cell(key, counts[key]) for key in keys)]
        for when, counts in (("Before", figures["before"]), ("Now", figures))
    ]
    note = (
        f"{name} is given from a probability of {readable(figures['cutoff'])}. It is the label of "
        f"{figures['positives']:,} of these {counted(figures['rows'], 'row')}."
    )
    if aim == "miss_cost":
        title = f"Cut-off for {name}, where a miss costs {promise.share:,g} false alarms"
    else:
        title = f"Cut-off for {name}, for a {score} of {promise.share:g}"
        note = f"{wording.promised(promise, f'the {score}')} {note}"
    return Listing("cutoff", title, header, rows, note=note)


def _cell(key: str, value: Any) -> Any:
    if key == "cost":
        return readable(value)
    return "-" if value is None else value
