"""Which encoder reads the rows, and how many pieces of each: held-out rows decide."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.head import Head
from keras_sam.members.encoder.reading import Features, Reader
from keras_sam.members.ngrams.weighed import rough_scores
from keras_sam.training.budget import FEW_ROWS, Budget, Reading
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import TRAIN_FOLDS, Scores
from keras_sam.training.plan import NGRAMS

# Tuned on few rows, the deeper encoder gains more. At 1.3 times the other's loss, as on banking77,
# they end about level, and the cheaper one should win.
_HEAD_START = 1.15
# A share of the loss of a model that reads nothing, and its most, since many classes raise that.
_NEGLIGIBLE, _MOST_NEGLIGIBLE = 0.03, 0.05


def choose(data: TrainingData, budget: Budget) -> Features:
    """The frozen features that predict best, or cheaper ones that are shown to be as good.

    Only training rows are asked, so that one tuning serves the fits that hide validation rows.
    """
    sample = trial_rows(data, budget)
    rows = sample[data.visible(sample)]
    ids = data.folds.ids[rows]
    splits = [(rows[ids != fold], rows[ids == fold]) for fold in np.unique(ids)]
    if len(splits) < 2 or not len(data.telling(rows)):
        return frozen(data, budget.readings[-1])

    @cache
    def scores(features: Features) -> Scores:
        head = Head.over(data, features, sample, believed(data, features, rows))
        return head.scores(splits, lambda learnt: head.fit(learnt, 0))

    def short(reading: Reading) -> Features:
        return frozen(data, replace(reading, max_tokens=budget.short_tokens or reading.max_tokens))

    def loss(reading: Reading) -> float:
        return data.blend([scores(short(reading))])[2]

    *others, best = budget.readings
    if others:
        cheaper = min(others, key=loss)
        if len(data.answered) > FEW_ROWS:
            will_do = is_as_good(data, [scores(short(cheaper))], [scores(short(best))])
            best = cheaper if will_do or loss(cheaper) < loss(best) else best
        elif (_HEAD_START if best.passes else 1) * loss(cheaper) < loss(best):
            best = cheaper
    # The winner decides how much is read, since one encoder may hear a tone that the other misses.
    whole = frozen(data, best)
    if budget.short_tokens:
        solved = NGRAMS in data.plan.members and not data.plan.solvable_rows
        beside = [rough_scores(data, splits)] if solved else []
        if is_as_good(data, [scores(short(best)), *beside], [scores(whole), *beside]):
            return short(best)
    return whole


def is_as_good(data: TrainingData, cheap: Sequence[Scores], dear: Sequence[Scores]) -> bool:
    """Whether the first blend loses next to nothing, even a standard error past its estimate.

    So rows too few to tell keep the dearer model.
    """
    rows = data.telling(cheap[0].rows)
    truth, weights = data.truth(rows), data.weights(rows)

    def losses(branches: Sequence[Scores]) -> np.ndarray:
        scale, bias, _ = data.blend(branches)
        logits = np.einsum("bnk,bk->nk", [each.at(rows) for each in branches], scale) + bias
        return data.task.losses(truth, logits) * weights

    extra, blind = losses(cheap) - losses(dear), losses([Scores(rows, np.zeros_like(truth))])
    margin = min(_NEGLIGIBLE * blind.mean(), _MOST_NEGLIGIBLE)
    return bool(extra.mean() + extra.std() / np.sqrt(len(rows)) <= margin)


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
