"""One class against the rest: its ranking, its cut-off and its calibration."""

from typing import Any

import numpy as np

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.evaluation.sections import INTERVAL, Section, spelled
from keras_sam.cells import counted, quoted
from keras_sam.errors import KerasSamError
from keras_sam.runtime.abstention import CUTOFFS
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks import metrics, with_classes
from keras_sam.tasks.scoring.bootstrap import share_interval
from keras_sam.tasks.scoring.ranking import Curve
from keras_sam.tasks.scoring.scorer import Listing, readable

_CURVE_POINTS = 200
_EDGES = (0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 1)  # Most rows are near 0 for a rare class.


def positive_class(predictor: Predictor, examples: Examples, asked: Any, needed: bool) -> Any:
    """Its name: the one asked for, or the one with a cut-off, or the rarer of two, or None."""
    if asked is None and predictor.extras.get(CUTOFFS):
        class_id = with_classes(predictor.task).index([*predictor.extras[CUTOFFS]][-1])
    elif asked is None and metrics.is_binary(predictor.task):
        class_id = metrics.rarest(predictor.task, examples.targets)
    elif asked is None:
        return None
    else:
        class_id = with_classes(predictor.task).index(asked)
    name, has = (
        predictor.task.names[class_id],
        with_classes(examples.task).has(examples.targets, class_id),
    )
    if has.any() and not has.all():
        return name
    if asked is not None or needed:
        raise KerasSamError(
            f"{'All' if has.any() else 'None'} of the {counted(len(has), 'row')} are "
            f"{quoted(name)}. To set it against the rest, give rows with it and without."
        )
    return None


def against_the_rest(scored: Scored) -> Section:
    assert scored.positive is not None
    task = with_classes(scored.predictor.task)
    name, cutoff = task.names[scored.positive], task.cutoff_of(scored.positive)
    positive, flagged = scored.outcomes["positive"], scored.outcomes["flagged"]
    probabilities, hits = scored.outcomes["probability"], int((positive & flagged).sum())
    decision: dict[str, Any] = {}
    rows = []
    for score, among in (("precision", int(flagged.sum())), ("recall", int(positive.sum()))):
        share = hits / among if among else None
        interval = None if share is None else share_interval(share, among)
        decision |= {score: share, f"{score}_interval": interval}
        shown = "-" if share is None else share
        rows.append([score.capitalize(), f"{hits:,} of {among:,}", shown, spelled(interval)])
    calibration = _calibration(positive, probabilities)
    figures = {
        "positive": name,
        "cutoff": cutoff,
        **decision,
        "precision_recall_curve": _curve(positive, probabilities),
        "positive_calibration": calibration,
    }
    when = (
        "where it leads the others"
        if cutoff is None
        else f"from a probability of {readable(cutoff)}"
    )
    note = (
        f"It is given {when}. To find more, or with fewer false alarms, use threshold --positive."
    )
    bins = [
        [f"{each['from']:g} to {each['to']:g}", each["count"], each["predicted"], each["observed"]]
        for each in calibration
    ]
    return figures, [
        Listing(
            "positive",
            f"Finding {quoted(name)}",
            ["Score", "Rows", "Value", INTERVAL],
            rows,
            note=note,
        ),
        Listing(
            "positive-calibration",
            f"Calibration of {quoted(name)}",
            ["Probability", "Rows", "Predicted", "Observed"],
            bins,
        ),
    ]


def _curve(positive: np.ndarray, probabilities: np.ndarray) -> list[dict[str, float]]:
    """The cut-offs at which the recall rises, evenly thinned."""
    curve = Curve.of(positive, probabilities)
    places = np.unique(np.searchsorted(curve.recall, np.linspace(0, 1, _CURVE_POINTS + 1)[1:]))
    points = np.column_stack([curve.cutoffs, curve.precision, curve.recall])[places].tolist()
    return [dict(zip(("cutoff", "precision", "recall"), each, strict=True)) for each in points]


def _calibration(positive: np.ndarray, probabilities: np.ndarray) -> list[dict[str, Any]]:
    bins = np.searchsorted(_EDGES[1:-1], probabilities, "right")
    return [
        {
            "from": _EDGES[number],
            "to": _EDGES[number + 1],
            "count": int(own.sum()),
            "predicted": float(probabilities[own].mean(dtype=float)),
            "observed": float(positive[own].mean()),
        }
        for number in np.unique(bins)
        for own in [bins == number]
    ]
