"""Promising a share of right rows, though the same rows choose the cut-off.

Going down the rows from the surest, a cut passes if its mistakes are too few for the true share to
be below the promised one. Each cut's binomial test has the same level, set so that the chance that
*any* passes is the risk when the true share is exactly the promised one at every cut. That is the
worst case: a cut with a lower share only gathers mistakes sooner. So the widest cut that passes
can be taken, and an early mistake does not end the search as it would with a fixed sequence.
"""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import signal, stats

DEFAULT_CONFIDENCE = 0.95
ON_AVERAGE = 0.5  # the confidence at which nothing is promised
MARGIN = 1e-6  # No cut falls between rows this near, or an export's rounding could swap them.
_GROWTH = 1.01  # from one tested number of mistakes to the next, which keeps the tests few
_NEGLIGIBLE = 1e-12
_MOST_ROWS = 1_000_000  # that anyone is told to label
_FACTORS = (1.5, 2, 3, 5, 10, 20, 50, 100, 300, 1000)  # of the rows, to tell how many would do


class Cuts(NamedTuple):
    """Every way to keep the rows from some score on, from the narrowest."""

    least: np.ndarray  # the score, halfway to the next row
    rows: np.ndarray
    mistakes: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, right: np.ndarray) -> Self:
        order = np.argsort(-scores, kind="stable")
        scores = scores[order].astype(float)
        gaps = -np.diff(scores, append=scores[-1:] - 20 * MARGIN)
        ends = np.flatnonzero(gaps > MARGIN)
        return cls(scores[ends] - gaps[ends] / 2, ends + 1, np.cumsum(~right[order])[ends])


class Promise(NamedTuple):
    share: float
    confidence: float
    shared_by: int = 1  # how many promises must hold together

    @property
    def risk(self) -> float:
        """A bound is given at the default confidence even where nothing is promised."""
        confidence = DEFAULT_CONFIDENCE if self.confidence == ON_AVERAGE else self.confidence
        return (1 - confidence) / self.shared_by

    @property
    def fewest_rows(self) -> int:
        """That could keep it, if all were right."""
        if self.confidence == ON_AVERAGE:
            return 1
        return math.ceil(math.log(self.risk) / math.log(self.share))

    def passing(self, rows: np.ndarray, mistakes: np.ndarray) -> np.ndarray:
        """Which of these cuts keep the promise. All must be of one ranking of the rows."""
        if self.confidence == ON_AVERAGE:
            # The widest cut ends just before a mistake, which flatters it, so that one counts too.
            return rows - mistakes >= self.share * (rows + (mistakes > 0)) - 1e-9
        tested, needed = _boundary(self.share, self._level(rows, mistakes), rows.max(initial=0))
        return rows >= np.append(needed, np.inf)[np.searchsorted(tested, mistakes)]

    def widest(self, cuts: Cuts) -> int | None:
        """Its place among the cuts, if any passes."""
        places = np.flatnonzero(self.passing(cuts.rows, cuts.mistakes))
        return int(places[-1]) if len(places) else None

    def lower_bound(self, cuts: Cuts, place: int) -> float:
        """Clopper and Pearson's, at the level that allows for the choice among the cuts."""
        rows, mistakes = cuts.rows[place], cuts.mistakes[place]
        level = self._level(cuts.rows, cuts.mistakes)
        return float(stats.beta.ppf(level, rows - mistakes, mistakes + 1))

    def within_reach(self, cuts: Cuts) -> float | None:
        """The highest share, in hundredths, that these cuts could promise in place of this one."""
        low, high = 0, math.ceil(self.share * 100)
        while high - low > 1:
            middle = (low + high) // 2
            passes = self._replace(share=middle / 100).widest(cuts) is not None
            low, high = (middle, high) if passes else (low, middle)
        return low / 100 or None

    def times_the_rows(self, cuts: Cuts) -> float | None:
        """About how many times as many rows would do, if these suggest that any number would."""
        # A cut without mistakes may only be lucky. A handful of rows is given the benefit of doubt.
        right = (cuts.rows - cuts.mistakes).max(initial=0)
        expected = cuts.mistakes + min(0.5, (1 - self.share) * right / 4)
        for factor in _FACTORS:
            if right * factor > _MOST_ROWS:
                break
            rows, mistakes = (cuts.rows * factor).astype(int), expected * factor
            if self.passing(rows, mistakes.astype(int)).any():
                return factor
        return None

    def _level(self, rows: np.ndarray, mistakes: np.ndarray) -> float:
        """No cut can pass with more rows than the right ones would carry."""
        carried = (rows - mistakes).max(initial=0) / self.share
        return _level(self.share, self.risk, int(min(rows.max(initial=0), carried)))


@lru_cache(maxsize=4096)
def _level(share: float, risk: float, most_rows: int) -> float:
    """The highest level for each cut's test at which they are wrong together within the risk."""
    if _chance_of_passing(share, risk, most_rows) <= risk:
        return risk
    low, high = risk / (most_rows + 1), risk
    while high / low > 1.02:
        middle = math.sqrt(low * high)
        safe = _chance_of_passing(share, middle, most_rows) <= risk
        low, high = (middle, high) if safe else (low, middle)
    return low


def _boundary(share: float, level: float, most_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of mistakes that are tested, and the fewest rows with which each passes."""
    if share == 1:
        return np.zeros(0, int), np.zeros(0, int)
    steps = math.log((1 - share) * most_rows + 1, _GROWTH)
    mistakes = np.unique((_GROWTH ** np.arange(steps + 1)).astype(int)) - 1
    rows = stats.nbinom.isf(level, mistakes + 1, 1 - share).astype(int) + mistakes + 1
    return mistakes[rows <= most_rows], rows[rows <= most_rows]


def _chance_of_passing(share: float, level: float, most_rows: int) -> float:
    """At any cut, when each row is right with the probability `share`."""
    # `chances[i]` is that of `fewest + i` mistakes so far, with no cut passed yet.
    chances, fewest, done = np.ones(1), 0, 0
    for allowed, rows in zip(*_boundary(share, level, most_rows), strict=True):
        more, least = _binomial(rows - done, 1 - share)
        chances, fewest, done = signal.convolve(chances, more), fewest + least, rows
        passed = max(allowed + 1 - fewest, 0)
        chances = chances[passed : np.flatnonzero(chances > _NEGLIGIBLE)[-1] + 1]
        fewest += passed
    return 1 - float(chances.sum())


@lru_cache(maxsize=1024)
def _binomial(trials: int, chance: float) -> tuple[np.ndarray, int]:
    """The probabilities that are not negligible, and the count that the first belongs to."""
    probabilities = stats.binom.pmf(np.arange(trials + 1), trials, chance)
    counts = np.flatnonzero(probabilities > _NEGLIGIBLE)
    return probabilities[counts], int(counts[0])
