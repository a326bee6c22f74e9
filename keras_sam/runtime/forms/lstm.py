"""A bidirectional LSTM that does no work on padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.arithmetic import TO_POWER, TO_TANH, power, scaled_tanh

_TILE_ROWS = 256  # so that a step's gates stay in the processor's cache
# With these factors in the weights, one `power` serves all four gates: input, forget, cell, output.
_EXPONENTS = TO_POWER * np.array([-1, -1, -2, -1], np.float32)[:, None]


class Tile(NamedTuple):
    """Sequences of about the same length, without their gaps and padded on the right."""

    rows: np.ndarray  # (n,)
    real: np.ndarray  # (n, steps)
    cells: np.ndarray  # the place in the flattened mask of each real step
    h: np.ndarray  # (n, steps, 2 * units)


class PackedBiLSTM:
    """Each step is a few operations on whole arrays, laid out as (gate, direction, row, unit)."""

    def __init__(self, layer: SavedLayer) -> None:
        cells = (layer.part(f"{way}_lstm/cell").weights for way in ("forward", "backward"))
        kernel, recurrent, bias = (np.stack(pair, axis=-2) for pair in zip(*cells, strict=True))
        self.units = units = len(recurrent)
        kernel, recurrent, bias = (
            each.reshape(-1, 2, 4, units) * _EXPONENTS for each in (kernel, recurrent, bias)
        )
        self._kernel, self._bias = kernel.reshape(len(kernel), -1), bias.ravel()
        self._recurrent = np.ascontiguousarray(recurrent.transpose(2, 1, 0, 3))

    def __call__(self, inputs: np.ndarray, sources: np.ndarray, mask: np.ndarray) -> Iterator[Tile]:
        """The `i`th true cell of the `(rows, steps)` mask reads `inputs[sources[i]]`.

        So a word that occurs many times is multiplied once. Rows without a step are in no tile.
        """
        projected = inputs @ self._kernel
        projected += self._bias
        cells, lengths = np.flatnonzero(mask), mask.sum(axis=1)
        starts = np.cumsum(lengths) - lengths
        longest_first = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        for first in range(0, len(longest_first), _TILE_ROWS):
            rows = longest_first[first : first + _TILE_ROWS]
            steps = np.arange(lengths[rows[0]])
            from_end = lengths[rows, None] - 1 - steps
            real = from_end >= 0
            # (direction, row, step): which of a row's elements is read then. Padding stays put.
            order = np.stack(np.broadcast_arrays(steps, np.where(real, from_end, steps)))
            places = starts[rows, None] + order * real
            h = self._run(projected, sources[places], real.sum(axis=0))
            slots = (order * 2 + np.arange(2)[:, None, None]) * len(rows)
            slots += np.arange(len(rows))[:, None]
            h = h.reshape(-1, self.units).take(slots.transpose(1, 2, 0), axis=0)
            yield Tile(rows, real, cells[places[0][real]], h.reshape(*real.shape, -1))

    def _run(self, projected: np.ndarray, sources: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """`(steps, 2, rows, units)`. The first `sizes[t]` rows reach step `t`."""
        units, (_, rows, steps) = self.units, sources.shape
        shares = projected.reshape(-1, units)
        indices = sources.transpose(2, 0, 1)[:, None] * 8 + np.arange(8).reshape(2, 4).T[..., None]
        h = np.zeros((steps, 2, rows, units), np.float32)
        state = np.zeros((2, rows, units), np.float32)  # the cell state, times TO_TANH
        for step, size in enumerate(sizes.tolist()):
            gates = shares.take(indices[step, ..., :size], axis=0)
            if step:
                gates += h[step - 1, :, :size] @ self._recurrent
            power(gates, out=gates)
            gates += 1
            # Each is now 1 / sigmoid, so a gate divides.
            input_gate, forget_gate, update, output_gate = gates
            np.divide(2 * TO_TANH, update, out=update)
            update -= TO_TANH
            update /= input_gate
            state = state[:, :size]
            state /= forget_gate
            state += update
            np.divide(scaled_tanh(state, update), output_gate, out=h[step, :, :size])
        return h
