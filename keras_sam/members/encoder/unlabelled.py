"""What the unlabelled rows add to a head, or to the classes' texts alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.head import Head
from keras_sam.members.encoder.layout import Linear
from keras_sam.members.encoder.reading import Features
from keras_sam.members.encoder.space import Space, applied
from keras_sam.members.encoder.spreading import Pool
from keras_sam.tasks import SingleLabel
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores, Split

_MOST_DIRECTIONS, _MOST_EXAMPLES = 384, 10_000
_TRUST_IN_LABELS, _TRUST_IN_TEXTS = 1.25, 0.5
_ROWS_A_CLASS = 3  # with which the pool has half of its say
_FIRST_SHARE, _PULL_TO_FIRST, _LEAST_SHARE = 0.85, 10.0, 0.1
# Without labels nothing can calibrate the logits. These give confidences of about the right size.
_LOGITS_A_DEVIATION, _DEVIATIONS_FOR_A_LABEL = 2.0, 1.0
_FEWEST_ROWS = 20


def usable_rows(data: TrainingData, most: int) -> np.ndarray:
    return data.pool[data.documents.piece_counts[data.pool] > 0][:most]


@dataclass(frozen=True, eq=False)
class Unlabelled:
    rows: np.ndarray
    space: Space
    pool: Pool

    @classmethod
    def of(
        cls, data: TrainingData, features: Features, rows: np.ndarray, texts: ClassTexts
    ) -> "Unlabelled | None":
        """None unless the classes compete, and there are rows enough to learn from."""
        if len(rows) < _FEWEST_ROWS or not isinstance(data.task, SingleLabel):
            return None

        def read() -> "Unlabelled":
            # Labelled rows too, or a small pool's directions would miss most of what they show.
            space = Space(features, np.append(rows, data.answered), texts, _MOST_DIRECTIONS)
            return cls(rows, space, Pool(space.points(rows)))

        return data.once(("unlabelled rows", features, texts.classes.tobytes()), read)

    def share(self, head: Head, splits: Sequence[Split], strength: int) -> float:
        """How far the head should move towards `refit`, by the held-out rows."""
        data, first = head.data, _FIRST_SHARE * self.say(head.data.task.width)
        both = [
            head.scores(splits, lambda rows: head.fit(rows, strength)),
            head.scores(splits, lambda rows: self.refit(head, rows, strength)),
        ]
        scale = data.blend(both[:1])[0].mean()
        both = [Scores(rows, logits * scale) for rows, logits in both]
        weights = data.blend(both, [1 - first, first], _PULL_TO_FIRST)[0].mean(axis=1)
        share = float(weights[1] / (weights.sum() + 1e-9))
        return share if share >= _LEAST_SHARE else 0.0

    def say(self, classes: int) -> float:
        return len(self.rows) / (len(self.rows) + _ROWS_A_CLASS * classes)

    def refit(self, head: Head, rows: np.ndarray, strength: int) -> Linear:
        """From the head's guesses, and the labels of these rows."""

        def spread() -> Linear:
            some = np.random.default_rng(0).permutation(rows)[:_MOST_EXAMPLES]
            truth, weights = head.data.taught(some), head.data.weights(some)
            truth = (truth * weights[:, None]).astype(np.float32)
            counts = truth.sum(axis=0) + 1
            counts[head.unseen] = counts.mean()
            first = head.fit(rows, strength)
            return self.spread(first, _TRUST_IN_LABELS, head.texts, some, truth, counts)

        return head.data.once(("spread", *head.key(rows, strength)), spread)

    def spread(
        self,
        first: Linear,
        trust: float,
        texts: ClassTexts,
        rows: np.ndarray,
        truth: np.ndarray,
        counts: np.ndarray,
    ) -> Linear:
        space = self.space
        examples = np.vstack([space.points(rows), space.centred(texts) @ space.map.kernel])
        truth = np.vstack([truth, texts.truth(len(counts))])
        guesses = applied(first, space.features, self.rows)
        found = self.pool.discriminants(guesses, trust, examples, truth, counts / counts.sum())
        return space.map.then(Linear(*found))


def without_labels(
    data: TrainingData, features: Features, rows: np.ndarray, texts: ClassTexts
) -> Linear:
    """From the classes' texts and the unlabelled rows."""
    width, unlabelled = data.task.width, Unlabelled.of(data, features, rows, texts)
    if unlabelled is None:  # So few rows cannot show what is usual, and the texts help them.
        rows = np.append(rows, texts.rows)
    space = unlabelled.space if unlabelled else Space(features, rows, texts, 1)
    likeness = space.likeness(texts, width)
    cosines = applied(likeness, features, rows)
    # Some texts are like many rows, and would take them all.
    deviations = cosines.std(axis=0) + 0.01
    scale = _LOGITS_A_DEVIATION / np.sqrt(deviations * deviations.mean())
    shift = _LOGITS_A_DEVIATION * _DEVIATIONS_FOR_A_LABEL * data.task.independent
    first = Linear(likeness.kernel * scale, likeness.bias * scale - shift)
    if unlabelled is None:
        return first
    nothing, even = np.zeros((0, width), np.float32), np.ones(width, np.float32)
    spread = unlabelled.spread(first, _TRUST_IN_TEXTS, texts, rows[:0], nothing, even)
    return first.towards(spread, unlabelled.say(width))
