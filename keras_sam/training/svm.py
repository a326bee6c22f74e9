"""Fitting `numeric_embedding`: one linear SVM for each label, written into the dense head."""

import warnings

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from keras_sam.errors import warn
from keras_sam.models.blueprint import OUTPUT, TEXT_LOGITS
from keras_sam.models.linear import CATEGORY_TERM
from keras_sam.progress import Progress
from keras_sam.training.job import Fit, Job, branch_of, calibrated
from keras_sam.training.ngram import side_features
from keras_sam.training.svm_features import DEFAULT_C, Coordinates, mean_word_vectors

_BYTES_A_CELL = 40  # Our copies of the features, and liblinear's.
_NOTABLE_BYTES = 2e9
_CATEGORY_SCALE = 3.0  # A one-hot column varies far less than a standardised one.
_CERTAIN = 2.0  # The score of a label that all training rows have, or none.
_TOLERANCE, _MOST_ITERATIONS = 0.005, 1000


def fit_numeric_embedding(job: Job) -> Fit:
    rows, columns = job.train[job.weights[job.train] > 0], job.blueprint.numeric_columns
    _announce_memory(len(rows), job.blueprint.table_shape[1] + len(columns))
    model = job.build()

    vectors = mean_word_vectors(job, model, rows)
    text = Coordinates.of_text(vectors)
    blocks = {"text": text(vectors), "bias": np.ones((len(rows), 1))}
    joined = job.settings.combine == "concatenate"
    if columns:
        values = job.documents.values("numeric", rows)[:, columns]
        directions = model.get_layer("numeric_projection").directions
        if joined:
            numbers = Coordinates.of_plain_numbers(values)
        else:
            numbers = Coordinates.of_averaged_numbers(values, directions)
        blocks["numbers"] = numbers(values)
    if job.blueprint.preprocessor.schema.categorical:
        blocks["categories"] = side_features(job)[CATEGORY_TERM][rows] * _CATEGORY_SCALE

    weights = _solve(job, rows, blocks)
    kernel = text.to_embedding @ weights["text"]
    bias = weights["bias"][0] + text.offset(weights["text"])
    if columns:
        by_number = numbers.to_embedding @ weights["numbers"]
        if joined:
            by_number = np.einsum("qd,qk->qdk", directions, by_number).reshape(-1, len(bias))
        kernel, bias = np.vstack([kernel, by_number]), bias + numbers.offset(weights["numbers"])
    model.get_layer(TEXT_LOGITS).set_weights([kernel, bias])
    if "categories" in weights:
        model.get_layer(CATEGORY_TERM).set_weights([weights["categories"] * _CATEGORY_SCALE])
    fit = calibrated(job, model, job.valid, job.run(branch_of(model), job.valid))
    if job.settings.paper and job.blueprint.multi_label:
        # The paper goes by each SVM's sign: just above the probability of a score of zero.
        fit.thresholds = special.expit(model.get_layer(OUTPUT).bias.numpy() + 1e-5)
    return fit


def _solve(job: Job, rows: np.ndarray, blocks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The SVMs' weights, `(features, labels)`, for each block of features."""
    if "categories" in blocks:
        features = sparse.hstack([sparse.csr_matrix(block) for block in blocks.values()], "csr")
    else:
        features = np.hstack(list(blocks.values()))
    truth = job.truth(rows) > 0.5
    kernel = np.zeros((features.shape[1], truth.shape[1]))
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    weights = dict(zip(blocks, np.split(kernel, ends[:-1]), strict=True))  # Views of `kernel`.
    mirrored = truth.shape[1] == 2 and not job.blueprint.multi_label
    solver = LinearSVC(
        C=job.settings.c or DEFAULT_C,
        dual=False,
        tol=_TOLERANCE,
        fit_intercept=False,
        max_iter=_MOST_ITERATIONS,
    )
    stalled = 0
    with Progress("SVMs", truth.shape[1], "labels") as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for label, positive in enumerate(truth.T):
            if mirrored and label:
                kernel[:, 1] = -kernel[:, 0]
            elif positive.all() or not positive.any():
                weights["bias"][0, label] = _CERTAIN if positive.any() else -_CERTAIN
            else:
                problem = job.binary_problem(features, positive, rows, label)
                kernel[:, label] = solver.fit(*problem).coef_[0]
                stalled += solver.n_iter_ >= _MOST_ITERATIONS
            progress.advance()
    if stalled:
        warn(f"{stalled} of the SVMs stopped before converging. Lower the setting c.")
    return weights


def _announce_memory(rows: int, width: int) -> None:
    if (needed := rows * width * _BYTES_A_CELL) > _NOTABLE_BYTES:
        warn(
            f"numeric_embedding cannot stream: its SVMs need about {needed / 1e9:.1f} GB of memory "
            f"for {rows:,} rows of {width:,} features. With less, train on fewer rows, or choose "
            "another model."
        )
