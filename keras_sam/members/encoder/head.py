"""A linear model over the encoder's features, for any task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.layout import Linear
from keras_sam.members.encoder.reading import Features
from keras_sam.members.encoder.space import Space, applied
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores, Split

_MOST_DIRECTIONS, _MOST_ROWS = 640, 30_000
_LIKENESS = 2.5  # logits for each unit of a row's cosine to a class's text, before any example
_LIKENESS_ALONE = 12.0  # where some class has nothing else to go by
_RULED_OUT = -30.0
_FIRST_C, _C_STEP, _MOST_STEPS, _WORTHWHILE_GAIN = 10.0, 3.0, 3, 0.99
_SOLVER = {"maxiter": 100, "ftol": 1e-4, "maxcor": 6}


@dataclass(frozen=True, eq=False)
class Head:
    """The classes' texts are examples too, and the weights are pulled towards likeness to them.

    Its strength is a whole number of steps from the usual C. Its logits are averaged with those of
    the `rival`, if there is one.
    """

    data: TrainingData
    space: Space
    texts: ClassTexts
    rival: Linear | None = None

    @classmethod
    def over(
        cls,
        data: TrainingData,
        features: Features,
        rows: np.ndarray,
        texts: ClassTexts,
        rival: Linear | None = None,
    ) -> Self:
        """`rows` are those that its directions come from."""
        key = ("head's space", features, rows.tobytes(), texts.classes.tobytes())
        space = data.once(key, lambda: Space(features, rows, texts, _MOST_DIRECTIONS))
        return cls(data, space, texts, rival)

    def search(self, splits: Sequence[Split]) -> int:
        """Walk up or down for as long as the calibrated loss on the splits falls."""
        best, least = 0, self.loss(splits, 0)
        for direction in (1, -1):
            for strength in range(direction, direction * (_MOST_STEPS + 1), direction):
                if (loss := self.loss(splits, strength)) >= least * _WORTHWHILE_GAIN:
                    break
                best, least = strength, loss
            if best:
                break
        return best

    def loss(self, splits: Sequence[Split], strength: int) -> float:
        return self.data.blend([self.scores(splits, lambda rows: self.fit(rows, strength))])[2]

    def scores(self, splits: Sequence[Split], fit: Callable[[np.ndarray], Linear]) -> Scores:
        """Out of fold, for any way to `fit` a map over the same features."""
        parts = (
            Scores(scored, applied(fit(learnt), self.space.features, scored))
            for learnt, scored in splits
        )
        return Scores.join(parts, self.data.task.width)

    def fit(self, rows: np.ndarray, strength: int) -> Linear:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
        weights, prior = self._solved(rows, strength), self._prior(rows)
        learnt = self.space.map.then(Linear(weights[:-1], weights[-1]))
        own = Linear(prior.kernel + learnt.kernel, prior.bias + learnt.bias)
        return own.towards(self.rival, 0.5) if self.rival else own

    def key(self, rows: np.ndarray, strength: int) -> tuple:
        """Stands for all that `fit` reads, so that the fits that hide a fold can share it."""
        return self.space, self.data.digest(rows), self.unseen.tobytes(), strength

    @cached_property
    def unseen(self) -> np.ndarray:
        return self.data.only_described

    def _prior(self, rows: np.ndarray) -> Linear:
        """Each class's logit before it has seen an example."""
        task, unseen = self.data.task, self.unseen
        likeness = self.space.likeness(self.texts, task.width)
        factor = _LIKENESS_ALONE if unseen.any() else _LIKENESS
        base = np.zeros(task.width, np.float32)
        if task.independent:
            base = task.base_logits(self.data.targets(rows)).astype(np.float32)
            base[unseen] = np.median(base[~unseen] if not unseen.all() else base)
        return Linear(factor * likeness.kernel, factor * likeness.bias + base)

    def _solved(self, rows: np.ndarray, strength: int) -> np.ndarray:
        def solve() -> np.ndarray:
            nearby = self._solved(rows, strength - np.sign(strength)) if strength else None
            return self._solve(rows, _FIRST_C * _C_STEP**strength, nearby)

        return self.data.once(("head", *self.key(rows, strength)), solve)

    def _solve(self, rows: np.ndarray, c: float, start: np.ndarray | None) -> np.ndarray:
        data, task, space, prior = self.data, self.data.task, self.space, self._prior(rows)
        seen = ~self.unseen[self.texts.classes]
        named = space.centred(self.texts)[seen] + space.centre
        x = np.vstack([space.points(rows), space.map(named)])
        x = np.hstack([x, np.ones((len(x), 1), np.float32)])
        offsets = np.vstack([applied(prior, space.features, rows), prior(named)])
        offsets[:, self.unseen] = _RULED_OUT  # Or every row would count against those classes.
        truth = np.vstack([data.taught(rows), self.texts.truth(task.width)[seen]])
        costs = (c * np.append(data.weights(rows), np.ones(len(named)))).astype(np.float32)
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
