"""The parts of an evaluation. Each gives its entries in the JSON, and its tables."""

from typing import Any

import numpy as np

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.evaluation.segments import Segments
from keras_sam.cells import counted, listed, quoted
from keras_sam.runtime.names import ACCEPTED, NOVELTY
from keras_sam.tasks import Regression, metrics
from keras_sam.tasks.metrics import METRICS
from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.scoring.ranking import Curve
from keras_sam.tasks.scoring.scorer import Listing, Scores, readable

Section = tuple[Scores, list[Listing]]
INTERVAL = f"{bootstrap.LEVEL:.0%} interval"
_IN_USERS_UNITS = ("mae", "rmse")
_NOVEL = 0.95


def headline(scored: Scored, metric: str) -> Section:
    task, targets = scored.examples.task, scored.examples.targets
    scores: Scores = {"metric": metric}
    scores |= scored.scorer.details(scored.outcomes) | _estimates(scored)
    floors = scores["majority"] = {
        name: metrics.majority(task, name, targets, positive=scored.positive)
        for name in _metrics(scored)
    }
    rows = [
        [
            title,
            figure(key, scores[key]),
            spelled(scores["intervals"].get(key), key),
            figure(key, floors.get(key)),
        ]
        for key, title in titles(scored, metric).items()
    ]
    header = ["Score", "Value", INTERVAL, scored.scorer.constant]
    return scores, [Listing("scores", f"Scores on {counted(scores['rows'], 'row')}", header, rows)]


def titles(scored: Scored, metric: str) -> dict[str, str]:
    """Of the headline's scores, the metric's first."""
    named = dict(scored.scorer.titles)
    if scored.positive is not None:
        label = quoted(scored.examples.task.names[scored.positive])
        named |= {n: f"{m.heading} of {label}" for n, m in METRICS.items() if m.for_one_class}
    return {metric: named[metric]} | named


def details(scored: Scored) -> Section:
    return {}, scored.scorer.listings(scored.scorer.details(scored.outcomes))


def by_segment(scored: Scored, segments: Segments, metric: str) -> Section:
    figures = {name: _estimates(scored.only(rows)) for name, rows in segments.rows.items()}
    own, second = scored.examples.task.metric, scored.scorer.second
    second = own if metric == second else second
    names, title = list(figures), f"By {segments.column}"
    if not segments.are_periods:
        names.sort(key=lambda name: METRICS[metric].sign * figures[name].get(metric, np.inf))
        title += ", worst first"
    rows = [
        [
            name,
            each["rows"],
            figure(metric, each.get(metric)),
            spelled(each["intervals"].get(metric), metric),
            figure(second, each[second]),
        ]
        for name, each in zip(names, map(figures.__getitem__, names), strict=True)
    ]
    header = [
        segments.column,
        "Rows",
        METRICS[metric].heading,
        INTERVAL,
        scored.scorer.titles[second],
    ]
    return {"by": figures}, [Listing("by", title, header, rows)]


def abstention(scored: Scored) -> Section:
    """What the threshold accepts, and what becomes of rows whose class the model never saw."""
    answers, unknown, figures, listings = scored.answers, scored.unknown, {}, []
    accepted = answers[ACCEPTED].to_numpy() if ACCEPTED in answers else np.ones(len(answers), bool)
    if ACCEPTED in answers:
        right, count = scored.outcomes["errors"][accepted] == 0, int(accepted.sum())
        precision = float(right.mean()) if count else None
        interval = bootstrap.share_interval(right.mean(), count) if count else None
        coverage = float(accepted.mean())
        figures["threshold"] = {
            "accepted": count,
            "coverage": coverage,
            "precision": precision,
            "interval": interval,
        }
        header = ["Accepted", "Coverage", "Precision", INTERVAL]
        row = [count, coverage, precision if count else "", spelled(interval)]
        listings.append(Listing("threshold", "With its threshold", header, [row], left=0))
    if unknown.any():
        counts = {name: len(rows) for name, rows in scored.unseen.items()}
        labels = listed(sorted(counts, key=lambda name: -counts[name]))
        found: Scores = {"rows": int(unknown.sum()), "accepted": int(accepted[unknown].sum())}
        header = ["Rows", "Accepted" if ACCEPTED in answers else "Accepted (no threshold)"]
        if NOVELTY in answers and not unknown.all():
            novelty = answers[NOVELTY].to_numpy()
            found["novel"] = int((novelty[unknown] >= _NOVEL).sum())
            found["novelty_auroc"] = Curve.of(unknown, novelty).roc_auc
            header += [f"Novelty from {_NOVEL}", "Novelty's AUROC"]
        note = f"Their labels: {labels}."
        title = "Rows of unknown classes"
        listings.append(Listing("unknown", title, header, [list(found.values())], 0, note))
        figures["unknown"] = dict[str, Any](found, labels=counts)
    return figures, listings


def figure(name: str, value: float | None, sign: str = "") -> str:
    """The value of the score of that name."""
    if value is None:
        return ""
    return readable(value, sign) if name in _IN_USERS_UNITS else f"{value:{sign},.3f}"


def spelled(interval: list[float] | None, name: str = "", sign: str = "") -> str:
    return " to ".join(figure(name, end, sign) for end in interval or ())


def _metrics(scored: Scored) -> list[str]:
    """Those that these rows have. A ranking needs rows with the positive class and without."""
    for_numbers = isinstance(scored.examples.task, Regression)
    is_ranked = scored.positive is not None and len(np.unique(scored.outcomes["positive"])) == 2
    return [
        name
        for name, metric in METRICS.items()
        if metric.for_numbers == for_numbers and (is_ranked or not metric.for_one_class)
    ]


def _estimates(scored: Scored) -> Scores:
    """`rows`, the scores and their `intervals`."""
    scores = scored.scorer.headline(scored.outcomes)
    for name in _metrics(scored):
        found = metrics.estimate_of(scored.examples.task, name, scored.outcomes)
        scores[name], scores["intervals"][name] = found
    return scores
