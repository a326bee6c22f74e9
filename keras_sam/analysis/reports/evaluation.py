"""The page that `keras-sam evaluate --report` writes."""

from typing import Any

import jinja2
import numpy as np

from keras_sam.analysis.evaluation import Evaluation
from keras_sam.analysis.reports import breakdowns
from keras_sam.analysis.reports.charts import Chart, line_chart
from keras_sam.explain import Explanation, pages
from keras_sam.explain.explainer import explain_rows
from keras_sam.outcome import outcome
from keras_sam.progress import Progress, with_progress
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks.scores import correct

_MISTAKES_SHOWN = 10
_CURVES = {
    "Loss": {"loss": "training", "val_loss": "validation"},
    "Validation accuracy": {"val_accuracy": "validation"},
}


def evaluation_report(predictor: Predictor, evaluation: Evaluation) -> str:
    examples, predictions, scores = evaluation
    targets, decisions, labels = examples.targets, predictions.decisions, predictor.task
    right = correct(targets, decisions)
    confusion: Any = (
        breakdowns.outcomes_by_label(targets, decisions)
        if labels.multi_label
        else breakdowns.confusion(targets, decisions, labels.names)
    )
    calibration = [(each["predicted"], each["observed"]) for each in scores["calibration"]]
    shared = pages.environment()
    loaders: list[Any] = [jinja2.PackageLoader(__package__), shared.loader]
    template = shared.overlay(loader=jinja2.ChoiceLoader(loaders)).get_template("evaluation.html")
    return template.render(
        model=predictor.record["model"],
        source=examples.table.name,
        skipped=examples.skipped,
        labels=labels,
        scores=scores,
        confusion=confusion,
        calibration=line_chart({"this model": calibration, "perfect": [(0, 0), (1, 1)]}),
        bands=breakdowns.accuracy_by_length(_lengths(predictor, examples), right),
        training=outcome(predictor.record),
        curves=_curves(predictor.record["history"]),
        wrong=int((~right).sum()),
        mistakes=_mistakes(predictor, evaluation),
    )


def _lengths(predictor: Predictor, examples: Examples) -> np.ndarray:
    chunks = map(predictor.preprocessor.encode, with_progress(examples.features(), "Measuring"))
    return np.concatenate([each.token_counts + each.lost for each in chunks])


def _curves(history: dict[str, list[float]]) -> dict[str, Chart]:
    return {
        title: line_chart(lines, whole_x=True)
        for title, names in _CURVES.items()
        if (lines := {names[k]: list(enumerate(history[k], 1)) for k in names if history.get(k)})
    }


def _mistakes(predictor: Predictor, evaluation: Evaluation) -> list[tuple[int, str, Explanation]]:
    """Each one's number among the table's rows, its true label and its explanation."""
    examples, predictions, _ = evaluation
    rows, classes = breakdowns.surest_mistakes(examples.targets, predictions, _MISTAKES_SHOWN)
    if not len(rows):
        return []
    chunks = list(examples.features(np.sort(rows)))
    ranks = np.argsort(np.argsort(rows))
    columns = {name: np.concatenate([each[name] for each in chunks])[ranks] for name in chunks[0]}
    with Progress("Explaining", len(rows)) as progress:
        explanations = explain_rows(predictor, columns, classes, progress)
    targets = examples.targets[rows]
    truths = [
        "one that the model does not know" if np.min(target) < 0 else text or "none"
        for target, text in zip(targets, predictor.task.texts(targets), strict=True)
    ]
    return list(zip((examples.positions[rows] + 1).tolist(), truths, explanations, strict=True))
