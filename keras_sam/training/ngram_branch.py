"""Fitting the n-gram branch of `auto`. All that it adds to plain TF-IDF folds into one kernel."""

from dataclasses import replace

import keras
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_sam.layers.parts.ngram_linear import NgramLinear
from keras_sam.models.blueprint import NGRAM_LOGITS
from keras_sam.tasks.calibration import fit_blend, fit_mixing
from keras_sam.training.job import Job, branch_of
from keras_sam.training.logistic import Logistic, Solution
from keras_sam.training.ngram import descend_ngrams, fits_in_memory, tf_idf

_MOST_CLASSES_MIXED = 30
# With more rows each word has evidence enough of its own, and dense features are slow.
_MOST_ROWS_WITH_MEANINGS = 20_000
_MEANING_LENGTH = 0.7


def fit_ngram_branch(job: Job, model: keras.Model) -> Solution:
    """Set the branch's weights. The solution's held-out logits are calibrated."""
    layer = model.get_layer(NGRAM_LOGITS)
    solution = _solved(job, layer) if fits_in_memory(job) else _descended(job, model)
    held_out = job.held_out(solution.rows)
    if len(solution.rows) and job.blueprint.num_classes <= _MOST_CLASSES_MIXED:
        matrix, shift = fit_mixing(solution.logits, held_out)
    else:
        scale, shift, _ = fit_blend([solution.logits], held_out)
        matrix = np.diag(scale[0])
    layer.kernel.assign(solution.kernel @ matrix.astype(np.float32))
    layer.bias.assign(solution.bias @ matrix + shift)
    return replace(solution, logits=solution.logits @ matrix + shift)


def _solved(job: Job, layer: NgramLinear) -> Solution:
    """Contrasted features suit sentiment and plain ones topics, so both are fitted and weighed."""
    features, meanings = tf_idf(job, layer), _meanings(job, layer)
    features = sparse.hstack([features, features[:, : len(meanings)] @ meanings], "csr")
    contrasted = Logistic(job, features, contrasted=layer.rows).solve()
    plain = Logistic(job, features).solve(contrasted.c)
    held_out = job.held_out(plain.rows)
    (first, second), _, _ = fit_blend([contrasted.logits, plain.logits], held_out, (0.5, 0.5))
    share = np.float32((first.mean() + 1e-6) / (first.mean() + second.mean() + 2e-6))

    def weighed(name: str) -> np.ndarray:
        return share * getattr(contrasted, name) + (1 - share) * getattr(plain, name)

    kernel, by_meaning = np.split(weighed("kernel"), [layer.rows])
    kernel[: len(meanings)] += meanings @ by_meaning
    return Solution(plain.c, kernel, weighed("bias"), plain.rows, weighed("logits"))


def _descended(job: Job, model: keras.Model) -> Solution:
    descend_ngrams(replace(job, callbacks=()), model)
    layer, logits = model.get_layer(NGRAM_LOGITS), job.run(branch_of(model), job.valid)
    return Solution(np.inf, layer.kernel.numpy(), layer.bias.numpy(), job.valid, logits)


def _meanings(job: Job, layer: NgramLinear) -> np.ndarray:
    """A vector for each single word in the table, which lists those first.

    As extra features they let similar words share evidence.
    """
    if job.blueprint.vectors is None or len(job.train) > _MOST_ROWS_WITH_MEANINGS:
        return np.zeros((0, 0), np.float32)
    keys = layer.keys.numpy()
    words = keys[keys < layer.coding.vocabulary_size]
    vectors, found = (each[words] for each in job.blueprint.word_vectors)
    centre = vectors[found].mean(axis=0) if found.any() else 0
    return normalize((vectors - centre) * found[:, None]) * np.float32(_MEANING_LENGTH)
