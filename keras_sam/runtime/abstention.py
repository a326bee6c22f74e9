"""Knowing when not to answer: a row's `novelty`, and whether a threshold has it `accepted`.

As in `outputs`, the code runs on NumPy arrays and is traced for the exports.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_sam.runtime.names import ACCEPTED, EMBEDDING, NOVELTY, PROBABILITIES

# The names of a model's extras, beside NOVELTY.
CENTRES = "novelty_centres"  # (centres, width), each the mean direction of some training rows
THRESHOLD = "threshold"
CUTOFFS = "cutoffs"  # by class, the figures of each cut-off that was moved, the latest last
# Floors under the logarithms, and under a step's width, so that rounding cannot move a result.
_LEAST_DOUBT, _LEAST_DISTANCE, _NARROWEST_STEP = 1e-6, 0.01, 0.02


def unit(vectors: Any, ops: Any = np) -> Any:
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=1, keepdims=True) + 1e-12)


def position(outputs: Mapping[str, Any], embedded: bool, ops: Any = np) -> Any:
    """Each row as a point on a sphere: its embedding, or failing that its probabilities."""
    return unit(outputs[EMBEDDING] if embedded else ops.sqrt(outputs[PROBABILITIES]), ops)


def doubt(task: Any, probabilities: Any, ops: Any = np) -> Any:
    return ops.log(task.doubt(probabilities, ops) + _LEAST_DOUBT)


def distance(positions: Any, centres: np.ndarray, ops: Any = np) -> Any:
    nearest = ops.max(ops.matmul(positions, centres.T), axis=1)
    return ops.log(1 + _LEAST_DISTANCE - nearest)


def strangeness(
    task: Any, extras: Mapping[str, Any], outputs: Mapping[str, Any], ops: Any = np
) -> Any:
    """The model's doubt, plus distance from what it learnt, plus likeness to out-of-scope rows."""
    learnt = extras[NOVELTY]
    total: Any = 0.0
    if learnt.get("doubt"):  # A regression has none.
        total += learnt["doubt"] * doubt(task, outputs[PROBABILITIES], ops)
    if CENTRES in extras:
        total += learnt["distance"] * distance(position(outputs, True, ops), extras[CENTRES], ops)
    if "out_of_scope" in learnt:
        positions = position(outputs, CENTRES in extras, ops)
        total += ops.sum(positions * np.array(learnt["out_of_scope"], np.float32), axis=1)
    return total


def novelty(
    task: Any, extras: Mapping[str, Any], outputs: Mapping[str, Any], ops: Any = np
) -> dict[str, Any]:
    """The share of held-out rows that were less strange, from a line through their quantiles."""
    knots, shares = (np.array(extras[NOVELTY][name], np.float32) for name in ("knots", "shares"))
    beyond = ops.expand_dims(strangeness(task, extras, outputs, ops), 1) - knots[:-1]
    climbed = ops.minimum(ops.maximum(beyond / np.diff(knots).clip(_NARROWEST_STEP), 0.0), 1.0)
    return {NOVELTY: ops.minimum(ops.sum(climbed * np.diff(shares), axis=1), 1.0)}


def acceptance(
    task: Any, extras: Mapping[str, Any], outputs: Mapping[str, Any], ops: Any = np
) -> dict[str, Any]:
    """The limits are those of the class that the row is filed under."""
    policy, classes = extras[THRESHOLD], task.leading(outputs[PROBABILITIES], ops)

    def limit(name: str) -> Any:
        return ops.take(np.full(task.width, policy[name], np.float32), classes)

    accepted = outputs["confidence"] >= limit("confidence")
    if policy["novelty"] is not None:
        accepted = ops.logical_and(accepted, outputs[NOVELTY] <= limit("novelty"))
    return {ACCEPTED: accepted}


def threshold_figures(extras: Mapping[str, Any]) -> dict[str, Any] | None:
    """What the last `threshold` printed. A new cut-off drops the threshold, so that is later."""
    if THRESHOLD in extras:
        return extras[THRESHOLD]["figures"]
    return next(reversed(extras.get(CUTOFFS, {}).values()), None)
