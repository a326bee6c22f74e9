"""A model beside an older one on the same rows, and the gate that the newer must pass."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.evaluation.sections import INTERVAL, Section, figure, spelled
from keras_sam.analysis.rows import cells_at
from keras_sam.cells import counted, text_of
from keras_sam.tasks import Regression
from keras_sam.tasks.metrics import METRICS
from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.scoring.scorer import Listing, Scores, readable

_CHANGES_IN_JSON, _CHANGES_LISTED, _CHARACTERS_LISTED = 1_000, 10, 60
_RESAMPLES = 400  # for the scores that take a pass over the rows each
_ROUNDING = 1e-12


class Changes(NamedTuple):
    """How far each row's answer got better, and worse. With several labels it can be both."""

    changed: np.ndarray
    better: np.ndarray
    worse: np.ndarray
    per_label: dict[str, dict[str, int]]


def changes(scored: Scored, older: Scored) -> Changes:
    if scored.examples.task.multi_label:
        return _label_changes(scored, older)
    gains = scored.scorer.gains(scored.outcomes, older.outcomes)
    changed = scored.answers.iloc[:, 0].to_numpy() != older.answers.iloc[:, 0].to_numpy()
    return Changes(changed, gains.clip(0), (-gains).clip(0), {})


def judged(scored: Scored, asked: str | None) -> list[str]:
    """The scores that the gate looks at. Accuracy alone is blind to the rare classes."""
    if asked:
        return [asked]
    return ["r2"] if isinstance(scored.examples.task, Regression) else ["accuracy", "macro_f1"]


def gate(against: Scores, allowed: float) -> tuple[bool, str]:
    """Whether no judged score is worse than the older model's by more than `allowed`; in words."""
    losses = {
        METRICS[name].title: -METRICS[name].sign * against["scores"][name]["difference"]
        for name in against["judged"]
    }
    failures = [
        f"{title} is worse by {readable(loss)}"
        for title, loss in losses.items()
        if loss > allowed + _ROUNDING
    ]
    if failures:
        return False, f"Failed: {' and '.join(failures)}, where {readable(allowed)} is allowed."
    return True, f"Passed: no loss of more than {readable(allowed)} in {' or '.join(losses)}."


def difference(scored: Scored, older: Scored, metric: str, gated: list[str]) -> Section:
    names = list(dict.fromkeys([metric, *gated, *judged(scored, None)]))
    scores, found = _differences(scored, older, names), changes(scored, older)
    changed = np.flatnonzero(found.changed)
    changed = changed[np.lexsort((found.better[changed], -found.worse[changed]))]
    figures: Scores = {
        "metric": metric,
        **scores[metric],
        "scores": scores,
        "judged": gated,
        "changed": len(changed),
        "better": int((found.better > 0).sum()),
        "worse": int((found.worse > 0).sum()),
        "changed_rows": _changed_rows(scored, older, changed[:_CHANGES_IN_JSON]),
    }
    rows = [
        [
            METRICS[name].heading,
            figure(name, each["score"]),
            figure(name, each["score"] + each["difference"]),
            figure(name, each["difference"], "+"),
            spelled(each["interval"], name, "+"),
        ]
        for name, each in scores.items()
    ]
    note = (
        f"{counted(len(changed), 'row')} changed: {figures['better']:,} for the better and "
        f"{figures['worse']:,} for the worse."
    )
    note += " Each label counts, so a row can be both." * scored.examples.task.multi_label
    header = ["Score", "Older", "This model", "Difference", INTERVAL]
    listings = [Listing("against", "Against the older model", header, rows, note=note)]
    if found.per_label:
        figures["per_label"] = found.per_label
        header = ["Label", "Newly missed", "Newly found", "New false alarms", "False alarms gone"]
        labels = sorted(found.per_label.items(), key=lambda item: -item[1]["newly_missed"])
        counts = [[name, *each.values()] for name, each in labels]
        listings.append(Listing("changed-labels", "Changes by label", header, counts))
    if shown := figures["changed_rows"][:_CHANGES_LISTED]:
        listed = changed[:_CHANGES_LISTED]
        cells = zip(shown, scored.truths(listed), _openings(scored, listed), strict=True)
        rows = [
            [each["row"], truth, _answer(each["previous"]), _answer(each["predicted"]), text]
            for each, truth, text in cells
        ]
        header = ["Row", "Label", "Older", "This model", "Text"]
        listings.append(Listing("changes", "Changed rows, worst first", header, rows, left=5))
    return {"against": figures}, listings


def _differences(scored: Scored, older: Scored, names: list[str]) -> dict[str, Scores]:
    """Both models see the same resamples, so a difference can be clear where intervals overlap."""
    tallies = [each.outcomes["tallies"] for each in (scored, older)]
    now, before = bootstrap.resampled(scored.scorer.figures, tallies)
    scores = {}
    for name in names:
        draws = now[name] - before[name] if name in now else _reweighed(scored, older, name)
        gain = scored.value(name) - older.value(name)
        interval = bootstrap.interval(draws, gain)
        scores[name] = {"score": older.value(name), "difference": gain, "interval": interval}
    return scores


def _reweighed(scored: Scored, older: Scored, metric: str) -> np.ndarray:
    """The Bayesian bootstrap, which never leaves a rare class without rows."""
    random = np.random.default_rng(0)
    draws = (random.exponential(size=len(scored.examples)) for _ in range(_RESAMPLES))
    return np.array([scored.value(metric, each) - older.value(metric, each) for each in draws])


def _label_changes(scored: Scored, older: Scored) -> Changes:
    """The two models may have other labels, in another order."""
    names = pd.Index(scored.examples.task.names).union(older.examples.task.names, sort=False)

    def mistakes(side: Scored) -> list[sparse.csr_array]:
        """The missed labels and the false alarms, each `(rows, names)`."""
        width = side.examples.task.width
        hits, wanted, given = (
            side.outcomes["tallies"][:, 2 + part * width :][:, :width] for part in range(3)
        )
        places = sparse.eye_array(len(names), format="csr")[
            names.get_indexer(side.examples.task.names)
        ]
        return [(wanted - hits) @ places, (given - hits) @ places]

    missed, alarms = (a - b for a, b in zip(mistakes(scored), mistakes(older), strict=True))
    kinds = {
        "newly_missed": missed > 0,
        "newly_found": missed < 0,
        "new_false_alarms": alarms > 0,
        "false_alarms_gone": alarms < 0,
    }
    totals = pd.DataFrame({kind: each.sum(axis=0) for kind, each in kinds.items()}, names)
    worse, better = ((missed + alarms > 0).sum(axis=1), (missed + alarms < 0).sum(axis=1))
    return Changes(better + worse > 0, better, worse, totals[totals.any(axis=1)].to_dict("index"))


def _changed_rows(scored: Scored, older: Scored, rows: np.ndarray) -> list[dict[str, Any]]:
    examples = scored.examples
    columns = {
        "row": examples.positions[rows] + 1,
        "label": examples.task.texts(examples.targets[rows]),
        "previous": older.answers.iloc[rows, 0].to_numpy(),
        "predicted": scored.answers.iloc[rows, 0].to_numpy(),
    }
    return pd.DataFrame(columns).to_dict("records")


def _answer(value: Any) -> str:
    return readable(value) if isinstance(value, float) else value or "(none)"


def _openings(scored: Scored, rows: np.ndarray) -> list[str]:
    examples = scored.examples
    cells = cells_at(examples.table, examples.positions[rows], examples.schema.text)
    texts = (" ".join(" ".join(map(text_of, row)).split()) for row in cells.to_numpy())
    return [
        t if len(t) <= _CHARACTERS_LISTED else t[: _CHARACTERS_LISTED - 3] + "..." for t in texts
    ]
