"""The member for the columns that are not text."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.blend import Blend
from keras_sam.members.columns.features import Reader, fixed
from keras_sam.members.columns.network import Network
from keras_sam.members.columns.trees import Trees
from keras_sam.progress import Progress
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores, Split
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import ModelSpec

_MOST_ROWS, _MOST_CELLS = 200_000, 50_000_000  # to learn from, which bounds time and memory
_MOST_ROUNDS, _BLIND_ROUNDS, _PATIENCE = 60, 10, 5
_LEAST_GAIN = 3e-4  # as a share of the loss
_PULL_TO_EVEN = 30.0
_BAGS_TO_JUDGE = 2  # Fewer than the model's, which saves time and errs low.
_KINDS: Sequence[type[Trees] | type[Network]] = (Trees, Network)


class OtherColumns(Member):
    """Boosted trees and a network, which both correct what the members before it say of the text.

    They read those members' out-of-fold logits, and the trees start from them, so that a number
    can mean one thing beside one text and another beside another. Its logits are the correction.
    """

    name = "other columns"
    corrects = True

    def first_weight(self, spec: ModelSpec) -> float:
        return 1.0

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted:
        train = data.folds.train
        reads = [i for i, each in enumerate(earlier) if np.isin(train, each.scores.rows).any()]
        text = [earlier[index] for index in reads]
        learnable = _sample(data, reduce(np.intersect1d, (e.scores.rows for e in text), train))
        rows = np.union1d(learnable, data.folds.outside)
        learnt = np.isin(rows, learnable)
        reader, splits = Reader(data, rows, learnt, text), _splits(data, rows, learnt)
        features = reader.features
        scored = np.unique(np.concatenate([outside for _, outside in splits]))
        held = np.searchsorted(rows, data.telling(rows[scored]))
        held_out = HeldOut(features.truth[held], features.weights[held], data.task)

        states, corrections = [], []
        own = [reader.for_bag(inside) for inside, _ in splits]
        with Progress("Other columns", unit="rounds") as progress:
            for kind in _KINDS:
                bags = [
                    kind(data.task, own[bag], inside, len(splits), data.settings.seed + bag)
                    for bag, (inside, _) in enumerate(splits)
                ]
                best, found = _best(bags, splits, features.start, held, held_out, progress)
                states.append(best)
                corrections.append(found)
        logits = [each[held] for each in (features.start, *corrections)]
        scale = fit_blend(logits, held_out, (1.0, 0.5, 0.5), _PULL_TO_EVEN)[0][1:]
        bias = np.zeros(data.task.width) if earlier else data.base_logits()

        def build(text_logits: Sequence[Tensor]) -> Branch:
            start, *inputs = reader.layers([text_logits[index] for index in reads])
            tensors = [k.build(features, s, *inputs) for k, s in zip(_KINDS, states, strict=True)]
            blend = Blend("linear", dtype="float32", name="column_logits")
            if features.base is None:
                return Branch(fixed(blend, tensors, scale, bias))
            share = scale[-1]  # of the network, whose answer stands in place of the text's
            weights = np.vstack([scale, -share]), bias + share * features.base
            return Branch(fixed(blend, [*tensors, start], *weights))

        total = np.einsum("bnk,bk->nk", corrections, scale) + bias
        return Fitted(self, Scores(rows[scored], total[scored]), build)


def _sample(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    categories, width = len(data.spec.preprocessor.schema.categorical), data.task.width
    cells = 2 * len(data.spec.numeric_columns) + width + categories * min(width, 32)
    shuffled = np.random.default_rng(data.settings.seed).permutation(rows)
    return shuffled[: min(_MOST_ROWS, _MOST_CELLS // cells)]


def _splits(data: TrainingData, rows: np.ndarray, learnt: np.ndarray) -> list[Split]:
    """By place in `rows`: a bag for each fold, unless the validation rows are enough."""
    ids = data.folds.ids[rows]
    folds = np.unique(ids[learnt])
    bagged = data.folds.for_choosing().scored and len(folds) > 1
    folds = folds[:_BAGS_TO_JUDGE] if data.hurried else folds
    insides = [learnt & (ids != fold) for fold in folds] if bagged else [learnt]
    return [(np.flatnonzero(inside), np.flatnonzero(~inside)) for inside in insides]


def _best(
    bags: Sequence[Trees | Network],
    splits: Sequence[Split],
    start: np.ndarray,
    held: np.ndarray,
    held_out: HeldOut,
    progress: Progress,
) -> tuple[list[Any], np.ndarray]:
    """Advance the bags together. Return their states, and each row's correction, at the best."""
    votes = np.bincount(np.concatenate([scored for _, scored in splits]), minlength=len(start))
    least, waited = np.inf, 0
    for _ in range(_MOST_ROUNDS if len(held) else _BLIND_ROUNDS):
        summed = np.zeros_like(start)
        for bag, (_, scored) in zip(bags, splits, strict=True):
            bag.advance()
            summed[scored] += bag.corrections(scored)
        corrections = summed / np.maximum(votes, 1).astype(np.float32)[:, None]
        loss = held_out.loss(start[held] + corrections[held])[0]
        waited = 0 if loss <= least * (1 - _LEAST_GAIN) else waited + 1
        if loss <= least:
            least, best = loss, ([bag.state() for bag in bags], corrections)
        progress.advance()
        if waited == _PATIENCE:
            break
    return best
