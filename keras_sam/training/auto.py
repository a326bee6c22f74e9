"""Fitting `auto`: each branch by itself, and then their weights on the validation rows."""

from dataclasses import replace

import keras
import numpy as np

from keras_sam.models.blueprint import OUTPUT, TABULAR_LOGITS, TEXT_LOGITS
from keras_sam.progress import verbosity
from keras_sam.tasks.calibration import fit_blend
from keras_sam.training.descent import descend
from keras_sam.training.job import Fit, Job, branch_of
from keras_sam.training.neural import start_at_base_rates
from keras_sam.training.ngram import fit_ngram, fits_in_memory
from keras_sam.training.ngram_branch import fit_ngram_branch

_BRANCH_NAMES = ("n-grams", "TextSAM", "other columns")
# Until validation rows say otherwise: the n-grams alone, and the other columns as extra evidence.
_STARTING_WEIGHTS = (1.0, 0.0, 0.7)
_PULL_TO_START = 10.0
_TABULAR = {
    "learning_rate": 0.003,
    "batch_size": 128,
    "epochs": None,
    "patience": 3,
    "optimizer": "adam",
    "precision": "float32",
}


def fit_auto(job: Job) -> Fit:
    model = job.build()
    ngrams = fit_ngram_branch(job, model)
    in_valid = np.isin(ngrams.rows, job.valid)
    start_at_base_rates(job, model.get_layer(TEXT_LOGITS))
    state = descend(job, model, "TextSAM", branch=1)
    branches = [ngrams.logits[in_valid], job.run(branch_of(model, 1), job.valid)]
    blend = model.get_layer(OUTPUT)
    if len(blend.input) > len(branches):
        branches.append(_fit_tabular(job, model))

    start = _STARTING_WEIGHTS[: len(branches)]
    scale, bias, _ = fit_blend(branches, job.held_out(job.valid), start, _PULL_TO_START)
    blend.set_weights([scale, bias])
    # Cross-validated rows have only the n-grams' answer, which still steadies the thresholds.
    logits = ngrams.logits.copy()
    logits[in_valid] = np.einsum("bnk,bk->nk", branches, scale) + bias
    held_out = job.held_out(ngrams.rows)
    fit = Fit(model, ngrams.rows, held_out.task.activate(logits), state.history)
    if fits_in_memory(job):
        fit.choices["c"] = ngrams.c
        fit.baseline = fit_ngram(replace(job, model="ngram")).probabilities
    else:
        fit.baseline = held_out.task.activate(ngrams.logits)
    fit.choices["best epoch"] = state.best_epoch
    weights = scale.mean(axis=1).round(2) + 0.0  # the sum turns -0 into 0
    fit.choices["branch weights"] = dict(zip(_BRANCH_NAMES, weights.tolist(), strict=False))
    return fit


def _fit_tabular(job: Job, model: keras.Model) -> np.ndarray:
    """Its validation logits, as evidence beyond the base rates, which the n-grams already know."""
    layer = model.get_layer(TABULAR_LOGITS)
    start_at_base_rates(job, layer)
    with verbosity(False):
        descend(replace(job.with_settings(**_TABULAR), callbacks=()), model, "numbers", branch=2)
    rates = job.base_rates()
    layer.bias.assign_sub(np.log(rates) - job.blueprint.multi_label * np.log1p(-rates))
    return job.run(branch_of(model, 2), job.valid)
