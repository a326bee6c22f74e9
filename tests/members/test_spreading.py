"""Learning from unlabelled points, on synthetic clouds whose best answer is known."""

import numpy as np
from numpy.testing import assert_allclose

from keras_sam.members.encoder.spreading import Pool

WIDTH = 30


def draw(random, means, shares, count):
    classes = random.choice(len(means), count, p=shares)
    points = means[classes] + random.normal(0, 0.16, (count, WIDTH))
    return (points - shares @ means).astype(np.float32), classes


def gain(seed, shares):
    """In accuracy, over the nearest of one example for each class."""
    random, shares = np.random.default_rng(seed), np.array(shares)
    means = 0.45 * np.eye(len(shares), WIDTH)
    (pool, _), (new, truth) = (draw(random, means, shares, 600) for _ in range(2))
    examples = np.float32(means - shares @ means + random.normal(0, 0.16, means.shape))

    def first(points):
        return points @ examples.T - np.square(examples).sum(axis=1) / 2

    labels, even = np.eye(len(shares), dtype=np.float32), np.full(len(shares), 1 / len(shares))
    kernel, bias = Pool(pool).discriminants(first(pool), 0.5, examples, labels, even)
    spreads = [each.std(axis=1).mean() for each in (pool @ kernel + bias, first(pool))]
    assert_allclose(*spreads, rtol=1e-3)
    before, after = (
        (each.argmax(axis=1) == truth).mean() for each in (first(new), new @ kernel + bias)
    )
    return after - before


def test_the_pool_helps_and_still_does_when_the_classes_are_not_as_even_as_expected():
    assert np.mean([gain(seed, [0.25] * 4) for seed in range(8)]) > 0.1
    assert np.mean([gain(seed, [0.55, 0.25, 0.1, 0.1]) for seed in range(8)]) > 0.03
