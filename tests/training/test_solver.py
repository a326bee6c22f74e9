"""The solver against closed forms, scikit-learn and SciPy's general minimiser."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression

from keras_sam.training.solver import hinge, logistic, solve, squares

problems = given(st.integers(0, 10_000), st.integers(20, 200), st.sampled_from([0.01, 1.0, 30.0]))


def synthetic(seed, rows, outputs):
    random = np.random.default_rng(seed)
    features, weights = random.normal(size=(rows, 6)), random.uniform(0.1, 2, rows)
    truth = (features[:, :1] + random.normal(size=(rows, outputs)) > 0).astype(float)
    truth[:2] = [[0], [1]]
    return features, truth, weights, random


@settings(max_examples=15)
@problems
def test_logistic_regression_is_scikit_learns_in_every_block_of_outputs(seed, rows, c):
    features, truth, weights, _ = synthetic(seed, rows, outputs=20)
    kernel = solve(sparse.csr_matrix(features), truth, c * weights, logistic, tolerance=1e-12)
    reference = LogisticRegression(C=c, fit_intercept=False, tol=1e-10, solver="newton-cholesky")
    for output in (0, 19):
        expected = reference.fit(features, truth[:, output], weights).coef_[0]
        assert_allclose(kernel[:, output], expected, atol=1e-4, rtol=1e-4)


@settings(max_examples=15)
@problems
def test_an_svm_is_found_from_any_start(seed, rows, c):
    features, truth, weights, random = synthetic(seed, rows, outputs=1)
    start, signs = random.normal(size=(6, 1)), 2 * truth[:, 0] - 1
    kernel = solve(features, truth, c * weights, hinge, start=start, tolerance=1e-12)

    def objective(w):
        return w @ w / 2 + c * weights @ np.maximum(1 - signs * (features @ w), 0) ** 2

    assert_allclose(kernel[:, 0], optimize.minimize(objective, np.zeros(6)).x, atol=1e-4)


@settings(max_examples=15)
@problems
def test_ridge_regression_has_its_closed_form_with_a_penalty_for_each_weight(seed, rows, c):
    features, truth, weights, random = synthetic(seed, rows, outputs=2)
    penalty = random.uniform(0.1, 100, (6, 2))
    kernel = solve(features, truth, c * weights, squares, penalty=penalty, tolerance=1e-14)
    weighted = features.T * c * weights
    expected = np.linalg.solve(weighted @ features + np.diag(penalty[:, 1]), weighted @ truth[:, 1])
    assert_allclose(kernel[:, 1], expected, atol=1e-6)


def test_a_soft_truth_is_met_exactly_when_nothing_holds_it_back():
    kernel = solve(np.ones((4, 1)), np.full((4, 1), 0.8), np.full(4, 1e8), logistic, tolerance=1e-9)
    assert_allclose(kernel, np.log(0.8 / 0.2), atol=1e-4)
