"""Which encoder reads the rows, and how many pieces of each: held-out rows decide."""

from dataclasses import replace

import numpy as np

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.head import Head
from keras_sam.members.encoder.reading import Features, Reader
from keras_sam.training.budget import FEW_ROWS, Budget, Reading
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import TRAIN_FOLDS

_NO_WORSE = 1.02  # times the loss
# Tuned on few rows, the deeper encoder gains more. At 1.3 times the other's loss, as on banking77,
# they end about level, and the cheaper one should win.
_HEAD_START = 1.15


def choose(data: TrainingData, budget: Budget) -> Features:
    """The frozen features that predict best, or shorter ones that do about as well.

    Only training rows are asked, so that one tuning serves the fits that hide validation rows.
    """
    sample = trial_rows(data, budget)
    rows = sample[data.visible(sample)]
    ids = data.folds.ids[rows]
    splits = [(rows[ids != fold], rows[ids == fold]) for fold in np.unique(ids)]
    if len(splits) < 2 or not len(data.telling(rows)):
        return frozen(data, budget.readings[-1])

    def loss(reading: Reading) -> float:
        features = frozen(data, reading)
        return Head.over(data, features, sample, believed(data, features, rows)).loss(splits, 0)

    readings = list(budget.readings)
    if budget.short_tokens:  # The cheapest encoder decides for all, which then read less.
        short = [replace(each, max_tokens=budget.short_tokens) for each in readings]
        readings = short if loss(short[0]) <= _NO_WORSE * loss(readings[0]) else readings
    *others, best = readings
    if others:
        cheaper = min(others, key=loss)
        start = _HEAD_START if best.passes and len(data.answered) <= FEW_ROWS else 1
        best = cheaper if start * loss(cheaper) < loss(best) else best
    return frozen(data, best)


def trial_rows(data: TrainingData, budget: Budget) -> np.ndarray:
    """The same whichever fold is hidden."""
    train = np.flatnonzero(np.isin(data.folds.ids, TRAIN_FOLDS))
    return np.sort(
        np.random.default_rng(data.settings.seed).permutation(train)[: budget.trial_rows]
    )


def frozen(data: TrainingData, reading: Reading) -> Features:
    key = ("frozen features", reading.encoder.name, reading.max_tokens)
    return data.once(key, lambda: Features(Reader(data, reading, _class_texts(data))))


def believed(data: TrainingData, features: Features, rows: np.ndarray) -> ClassTexts:
    texts = _class_texts(data)
    vectors, documents = (features.layout.summed(features[each]) for each in (texts.rows, rows))
    return texts.believed(vectors, documents, data.taught(rows))


def _class_texts(data: TrainingData) -> ClassTexts:
    return data.once("class texts", lambda: ClassTexts.of(data))
