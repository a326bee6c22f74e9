"""Gradient boosting of scikit-learn's extremely randomised trees, from given logits.

Random thresholds make the sum smoother than greedy ones, which matters most with few rows.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.boosted_trees import BoostedTrees
from keras_sam.members.columns.features import Features, fixed
from keras_sam.runtime.trees import STEP, reach
from keras_sam.tasks import Classification, Task

_DEPTH = 6
_NODES = 2**_DEPTH - 1
_TREES_A_ROUND = 10
_SHARE_OF_ROWS, _MOST_ROWS = 0.5, 20_000  # for one tree
_SHARE_OF_FEATURES = 0.5
_LEAF_PULL = 5.0
_NEVER = 2**20  # a threshold that no value passes


class Trees:
    """Learns from the rows `learnt` of the features."""

    name = "trees"

    def __init__(
        self, task: Task, features: Features, learnt: np.ndarray, bags: int, seed: int
    ) -> None:
        self._task, self._features, self._learnt = task, features, learnt
        self._random = np.random.RandomState(seed)
        # The mean of several needs no steps as small as one alone does.
        self._stride = 2 if features.hurried else 1
        self._rate = (0.06 if bags == 1 else 0.1) * self._stride
        self._added = np.zeros_like(features.start)
        self._trees: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def advance(self) -> None:
        # Checking its arguments would take scikit-learn longer than growing a small tree.
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(_TREES_A_ROUND // self._stride):
                self._grow()

    def corrections(self, rows: np.ndarray) -> np.ndarray:
        return self._added[rows]

    def state(self) -> Any:
        return list(self._trees)

    @staticmethod
    def build(
        features: Features, states: Sequence[Any], dense: Tensor, marks: list[Tensor]
    ) -> Tensor:
        """The mean of the bags."""
        columns, thresholds, leaves = zip(*(t for state in states for t in state), strict=True)
        layer = BoostedTrees(len(leaves), _DEPTH, len(features.outputs), name="boosted_trees")
        weights = np.ravel(columns), np.ravel(thresholds), np.vstack(leaves) / len(states)
        summed, width = fixed(layer, dense, *weights), features.truth.shape[1]
        if len(features.outputs) == width:
            return summed
        spread = keras.layers.Dense(width, use_bias=False, dtype="float32", name="tree_outputs")
        return fixed(spread, summed, np.eye(width)[features.outputs])

    def _grow(self) -> None:
        features, x, outputs = self._features, self._features.dense, self._features.outputs
        count = int(np.clip(_SHARE_OF_ROWS * len(self._learnt), 1, _MOST_ROWS))
        rows = np.sort(self._random.permutation(self._learnt)[:count])
        guesses = self._task.activate(features.start[rows] + self._added[rows])[:, outputs]
        errors, weights = features.truth[rows][:, outputs] - guesses, features.weights[rows]
        tree = ExtraTreeRegressor(
            max_depth=_DEPTH,
            min_samples_leaf=int(np.clip(count // 100, 3, 10)),
            max_features=_SHARE_OF_FEATURES,
            random_state=self._random,
        ).fit(
            x[rows],
            errors.astype(np.float64),
            weights + 1e-9 if np.ptp(weights) else None,
            check_input=False,
        )
        columns, thresholds = _complete(tree.tree_)
        reached, shares = (each[:, 0] for each in reach(x, columns[None], thresholds[None]))

        def by_leaf(values: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(reached[rows], v, _NODES + 1) for v in values.T], axis=1)

        # One Newton step for each leaf.
        is_class = isinstance(self._task, Classification)
        curvature = guesses * (1 - guesses) if is_class else np.ones_like(guesses)
        weighed = (weights * shares[rows])[:, None]
        steps = by_leaf(errors * weighed) / (by_leaf(curvature * weighed) + _LEAF_PULL)
        leaves = (self._rate * steps).astype(np.float32)
        self._added[:, outputs] += leaves[reached] * shares[:, None]
        self._trees.append((columns, thresholds, leaves))


def _complete(tree: Any) -> tuple[np.ndarray, np.ndarray]:
    """The features and thresholds level by level. Below an early leaf, all rows go left."""
    nodes, levels = np.zeros(1, np.intp), []
    for _ in range(_DEPTH):
        levels.append(nodes)
        children = np.stack([tree.children_left[nodes], tree.children_right[nodes]], axis=1)
        nodes = np.where(children < 0, nodes[:, None], children).ravel()
    nodes = np.concatenate(levels)
    splits = tree.children_left[nodes] >= 0
    thresholds = np.where(splits, np.rint(tree.threshold[nodes] / STEP), _NEVER)
    return (tree.feature[nodes] * splits).astype(np.int32), thresholds.astype(np.int32)
