"""A model's named outputs: one definition for the command, the server and both exports.

The code here runs on NumPy arrays with `ops=np`, and is traced with `export.tracing.GRAPH_OPS`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_sam.runtime import abstention, extrapolation
from keras_sam.runtime.names import NOVELTY, PROBABILITIES
from keras_sam.tasks import Task

Outputs = dict[str, Any]
Extras = Mapping[str, Any]

# Each applies, in this order, to a model that has the extra of its name. It gets the task, all
# extras, the outputs so far with `embedding` if the model has one, and `ops`.
ADDITIONS = {
    NOVELTY: abstention.novelty,
    abstention.THRESHOLD: abstention.acceptance,
    extrapolation.RANGES: extrapolation.widened,
}


def named_outputs(task: Task, extras: Extras, network: Outputs, ops: Any = np) -> Outputs:
    """From what the network gives to numbers and booleans, each with the batch first.

    A classifier's `decisions` become its `label` wherever text can be made.
    """
    outputs = task.outputs(network[PROBABILITIES], ops)
    for name, addition in ADDITIONS.items():
        if name in extras:
            outputs |= addition(task, extras, network | outputs, ops)
    return outputs
