"""Where a number lies past all that training saw, a regression's interval grows with the distance.

As in `outputs`, the code runs on NumPy arrays and is traced for the exports.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.runtime.names import NOVELTY, NUMBERS

RANGES = "ranges"  # the extra
_MARGIN = 0.05  # of a range's width, by which ordinary new rows pass it
_LARGEST_LOGARITHM, _FARTHEST = 60.0, 1e6


def ranges_of(scaler: NumericScaler, scaled: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
    """`scaled` has the training rows' numeric columns. Dates, which always move on, follow them."""
    from scipy import stats

    count, columns = scaled.shape[1], len(scaler.mean)
    learnt = {"logarithm": scaler.logarithm, "mean": scaler.mean, "deviation": scaler.deviation}
    low, high = _unscaled(learnt, np.array(scaler.quantiles, np.float32)[:, [0, -1]].T, np)
    # A column's reach is how far the target might move over one more range of it.
    ranks = stats.rankdata(np.column_stack([targets, scaled]), axis=0)
    ranks -= ranks.mean(axis=0)
    ties = (ranks[:, 0] @ ranks[:, 1:]) / (np.linalg.norm(ranks, axis=0) + 1e-9)[1:]
    shares = np.abs(ties) / (np.linalg.norm(ranks[:, 0]) + 1e-9)
    shares = (2 * (shares - 2 / np.sqrt(len(targets)))).clip(0, 1)  # Less what chance would give.
    span = float(f"{1.5 * np.ptp(np.quantile(targets, [0.01, 0.99])):.2g}")
    reach = np.pad(span * shares.round(2), (0, columns - count))
    return learnt | {"low": low.tolist(), "high": high.tolist(), "reach": reach.tolist()}


def widened(
    task: Any, extras: Mapping[str, Any], outputs: Mapping[str, Any], ops: Any = np
) -> dict[str, Any]:
    """Such a row is also novel."""
    learnt = extras[RANGES]
    low, high, reach = (np.array(learnt[name], np.float32) for name in ("low", "high", "reach"))
    values = _unscaled(learnt, outputs[NUMBERS], ops)
    beyond = ops.maximum(values - high, low - values) / np.maximum(high - low, np.float32(1e-9))
    beyond = ops.minimum(ops.maximum(beyond - _MARGIN, 0.0), _FARTHEST)
    more = ops.sum(beyond * reach, axis=1)
    found = {
        end: task.scale.limited(outputs[end] + sign * more, ops)
        for end, sign in (("lower", -1), ("upper", 1))
        if end in outputs
    }
    if NOVELTY in outputs:
        farthest = ops.max(beyond * (reach > 0).astype(np.float32), axis=1)
        found[NOVELTY] = ops.maximum(outputs[NOVELTY], ops.minimum(farthest / _MARGIN, 1.0))
    return found


def _unscaled(learnt: Mapping[str, Any], scaled: Any, ops: Any) -> Any:
    """Back from the scaler's logarithm, to a multiple of the column's own units."""
    if not learnt["logarithm"]:
        return scaled
    mean, deviation = (np.array(learnt[name], np.float32) for name in ("mean", "deviation"))
    logarithms = scaled * deviation + mean
    up, down = (ops.minimum(ops.maximum(s * logarithms, 0.0), _LARGEST_LOGARITHM) for s in (1, -1))
    return ops.exp(up) - ops.exp(down)
