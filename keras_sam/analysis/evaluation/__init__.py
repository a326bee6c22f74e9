"""Scoring a model on labelled rows: overall, by segment, and against an older model."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.analysis.evaluation import sections
from keras_sam.analysis.evaluation.against import changes, difference, judged
from keras_sam.analysis.evaluation.positive import against_the_rest, positive_class
from keras_sam.analysis.evaluation.scored import Scored, score_rows
from keras_sam.analysis.evaluation.segments import segments_from
from keras_sam.analysis.result import Result
from keras_sam.analysis.rows import listed_rows
from keras_sam.errors import KerasSamError, KerasSamWarning, recorded_warnings, warn
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks import metrics, with_classes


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
            wanted |= changes(self.scored, self.older).changed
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
    metric: str | None = None,
    positive: Any = None,
) -> Evaluation:
    """`examples_for` reads the same labelled rows for either model, whose classes may differ."""
    examples, older = examples_for(predictor), None
    segments = None if by is None else segments_from(examples, by)
    is_ranking = metric in metrics.METRICS and metrics.METRICS[metric].for_one_class
    positive = positive_class(predictor, examples, positive, is_ranking)
    class_id = None if positive is None else with_classes(predictor.task).index(positive)
    headline = metrics.checked(predictor.task, metric or _own_metric(predictor, positive), class_id)
    if against and type(against.task) is not type(predictor.task):
        raise KerasSamError(
            f"The model predicts {predictor.task.description}, but the one to set it against "
            f"predicts {against.task.description}. Name a model for the same task."
        )
    scored = _scored(predictor, examples, positive, "the model")
    if against:
        # These rows have been warned of once already.
        with (
            recorded_warnings(),
            warnings.catch_warnings(action="ignore", category=KerasSamWarning),
        ):
            same_rows = examples_for(against)
        ranked = positive if metrics.METRICS[headline].for_one_class else None
        older = _scored(against, same_rows, ranked, "the older model")
    parts = [
        sections.headline(scored, headline),
        *([against_the_rest(scored)] if positive is not None else []),
        *([difference(scored, older, headline, judged(scored, metric))] if older else []),
        sections.abstention(scored),
        *([sections.by_segment(scored, segments, headline)] if segments else []),
        sections.details(scored),
    ]
    scores = {key: value for figures, _ in parts for key, value in figures.items()}
    listings = [listing for _, listings in parts for listing in listings]
    return Evaluation(scored, older, Result(scores, listings))


def _own_metric(predictor: Predictor, positive: str | None) -> str | None:
    """The one that it was trained for, if these rows have it."""
    metric = predictor.record.get("metric")
    return None if metric and metrics.METRICS[metric].for_one_class and positive is None else metric


def _scored(predictor: Predictor, examples: Examples, positive: str | None, subject: str) -> Scored:
    scored = score_rows(predictor, examples, positive)
    if seen := int(scored.learnt.sum()):
        warn(
            f"{seen:,} of the {len(examples):,} rows have a text that {subject} was trained on, "
            "which flatters the scores. Score other rows, such as those of --split."
        )
    return scored
