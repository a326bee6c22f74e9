"""The one owner of who learns from which rows.

Training rows lie in five folds, and validation rows in two more. Members choose their settings on
`splits`. To judge a fold, the whole fit is made again with that fold hidden, choices included.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from keras_sam.settings import Settings
from keras_sam.tables import TRAIN, VALID, Examples, fold_ids, hold_out, period_ids
from keras_sam.training.plan import Plan

TRAIN_FOLDS, VALID_FOLDS = (0, 1, 2, 3, 4), (5, 6)
UNLABELLED = -1
ENOUGH_TO_WEIGH = 200  # held-out rows
ENOUGH_TO_CHOOSE = 1_000  # validation rows, beside which choices need no cross-validation
FEWEST_TO_JUDGE, _ENOUGH_TO_JUDGE = 10, 1_000
_FEW_ROWS = 5_000
_MOST_STACKED_ROWS = 200_000
_MOST_VALIDATION_ROWS = 20_000  # more would cost time and memory, and change no choice

Split = tuple[np.ndarray, np.ndarray]  # rows to learn from, and rows to score


class Scores(NamedTuple):
    """Logits for sorted rows, each from a model that did not learn from that row."""

    rows: np.ndarray
    logits: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Scores"], width: int) -> Self:
        nothing = (np.zeros(0, int), np.zeros((0, width), np.float32))
        rows, logits = map(np.concatenate, zip(nothing, *parts, strict=True))
        order = np.argsort(rows)
        return cls(rows[order], logits[order])

    def at(self, rows: np.ndarray) -> np.ndarray:
        if not np.isin(rows, self.rows).all():
            raise ValueError("Some of these rows have no out-of-fold score.")
        return self.logits[np.searchsorted(self.rows, rows)]

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(rows, self.at(rows))


@dataclass(frozen=True, eq=False)
class Folds:
    ids: np.ndarray  # each row's fold
    scored: tuple[int, ...] = ()  # the training folds that members score out of fold
    judged: tuple[int, ...] = ()  # the folds that the printed score comes from
    refits: bool = False  # whether the shipped model may learn the validation rows in the end
    hides: int | None = None
    thorough: bool = False  # whether a judged fit is worth as much time as the shipped one

    @cached_property
    def train(self) -> np.ndarray:
        return self._visible(TRAIN_FOLDS)

    @cached_property
    def valid(self) -> np.ndarray:
        """Never learnt while anything is being chosen."""
        return self._visible(VALID_FOLDS)

    @cached_property
    def hidden(self) -> np.ndarray:
        """To be scored, without a look at their labels."""
        return np.flatnonzero(self.ids == self.hides)

    @property
    def outside(self) -> np.ndarray:
        """The rows that a model of all training rows scores."""
        return np.union1d(self.valid, self.hidden)

    @property
    def final(self) -> np.ndarray:
        """What the shipped model may learn once all is chosen."""
        return np.union1d(self.train, self.valid) if self.refits else self.train

    def hiding(self, fold: int) -> Self:
        return replace(self, hides=fold, refits=False)

    def for_choosing(self) -> Self:
        """Without cross-validation, where the validation rows are enough."""
        enough = np.isin(self.ids, VALID_FOLDS).sum() >= ENOUGH_TO_CHOOSE
        return replace(self, scored=()) if enough else self

    def splits(self) -> list[Split]:
        """One for each scored fold, and then one for the rows outside."""
        own = self.ids[self.train]
        pairs = [(self.train[own != fold], self.train[own == fold]) for fold in self.scored]
        pairs.append((self.train, self.outside))
        return [(learnt, scored) for learnt, scored in pairs if len(learnt) and len(scored)]

    def describe(self) -> str:
        ways = [f"{len(self.valid):,} validation rows"] * bool(len(self.valid))
        ways += [f"{len(np.unique(self.ids[self.train]))} folds"] * bool(self.scored)
        return f"Choosing on {' and '.join(ways)}." if ways else "No rows are held out."

    def _visible(self, folds: tuple[int, ...]) -> np.ndarray:
        return np.flatnonzero(np.isin(self.ids, [each for each in folds if each != self.hides]))


def make_folds(examples: Examples, plan: Plan, settings: Settings) -> Folds:
    """`examples` are those of `distinct_rows`."""
    given, timed = len(examples.rows(VALID)) > 0, examples.times is not None
    if not (given or _needs_no_holdout(examples, plan)) and settings.validation_fraction:
        fraction = min(settings.validation_fraction, _MOST_VALIDATION_ROWS / len(examples))
        examples = hold_out(examples, fraction, settings.seed)
    train, valid = examples.rows(TRAIN), examples.rows(VALID)
    valid = np.sort(np.random.default_rng(settings.seed).permutation(valid)[:_MOST_VALIDATION_ROWS])
    ids = np.full(len(examples), UNLABELLED)
    ids[valid] = VALID_FOLDS[0] + fold_ids(examples, valid, len(VALID_FOLDS), settings.seed)
    if timed:
        ids[train] = period_ids(examples, train, len(TRAIN_FOLDS))
    else:
        ids[train] = fold_ids(examples, train, len(TRAIN_FOLDS), settings.seed)

    few, scored = len(train) < _FEW_ROWS, _until(_MOST_STACKED_ROWS, ids, TRAIN_FOLDS)
    if not (plan.cross_validates and (few or plan.stacks)) or (len(scored) < 2 and few):
        scored = ()
    # Only newer rows can judge by time, and the user's own validation rows may be of another kind.
    enough = FEWEST_TO_JUDGE if given else ENOUGH_TO_WEIGH
    judged = scored if scored and not timed and len(valid) < enough else VALID_FOLDS
    refits = few and bool(scored) and not given
    return Folds(ids, scored, _until(_ENOUGH_TO_JUDGE, ids, judged), refits)


def audit_folds(examples: Examples, settings: Settings) -> Folds:
    """Every row is judged."""
    ids = fold_ids(examples, np.arange(len(examples)), len(TRAIN_FOLDS), settings.seed)
    return Folds(ids, TRAIN_FOLDS, TRAIN_FOLDS, thorough=True)


def _needs_no_holdout(examples: Examples, plan: Plan) -> bool:
    """A tenth of so few rows could neither weigh the members nor judge them."""
    few = len(examples) < 10 * ENOUGH_TO_WEIGH and examples.times is None
    return not len(examples) or (few and plan.cross_validates and not plan.stops_early)


def _until(enough: int, ids: np.ndarray, folds: tuple[int, ...]) -> tuple[int, ...]:
    """The first folds that together have `enough` rows, without any that is empty."""
    sizes = np.array([np.sum(ids == fold) for fold in folds], int)
    return tuple(np.array(folds)[(sizes > 0) & (sizes.cumsum() - sizes < enough)].tolist())
