"""Choosing which predictions to accept, so that those accepted are right often enough."""

import copy
import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from keras_sam.analysis.evaluation.scored import score_rows
from keras_sam.analysis.result import Result
from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError, warn
from keras_sam.runtime.abstention import THRESHOLD
from keras_sam.runtime.names import NOVELTY
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks import Classification
from keras_sam.tasks.scoring.scorer import Listing

NEVER = 2.0  # a confidence that no row has
_NOVELTY_LIMITS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 1.0)
_MARGIN = 1e-5  # between a limit and any row, so that an export's rounding accepts the same rows
_RISK = 0.05  # that the true precision is below its lower bound
_LOOSEST_BOUND = 0.05  # below the wanted precision


class Rows(NamedTuple):
    right: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    classes: np.ndarray  # each row's most probable


class Policy(NamedTuple):
    confidence: np.ndarray  # the least, for each class
    novelty: float  # the most

    def accepts(self, rows: Rows) -> np.ndarray:
        return (rows.confidence >= self.confidence[rows.classes]) & (rows.novelty <= self.novelty)


def check_request(predictor: Predictor, min_precision: Any) -> None:
    if not isinstance(predictor.task, Classification):
        raise KerasSamError(
            f"A threshold is for classes, but this model predicts {predictor.task.description}. "
            "Its lower and upper columns tell how sure it is."
        )
    if not (isinstance(min_precision, Real) and 0 < float(min_precision) <= 1):
        raise KerasSamError(
            f"The precision must be above 0 and at most 1, such as 0.95, not {min_precision}."
        )


def with_threshold(
    predictor: Predictor, examples: Examples, min_precision: float, per_class: bool
) -> tuple[Predictor, Result]:
    """A copy of the predictor that holds the policy, and how the policy does on these rows."""
    scored, names = score_rows(predictor, examples, "the model"), predictor.task.names
    answers, knows_novelty = scored.answers, NOVELTY in scored.answers
    rows = Rows(
        scored.outcomes["errors"] == 0,
        answers["confidence"].to_numpy(float),
        answers[NOVELTY].to_numpy(float) if knows_novelty else np.zeros(len(answers)),
        scored.outcomes["leading"],
    )
    policy = best_policy(rows, len(names), min_precision, per_class)
    if not (accepted := policy.accepts(rows)).any():
        raise KerasSamError(
            f"No threshold reaches a precision of {min_precision:g} on these rows, of which "
            f"{rows.right.mean():.1%} are right. Ask for less, or train on more rows."
        )
    limit = policy.novelty if knows_novelty else None
    figures = {"min_precision": min_precision, **_figures(rows.right, accepted, min_precision)}
    figures["min_confidence"] = None if per_class else float(policy.confidence[0])
    figures["max_novelty"] = limit
    if scored.unknown.any():
        unknown = accepted[scored.unknown]
        figures["unknown"] = {"rows": len(unknown), "accepted": int(unknown.sum())}
    if per_class:
        figures["per_class"] = {
            name: _figures(rows.right[own], accepted[own], min_precision)
            | {"min_confidence": None if least == NEVER else float(least)}
            for number, (name, least) in enumerate(zip(names, policy.confidence, strict=True))
            for own in [rows.classes == number]
        }
    _warn_of_few_rows(figures)
    changed = copy.copy(predictor)
    stored = {"confidence": policy.confidence.tolist(), "novelty": limit, "figures": figures}
    changed.extras = predictor.extras | {THRESHOLD: stored}
    return changed, Result(figures, _listings(figures))


def best_policy(rows: Rows, classes: int, precision: float, per_class: bool) -> Policy:
    """The one that accepts the most rows, and nothing less sure or more novel than those."""
    order = np.argsort(-rows.confidence, kind="stable")
    rows = Rows(*(each[order] for each in rows))

    def policy_at(limit: float) -> Policy:
        familiar = rows.novelty <= limit
        least = np.full(classes, _least_confidence(rows, familiar, precision))
        # A class that is never predicted here keeps the overall threshold.
        for number in np.unique(rows.classes) if per_class else ():
            least[number] = _least_confidence(rows, familiar & (rows.classes == number), precision)
        most = rows.novelty[Policy(least, limit).accepts(rows)].max(initial=0)
        return Policy(least, min(limit, float(most) + _MARGIN))

    return max(map(policy_at, _NOVELTY_LIMITS), key=lambda policy: policy.accepts(rows).sum())


def _least_confidence(rows: Rows, among: np.ndarray, precision: float) -> float:
    """The rows are sorted from the surest. No cut falls between rows that are all but tied."""
    confidence, right = rows.confidence[among], rows.right[among]
    gaps = -np.diff(confidence, append=-1)
    hits, counts = np.cumsum(right), np.arange(1, len(right) + 1)
    # The widest cut ends just before a mistake, which flatters it, so that one is counted too.
    enough = hits >= precision * (counts + (hits < counts)) - 1e-9
    if not len(cuts := np.flatnonzero(enough & (gaps > _MARGIN / 10))):
        return NEVER
    return float(confidence[cuts[-1]] - min(gaps[cuts[-1]] / 2, _MARGIN))


def _figures(right: np.ndarray, accepted: np.ndarray, wanted: float) -> dict[str, Any]:
    """The bound is Clopper and Pearson's."""
    count, hits = int(accepted.sum()), int(right[accepted].sum())
    bound = float(stats.beta.ppf(_RISK, hits, count - hits + 1)) if hits else 0.0
    return {
        "rows": len(right),
        "accepted": count,
        "coverage": count / max(len(right), 1),
        "precision": hits / count if count else None,
        "lower_bound": bound,
        "too_few_rows": bound < wanted - _LOOSEST_BOUND,
    }


def _warn_of_few_rows(figures: dict[str, Any]) -> None:
    wanted = figures["min_precision"]
    spread = stats.norm.isf(_RISK) ** 2 * wanted * (1 - wanted)
    needed = math.ceil((2 * spread / _LOOSEST_BOUND**2 + 3 / _LOOSEST_BOUND) / 50) * 50
    if figures["too_few_rows"]:
        warn(
            f"These rows are too few to rely on: with {figures['accepted']:,} accepted, the true "
            f"precision may be as low as {figures['lower_bound']:.3f}. Label more, so that about "
            f"{needed:,} are accepted."
        )
    by_class = figures.get("per_class", {})
    if never := [name for name, each in by_class.items() if each["min_confidence"] is None]:
        warn(f"No threshold reaches {wanted:g} for {listed(never)}: none of those is accepted.")
    if few := [n for n, each in by_class.items() if each["too_few_rows"] and n not in never]:
        warn(
            f"The rows are too few to rely on the threshold of {listed(few)}. Each class wants "
            f"about {needed:,} accepted rows. Label more, or set one threshold for all."
        )


def _listings(figures: dict[str, Any]) -> list[Listing]:
    header = ["Rows", "Accepted", "Coverage", "Precision", f"At least ({1 - _RISK:.0%} sure)"]
    keys = ("rows", "accepted", "coverage", "precision", "lower_bound")
    least, most = figures["min_confidence"], figures["max_novelty"]
    note = "A row is accepted from " + (
        "its class's confidence" if least is None else f"a confidence of {least:.4f}"
    )
    note += "." if most is None else f", up to a novelty of {most:.4f}."
    if unknown := figures.get("unknown"):
        rows = counted(unknown["rows"], "row")
        note += f" That accepts {unknown['accepted']:,} of the {rows} of unknown classes."
    title = f"Threshold for a precision of {figures['min_precision']:g}"
    listings = [Listing("threshold", title, header, [[figures[key] for key in keys]], 0, note)]
    if "per_class" in figures:
        lines = [
            [name, *("-" if each[key] is None else each[key] for key in (*keys, "min_confidence"))]
            for name, each in figures["per_class"].items()
        ]
        header = ["Predicted", *header, "Confidence from"]
        listings.append(Listing("classes", "By class", header, lines))
    return listings
