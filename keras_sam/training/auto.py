"""Fitting `auto`: each branch by itself, and then their weights on the validation rows."""

from dataclasses import replace

import keras
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_sam.layers.ngram_linear import NgramLinear
from keras_sam.metrics.calibration import fit_blend, fit_mixing
from keras_sam.models.blueprint import NGRAM_LOGITS, OUTPUT, TABULAR_LOGITS, TEXT_LOGITS
from keras_sam.progress import verbosity
from keras_sam.training.descent import descend
from keras_sam.training.job import Fit, Job, branch_of
from keras_sam.training.logistic import Logistic
from keras_sam.training.neural import start_at_base_rates
from keras_sam.training.ngram import descend_ngrams, fits_in_memory, tf_idf

_BRANCH_NAMES = ("n-grams", "TextSAM", "other columns")
# Until validation rows say otherwise: the n-grams alone, and the other columns as extra evidence.
_STARTING_WEIGHTS = (1.0, 0.0, 0.7)
_PULL_TO_START = 10.0
_TABULAR = {"learning_rate": 0.003, "batch_size": 128, "epochs": None, "patience": 3}
_MOST_ROWS_WITH_VECTORS = 20_000
_MOST_CLASSES_MIXED = 30


def fit_auto(job: Job) -> Fit:
    model = job.build()
    fit = _fit_ngrams(job, model)
    in_valid = np.isin(fit.rows, job.valid)
    branches = [fit.probabilities[in_valid]]

    start_at_base_rates(job, model.get_layer(TEXT_LOGITS))
    state = descend(job, model, "TextSAM", branch=1)
    branches.append(job.run(branch_of(model, 1), job.valid))
    blend = model.get_layer(OUTPUT)
    if len(blend.input) > 2:
        branches.append(_fit_tabular(job, model))

    held_out = job.held_out(job.valid)
    start = _STARTING_WEIGHTS[: len(branches)]
    scale, bias, _ = fit_blend(branches, held_out, start, _PULL_TO_START)
    blend.set_weights([scale, bias])
    logits = fit.probabilities
    logits[in_valid] = np.einsum("bnk,bk->nk", branches, scale) + bias
    weights = dict(zip(_BRANCH_NAMES, scale.mean(axis=1).round(2).tolist(), strict=False))
    choices = fit.choices | {"best epoch": state.best_epoch, "branch weights": weights}
    return Fit(
        model, fit.rows, held_out.probabilities(logits), state.history, choices, fit.baseline
    )


def _fit_ngrams(job: Job, model: keras.Model) -> Fit:
    """Its `probabilities` are calibrated logits."""
    layer = model.get_layer(NGRAM_LOGITS)
    if fits_in_memory(job):
        features = tf_idf(job, layer)
        meanings = _meanings(job, layer)
        joined = sparse.hstack([features, features[:, : len(meanings)] @ meanings], "csr")
        solution = Logistic(job, joined, contrasted=layer.rows).solve()
        kernel, by_meaning = np.split(solution.kernel, [layer.rows])
        kernel[: len(meanings)] += meanings @ by_meaning
        bias, rows, logits = solution.bias, solution.rows, solution.logits
        plain = normalize(features[:, layer.keys.numpy() < layer.coding.span])
        baseline = Logistic(job, plain).solve(solution.c).logits
        choices = {"c": solution.c}
    else:
        descend_ngrams(replace(job, callbacks=()), model)
        kernel, bias, rows = layer.kernel.numpy(), layer.bias.numpy(), job.valid
        baseline = logits = job.run(branch_of(model), rows)
        choices = {}
    held_out = job.held_out(rows)
    if len(rows) and job.blueprint.num_classes <= _MOST_CLASSES_MIXED:
        matrix, shift = fit_mixing(logits, held_out)
    else:
        scale, shift, _ = fit_blend([logits], held_out)
        matrix = np.diag(scale[0])
    layer.kernel.assign(kernel @ matrix.astype(np.float32))
    layer.bias.assign(bias @ matrix + shift)
    scale, offset, _ = fit_blend([baseline], held_out)
    baseline = held_out.probabilities(baseline * scale + offset)
    return Fit(model, rows, logits @ matrix + shift, choices=choices, baseline=baseline)


def _meanings(job: Job, layer: NgramLinear) -> np.ndarray:
    """A unit vector for each single word in the table, which lists those first.

    As extra features they let similar words share evidence. Their weights fold back into the
    words' own, so the model does not grow.
    """
    if job.blueprint.vectors is None or len(job.train) > _MOST_ROWS_WITH_VECTORS:
        return np.zeros((0, 0), np.float32)
    keys = layer.keys.numpy()
    words = keys[keys < layer.coding.vocabulary_size]
    vectors, found = (each[words] for each in job.blueprint.word_vectors)
    centre = vectors[found].mean(axis=0) if found.any() else 0
    return normalize((vectors - centre) * found[:, None]) * np.float32(0.7)


def _fit_tabular(job: Job, model: keras.Model) -> np.ndarray:
    """Its validation logits, as evidence beyond the base rates, which the n-grams already know."""
    layer, branch = model.get_layer(TABULAR_LOGITS), branch_of(model, 2)
    start_at_base_rates(job, layer)
    with verbosity(False):
        descend(replace(job.with_settings(**_TABULAR), callbacks=()), model, "numbers", branch=2)
    rates = (job.truth(job.train[:100_000]).sum(axis=0) + 0.5) / (len(job.train[:100_000]) + 1)
    base = np.log(rates) - job.blueprint.multi_label * np.log1p(-rates)
    layer.bias.assign_sub(base.astype(np.float32))
    return job.run(branch, job.valid)
