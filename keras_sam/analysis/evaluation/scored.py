"""One pass of a model over labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from keras_sam.errors import warn
from keras_sam.progress import with_progress
from keras_sam.runtime.names import ACCEPTED, NOVELTY
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, Examples, text_fingerprints
from keras_sam.tasks import with_classes
from keras_sam.tasks.scoring.scorer import Outcomes, Scorer, joined


@dataclass(frozen=True)
class Scored:
    """The examples' task is the model's, with any labels that the model never saw at its end."""

    predictor: Predictor
    examples: Examples
    outcomes: Outcomes
    answers: pd.DataFrame  # the prediction, then how sure the model was of it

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

    def differs_from(self, other: "Scored") -> np.ndarray:
        return (self.answers.iloc[:, 0] != other.answers.iloc[:, 0]).to_numpy()


def score_rows(predictor: Predictor, examples: Examples, subject: str) -> Scored:
    scorer, fingerprints = examples.task.scorer(), []

    def chunks() -> Iterator[Columns]:
        for columns in with_progress(examples.features(), "Predicting"):
            fingerprints.append(text_fingerprints(columns, examples.schema))
            yield columns

    outcomes, answers, start = [], [], 0
    for predictions, outputs in predictor.answer_chunks(chunks()):
        stop = start + len(predictions.decisions)
        outcomes.append(scorer.outcomes(examples.targets[start:stop], predictions))
        added = {name: outputs[name] for name in (NOVELTY, ACCEPTED) if name in outputs}
        answers.append(pd.DataFrame(predictor.task.scorer().answers(predictions) | added))
        start = stop

    texts = np.concatenate(fingerprints)
    if seen := int(np.isin(texts[texts != 0], predictor.fingerprints).sum()):
        warn(
            f"{seen:,} of the {len(examples):,} rows have a text that {subject} was trained on, "
            "which flatters the scores. Score other rows, such as those of --split."
        )
    return Scored(predictor, examples, joined(outcomes), pd.concat(answers, ignore_index=True))
