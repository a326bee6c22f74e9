"""One hidden layer over the columns, the text's logits and its common words.

It learns the answer afresh where it can, since it then errs otherwise than the trees do.
It is trained in NumPy: Keras would take longer to trace one for each fold than all take to learn.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import ColumnSelection, PiecewiseLinear
from keras_sam.members.columns.features import Features, fixed
from keras_sam.runtime.forms.columns import piecewise_linear
from keras_sam.tasks import Task

_UNITS, _LEAST_UNITS = 256, 96  # of all bags together, and of one
_BINS, _MOST_BINS = 16, 640  # of one number, and of all
_DROPOUT = 0.15
_RATE = 0.007
_WEIGHT_DECAY = 0.5
_MOST_STEPS = 200  # in a round, which is otherwise an epoch
_ROWS_AT_ONCE = 4096


class Network:
    """Learns from the rows `learnt` of the features."""

    name = "network"

    def __init__(
        self, task: Task, features: Features, learnt: np.ndarray, bags: int, seed: int
    ) -> None:
        self._task, self._features, self._learnt = task, features, learnt
        self._random = np.random.default_rng(seed)
        start, base = features.start, features.base
        self._start = start if base is None else np.broadcast_to(base, start.shape).astype("f")
        self._bins = piecewise_linear(_edges(features))
        self._batch = int(np.clip(len(learnt) // 32, 32, 128))
        units, width = max(_UNITS // bags, _LEAST_UNITS), task.width
        inputs = self._dense(learnt[:1]).shape[1]
        shapes = [(features.marks.shape[1], units), units, (units, width), width]
        first = self._random.normal(0, inputs**-0.5, (inputs, units)).astype(np.float32)
        self._weights = [first, *(np.zeros(shape, np.float32) for shape in shapes)]
        self._momenta, self._squares, self._averages = (
            list(map(np.zeros_like, self._weights)) for _ in range(3)
        )
        self._steps = 0

    def advance(self) -> None:
        rows = self._random.permutation(self._learnt)[: _MOST_STEPS * self._batch]
        for batch in np.array_split(rows, max(len(rows) // self._batch, 1)):
            self._update(self._gradients(batch))

    def corrections(self, rows: np.ndarray) -> np.ndarray:
        of_dense, of_marks, bias, kernel, last_bias = self._averages
        parts = []
        for some in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            hidden = self._dense(some) @ of_dense + self._features.marks[some] @ of_marks + bias
            parts.append(np.maximum(hidden, 0) @ kernel + last_bias)
        return np.vstack(parts) + self._start[rows] - self._features.start[rows]

    def state(self) -> Any:
        return [each.copy() for each in self._averages]

    @staticmethod
    def build(
        features: Features, states: Sequence[Any], dense: Tensor, marks: list[Tensor]
    ) -> Tensor:
        """The mean of the bags, as one network with all of their units, less their start."""
        of_dense, of_marks, biases, kernels, last_biases = zip(*states, strict=True)
        parts = [dense]
        if features.numbers:
            numbers = ColumnSelection(list(range(features.numbers)))(dense)
            parts.append(PiecewiseLinear(_edges(features).tolist(), name="quantile_bins")(numbers))
        joined = keras.layers.Concatenate(name="tabular")([*parts, *marks])
        first, last = np.vstack([np.hstack(of_dense), np.hstack(of_marks)]), np.vstack(kernels)
        hidden = keras.layers.Dense(len(last), "relu", dtype="float32", name="tabular_hidden")
        head = keras.layers.Dense(last.shape[1], dtype="float32", name="tabular_logits")
        units = fixed(hidden, joined, first, np.hstack(biases))
        return fixed(head, units, last / len(states), np.mean(last_biases, axis=0))

    def _dense(self, rows: np.ndarray) -> np.ndarray:
        x, numbers = self._features.dense[rows], self._features.numbers
        return np.hstack([x, self._bins(x[:, :numbers])]) if numbers else x

    def _gradients(self, rows: np.ndarray) -> list[np.ndarray]:
        of_dense, of_marks, bias, kernel, last_bias = self._weights
        features, x, marks = self._features, self._dense(rows), self._features.marks[rows]
        hidden = x @ of_dense + marks @ of_marks + bias
        stays = self._random.random(hidden.shape, np.float32) >= _DROPOUT
        gates = (stays & (hidden > 0)) / np.float32(1 - _DROPOUT)
        hidden *= gates
        guesses = self._task.activate(self._start[rows] + hidden @ kernel + last_bias)
        errors = (guesses - features.truth[rows]) * (features.weights[rows, None] / len(rows))
        back = errors @ kernel.T * gates
        return [x.T @ back, marks.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]

    def _update(self, gradients: list[np.ndarray]) -> None:
        """AdamW, and a running mean of the weights that forgets the early ones."""
        self._steps += 1
        slots = zip(self._weights, self._momenta, self._squares, self._averages, strict=True)
        for gradient, (weight, momentum, square, average) in zip(gradients, slots, strict=True):
            momentum += 0.1 * (gradient + 1e-20 - momentum)  # Subnormal numbers would be slow.
            square += max(0.01, 1 / self._steps) * (gradient * gradient + 1e-20 - square)
            weight -= _RATE * (momentum / (np.sqrt(square) + 1e-7) + _WEIGHT_DECAY * weight)
            average += (weight - average) * (4 / (self._steps + 3))


def _edges(features: Features) -> np.ndarray:
    bins = int(np.clip(_MOST_BINS // max(features.numbers, 1), 2, _BINS))
    numbers = features.dense[:, : features.numbers]
    return np.quantile(numbers, np.linspace(0, 1, bins + 1), axis=0).T.astype(np.float32)
