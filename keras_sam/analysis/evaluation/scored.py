"""One pass of a model over labelled rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sam.progress import with_progress
from keras_sam.runtime.learnt import LearntRows
from keras_sam.runtime.names import ACCEPTED, NOVELTY
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.tasks import Regression, metrics, with_classes
from keras_sam.tasks.scoring.scorer import Outcomes, Scorer, joined, readable, selected


@dataclass(frozen=True)
class Scored:
    """The examples' task is the model's, with any labels that the model never saw at its end."""

    predictor: Predictor
    examples: Examples
    outcomes: Outcomes
    answers: pd.DataFrame  # the prediction, then how sure the model was of it
    learnt: np.ndarray  # which rows the model was trained on
    positive: int | None  # the class that is set against the rest

    @cached_property
    def scorer(self) -> Scorer:
        return self.examples.task.scorer()

    @cached_property
    def unseen(self) -> dict[str, np.ndarray]:
        """The rows that have each label which the model never saw."""
        task, targets = self.examples.task, self.examples.targets
        ids = range(self.predictor.task.width, task.width)
        return {task.names[i]: np.flatnonzero(with_classes(task).has(targets, i)) for i in ids}

    @cached_property
    def unknown(self) -> np.ndarray:
        """Which rows have such a label."""
        rows = np.concatenate([np.zeros(0, int), *self.unseen.values()])
        return np.isin(np.arange(len(self.examples)), rows)

    def value(self, metric: str, weights: np.ndarray | None = None) -> float:
        return metrics.value_of(self.examples.task, metric, self.outcomes, weights)

    def truths(self, rows: np.ndarray) -> list[str]:
        """Those rows' true answers, for a person to read."""
        task, targets = self.examples.task, self.examples.targets[rows]
        if isinstance(task, Regression):
            return list(map(readable, targets))
        return [text or "(none)" for text in task.texts(targets)]

    def only(self, rows: np.ndarray) -> Self:
        """Those rows, by their numbers or a mask."""
        arrays = {
            name: getattr(self.examples, name)[rows] for name in ("positions", "targets", "part")
        }
        return replace(
            self,
            examples=replace(self.examples, **arrays),
            outcomes=selected(self.outcomes, rows),
            answers=self.answers.iloc[rows],
            learnt=self.learnt[rows],
        )


def score_rows(predictor: Predictor, examples: Examples, positive: Any = None) -> Scored:
    """`positive` is one of the model's classes, in any spelling."""
    task, learnt = (
        examples.task,
        LearntRows(examples.schema, predictor.fingerprints, predictor.extras),
    )
    class_id = None if positive is None else with_classes(predictor.task).index(positive)
    chunks = map(learnt.look_at, with_progress(examples.features(), "Predicting"))
    scorer, outcomes, answers, start = task.scorer(), [], [], 0
    for predictions, outputs in predictor.answer_chunks(chunks):
        targets = examples.targets[start : start + len(predictions.decisions)]
        outcomes.append(scorer.outcomes(targets, predictions))
        if class_id is not None:
            outcomes[-1] |= metrics.ranked(task, targets, predictions, class_id)
        added = {name: outputs[name] for name in (NOVELTY, ACCEPTED) if name in outputs}
        answers.append(pd.DataFrame(predictor.task.scorer().answers(predictions) | added))
        start += len(targets)
    frame = pd.concat(answers, ignore_index=True)
    return Scored(predictor, examples, joined(outcomes), frame, learnt.found(), class_id)
