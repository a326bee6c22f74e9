"""Scoring a model on labelled rows: overall, by segment, and against an older model."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.analysis.evaluation import sections
from keras_sam.analysis.evaluation.scored import Scored, score_rows
from keras_sam.analysis.evaluation.segments import segments_from
from keras_sam.analysis.result import Result
from keras_sam.analysis.rows import listed_rows
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples


@dataclass(frozen=True)
class Evaluation:
    scored: Scored
    older: Scored | None
    scores: Result

    def errors(self, kept: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The mistakes, surest first; then the other rows whose answer changed."""
        examples, answers = self.scored.examples, self.scored.answers
        errors = self.scored.outcomes["errors"]
        wanted = errors > 0
        if self.older:
            wanted |= self.scored.differs_from(self.older)
            answers = answers.assign(previous=self.older.answers.iloc[:, 0])
        rows = np.flatnonzero(wanted)[np.argsort(-errors[wanted], kind="stable")]
        ours = {"label": examples.task.texts(examples.targets[rows])}
        ours |= {name: column.to_numpy()[rows] for name, column in answers.items()}
        positions = examples.positions[rows]
        return listed_rows(examples.table, positions, kept, ours, examples.label_column)


def evaluate(
    predictor: Predictor,
    examples_for: Callable[[Predictor], Examples],
    by: Any = None,
    against: Predictor | None = None,
) -> Evaluation:
    """`examples_for` reads the same labelled rows for either model, whose classes may differ."""
    examples, older = examples_for(predictor), None
    segments = None if by is None else segments_from(examples, by)
    if against:
        if type(against.task) is not type(predictor.task):
            raise KerasSamError(
                f"The model predicts {predictor.task.description}, but the one to set it against "
                f"predicts {against.task.description}. Name a model for the same task."
            )
        with warnings.catch_warnings(action="ignore", category=KerasSamWarning):
            same_rows = examples_for(against)
        older = score_rows(against, same_rows, "the older model")
    scored = score_rows(predictor, examples, "the model")
    parts = [
        sections.headline(scored),
        *([sections.difference(scored, older)] if older else []),
        sections.abstention(scored),
        *([sections.by_segment(scored, segments)] if segments else []),
        sections.details(scored),
    ]
    scores = {key: value for figures, _ in parts for key, value in figures.items()}
    listings = [listing for _, listings in parts for listing in listings]
    return Evaluation(scored, older, Result(scores, listings))
