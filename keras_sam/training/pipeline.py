"""One training from start to finish."""

import pkgutil
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.runtime.predictor import Predictor
from keras_sam.settings import checked
from keras_sam.tables import (
    Examples,
)
from keras_sam.training.assembly import prepare
from keras_sam.training.frozen import forget_states
from keras_sam.training.job import Fit, Job
from keras_sam.training.recipe import Recipe, source_name
from keras_sam.training.selection import select_attributes


def train(examples: Examples, recipe: Recipe) -> Predictor:
    """Learn from the training rows and choose on the validation rows. Test rows are never read."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as scratch:
        job, fingerprints = prepare(examples, recipe, recipe.cache_dir or Path(scratch))
        job, selection = select_attributes(job)
        fit = pkgutil.resolve_name(f"keras_sam.training.{catalog.entry_for(job.model).fitter}")(job)
        forget_states(fit.model)

    predictor = _predictor(job, fit, examples)
    predictor.label_column, predictor.fingerprints = examples.label_column, fingerprints
    predictor.record = {
        "model": catalog.name_of(recipe.model),
        "settings": asdict(job.settings),
        "chosen_settings": checked(recipe.settings),
        "vectors": source_name(recipe.vectors),
        "encoder": source_name(recipe.encoder),
        "teacher": source_name(recipe.teacher),
        "history": fit.history,
        "choices": selection | fit.choices,
        "validation": _validation(job, fit, predictor, examples),
        "seconds": time.perf_counter() - started,
    }
    return predictor


def _predictor(job: Job, fit: Fit, examples: Examples) -> Predictor:
    task = examples.task
    if fit.thresholds is not None:
        task = replace(task, thresholds=tuple(fit.thresholds.tolist()))
    task = task.settled(job.targets[fit.rows], fit.probabilities)
    return Predictor(job.blueprint.preprocessor, fit.model, task)


def _validation(job: Job, fit: Fit, predictor: Predictor, examples: Examples) -> dict[str, Any]:
    """The headline score on the validation rows, beside the baseline's if there is one."""
    shown = np.isin(fit.rows, job.valid)
    if not shown.any():
        return {}
    metric = examples.task.metric

    def figure(predictor: Predictor, probabilities: np.ndarray) -> float:
        decisions = predictor.predictions(probabilities[shown]).decisions
        return examples.task.score(job.targets[fit.rows[shown]], decisions)

    result = {
        "metric": metric,
        "rows": int(shown.sum()),
        "score": figure(predictor, fit.probabilities),
    }
    if fit.baseline is not None:
        baseline = _predictor(job, replace(fit, probabilities=fit.baseline), examples)
        result["ngram"] = figure(baseline, fit.baseline)
    return result
