import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from keras_sam.optimizers import LazyAdam, LazySGD

START = np.arange(8, dtype="float32").reshape(4, 2)


def after(optimizer, gradients):
    variable = keras.Variable(START)
    for gradient in gradients:
        optimizer.apply([gradient], [variable])
    return variable.numpy()


def rows(indices, values):
    return tf.IndexedSlices(
        tf.constant(values, tf.float32), tf.constant(indices), tf.constant([4, 2])
    )


@pytest.mark.parametrize("options", [{}, {"beta_1": 0.5, "epsilon": 0.1}, {"amsgrad": True}])
def test_it_equals_adam_when_every_row_is_used(options):
    dense = np.random.default_rng(0).normal(size=(5, 4, 2)).astype("float32")
    expected = after(keras.optimizers.Adam(0.1, **options), map(tf.constant, dense))
    assert_allclose(after(LazyAdam(0.1, **options), map(tf.constant, dense)), expected, atol=1e-5)
    sparse = [rows([3, 2, 1, 0], each[::-1]) for each in dense]
    assert_allclose(after(LazyAdam(0.1, **options), sparse), expected, atol=1e-5)


def test_a_row_does_not_drift_once_it_is_no_longer_used():
    result = after(LazyAdam(0.1), [rows([0], [[1, -1]]), rows([1], [[1, 1]])])
    assert_allclose(result[0], [-0.1, 1.1], atol=1e-5)
    assert_array_equal(result[2:], START[2:])


def test_a_repeated_row_takes_one_step():
    assert_allclose(
        after(LazyAdam(0.1), [rows([2] * 100, [[1, 1]] * 100)])[2], [3.9, 4.9], atol=1e-5
    )


def test_clipping_sums_repeated_rows_and_stays_sparse():
    gradient = rows([1, 1], [[3, 4], [3, 4]])
    assert_allclose(after(LazySGD(1.0, global_clipnorm=5), [gradient])[1], [-1, -1], atol=1e-6)
    assert isinstance(LazyAdam(global_clipnorm=5)._clip_gradients([gradient])[0], tf.IndexedSlices)
