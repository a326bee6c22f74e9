"""The promises, on repeated draws of synthetic rows whose true shares are known exactly."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from keras_sam.analysis.threshold.accepting import NEVER, Rows, best_policy
from keras_sam.analysis.threshold.cutoff import for_cost, for_precision, for_recall
from keras_sam.analysis.threshold.promise import Cuts, Promise

DRAWS = 400


@pytest.mark.parametrize(("share", "confidence"), [(0.5, 0.95), (0.6, 0.8), (0.3, 0.9)])
def test_the_chance_that_any_cut_passes_wrongly_is_within_the_risk(share, confidence):
    """Summed over every sequence of 11 rows."""
    chance = 0
    for right in np.array(list(product([True, False], repeat=11))):
        if Promise(share, confidence).widest(Cuts.of(-np.arange(11), right)) is not None:
            chance += np.where(right, share, 1 - share).prod()
    assert 0.5 * (1 - confidence) < chance <= 1 - confidence


@pytest.mark.parametrize("rows", [100, pytest.param(2000, marks=pytest.mark.full)])
def test_a_model_just_short_of_the_promise_at_every_cut_is_seldom_accepted(rows):
    random, promise = np.random.default_rng(0), Promise(0.9, 0.95)
    draws = (Cuts.of(random.random(rows), random.random(rows) < 0.899) for _ in range(DRAWS))
    assert 0.01 < np.mean([promise.widest(cuts) is not None for cuts in draws]) <= 0.06


@pytest.mark.parametrize(("confidence", "per_class"), [(0.95, False), (0.95, True), (0.5, False)])
def test_accepted_rows_keep_the_precision(confidence, per_class):
    """Calibrated, and even from 0.6 to 1: a cut at c has a precision of (1 + c) / 2."""
    random, promise, least = np.random.default_rng(1), Promise(0.85, confidence), []
    for _ in range(DRAWS // 2):
        sure = random.uniform(0.6, 1, 1500)
        rows = Rows(random.random(1500) < sure, sure, sure * 0, np.arange(1500) % 3)
        least.append(best_policy(rows, 3, promise, per_class).confidence)
    broken = np.mean(np.min(least, axis=1) < 0.7)
    assert 0.35 < broken < 0.65 if confidence == 0.5 else broken <= 0.05
    assert np.median(least) < 0.84


def rare(random, rows):
    """One row in ten is positive, and their log-odds lie 3 deviations above the others'."""
    positive = random.random(rows) < 0.1
    return positive, special.expit(3 * (random.normal(size=rows) + 3 * positive) - 4.5 - np.log(9))


def true_shares(cutoff):
    """The recall and the share of false alarms."""
    return stats.norm.sf((special.logit(cutoff) + 4.5 + np.log(9)) / 3 - np.array([3, 0]))


def test_a_positive_class_keeps_its_precision_or_its_recall():
    random, promise, precisions, recalls = np.random.default_rng(2), Promise(0.8, 0.95), [], []
    for _ in range(DRAWS // 2):
        rows = rare(random, 2000)
        found, alarms = true_shares(for_precision(*rows, promise)[0])
        precisions.append(found / (found + 9 * alarms))
        recalls.append(true_shares(for_recall(*rows, promise)[0])[0])
    for shares in (precisions, recalls):
        assert np.quantile(shares, 0.05) >= 0.8 and np.median(shares) < 0.92


@pytest.mark.parametrize("shift", [0, -2])
def test_a_miss_cost_comes_near_the_cheapest_cutoff_even_if_calibration_is_off(shift):
    def cost(cutoff):
        found, alarms = true_shares(cutoff)
        return 10 * (1 - found) + 9 * alarms

    random, costs = np.random.default_rng(3), []
    for _ in range(50):
        positive, probabilities = rare(random, 2000)
        cutoff = for_cost(positive, special.expit(special.logit(probabilities) + shift), 10)
        costs.append(cost(special.expit(special.logit(cutoff) - shift)))
    assert np.mean(costs) < 1.05 * cost(1 / 11)


def test_the_fewest_rows_are_those_of_one_binomial_test():
    promise = Promise(0.9, 0.95)
    assert 0.9**29 < 0.05 < 0.9**28 and promise.fewest_rows == 29
    few, enough = (Cuts.of(np.arange(rows), np.ones(rows, bool)) for rows in (28, 29))
    assert (promise.widest(few), promise.widest(enough)) == (None, 28)
    assert promise.lower_bound(enough, 28) == pytest.approx(0.05 ** (1 / 29))
    assert promise.within_reach(few) == 0.89


def test_early_mistakes_do_not_end_the_search():
    cuts = Cuts.of(-np.arange(500), np.arange(500) >= 5)
    assert Promise(0.95, 0.95).widest(cuts) == 499


@given(st.integers(0, 10_000), st.sampled_from([0.5, 0.95]), st.booleans(), st.booleans())
@settings(deadline=None, max_examples=30)
def test_a_policy_reaches_the_precision_on_its_own_rows(seed, confidence, per_class, by_novelty):
    random = np.random.default_rng(seed)
    sure, novelty = random.random((2, 120)).round(1)
    rows = Rows(random.random(120) < sure + 0.4, sure, novelty, np.arange(120) % 2)
    policy = best_policy(rows, 3, Promise(0.7, confidence), per_class, by_novelty)
    accepted = policy.accepts(rows)
    for own in [rows.classes == 0, rows.classes == 1] if per_class else [rows.classes >= 0]:
        assert rows.right[accepted & own].sum() >= 0.7 * accepted[own].sum() - 1e-9
    assert policy.confidence[2] == NEVER or not per_class


def test_novelty_turns_away_confident_mistakes_and_what_was_never_tried():
    right = np.arange(200) >= 40
    rows = Rows(right, np.where(right, 0.8, 0.99), np.where(right, 0.3, 0.9), right * 0)
    policy = best_policy(rows, 1, Promise(0.95, 0.95), by_novelty=True)
    assert (policy.accepts(rows) == right).all()
    assert (policy.confidence[0], policy.novelty[0]) == pytest.approx((0.8, 0.6), abs=1e-4)
