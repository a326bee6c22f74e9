"""Scoring classes that are numbers, such as stars, where a near miss is better than a far one."""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from keras_sam.tasks.scoring.scorer import Outcomes, Scores
from keras_sam.tasks.scoring.single_label import SingleLabelScorer

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,15})(\.[0-9]+)?")  # 007 is a code


def are_ordered(names: Sequence[str]) -> bool:
    """Two classes have no near and far."""
    return len(names) > 2 and all(map(_NUMBER.fullmatch, names))


class OrderedScorer(SingleLabelScorer):
    titles: ClassVar = SingleLabelScorer.titles | {
        "mae": "Mean absolute error",
        "quadratic_kappa": "Quadratic kappa",
    }

    def details(self, outcomes: Outcomes) -> Scores:
        """Kappa is 1 less the squared error, as a share of that of the same answers shuffled."""
        numbers, known = np.array(self.task.names, float), outcomes["targets"] >= 0
        wanted, given = (numbers[outcomes[name][known]] for name in ("targets", "focus"))
        by_chance = wanted.var() + given.var() + (wanted.mean() - given.mean()) ** 2
        kappa = 1 - np.mean((wanted - given) ** 2) / by_chance if by_chance else 1.0
        figures = {"mae": float(np.abs(wanted - given).mean()), "quadratic_kappa": float(kappa)}
        return figures | super().details(outcomes)
