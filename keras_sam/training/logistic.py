"""One logistic regression for each class, with its regularisation chosen on held-out rows."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from keras_sam.progress import Progress
from keras_sam.tasks import MultiLabel
from keras_sam.tasks.calibration import HeldOut, fit_blend
from keras_sam.training.job import Job

_FIRST_C, _C_STEP, _MOST_STEPS = 3.0, 3.0, 3
_WORTHWHILE_GAIN = 0.997
_CLASSES_SEARCHED = 12


@dataclass(frozen=True)
class Solution:
    c: float
    kernel: np.ndarray  # (features, classes)
    bias: np.ndarray
    rows: np.ndarray  # those that `logits` covers, each by a model that did not learn from it
    logits: np.ndarray


@dataclass(frozen=True)
class Logistic:
    """`features` has a row for each of the job's labelled documents.

    The first `contrasted` features are scaled, for each class, by how unevenly they occur in and
    out of it (after Wang and Manning's NBSVM), which regularises the uninformative ones most.
    """

    job: Job
    features: sparse.csr_matrix
    contrasted: int = 0

    def solve(self, c: float | None = None) -> Solution:
        job, classes = self.job, np.arange(self.job.blueprint.num_classes)
        c = c or job.settings.c
        solution = None if c else self._search(classes)
        if solution is None or solution.logits.shape[1] < len(classes):
            solution = self._held_out(c or solution.c, classes)  # type: ignore[union-attr]
        return solution

    def _search(self, classes: np.ndarray) -> Solution:
        """Walk C up or down for as long as the calibrated loss falls."""
        job, task = self.job, self.job.blueprint.task
        if len(classes) > _CLASSES_SEARCHED:
            by_size = np.argsort(-job.truth(job.train).sum(axis=0), kind="stable")
            classes = by_size[:: -(-len(classes) // _CLASSES_SEARCHED)]
            task = MultiLabel((), ())

        def attempt(c: float) -> tuple[float, Solution]:
            solution = self._held_out(c, classes)
            truth, weights = job.truth(solution.rows)[:, classes], job.weights[solution.rows]
            return fit_blend([solution.logits], HeldOut(truth, weights, task))[2], solution

        best_loss, best = attempt(_FIRST_C)
        for factor in (_C_STEP, 1 / _C_STEP):
            for _ in range(_MOST_STEPS):
                loss, solution = attempt(best.c * factor)
                if loss >= best_loss * _WORTHWHILE_GAIN:
                    break
                best_loss, best = loss, solution
            if best.c != _FIRST_C:
                break
        return best

    def _held_out(self, c: float, classes: np.ndarray) -> Solution:
        job = self.job
        learnable = job.train if job.folds is None else np.flatnonzero(job.folds >= 0)
        kernel, bias = self._fit(learnable, c, classes)
        rows = np.setdiff1d(job.valid, learnable)
        parts = [(rows, self.features[rows] @ kernel + bias)]
        folds = [] if job.folds is None else np.unique(job.folds[learnable]).tolist()
        for fold in folds if len(folds) > 1 else ():
            rows = np.flatnonzero(job.folds == fold)
            own_kernel, own_bias = self._fit(np.setdiff1d(learnable, rows), c, classes)
            parts.append((rows, self.features[rows] @ own_kernel + own_bias))
        rows, logits = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.argsort(rows)
        return Solution(c, kernel, bias, rows[order], logits[order])

    def _fit(
        self, rows: np.ndarray, c: float, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        job = self.job
        rows = rows[job.weights[rows] > 0]
        features, truth = self.features[rows], job.truth(rows)[:, classes] > 0.5
        contrast = _Contrast(features, self.contrasted)
        kernel = np.zeros((features.shape[1], len(classes)), np.float32)
        bias = special.logit((truth.sum(axis=0) + 0.5) / (len(rows) + 1))
        mirrored = len(classes) == 2 and not job.blueprint.multi_label
        solver = LogisticRegression(
            C=c, solver="liblinear", dual=True, tol=0.05, random_state=job.settings.seed
        )
        with (
            Progress("Linear model", len(classes), "classes") as progress,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", FutureWarning)  # liblinear's end; see setup.cfg
            for index, positive in enumerate(truth.T):
                if mirrored and index:
                    kernel[:, 1], bias[1] = -kernel[:, 0], -bias[0]
                elif positive.any() and not positive.all():
                    scale = contrast.scale(positive)
                    scaled = _scaled(features, scale)
                    solver.fit(*job.binary_problem(scaled, positive, rows, classes[index]))
                    kernel[:, index], bias[index] = solver.coef_[0] * scale, solver.intercept_[0]
                progress.advance()
        # Two opposed logits would count the evidence twice in a softmax.
        return (kernel / 2, bias / 2) if mirrored else (kernel, bias)


@dataclass(frozen=True)
class _Contrast:
    features: sparse.csr_matrix
    count: int

    def scale(self, positive: np.ndarray) -> np.ndarray:
        """The root of each feature's absolute log-count ratio, keeping the rows' mean length."""
        scale = np.ones(self.features.shape[1])
        if self.count:
            everywhere, energy = self._totals
            inside = self._sum(self.features[positive].indices) + 1
            outside = everywhere - inside + 2
            ratio = np.abs(np.log(inside / inside.sum()) - np.log(outside / outside.sum())) + 1e-3
            scale[: self.count] = np.sqrt(ratio * (energy.sum() + 1e-9) / (energy @ ratio + 1e-9))
        return scale

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        indices = self.features.indices
        return self._sum(indices), self._sum(indices, self.features.data**2)

    def _sum(self, indices: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(indices, values, self.count)[: self.count]


def _scaled(features: sparse.csr_matrix, scale: np.ndarray) -> sparse.csr_matrix:
    values = features.data * scale[features.indices]
    return sparse.csr_matrix((values, features.indices, features.indptr), features.shape)
