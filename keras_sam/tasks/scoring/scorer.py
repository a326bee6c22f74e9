"""What every task's scoring has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.task import Predictions, Task

OTHERS = "(others)"  # the name of what is too rare to be listed by itself
Scores = dict[str, Any]  # as JSON

# What is kept of each row once its outputs are dropped, so that memory does not grow with rows
# times classes. Each array has a row for each row. A scorer may add its own to these three:
#   tallies  Sparse. Their sum over any rows gives those rows' `figures`.
#   errors   How badly the row is wrong: 0 if it is right.
#   focus    The output that explains the mistake best.
Outcomes = dict[str, Any]


class Listing(NamedTuple):
    """A table for the terminal and for a page alike."""

    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    left: int = 1  # how many columns are names, not figures
    note: str = ""


def readable(number: float, sign: str = "") -> str:
    """In the user's own units, however large or small: four digits or more, and no exponent."""
    if not 1e-12 < abs(number) < 1e15:
        return f"{number:{sign}.4g}"
    decimals = max(3 - math.floor(math.log10(abs(number))), 0)
    text = f"{number:{sign},.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


class Scorer(ABC):
    titles: ClassVar[dict[str, str]]  # of the headline scores; the first must be in `figures`
    second: ClassVar[str]  # the figure shown beside the task's `metric`
    constant: ClassVar[str]  # the heading for what one answer to all rows would score
    page: ClassVar[str]  # the report's template for this task's own sections

    def __init__(self, task: Task) -> None:
        self.task: Any = task

    @abstractmethod
    def outcomes(self, targets: np.ndarray, predictions: Predictions) -> Outcomes:
        """Of one chunk of rows."""

    @abstractmethod
    def answers(self, predictions: Predictions) -> dict[str, Any]:
        """The columns that show a prediction in a list of rows. The first is the answer itself."""

    @abstractmethod
    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        """The scores that get intervals, for each column of summed tallies at once."""

    @abstractmethod
    def guess(self, targets: np.ndarray, rows: int, random: np.random.Generator) -> Predictions:
        """The answers of a model that knows only these targets: the floor of a comparison."""

    def uncertainty(self, predictions: Predictions) -> np.ndarray:
        """From 0: how much each row's true answer would teach."""
        return np.maximum(-predictions.confidence, 0)

    def suspicion(self, targets: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From 0 to 1, how wrong each target looks beside held-out outputs; and a better one."""
        decisions = self.task.decide(outputs).decisions
        errors = np.abs(targets - decisions)
        return errors / np.maximum(errors + np.median(errors), 1e-30), decisions

    def gains(self, now: Outcomes, before: Outcomes) -> np.ndarray:
        """How much better each row is answered than by an older model, if it has one answer."""
        return before["errors"] - now["errors"]

    def details(self, outcomes: Outcomes) -> Scores:
        """The scores beyond `figures`."""
        return {}

    def listings(self, scores: Scores) -> list[Listing]:
        """The tables that follow the headline scores."""
        return []

    def exhibits(self, outcomes: Outcomes) -> dict[str, Any]:
        """What the template `page` needs besides the scores."""
        return {}

    def headline(self, outcomes: Outcomes, groups: np.ndarray | None = None) -> Scores:
        """`rows`, the figures, and their `intervals`. Rows of one group are drawn together."""
        tallies = outcomes["tallies"]
        figures = self.overall(tallies)
        (resampled,) = bootstrap.resampled(self.figures, [tallies], groups)
        intervals = {name: bootstrap.interval(resampled[name], figures[name]) for name in figures}
        return {"rows": tallies.shape[0], **figures, "intervals": intervals}

    def scores(self, outcomes: Outcomes) -> Scores:
        return self.headline(outcomes) | self.details(outcomes)

    def overall(self, tallies: sparse.csr_array) -> dict[str, float]:
        figures = self.figures(tallies.sum(axis=0)[:, None])
        return {name: float(values[0]) for name, values in figures.items()}


def joined(chunks: Iterable[Outcomes]) -> Outcomes:
    parts = list(chunks)
    return {
        name: (sparse.vstack if sparse.issparse(first) else np.concatenate)(
            [part[name] for part in parts]
        )
        for name, first in parts[0].items()
    }


def selected(outcomes: Outcomes, rows: np.ndarray) -> Outcomes:
    return {name: values[rows] for name, values in outcomes.items()}
