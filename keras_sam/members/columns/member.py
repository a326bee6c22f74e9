"""The member for the columns that are not text."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_sam.layers.parts.blend import Blend
from keras_sam.layers.parts.tabular import PiecewiseLinear
from keras_sam.members.columns.evidence import Evidence, fixed
from keras_sam.members.columns.network import Network
from keras_sam.members.columns.trees import Trees
from keras_sam.progress import Progress
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.member import Branch, FittedMember, Member, Scores
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec

_UNITS = 256
_CATEGORY_UNITS = 32
_DROPOUT = 0.3
_MOST_ROWS, _MOST_CELLS = 200_000, 50_000_000  # to learn from, which bounds time and memory
_ENOUGH_VALID_ROWS = 1000  # to do without folds
_MOST_ROUNDS, _BLIND_ROUNDS, _PATIENCE = 60, 10, 4
_LEAST_GAIN = 3e-4  # as a share of the loss
_PULL_TO_EVEN = 30.0

Split = tuple[np.ndarray, np.ndarray]  # the member's rows to learn from, and those to score


class OtherColumns(Member):
    """Boosted trees and a network, which both correct what the members before it say of the text.

    They start from those members' out-of-fold logits and read them too, so that a number can mean
    one thing beside one text and another thing beside another. Its logits are the correction.
    """

    name = "other columns"
    starting_weight = 1.0
    cross_validates = True

    def applies(self, spec: ModelSpec) -> bool:
        return bool(spec.numeric_columns or spec.preprocessor.schema.categorical)

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        """For `models.build`, whose user trains by gradient descent: a network alone."""
        parts = []
        if (scaler := spec.preprocessor.learnt.scaler) and spec.numeric_columns:
            numbers = spec.numbers(inputs)
            edges = [scaler.quantiles[column] for column in spec.numeric_columns]
            bins = PiecewiseLinear(edges, name="quantile_bins")(numbers)
            parts += [numbers, bins, spec.numbers(inputs, "numeric_missing")]
        if "categories" in inputs:
            categories = spec.category_embedding(_CATEGORY_UNITS, "tabular_categories")
            parts.append(categories(inputs["categories"]))
        joined = parts[0] if len(parts) == 1 else keras.layers.Concatenate(name="tabular")(parts)
        hidden = keras.layers.Dense(_UNITS, "relu", name="tabular_hidden")(joined)
        hidden = keras.layers.Dropout(_DROPOUT, name="tabular_dropout")(hidden)
        head = spec.head("tabular_logits")
        return Branch(head(hidden), head=head)

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        learnable = _sample(run)
        rows = np.union1d(learnable, run.valid)
        learnt = np.isin(rows, learnable)
        text = [each for each in earlier if np.isin(rows, each.scores.rows).all()]
        evidence = Evidence.gather(run, rows, learnt, text)
        splits = _splits(run, rows, learnt)
        held = np.unique(np.concatenate([scored for _, scored in splits]))
        held_out = HeldOut(evidence.truth[held], evidence.weights[held], run.task)

        tensors, corrections = [], []
        with Progress("Other columns", unit="rounds") as progress:
            for kind in (Trees, Network):
                bags = [
                    kind(run.task, evidence, inside, len(splits), run.settings.seed + bag)
                    for bag, (inside, _) in enumerate(splits)
                ]
                states, found = _best(bags, splits, evidence.start, held, held_out, progress)
                tensors.append(kind.build(evidence, states))
                corrections.append(found)
        logits = [evidence.start[held], *corrections]
        scale = fit_blend(logits, held_out, (1.0, 0.5, 0.5), _PULL_TO_EVEN)[0][1:]
        blend = Blend("linear", dtype="float32", name="column_logits")
        branch = Branch(fixed(blend, tensors, scale, np.zeros(run.task.width)))
        scores = Scores(rows[held], np.einsum("bnk,bk->nk", corrections, scale))
        return FittedMember(self, branch, scores, run.settings)


def _sample(run: TrainingRun) -> np.ndarray:
    categories = len(run.spec.preprocessor.schema.categorical)
    cells = (
        2 * len(run.spec.numeric_columns) + run.task.width + categories * min(run.task.width, 32)
    )
    shuffled = np.random.default_rng(run.settings.seed).permutation(run.learnable)
    return shuffled[: min(_MOST_ROWS, _MOST_CELLS // cells)]


def _splits(run: TrainingRun, rows: np.ndarray, learnt: np.ndarray) -> list[Split]:
    """One bag for each fold, unless the rows that are never learnt from are enough to choose on."""
    if run.folds is None or (~learnt).sum() >= _ENOUGH_VALID_ROWS or not run.splits():
        return [(np.flatnonzero(learnt), np.flatnonzero(~learnt))]
    insides = (learnt & (run.folds[rows] != fold) for fold in np.unique(run.folds[rows[learnt]]))
    return [(np.flatnonzero(inside), np.flatnonzero(~inside)) for inside in insides]


def _best(
    bags: Sequence[Trees | Network],
    splits: Sequence[Split],
    start: np.ndarray,
    held: np.ndarray,
    held_out: HeldOut,
    progress: Progress,
) -> tuple[list[Any], np.ndarray]:
    """Advance the bags together. Return their states, and the held-out corrections, at the best."""
    votes = np.bincount(np.concatenate([scored for _, scored in splits]), minlength=len(start))
    least, waited = np.inf, 0
    for _ in range(_MOST_ROUNDS if len(held) else _BLIND_ROUNDS):
        summed = np.zeros_like(start)
        for bag, (_, scored) in zip(bags, splits, strict=True):
            bag.advance()
            summed[scored] += bag.corrections(scored)
        corrections = summed[held] / votes[held, None]
        loss = held_out.loss(start[held] + corrections)[0]
        waited = 0 if loss <= least * (1 - _LEAST_GAIN) else waited + 1
        if loss <= least:
            least, best = loss, ([bag.state() for bag in bags], corrections)
        progress.advance()
        if waited == _PATIENCE:
            break
    return best
