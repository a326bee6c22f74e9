"""What runs an explanation: NumPy here, and TensorFlow's ops in `graph_engine`."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from keras_sam.runtime.names import LOGITS, PROBABILITIES
from keras_sam.runtime.predictor import Predictor
from keras_sam.runtime.threads import stop_if_abandoned

Array = Any  # of the engine's own kind, with the batch first
Arrays = Mapping[str, Array]
Figures = Callable[[Array, Array], Array]  # from rows, and a part of each, to a figure for each

COPIES_AT_ONCE = 512
_CELLS_AT_ONCE = 1 << 18
_CELLS_AT_ONCE_WITH_ENCODER = 1 << 16  # A model may hold a wide vector for each.


class Engine(Protocol):
    ops: Any  # the functions that NumPy and `keras.ops` have in common

    def run(self, inputs: Arrays) -> tuple[Arrays, Array]:
        """The network's outputs, and its logits."""

    def in_batches(self, figures: Figures, wanted: Array, inputs: Arrays) -> Array:
        """`figures` where `wanted`, and 0 elsewhere. A batch's copies of `inputs` stay small."""

    def cast(self, values: Array, dtype: str) -> Array: ...

    def of_rows(self, values: Array, rows: Array) -> Array: ...

    def pick(self, values: Array, places: Array) -> Array:
        """From each row of `values`, those at that row's `places`."""

    def ranks(self, values: Array) -> Array:
        """Each value's place in its row from the largest. Of equals, the first comes first."""

    def sums(self, values: Array, groups: Array) -> Array:
        """`(batch, groups)`: each row's total for each group from 0. Group -1 is left out."""


def cells_at_once(inputs: Arrays) -> int:
    return _CELLS_AT_ONCE_WITH_ENCODER if "encoder_ids" in inputs else _CELLS_AT_ONCE


class NumpyEngine:
    ops: Any = np

    def __init__(self, predictor: Predictor) -> None:
        self._network, self._task = predictor.network, predictor.task

    def run(self, inputs: Arrays) -> tuple[Arrays, Array]:
        stop_if_abandoned()
        outputs = self._network(dict(inputs), [PROBABILITIES, LOGITS])
        if LOGITS in outputs:
            return outputs, outputs.pop(LOGITS)
        return outputs, self._task.logits(outputs[PROBABILITIES])

    def in_batches(self, figures: Figures, wanted: Array, inputs: Arrays) -> Array:
        cells = max(values[0].size for values in inputs.values())
        step = int(np.clip(cells_at_once(inputs) // cells, 1, COPIES_AT_ONCE))
        places, found = np.argwhere(wanted), np.zeros(wanted.shape, np.float32)
        batches = (places[start : start + step].T for start in range(0, len(places), step))
        parts = self._network.map(lambda batch: figures(*batch), batches)
        found[wanted] = np.concatenate([[], *parts])
        return found

    def cast(self, values: Array, dtype: str) -> Array:
        return values.astype(dtype)

    def of_rows(self, values: Array, rows: Array) -> Array:
        return values[rows]

    def pick(self, values: Array, places: Array) -> Array:
        return np.take_along_axis(values, places, axis=1)

    def ranks(self, values: Array) -> Array:
        return np.argsort(np.argsort(-values, kind="stable"))

    def sums(self, values: Array, groups: Array) -> Array:
        totals, counted = np.zeros((len(groups), groups.max(initial=0) + 1)), groups >= 0
        np.add.at(totals, (np.nonzero(counted)[0], groups[counted]), values[counted])
        return totals.astype(values.dtype)
