"""Fitting a linear model over n-grams: exactly if it fits in memory, else by gradient descent."""

import keras
import numpy as np
from scipy import sparse

from keras_sam.layers.parts.ngram_linear import NgramLinear
from keras_sam.models.blueprint import NGRAM_LOGITS
from keras_sam.models.linear import CATEGORY_TERM, NUMERIC_TERM
from keras_sam.training.descent import descend
from keras_sam.training.job import Fit, Job, branch_of, calibrated
from keras_sam.training.logistic import Logistic
from keras_sam.training.neural import start_at_base_rates
from keras_sam.training.supervisor import State

_MOST_ENTRIES = 25_000_000  # of the TF-IDF matrix: about 1 GB with the solver's copies
_MOST_WORK = 1_000_000_000  # entries times classes
_DESCENT = {"learning_rate": 0.03, "rate_decay": 0.5, "batch_size": 256, "optimizer": "adam"}
# A standardised number is far larger than a TF-IDF value, and would slow the solver down.
_SIDE_SCALE = 0.2


def fit_ngram(job: Job) -> Fit:
    model = job.build()
    if not fits_in_memory(job):
        state = descend_ngrams(job, model)
        fit = calibrated(job, model, job.valid, job.run(branch_of(model), job.valid))
        fit.history = state.history
        return fit
    layer = model.get_layer(NGRAM_LOGITS)
    sides = side_features(job)
    features = sparse.hstack(
        [tf_idf(job, layer), *(x * _SIDE_SCALE for x in sides.values())], "csr"
    )
    solution = Logistic(job, features).solve()
    layer.kernel.assign(solution.kernel[: layer.rows])
    layer.bias.assign(solution.bias)
    assign_side_terms(model, sides, solution.kernel[layer.rows :] * _SIDE_SCALE)
    fit = calibrated(job, model, solution.rows, solution.logits)
    fit.choices["c"] = solution.c
    return fit


def fits_in_memory(job: Job) -> bool:
    tokens = int(job.documents.token_counts[: len(job.targets)].sum())
    entries = tokens * job.settings.ngram_order
    return entries <= _MOST_ENTRIES and entries * job.blueprint.num_classes <= _MOST_WORK


def descend_ngrams(job: Job, model: keras.Model) -> State:
    """Train the first branch on streamed batches. Stopping early takes the place of C."""
    start_at_base_rates(job, model.get_layer(NGRAM_LOGITS))
    return descend(job.with_settings(**_DESCENT), model, "ngram", branch=0)


def tf_idf(job: Job, layer: NgramLinear) -> sparse.csr_matrix:
    """The labelled rows' features, exactly as the layer will compute them."""
    order = np.argsort(job.documents.sentence_counts[: len(job.targets)], kind="stable")
    blocks = []
    for batch in job.documents.in_order(order):
        entries = layer.tf_idf(batch["token_ids"], batch.get("sentence_columns"))
        documents, rows, values = (tensor.numpy() for tensor in entries)
        shape, kept = (len(batch["token_ids"]), layer.rows), rows > 0
        blocks.append(sparse.csr_matrix((values[kept], (documents[kept], rows[kept])), shape))
    return sparse.vstack(blocks, "csr")[np.argsort(order)]


def side_features(job: Job) -> dict[str, sparse.csr_matrix]:
    """The numbers and one-hot categories, by the name of the layer that holds their weights."""
    rows, blueprint, sides = np.arange(len(job.targets)), job.blueprint, {}
    if columns := blueprint.numeric_columns:
        sides[NUMERIC_TERM] = sparse.csr_matrix(job.documents.values("numeric", rows)[:, columns])
    if sizes := [len(values) for values in blueprint.preprocessor.learnt.categories]:
        ids = job.documents.values("categories", rows)
        cells = (np.nonzero(ids)[0], (ids + np.cumsum([0, *sizes[:-1]]))[ids > 0])
        ones = np.ones(len(cells[0]), np.float32)
        sides[CATEGORY_TERM] = sparse.csr_matrix((ones, cells), (len(rows), sum(sizes) + 1))
    return sides


def assign_side_terms(
    model: keras.Model, sides: dict[str, sparse.csr_matrix], kernel: np.ndarray
) -> None:
    for name, features in sides.items():
        own, kernel = np.split(kernel, [features.shape[1]])
        model.get_layer(name).set_weights([own])
