"""From each run's predictions to the figures of a comparison, as JSON."""

from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.analysis.comparison import bootstrap
from keras_sam.analysis.comparison.plan import Plan
from keras_sam.analysis.comparison.splitting import Splits
from keras_sam.analysis.comparison.store import Run
from keras_sam.errors import warn
from keras_sam.tables import TEST
from keras_sam.tasks.scores import Predictions, correct, score

_SENTENCE_LIMITS = (5, 10, 15, 20, 25, 30)  # TextSAM's Figure 5
_SENTENCE_RANGES = ("up to 5", "6-10", "11-15", "16-20", "21-25", "26-30", "over 30")
_SCORES = (*bootstrap.METRICS, "log_loss", "calibration_error", "per_label")
_FEW_UNITS = 20


def summarise(
    splits: Splits, plan: Plan, runs: dict[str, list[Run]], sentences: np.ndarray
) -> dict[str, Any]:
    """Scores are over the test rows of all folds together."""
    examples, tested = splits.examples, splits.tested
    targets, names = examples.targets[tested], examples.task.names
    metric = examples.task.metric
    units = tested if examples.groups is None else examples.groups[tested]
    unit = "rows" if examples.groups is None else "groups"
    if (count := len(np.unique(units))) < _FEW_UNITS:
        warn(f"With only {count} test {unit}, the intervals mean little. Folds would test more.")

    pooled = [_pooled(runs[variant.name]) for variant in plan.variants]
    scores = [score(targets, each, names) for each in pooled]
    decisions = [each.decisions for each in pooled]
    resampled = bootstrap.resampled_scores(targets, decisions, len(names), units, plan.seed)
    fold_targets = [examples.targets[part == TEST] for part in splits.parts]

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
            **{name: scores[index][name] for name in _SCORES},
            "intervals": {name: bootstrap.interval(x[index]) for name, x in resampled.items()},
            "differences": {
                other.name: {
                    "difference": scores[index][metric] - scores[place][metric],
                    "interval": bootstrap.interval(
                        resampled[metric][index] - resampled[metric][place]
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
            "by_sentences": _by_sentences(correct(targets, decisions[index]), sentences[tested]),
        }

    return {
        "metric": metric,
        "rows": len(tested),
        "split": splits.description,
        "bootstrap": {"level": bootstrap.LEVEL, "resamples": bootstrap.RESAMPLES, "unit": unit},
        "models": [row(index) for index in range(len(plan.variants))],
    }


def _pooled(runs: list[Run]) -> Predictions:
    return Predictions(*map(np.concatenate, zip(*(run.predictions for run in runs), strict=True)))


def _by_sentences(right: np.ndarray, sentences: np.ndarray) -> list[dict[str, Any]]:
    ranges = np.searchsorted(_SENTENCE_LIMITS, sentences)
    return [
        {"sentences": name, "rows": len(inside), "accuracy": float(inside.mean())}
        for index, name in enumerate(_SENTENCE_RANGES)
        if len(inside := right[ranges == index])
    ]
