"""How much the encoder reads and learns at each effort. It follows from sizes, never the clock.

Work is counted in pieces through one transformer block. A core does 15,000 to 25,000 a second.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from keras_sam.features.encoder.architecture import Architecture

FEW_ROWS, _LEAST_ROWS = 1000, 16
_USUAL_WIDTH = 384
_TOP_BLOCKS = 3
_BLOCKS_FOR_FEW = 6  # Few rows teach more to more blocks, in as many fewer passes.
_MANY_ROWS, _BLOCKS_FOR_MANY = 5000, 2  # So many teach as much in fewer blocks and half the work.
# With so many rows of most classes, the top third of the blocks adds nothing to the tuned rest.
_PLENTY_OF_ROWS, _PLENTY_A_CLASS, _LEAST_DEPTH_CUT = 2500, 500, 6
# Tuning sees a sample of a long cell's pieces, since attention pads a batch to its longest.
_TUNED_WHOLE = 0.8  # of the cells
_TUNED_TOKENS, _TUNED_TOKENS_OF_MANY = (12, 128), 32
_TUNING_COST = 3  # The gradient of a block costs twice its output.
_LEAST_PASSES = 0.25
_BEST_TUNING = 30_000_000  # Beyond this, `best` makes fewer passes, but at least one.
_TRIAL_ROWS, _TRIAL_ROWS_A_CLASS = (256, 1500), 8
_SHORTEST, _SHORTENING = 32, 3


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder that is at hand."""

    name: str
    label: str  # for the record, which names no folder of the user's
    revision: str | None
    sizes: Architecture


class _Allowance(NamedTuple):
    tokens: tuple[int, int]  # of each cell, the least and the most
    reading: float  # work to read every row once
    deeper: float  # the same, up to which another encoder is tried beside the first
    trial: float  # work to try one
    tuning: float
    passes: tuple[int, int]  # over few rows, and over many
    pool: float  # work to read unlabelled rows
    pool_rows: int  # Finding their neighbours takes the square of it.


_ALLOWANCES = {
    "quick": _Allowance((32, 126), 1e6, 1e5, 1e5, 0, (0, 0), 6e5, 7_000),
    "normal": _Allowance((96, 254), 4e6, 4e6, 6e5, 2e6, (4, 2), 2.4e6, 7_000),
    "best": _Allowance((96, 510), np.inf, np.inf, 6e6, np.inf, (6, 4), 3e7, 20_000),
}


@dataclass(frozen=True)
class Reading:
    """One way to read the rows, and to learn from them."""

    encoder: Encoder
    max_tokens: int  # pieces read of each cell
    tuned_blocks: int = 0  # from the top
    passes: float = 0  # over the training rows: a whole number, or a part of one
    tuned_tokens: int = 0  # of each cell in a pass
    depth: int | None = None  # if only the first blocks are kept


@dataclass(frozen=True)
class Budget:
    readings: tuple[Reading, ...]  # for held-out rows to choose from; the last is the best guess
    short_tokens: int | None  # fewer pieces, to be tried as well
    trial_rows: int  # on which they are tried
    pool: int  # the most unlabelled rows

    @property
    def tunes(self) -> bool:
        return any(each.passes for each in self.readings)

    def untuned(self) -> Self:
        frozen = (Reading(each.encoder, each.max_tokens) for each in self.readings)
        return replace(self, readings=tuple(frozen))


def budget_for(
    effort: str,
    counts: np.ndarray,
    rows: int,
    train: int,
    classes: Sequence[int],
    encoders: Sequence[Encoder],
    must_tune: bool = False,
) -> Budget | None:
    """None if even the start of each cell is more than the effort allows.

    `counts` has the pieces of a sample, `(rows, text columns)`, and `classes` the training rows of
    each class, if there are classes. The first encoder is the cheapest.
    """
    allowed = _ALLOWANCES[effort]
    limits = [allowed.reading] + [allowed.deeper] * (len(encoders) - 1)
    readings = [
        _with_tuning(Reading(encoder, tokens), effort, counts, train, classes, must_tune)
        for encoder, limit in zip(encoders, limits, strict=True)
        if (tokens := _most_tokens(allowed, counts, encoder.sizes, limit / max(rows, 1)))
    ]
    if not readings:
        return None
    last, sizes = readings[-1], readings[-1].encoder.sizes
    block = _block_work(counts, last.max_tokens, sizes)
    least = max(_TRIAL_ROWS[0], _TRIAL_ROWS_A_CLASS * len(classes))
    trial = max(min(allowed.trial / (block * sizes.depth), _TRIAL_ROWS[1]), least)
    pool = min(allowed.pool / (block * (sizes.depth + last.tuned_blocks)), allowed.pool_rows)
    longest = np.minimum(counts, last.max_tokens).mean(axis=0).max()
    short = max(int(longest / _SHORTENING), _SHORTEST) if longest >= 2 * _SHORTEST else None
    return Budget(tuple(readings), short if effort == "normal" else None, int(trial), int(pool))


def _most_tokens(allowed: _Allowance, counts: np.ndarray, sizes: Architecture, work: float) -> int:
    limits = range(allowed.tokens[1], allowed.tokens[0] - 1, -1)
    return next((n for n in limits if _block_work(counts, n, sizes) * sizes.depth <= work), 0)


def _with_tuning(
    reading: Reading,
    effort: str,
    counts: np.ndarray,
    train: int,
    classes: Sequence[int],
    must: bool,
) -> Reading:
    """The lower half always stays frozen, so that it can tell how novel a row is."""
    allowed, sizes = _ALLOWANCES[effort], reading.encoder.sizes
    blocks = sizes.depth // 2 if effort == "best" else min(sizes.depth // 2, _TOP_BLOCKS)
    depth, tokens = None, min(reading.max_tokens, _TUNED_TOKENS[1])
    if effort == "normal":
        usual = np.quantile(counts, _TUNED_WHOLE, axis=0).max()
        tokens = min(tokens, max(int(usual), _TUNED_TOKENS[0]))
        if train <= FEW_ROWS and (more := min(sizes.depth // 2, _BLOCKS_FOR_FEW)) > blocks:
            allowed, blocks = allowed._replace(passes=(allowed.passes[0] * blocks // more, 0)), more
        ample = sum(rows >= _PLENTY_A_CLASS for rows in classes)
        plenty = train >= _PLENTY_OF_ROWS and 2 * ample > len(classes)
        if train >= _MANY_ROWS:
            allowed = allowed._replace(tuning=allowed.tuning / (4 if plenty else 2))
            blocks, tokens = min(blocks, _BLOCKS_FOR_MANY), min(tokens, _TUNED_TOKENS_OF_MANY)
        if plenty and _can_be_cut(sizes):
            depth = sizes.depth * 2 // 3
            blocks = min(blocks, depth // 2)
    if not blocks or train < (1 if must else _LEAST_ROWS):
        return reading
    one_pass = train * _block_work(counts, tokens, sizes) * blocks * _TUNING_COST
    affordable = max(_BEST_TUNING / one_pass, 1) if effort == "best" else allowed.tuning / one_pass
    passes = max(min(allowed.passes[train > FEW_ROWS], affordable), must * _LEAST_PASSES)
    passes = 1 if must and train * passes < _LEAST_ROWS else passes
    if passes < _LEAST_PASSES and passes * train < FEW_ROWS:
        return reading
    passes = round(passes, 2 if passes < 1 else None)
    return replace(reading, tuned_blocks=blocks, passes=passes, tuned_tokens=tokens, depth=depth)


def _can_be_cut(sizes: Architecture) -> bool:
    """A mean says much after any block. Other poolings were trained for the last alone."""
    return sizes.depth >= _LEAST_DEPTH_CUT and sizes.pooling == "mean" and not sizes.dense


def _block_work(counts: np.ndarray, most: int, sizes: Architecture) -> float:
    """For one block to read a usual row."""
    tokens = (np.minimum(counts, most) + sizes.markers * (counts > 0)).sum(axis=1).mean()
    return max(float(tokens), 1) * (sizes.width / _USUAL_WIDTH) ** 2
