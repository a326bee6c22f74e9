"""A linear model over the encoder's vectors, for any task, which folds into one dense layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize
from sklearn.utils.extmath import randomized_svd

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores, Split

_DOCUMENT_SHARE = 0.55  # of the features' variance; the lower blocks share the rest
_MOST_DIRECTIONS, _ROWS_FOR_DIRECTIONS = 640, 4000
_LIKENESS = 3.0  # logits for each unit of a row's cosine to a class's text, before any example
_LIKENESS_ALONE = 15.0  # where some class has nothing else to go by
_RULED_OUT = -30.0
_BIAS_FEATURE = 1.0
_FIRST_C, _C_STEP, _MOST_STEPS, _WORTHWHILE_GAIN = 10.0, 3.0, 3, 0.99
_SOLVER = {"maxiter": 100, "ftol": 1e-4, "maxcor": 6}


@dataclass(frozen=True)
class _Attempt:
    c: float
    loss: float
    scores: Scores
    weights: list[np.ndarray]  # for each split


class Head:
    """The classes' texts are examples too, and the weights are pulled towards likeness to them.

    `features` are a `Reader`'s for the documents, and `class_features` for `texts`. `rival` is
    another kernel over the document's vector, with whose logits the head's are averaged.
    """

    def __init__(
        self,
        data: TrainingData,
        learnt: np.ndarray,
        features: np.ndarray,
        texts: ClassTexts,
        class_features: np.ndarray,
        rival: np.ndarray | None = None,
    ) -> None:
        self._data, self._shape, width = data, features.shape[1:], data.task.width
        chosen = np.random.default_rng(0).permutation(learnt)[:_ROWS_FOR_DIRECTIONS]
        self._centre, self._directions = _directions(features[chosen], class_features)

        # Each class's logit before it has seen an example.
        self._prior = np.zeros((self._shape[1], width), np.float32)
        self._unseen = unseen = data.only_described
        vectors = class_features[:, 0]
        usual = vectors.mean(axis=0) if len(vectors) > 1 else self._centre[: self._shape[1]]
        likeness = _LIKENESS_ALONE if unseen.any() else _LIKENESS
        self._prior[:, texts.classes] = likeness * (vectors - usual).T
        base = data.base_logits() if data.task.independent else np.zeros(width, np.float32)
        base = np.where(unseen, np.median(base[~unseen]), base)
        self._prior_bias = base - self._centre[: self._shape[1]] @ self._prior

        self._x, self._offsets = self._inputs(features)
        seen = ~unseen[texts.classes]
        self._class_x, self._class_offsets = self._inputs(class_features[seen])
        self._class_truth = texts.truth(width)[seen]
        self._documents, self._share = features[:, 0], 1 if rival is None else 0.5
        self._rival = np.zeros_like(self._prior) if rival is None else rival / 2

    def search(self, splits: Sequence[Split]) -> tuple[float, Scores]:
        """Walk C up or down for as long as the calibrated loss on the splits falls."""
        best = self._attempt(splits, _FIRST_C, None)
        for factor in (_C_STEP, 1 / _C_STEP):
            for _ in range(_MOST_STEPS):
                trial = self._attempt(splits, best.c * factor, best)
                if trial.loss >= best.loss * _WORTHWHILE_GAIN:
                    break
                best = trial
            if best.c != _FIRST_C:
                break
        return best.c, best.scores

    def solve(self, rows: np.ndarray, c: float, start: np.ndarray | None = None) -> np.ndarray:
        data, task = self._data, self._data.task
        x = np.vstack([self._x[rows], self._class_x])
        offsets = np.vstack([self._offsets[rows], self._class_offsets])
        offsets[:, self._unseen] = _RULED_OUT  # Or every row would count against those classes.
        truth = np.vstack([data.taught(rows), self._class_truth])
        costs = c * np.append(data.weights(rows), np.ones(len(self._class_x))).astype(np.float32)
        # The directions are uncorrelated, so this puts the curvature along each near one.
        usual = 1 / max(task.width, 4)
        steps = (1 + usual * (costs @ x**2))[:, None] ** -0.5

        def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
            weights = values.reshape(-1, task.width).astype(np.float32) * steps
            logits = x @ weights + offsets
            loss = task.losses(truth, logits).astype(float) @ costs + np.sum(weights**2) / 2
            slopes = ((task.activate(logits) - truth) * costs[:, None]).astype(np.float32)
            return loss, ((x.T @ slopes + weights) * steps).ravel().astype(float)

        first = np.zeros((x.shape[1], task.width)) if start is None else start / steps
        found = optimize.minimize(
            objective, first.ravel().astype(float), jac=True, method="L-BFGS-B", options=_SOLVER
        )
        return found.x.reshape(first.shape).astype(np.float32) * steps

    def folded(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A kernel `(parts, width, outputs)` and a bias that give the logits from the features."""
        kernel = self._directions @ weights[:-1]
        bias = _BIAS_FEATURE * weights[-1] - self._centre @ kernel + self._prior_bias
        kernel = kernel.reshape(*self._shape, -1)
        kernel[0] += self._prior + self._rival / self._share
        return self._share * kernel, self._share * bias

    def _inputs(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = features.reshape(len(features), len(self._centre))
        x = flat @ self._directions - self._centre @ self._directions
        ones = np.full((len(x), 1), _BIAS_FEATURE, np.float32)
        return np.hstack([x, ones]), features[:, 0] @ self._prior + self._prior_bias

    def _attempt(self, splits: Sequence[Split], c: float, nearby: _Attempt | None) -> _Attempt:
        weights, parts = [], []
        for index, (learnt, scored) in enumerate(splits):
            weights.append(self.solve(learnt, c, nearby.weights[index] if nearby else None))
            own = self._x[scored] @ weights[-1] + self._offsets[scored]
            logits = self._share * own + self._documents[scored] @ self._rival
            parts.append(Scores(scored, logits))
        scores = Scores.join(parts, self._data.task.width)
        return _Attempt(c, self._data.blend([scores])[2], scores, weights)


def _directions(sample: np.ndarray, class_features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' centre, and a map to their main directions in which a row's length is about 1."""
    _, parts, width = sample.shape
    centre = sample.mean(axis=0)
    shares = [_DOCUMENT_SHARE] + [(1 - _DOCUMENT_SHARE) / (parts - 1)] * (parts - 1)
    variances = np.maximum(sample.var(axis=0).sum(axis=1), 1e-4)
    scale = np.repeat(np.sqrt(shares / variances), width).astype(np.float32)
    centred = (np.vstack([sample, class_features]) - centre).reshape(-1, parts * width) * scale
    count = min(*centred.shape, _MOST_DIRECTIONS)
    directions = randomized_svd(centred, count, n_iter=1, random_state=0)[2]
    return centre.ravel(), directions.T * scale[:, None]
