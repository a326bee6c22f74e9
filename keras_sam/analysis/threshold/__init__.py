"""Choosing a model's decisions on labelled rows, with a promise about new rows like them."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from keras_sam.analysis.evaluation.scored import score_rows
from keras_sam.analysis.result import Result
from keras_sam.analysis.threshold.accepting import with_acceptance
from keras_sam.analysis.threshold.cutoff import with_cutoff
from keras_sam.analysis.threshold.promise import DEFAULT_CONFIDENCE, ON_AVERAGE, Promise
from keras_sam.errors import KerasSamError, warn
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks import Classification

_MOST_COST = 1e6


@dataclass(frozen=True)
class Request:
    """The options of `threshold`."""

    min_precision: Any = None
    per_class: bool = False
    confidence: Any = DEFAULT_CONFIDENCE
    positive: Any = None
    min_recall: Any = None
    miss_cost: Any = None

    @property
    def aims(self) -> dict[str, Any]:
        names = ("min_precision", "min_recall", "miss_cost")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def check(self, predictor: Predictor) -> None:
        if not isinstance(predictor.task, Classification):
            raise KerasSamError(
                f"A threshold is for classes, but this model predicts {predictor.task.description}."
                " Its lower and upper columns tell how sure it is."
            )
        self._check_combination()
        self._check_numbers()
        if self.positive is not None:
            predictor.task.index(self.positive)

    def _check_combination(self) -> None:
        if self.positive is None and self.aims.keys() - {"min_precision"}:
            raise KerasSamError("--min-recall and --miss-cost are about one class. Add --positive.")
        if self.positive is None and not self.aims:
            raise KerasSamError("Give --min-precision, such as 0.95, or name a --positive class.")
        if len(self.aims) != 1:
            raise KerasSamError(
                "--positive takes exactly one of --min-precision, --min-recall and --miss-cost."
            )
        if self.positive is not None and self.per_class:
            raise KerasSamError("--positive is about one class. Drop --per-class.")

    def _check_numbers(self) -> None:
        if not ON_AVERAGE <= _number(self.confidence) < 1:
            raise KerasSamError(
                f"The confidence must be from 0.5 to below 1, such as 0.95, not {self.confidence}."
            )
        ((aim, wanted),) = self.aims.items()
        if aim == "miss_cost":
            if not 1 / _MOST_COST <= _number(wanted) <= _MOST_COST:
                raise KerasSamError(
                    "The cost of a miss is a number of false alarms, from 0.000001 to 1,000,000, "
                    f"such as 10, not {wanted}."
                )
        elif not 0 < _number(wanted) <= 1:
            raise KerasSamError(
                f"The {aim.removeprefix('min_')} must be above 0 and at most 1, such as 0.95, not "
                f"{wanted}."
            )
        elif wanted == 1 and self.confidence != ON_AVERAGE:
            raise KerasSamError(
                "No number of rows can promise that there will never be a mistake. Ask for less "
                "than 1, such as 0.99, or aim at it with --confidence 0.5."
            )


def with_threshold(
    predictor: Predictor, examples: Examples, request: Request
) -> tuple[Predictor, Result]:
    """A copy of the predictor that decides as asked, and how that does on these rows."""
    scored = score_rows(predictor, examples, request.positive)
    if scored.learnt.all():
        raise KerasSamError(
            f"The model was trained on all {len(examples):,} of these rows, which say nothing "
            "about new ones. Give labelled rows that it never saw."
        )
    if learnt := int(scored.learnt.sum()):
        warn(f"Left out {learnt:,} of the {len(examples):,} rows: the model was trained on them.")
    ((aim, wanted),) = request.aims.items()
    scored, confidence = scored.only(~scored.learnt), float(request.confidence)
    if request.positive is None:
        return with_acceptance(scored, Promise(float(wanted), confidence), request.per_class)
    return with_cutoff(scored, aim, float(wanted), confidence)


def _number(value: Any) -> float:
    return float(value) if isinstance(value, Real) else math.nan
