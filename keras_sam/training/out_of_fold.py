"""An answer for every row from a model that never saw its label, or that of a copy of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.members.roster import fit_members, members_of
from keras_sam.progress import note
from keras_sam.tables import TEST, TRAIN, Examples
from keras_sam.tasks import Task
from keras_sam.training.folds import TRAIN_FOLDS, audit_folds
from keras_sam.training.judging import judge
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan import TEXT_SAM
from keras_sam.training.preparation import prepare
from keras_sam.training.survey import Survey, survey
from keras_sam.training.train import cache_for, train


class OutOfFold(NamedTuple):
    task: Task
    places: np.ndarray  # for each example its row in what follows, or -1
    targets: np.ndarray
    outputs: np.ndarray
    embeddings: Callable[[np.ndarray], np.ndarray] | None = None  # that no label has shaped


def out_of_fold(examples: Examples, options: TrainingOptions) -> OutOfFold:
    found = survey(examples, options)
    found = replace(found, folds=audit_folds(found.rows.examples, options.resolved))
    if len(np.unique(found.folds.ids)) < len(TRAIN_FOLDS):
        raise KerasSamError(
            f"An audit needs at least {len(TRAIN_FOLDS)} rows, groups or distinct times."
        )
    if not found.plan.cross_validates or found.plan.solvable_rows:
        return _fold_by_fold(found, options)
    note("\n".join(found.summary[:-1]))
    # TextSAM and the encoder's tuning would have to be made again for each fold.
    budget = found.plan.budget and found.plan.budget.untuned()
    names = tuple(name for name in found.plan.members if name != TEXT_SAM)
    found = replace(found, plan=replace(found.plan, members=names, budget=budget))
    with cache_for(options) as cache:
        data, members = prepare(found, options, cache)[0], members_of(options.model, found.plan)
        verdicts = judge(data, members, fit_members)
        assert verdicts
        readers = [member for member in members if member.reads_pieces]
        fitted = readers[0].fit(data.hiding(0), ()) if readers else None
        outputs, targets = verdicts.predictions.probabilities, found.rows.examples.targets
        embeddings = fitted.embeddings(data.answered) if fitted and fitted.embeddings else None
        lookup = None if embeddings is None else embeddings.__getitem__
        return OutOfFold(data.task, found.rows.places, targets, outputs, lookup)


def _fold_by_fold(found: Survey, options: TrainingOptions) -> OutOfFold:
    examples = found.rows.examples
    outputs = np.zeros((len(examples), examples.task.width), np.float32)
    for fold in TRAIN_FOLDS:
        note(f"\nFold {fold + 1} of {len(TRAIN_FOLDS)}")
        judged = found.folds.ids == fold
        predictor = train(examples.with_parts(np.where(judged, TEST, TRAIN)), options)
        outputs[judged] = predictor.predict(examples.features(np.flatnonzero(judged))).probabilities
    return OutOfFold(predictor.task, found.rows.places, examples.targets, outputs)
