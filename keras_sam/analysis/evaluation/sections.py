"""The parts of an evaluation. Each gives its entries in the JSON, and its tables."""

from typing import Any

import numpy as np
import pandas as pd

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.evaluation.segments import Segments
from keras_sam.analysis.rows import cells_at
from keras_sam.cells import counted, listed, text_of
from keras_sam.runtime.names import ACCEPTED, NOVELTY
from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.scoring.scorer import Listing, Scores, selected

Section = tuple[Scores, list[Listing]]
_INTERVAL = f"{bootstrap.LEVEL:.0%} interval"
_CHANGES_IN_JSON, _CHANGES_LISTED, _CHARACTERS_LISTED = 1_000, 10, 60
_NOVEL = 0.95


def headline(scored: Scored) -> Section:
    scores = scored.scorer.scores(scored.outcomes)
    rows = [
        [title, scores[key], spelled(scores["intervals"].get(key))]
        for key, title in scored.scorer.titles.items()
    ]
    title = f"Scores on {counted(scores['rows'], 'row')}"
    return scores, [Listing("scores", title, ["Score", "Value", _INTERVAL], rows)]


def details(scored: Scored) -> Section:
    return {}, scored.scorer.listings(scored.scorer.details(scored.outcomes))


def by_segment(scored: Scored, segments: Segments) -> Section:
    scorer, metric = scored.scorer, scored.examples.task.metric
    figures = {
        name: scorer.headline(selected(scored.outcomes, rows))
        for name, rows in segments.rows.items()
    }
    rows = [
        [name, each["rows"], each[metric], spelled(each["intervals"][metric]), each[scorer.second]]
        for name, each in sorted(figures.items(), key=lambda item: item[1][metric])
    ]
    header = [
        segments.column,
        "Rows",
        scorer.titles[metric],
        _INTERVAL,
        scorer.titles[scorer.second],
    ]
    return {"by": figures}, [Listing("by", f"By {segments.column}, worst first", header, rows)]


def difference(scored: Scored, older: Scored) -> Section:
    """Both models see the same resamples, so a difference can be clear where intervals overlap."""
    metric, both = scored.examples.task.metric, (scored, older)
    now, before = (each.scorer.overall(each.outcomes["tallies"])[metric] for each in both)
    draws = bootstrap.resampled(scored.scorer.figures, [each.outcomes["tallies"] for each in both])
    interval = bootstrap.interval(draws[0][metric] - draws[1][metric], now - before)
    gains = scored.scorer.gains(scored.outcomes, older.outcomes)
    changed = np.flatnonzero(scored.differs_from(older))
    changed = changed[np.argsort(gains[changed], kind="stable")]
    figures: Scores = {
        "metric": metric,
        "score": before,
        "difference": now - before,
        "interval": interval,
        "changed": len(changed),
        "better": int((gains > 0).sum()),
        "worse": int((gains < 0).sum()),
        "changed_rows": _changes(scored, older, changed[:_CHANGES_IN_JSON]),
    }
    row = [
        scored.scorer.titles[metric],
        before,
        now,
        f"{now - before:+.3f}",
        spelled(interval, "+"),
    ]
    note = (
        f"{counted(len(changed), 'row')} changed: {figures['better']:,} for the better and "
        f"{figures['worse']:,} for the worse."
    )
    header = ["Score", "Older", "This model", "Difference", _INTERVAL]
    listings = [Listing("against", "Against the older model", header, [row], note=note)]
    if shown := figures["changed_rows"][:_CHANGES_LISTED]:
        texts = _openings(scored, changed[:_CHANGES_LISTED])
        rows = [[*each.values(), text] for each, text in zip(shown, texts, strict=True)]
        header = ["Row", "Label", "Older", "This model", "Text"]
        listings.append(Listing("changes", "Changed rows, worst first", header, rows, left=5))
    return {"against": figures}, listings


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
        header = ["Accepted", "Coverage", "Precision", _INTERVAL]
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
            found["novelty_auroc"] = _auroc(novelty, unknown)
            header += [f"Novelty from {_NOVEL}", "Novelty's AUROC"]
        note = f"Their labels: {labels}."
        title = "Rows of unknown classes"
        listings.append(Listing("unknown", title, header, [list(found.values())], 0, note))
        figures["unknown"] = dict[str, Any](found, labels=counts)
    return figures, listings


def spelled(interval: list[float] | None, sign: str = "") -> str:
    return " to ".join(f"{end:{sign}.3f}" for end in interval or ())


def _auroc(values: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive row has the higher value, with ties counting half."""
    ranks, count = pd.Series(values).rank().to_numpy(), int(positive.sum())
    return float((ranks[positive].mean() - (count + 1) / 2) / (len(values) - count))


def _changes(scored: Scored, older: Scored, rows: np.ndarray) -> list[dict[str, Any]]:
    examples = scored.examples
    columns = {
        "row": examples.positions[rows] + 1,
        "label": examples.task.texts(examples.targets[rows]),
        "previous": older.answers.iloc[rows, 0].to_numpy(),
        "predicted": scored.answers.iloc[rows, 0].to_numpy(),
    }
    return pd.DataFrame(columns).to_dict("records")


def _openings(scored: Scored, rows: np.ndarray) -> list[str]:
    examples = scored.examples
    cells = cells_at(examples.table, examples.positions[rows], examples.schema.text)
    texts = (" ".join(" ".join(map(text_of, row)).split()) for row in cells.to_numpy())
    return [
        t if len(t) <= _CHARACTERS_LISTED else t[: _CHARACTERS_LISTED - 3] + "..." for t in texts
    ]
