"""Complete binary trees, whose answer is continuous in their inputs.

Node `n` has the children `2n + 1` and `2n + 2`. A tree's answer fades to zero as a value nears a
threshold on its path. So an export that rounds differently cannot jump to another leaf's answer.
"""

import numpy as np

# Thresholds are whole numbers of these steps, which quantising leaves alone.
STEP = 2.0**-12
FADE = 2.0**-6  # in standard deviations


def reach(x: np.ndarray, features: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's leaf in each tree, numbered through all trees, and the share of it that counts.

    Shapes: `(rows, inputs)` and twice `(trees, nodes)` to twice `(rows, trees)`.
    """
    trees, count = features.shape
    roots, cuts = np.arange(trees) * count, (thresholds * STEP).astype(np.float32)
    starts, cells = np.arange(len(x))[:, None] * x.shape[1], x.ravel()
    nodes, nearest = np.zeros((1, trees), np.intp), np.full(1, FADE, np.float32)
    for _ in range(count.bit_length()):
        at = nodes + roots
        beyond = cells.take(features.take(at) + starts) - cuts.take(at)
        nodes, nearest = 2 * nodes + 1 + (beyond > 0), np.minimum(nearest, np.abs(beyond))
    return nodes + (np.arange(trees) * (count + 1) - count), nearest / FADE
