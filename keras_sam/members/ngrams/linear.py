"""One linear model for each output, with its regularisation chosen on held-out rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from keras_sam.tasks import Classification, MultiLabel
from keras_sam.tasks.calibration import HeldOut, fit_blend, fit_mixing
from keras_sam.training import solver
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import TRAIN_FOLDS, Scores

_FIRST_C, _C_STEP, _MOST_STEPS = 3.0, 3.0, 3
_WORTHWHILE_GAIN = 0.997
_CLASSES_SEARCHED, _MOST_CLASSES_MIXED = 12, 30
_EACH_CLASS_ALONE = MultiLabel((), ())
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Linear:
    """Logistic regression for classes, and ridge regression for a number.

    For each class, the first `contrasted` features are regularised less the more unevenly they
    occur in and out of it (after Wang and Manning's NBSVM).
    """

    key: Hashable  # stands for the features
    features: sparse.csr_matrix  # of the rows with a fold; the last column is the bias's
    contrasted: int = 0

    @classmethod
    def over(
        cls, data: TrainingData, key: Hashable, blocks: Callable[[], list[sparse.csr_matrix]]
    ) -> "Linear":
        ones = sparse.csr_matrix(np.ones((len(data.answered), 1), np.float32))
        return cls(key, data.once(key, lambda: sparse.hstack([*blocks(), ones], "csr")))

    def choose_c(self, data: TrainingData) -> float:
        """Walk C up or down for as long as the calibrated loss falls."""
        if data.settings.c:
            return data.settings.c
        data, every = data.for_choosing(), -(-data.task.width // _CLASSES_SEARCHED)
        task = data.task if every == 1 else _EACH_CLASS_ALONE

        def loss(steps: int) -> float:
            scores = self.scores(data, _FIRST_C * _C_STEP**steps, every)
            rows = data.telling(scores.rows)
            held_out = HeldOut(data.truth(rows)[:, ::every], data.weights(rows), task)
            return fit_blend([scores.at(rows)], held_out)[2]

        best, least = 0, loss(0)
        for way in (1, -1):
            while (
                abs(best) < _MOST_STEPS and (found := loss(best + way)) < least * _WORTHWHILE_GAIN
            ):
                best, least = best + way, found
            if best:
                break
        return _FIRST_C * _C_STEP**best

    def scores(self, data: TrainingData, c: float, every: int = 1) -> Scores:
        """Out of fold, for each output whose number is a multiple of `every`."""

        def of_the_rest(learnt: np.ndarray) -> Scores:
            rest = np.setdiff1d(np.flatnonzero(data.folds.ids >= 0), learnt)
            return Scores(rest, self.features[rest] @ self.kernel(data, learnt, c, every))

        parts = []
        for learnt, scored in data.folds.splits():
            key = ("scores", self.key, self.contrasted, data.digest(learnt), c, every)
            parts.append(data.once(key, partial(of_the_rest, learnt)).only(scored))
        return Scores.join(parts, len(range(0, data.task.width, every)))

    def kernel(self, data: TrainingData, rows: np.ndarray, c: float, every: int = 1) -> np.ndarray:
        """`(features, outputs)`. That of all training rows is kept, and starts the next C's."""
        if len(rows) != np.isin(data.folds.ids, TRAIN_FOLDS).sum():
            return self._solve(data, rows, c, every, None)

        def solve() -> np.ndarray:
            steps = round(np.log(c / _FIRST_C) / np.log(_C_STEP))
            nearer = _FIRST_C * _C_STEP ** int(steps - np.sign(steps))
            searched = (
                steps and not data.settings.c and every * _CLASSES_SEARCHED >= data.task.width
            )
            start = self.kernel(data, rows, nearer, every) if searched else None
            return self._solve(data, rows, c, every, start)

        return data.once(("kernel", self.key, self.contrasted, data.digest(rows), c, every), solve)

    def _solve(
        self, data: TrainingData, rows: np.ndarray, c: float, every: int, start: np.ndarray | None
    ) -> np.ndarray:
        rows = rows[data.weights(rows) > 0]
        features, truth = self.features[rows], data.taught(rows)[:, ::every]
        # Of two classes one is enough, and two opposed logits would count the evidence twice.
        mirrored = data.task.width == 2 and not data.task.independent
        if mirrored:
            truth, start = truth[:, :1], None if start is None else 2 * start[:, :1]
        classes = isinstance(data.task, Classification)
        kernel = solver.solve(
            features,
            truth,
            c * data.weights(rows),
            solver.logistic if classes else solver.squares,
            penalty=self._penalty(features, truth > 0.5) if classes and self.contrasted else None,
            start=start,
            tolerance=_TOLERANCE,
        )
        return np.hstack([kernel, -kernel]) / 2 if mirrored else kernel

    def _penalty(self, features: sparse.csr_matrix, positive: np.ndarray) -> np.ndarray:
        """One over each feature's absolute log-count ratio, keeping the rows' mean length."""

        def total(indices: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(indices, values, self.contrasted)[: self.contrasted]

        everywhere, energy = total(features.indices), total(features.indices, features.data**2)
        penalty = np.ones((features.shape[1], positive.shape[1]), np.float32)
        for label, rows in enumerate(positive.T):
            inside = total(features[rows].indices) + 1
            outside = everywhere - inside + 2
            ratio = np.abs(np.log(inside / inside.sum()) - np.log(outside / outside.sum())) + 1e-3
            usual = (energy @ ratio + 1e-9) / (energy.sum() + 1e-9)
            penalty[: self.contrasted, label] = usual / ratio
        return penalty


def mixing(data: TrainingData, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and a shift that calibrate these logits, and fold into a kernel."""
    if not data.settings.calibrate:
        return np.eye(data.task.width), np.zeros(data.task.width)
    rows = data.telling(scores.rows)
    if len(rows) and data.task.width <= _MOST_CLASSES_MIXED:
        return fit_mixing(scores.at(rows), data.held_out(rows))
    scale, shift, _ = data.blend([scores])
    return np.diag(scale[0]), shift
