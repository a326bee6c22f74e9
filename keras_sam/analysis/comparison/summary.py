"""From each run's predictions to the figures of a comparison, as JSON."""

from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.analysis.comparison.plan import Plan
from keras_sam.analysis.comparison.splitting import Splits
from keras_sam.analysis.comparison.store import Run
from keras_sam.errors import warn
from keras_sam.tables import TEST
from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.scoring.scorer import Scorer, joined

_SENTENCE_LIMITS = (5, 10, 15, 20, 25, 30)  # TextSAM's Figure 5
_SENTENCE_RANGES = ("up to 5", "6-10", "11-15", "16-20", "21-25", "26-30", "over 30")
_FEW_UNITS = 20


def summarise(
    splits: Splits, plan: Plan, runs: dict[str, list[Run]], sentences: np.ndarray
) -> dict[str, Any]:
    """Scores are over the test rows of all folds together."""
    examples, tested = splits.examples, splits.tested
    scorer, metric = examples.task.scorer(), examples.task.metric
    units = tested if examples.groups is None else examples.groups[tested]
    unit = "rows" if examples.groups is None else "groups"
    if (count := len(np.unique(units))) < _FEW_UNITS:
        warn(f"With only {count} test {unit}, the intervals mean little. Folds would test more.")

    fold_targets = [examples.targets[part == TEST] for part in splits.parts]
    pooled = [
        joined(map(scorer.outcomes, fold_targets, (run.predictions for run in runs[variant.name])))
        for variant in plan.variants
    ]
    tallies = [each["tallies"] for each in pooled]
    scores = [scorer.overall(each["tallies"]) | scorer.details(each) for each in pooled]
    resampled = bootstrap.resampled(scorer.figures, tallies, units, plan.seed)

    def row(index: int) -> dict[str, Any]:
        variant, own = plan.variants[index], runs[plan.variants[index].name]
        return {
            "name": variant.name,
            "series": variant.series,
            "role": variant.role,
            "model": None if variant.model is None else catalog.name_of(variant.model),
            "control_of": variant.control_of,
            "settings": dict(variant.settings),
            "swept": dict(variant.swept),
            **{k: v for k, v in scores[index].items() if k in scorer.titles or k == "per_label"},
            "intervals": {
                name: bootstrap.interval(values, scores[index][name])
                for name, values in resampled[index].items()
            },
            "differences": {
                other.name: {
                    "difference": (gap := scores[index][metric] - scores[place][metric]),
                    "interval": bootstrap.interval(
                        resampled[index][metric] - resampled[place][metric], gap
                    ),
                }
                for place, other in enumerate(plan.variants)
                if place != index
            },
            "seconds": float(np.mean([run.record["seconds"] for run in own])),
            "folds": [
                {metric: examples.task.score(truth, run.predictions.decisions), **run.record}
                for truth, run in zip(fold_targets, own, strict=True)
            ],
            "by_sentences": _by_sentences(scorer, tallies[index], sentences[tested]),
        }

    return {
        "metric": metric,
        "second": scorer.second,
        "titles": scorer.titles,
        "rows": len(tested),
        "split": splits.description,
        "bootstrap": {"level": bootstrap.LEVEL, "resamples": bootstrap.RESAMPLES, "unit": unit},
        "models": [row(index) for index in range(len(plan.variants))],
    }


def _by_sentences(scorer: Scorer, tallies: Any, sentences: np.ndarray) -> list[dict[str, Any]]:
    ranges, first = np.searchsorted(_SENTENCE_LIMITS, sentences), next(iter(scorer.titles))
    return [
        {"sentences": name, "rows": len(inside), first: scorer.overall(tallies[inside])[first]}
        for index, name in enumerate(_SENTENCE_RANGES)
        if len(inside := np.flatnonzero(ranges == index))
    ]
