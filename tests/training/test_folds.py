"""Changing a row's label does not change what is learnt in order to score that row."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_sam.layers import NumericProjection
from keras_sam.members.roster import fit_members, members_of
from keras_sam.settings import Settings
from keras_sam.tables import TRAIN, VALID, examples_from
from keras_sam.training import folds as folds_module
from keras_sam.training.folds import Scores, make_folds
from keras_sam.training.judging import judge
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan import Plan
from keras_sam.training.preparation import prepare
from keras_sam.training.survey import survey
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(90)
TASKS = {"one label": "team", "several labels": "tags", "a number": "customer_age"}


def own_model(preprocessor, classes, multi_label):
    inputs = preprocessor.make_inputs()
    activation = None if classes == 1 else "sigmoid" if multi_label else "softmax"
    numbers = NumericProjection(np.eye(2))(inputs["numeric"])
    return keras.Model(inputs, keras.layers.Dense(classes, activation)(numbers))


STOPPING = SMALL | {"epochs": None, "batch_size": 2, "learning_rate": 0.1}
MODELS = {
    "ngrams": ("auto", {"members": "ngrams"}),
    "encoder": ("auto", {"members": "encoder"}),
    "columns": ("auto", {"members": "columns"}),
    "ngrams and columns": ("auto", {"members": "ngrams,columns"}),
    "all": ("auto", {"members": "ngrams,encoder,text_sam,columns", **SMALL}),
    "ngram": ("ngram", {"select_numeric": True}),
    "numeric_embedding": ("numeric_embedding", {"embedding_dim": 4}),
    "text_sam": ("text_sam_max", STOPPING),
    "own": (own_model, STOPPING),
}
QUICK = {
    ("ngrams", "several labels", False),
    ("encoder", "one label", False),
    ("ngrams and columns", "one label", False),
    ("columns", "a number", True),
    ("ngram", "a number", False),
    ("numeric_embedding", "one label", True),
    ("own", "several labels", True),
}


def scored(found, options, targets, fold, cache):
    rows = replace(found.rows, examples=replace(found.rows.examples, targets=targets))
    data = prepare(replace(found, rows=rows), options, cache)[0]
    members = members_of(options.model, found.plan)
    fit_members(data, members)
    alone = replace(data, folds=replace(data.folds, judged=(fold,)))
    return judge(alone, members, fit_members).predictions


@pytest.mark.parametrize(
    ("name", "task", "held_out"),
    [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.full)
        for case in ((n, t, h) for n in MODELS for t in TASKS for h in (False, True))
    ],
)
def test_a_folds_labels_change_nothing_in_its_scores(name, task, held_out, tmp_path):
    model, settings = MODELS[name]
    columns = {"text": "text", "numeric": NUMERIC[:2], "categorical": "channel"}
    kind = "regression" if task == "a number" else "classification"
    examples = examples_from(FRAME, FRAME[TASKS[task]], **columns, task=kind)
    if held_out:
        examples = examples.with_parts(np.resize([TRAIN, TRAIN, VALID], len(examples)))
    settings = settings | {"class_weight": None if task == "a number" else "balanced"}
    options = TrainingOptions(model, settings)
    found = survey(examples, options)
    random = np.random.default_rng(len(name))
    fold = random.choice(found.folds.judged).item()
    targets, hidden = found.rows.examples.targets, found.folds.ids == fold
    changed = targets.copy()
    changed[hidden] = random.permutation(targets)[hidden] * (50 if task == "a number" else 1)
    assert (changed != targets).any()

    before, after = (scored(found, options, each, fold, tmp_path) for each in (targets, changed))
    assert len(before.decisions) == hidden.sum()
    assert_allclose(after.probabilities, before.probabilities, rtol=1e-5, atol=1e-6)
    assert_allclose(after.decisions, before.decisions, rtol=1e-5)


def test_hidden_labels_and_missing_scores_raise(tmp_path):
    options = TrainingOptions("ngram")
    found = survey(examples_from(FRAME, FRAME["team"], text="text"), options)
    view = prepare(found, options, tmp_path)[0].hiding(2)
    with pytest.raises(ValueError, match="hidden"):
        view.truth(view.folds.hidden[:1])
    with pytest.raises(ValueError, match="no out-of-fold score"):
        Scores(np.array([1, 4]), np.zeros((2, 3))).at(np.array([1, 3]))


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=3, max_size=80),
    st.sampled_from([("ngrams",), ("ngrams", "text_sam"), ("text_han",)]),
    st.booleans(),
)
def test_no_split_learns_from_the_groups_that_it_scores(rows, members, timed):
    labels, groups = np.array([(0, 0), (1, 1), *rows]).T
    times = groups if timed else None
    examples = examples_from(["a"] * len(labels), labels, groups=groups, times=times)
    folds = make_folds(examples, Plan(members), Settings())
    for view in (folds, *map(folds.hiding, folds.judged)):
        for learnt, scored_rows in view.splits():
            assert not set(groups[learnt]) & {*groups[scored_rows], *groups[view.hidden]}
    assert not timed or set(folds.judged) <= set(folds_module.VALID_FOLDS)
