"""How much the encoder reads and learns at each effort. It follows from sizes, never the clock.

Work is counted in pieces through one transformer block. A core does about 15,000 a second.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_sam.runtime.transformer import MARKERS, Architecture

TUNED_TOKENS = 128  # of each document; more cost time, and teach no more than other rows would
_LEAST_TOKENS = 96  # The start of a document says too little if it is shorter than this.
_USUAL_WIDTH = 384
_TOP_BLOCKS = 3
_BACKWARD = 2  # The gradient of a block costs twice its output.
FEW_ROWS, _LEAST_ROWS = 1000, 16
_LEAST_PASSES = 0.25


class _Allowance(NamedTuple):
    tokens: int  # of each document
    reading: float  # work to read every row once
    tuning: float
    passes: tuple[int, int]  # over few rows, and over many


_ALLOWANCES = {
    "quick": _Allowance(126, 200_000, 0, (0, 0)),
    "normal": _Allowance(254, 4_000_000, 2_000_000, (4, 2)),
    "best": _Allowance(510, np.inf, np.inf, (6, 4)),
}
_BEST_TUNING = 30_000_000  # Beyond this, `best` makes fewer passes, but at least one.


@dataclass(frozen=True)
class Budget:
    max_tokens: int  # pieces read of each document
    tuned_blocks: int = 0  # from the top
    passes: float = 0  # over the training rows


def may_afford(effort: str, word_counts: np.ndarray, sizes: Architecture) -> bool:
    """A word is at least one piece, so this is known before the text is cut into pieces."""
    return _work(word_counts, _LEAST_TOKENS, sizes) <= _ALLOWANCES[effort].reading


def budget_for(
    effort: str, piece_counts: np.ndarray, train: np.ndarray, sizes: Architecture
) -> Budget | None:
    """None if even the start of each document is more than the effort allows."""
    allowed = _ALLOWANCES[effort]
    limits = range(allowed.tokens, _LEAST_TOKENS - 1, -1)
    tokens = next((n for n in limits if _work(piece_counts, n, sizes) <= allowed.reading), None)
    if tokens is None:
        return None
    blocks = sizes.depth if effort == "best" else min(_TOP_BLOCKS, sizes.depth)
    reading = _work(piece_counts[train], min(tokens, TUNED_TOKENS), sizes)
    one_pass = reading * (1 + _BACKWARD * blocks / sizes.depth)
    affordable = max(_BEST_TUNING / one_pass, 1) if effort == "best" else allowed.tuning / one_pass
    passes = min(allowed.passes[len(train) > FEW_ROWS], affordable)
    if passes < _LEAST_PASSES or len(train) < _LEAST_ROWS:
        return Budget(tokens)
    return Budget(tokens, blocks, round(passes, 2))


def _work(counts: np.ndarray, most: int, sizes: Architecture) -> float:
    tokens = int(np.minimum(counts, most).sum()) + MARKERS * len(counts)
    return tokens * sizes.depth * (sizes.width / _USUAL_WIDTH) ** 2
