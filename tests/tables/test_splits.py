from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError
from keras_sam.tables import (
    TEST,
    TRAIN,
    UNUSED,
    VALID,
    examples_from,
    fold_ids,
    fold_parts,
    hold_out,
    holdout_parts,
)

SKEWED = [0] * 70 + [1] * 20 + [2] * 10


def examples_of(y, groups=None, times=None):
    return replace(examples_from(["text"] * len(y), y, groups=groups), times=times)


def test_a_holdout_is_stratified_and_seeded():
    examples = examples_of(SKEWED)
    held = hold_out(examples, 0.2, 0)
    assert held.class_counts(held.rows(VALID)).tolist() == [14, 4, 2]
    assert (hold_out(examples, 0.2, 0).part == held.part).all()
    assert (hold_out(examples, 0.2, 1).part != held.part).any()
    assert hold_out(held, 0.5, 0) is held


def test_holdout_parts_are_8_1_1():
    examples = examples_of(SKEWED)
    split = examples.with_parts(holdout_parts(examples, 0))
    counts = [split.class_counts(split.rows(part)).tolist() for part in (TRAIN, VALID, TEST)]
    assert counts == [[56, 16, 8], [7, 2, 1], [7, 2, 1]]


def test_a_holdout_by_time_takes_the_newest():
    examples = examples_of([0, 1] * 5, times=np.array([9, 1, 2, 3, 8, 4, 5, 6, 7, 0]))
    assert hold_out(examples, 0.2, 0).rows(VALID).tolist() == [0, 4]


def test_each_fold_tests_once_and_the_next_validates():
    examples = examples_of(SKEWED)
    parts = np.array(fold_parts(examples, 5, 0))
    assert ((parts == TEST).sum(axis=0) == 1).all()
    assert ((parts == VALID) == np.roll(parts == TEST, -1, axis=0)).all()
    assert examples.class_counts(parts[0] == TEST).tolist() == [14, 4, 2]
    assert np.bincount(fold_parts(examples, 2, 0)[0]).tolist() == [45, 5, 50]


def test_folds_by_time_expand():
    parts = fold_parts(examples_of([0, 1] * 4, times=np.arange(8)), 2, 0)
    assert parts[0].tolist() == [TRAIN, TRAIN, VALID, VALID, TEST, TEST, UNUSED, UNUSED]
    assert parts[1].tolist() == [TRAIN, TRAIN, TRAIN, TRAIN, VALID, VALID, TEST, TEST]


def test_grouped_folds_are_even_and_whole():
    groups = np.repeat(np.arange(21), [20] + [4] * 20)
    examples = examples_of(SKEWED, groups)
    ids = fold_ids(examples, np.arange(100), 5, 0)
    assert np.bincount(ids).tolist() == [20] * 5
    assert len(set(zip(groups, ids, strict=True))) == 21
    with pytest.raises(KerasSamError, match="too few groups"):
        fold_parts(examples, 22, 0)


def test_a_rare_label_of_several_reaches_every_fold():
    examples = examples_of([["common", "rare"]] * 5 + [["common"]] * 45)
    assert sorted(fold_ids(examples, np.arange(50), 5, 0)[:5]) == [0, 1, 2, 3, 4]


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 5)), max_size=20),
    st.sets(st.sampled_from(["groups", "times", "multi_label"])),
    st.floats(0.01, 0.9),
)
def test_any_holdout_keeps_groups_whole_and_every_class_in_training(rows, kinds, fraction):
    y, groups, times = np.array([(0, 0, 0), (1, 1, 1), *rows]).T
    examples = examples_of(
        [[f"l{label}"] for label in y] if "multi_label" in kinds else y,
        groups if "groups" in kinds else None,
        times if "times" in kinds else None,
    )
    held = hold_out(examples, fraction, 0)
    train, valid = held.rows(TRAIN), held.rows(VALID)
    assert set(y[train]) == set(y)
    assert "groups" not in kinds or not set(groups[train]) & set(groups[valid])
