"""On synthetic embeddings: classes of several subjects each, with noise in every direction."""

import numpy as np
import pytest

from keras_sam.features.landscape import Landscape

WIDTH, CLASSES, SUBJECTS = 96, 5, 4
_WORLD = np.random.default_rng(0)
CENTRES = 3 + _WORLD.normal(size=(CLASSES, 1, WIDTH)) * 0.7
CENTRES = CENTRES + _WORLD.normal(size=(CLASSES, SUBJECTS, WIDTH)) * 0.4


def drawn(random, classes):
    centres = CENTRES[classes, random.integers(SUBJECTS, size=len(classes))]
    return (centres + random.normal(size=centres.shape)).astype(np.float32)


def learnt(random, rows, with_classes=True):
    classes = random.integers(1, CLASSES, size=rows)
    landscape = Landscape.of(drawn(random, classes), classes * with_classes)
    return Landscape.restored(*landscape.stored())


@pytest.mark.parametrize("with_classes", [True, False])
@pytest.mark.parametrize("rows", [200, 2000])
def test_a_new_class_is_found_and_ordinary_rows_are_let_be(rows, with_classes):
    found = alarms = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        landscape, classes = (
            learnt(random, rows, with_classes),
            random.integers(1, CLASSES, size=400),
        )
        alarms += landscape.unfamiliar_groups(drawn(random, classes))[0].strength >= 1
        classes[:28] = 0
        group = landscape.unfamiliar_groups(drawn(random, classes))[0]
        found += group.strength >= 1 and np.mean(group.rows < 28) > 0.8
    assert alarms <= 1
    assert found >= 15


def test_more_of_a_known_class_or_copies_of_one_row_are_no_new_class():
    random = np.random.default_rng(0)
    landscape = learnt(random, 1000)
    assert landscape.unfamiliar_groups(drawn(random, np.ones(400, int)))[0].strength < 1
    usual = drawn(random, random.integers(1, CLASSES, size=400))
    usual[:40] = usual[0]
    assert landscape.unfamiliar_groups(usual)[0].strength < 1
    assert landscape.unfamiliar_groups(usual[40:60]) == []


def test_it_holds_no_single_row():
    random = np.random.default_rng(0)
    classes = np.array([0, 0, 0, *random.integers(1, CLASSES, size=57)])
    vectors = drawn(random, classes)
    vectors[:3] = vectors[0]
    landscape = Landscape.of(vectors, classes)
    assert len(landscape.centres) == CLASSES - 1
    points = vectors / np.linalg.norm(vectors, axis=1, keepdims=True) - landscape.mean
    outside = points - points @ landscape.axes.T @ landscape.axes
    assert np.linalg.norm(outside, axis=1).min() > 1e-3
