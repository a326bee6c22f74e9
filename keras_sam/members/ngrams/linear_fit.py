"""One linear model for each output, with its regularisation chosen on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from keras_sam.progress import Progress
from keras_sam.tasks import Classification, MultiLabel
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training import solver
from keras_sam.training.member import Scores
from keras_sam.training.run import TrainingRun

_FIRST_C, _C_STEP, _MOST_STEPS = 3.0, 3.0, 3
_WORTHWHILE_GAIN = 0.997
_CLASSES_SEARCHED = 12
_EACH_CLASS_ALONE = MultiLabel((), ())
_TOLERANCE = 0.01
_ENOUGH_TO_CHOOSE = 1000  # validation rows; with these the search needs no folds


@dataclass(frozen=True)
class LinearModel:
    c: float
    kernel: np.ndarray  # (features, outputs)
    bias: np.ndarray
    scores: Scores


def fit_linear(
    run: TrainingRun, features: sparse.csr_matrix, *, contrasted: int = 0, c: float | None = None
) -> LinearModel:
    """Logistic regression for classes, and ridge regression for a number.

    `features` has a row for each labelled document. For each class, the first `contrasted` of them
    are regularised less the more unevenly they occur in and out of it (after Wang and Manning's
    NBSVM).
    """
    ones = np.ones((features.shape[0], 1), np.float32)
    with Progress("Linear model", unit="fits") as progress:
        problem = _Problem(run, sparse.hstack([features, ones], "csr"), contrasted, progress)
        outputs = np.arange(run.task.width)
        if c := c or run.settings.c:
            return problem.fit(c, outputs)
        trial = problem
        if run.folds is not None and len(run.valid) >= _ENOUGH_TO_CHOOSE:
            trial = replace(problem, run=replace(run, folds=None))
        elif len(outputs) <= _CLASSES_SEARCHED:
            return problem.search(outputs)
        by_size = np.argsort(-run.base_logits(), kind="stable")
        some = by_size[:: -(-len(outputs) // _CLASSES_SEARCHED)]
        return problem.fit(trial.search(some).c, outputs)


@dataclass(frozen=True)
class _Problem:
    run: TrainingRun
    features: sparse.csr_matrix  # whose last column is the bias's
    contrasted: int
    progress: Progress

    def search(self, outputs: np.ndarray) -> LinearModel:
        """Walk C up or down for as long as the calibrated loss falls."""
        run = self.run
        task = run.task if len(outputs) == run.task.width else _EACH_CLASS_ALONE

        def attempt(c: float, nearby: LinearModel | None) -> tuple[float, LinearModel]:
            model = self.fit(c, outputs, nearby)
            rows, logits = model.scores
            held_out = HeldOut(run.truth(rows)[:, outputs], run.weights[rows], task)
            return fit_blend([logits], held_out)[2], model

        best_loss, best = attempt(_FIRST_C, None)
        for factor in (_C_STEP, 1 / _C_STEP):
            for _ in range(_MOST_STEPS):
                loss, model = attempt(best.c * factor, best)
                if loss >= best_loss * _WORTHWHILE_GAIN:
                    break
                best_loss, best = loss, model
            if best.c != _FIRST_C:
                break
        return best

    def fit(self, c: float, outputs: np.ndarray, nearby: LinearModel | None = None) -> LinearModel:
        run = self.run
        # A fold may not start from `nearby`, which has seen its rows.
        start = np.vstack([nearby.kernel, nearby.bias]) if nearby else None
        kernel = self._solve(run.learnable, c, outputs, start)
        rows = np.setdiff1d(run.valid, run.learnable)
        parts = [(rows, self.features[rows] @ kernel)]
        for learnt, rows in run.splits():
            parts.append((rows, self.features[rows] @ self._solve(learnt, c, outputs, None)))
        rows, logits = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.argsort(rows)
        return LinearModel(c, kernel[:-1], kernel[-1], Scores(rows[order], logits[order]))

    def _solve(
        self, rows: np.ndarray, c: float, outputs: np.ndarray, start: np.ndarray | None
    ) -> np.ndarray:
        run, rows = self.run, rows[self.run.weights[rows] > 0]
        features, truth = self.features[rows], run.taught(rows)[:, outputs]
        # Of two classes one is enough, and two opposed logits would count the evidence twice.
        mirrored = run.task.width == 2 and not run.task.independent
        if mirrored:
            truth, start = truth[:, :1], None if start is None else 2 * start[:, :1]
        classes = isinstance(run.task, Classification)
        kernel = solver.solve(
            features,
            truth,
            c * run.weights[rows],
            solver.logistic if classes else solver.squares,
            penalty=self._penalty(features, truth > 0.5) if classes and self.contrasted else None,
            start=start,
            tolerance=_TOLERANCE,
        )
        self.progress.advance()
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
