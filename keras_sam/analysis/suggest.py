"""Choosing the rows to label next: uncertain, varied, and without repeats."""

import heapq
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.analysis.rows import listed_rows
from keras_sam.cells import counted
from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import with_progress
from keras_sam.runtime import abstention
from keras_sam.runtime.names import EMBEDDING, PROBABILITIES
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Table, feature_chunks, text_fingerprints

_MOST_ROWS = 10_000
_CANDIDATES_A_ROW = 8
_DEPTH_FOR_CLASSES = 8  # times the rows asked for, within which each class is sought
_CANDIDATES_AT_ONCE = 4_000  # their likenesses are a square matrix
_SHARPNESS = 4  # the power of a cosine at which one row stands for another


def suggest(
    predictor: Predictor, table: Table, rows: Any, kept: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """Of the least certain rows, those that together stand for the most of the others.

    A model without labels does not know what it is unsure of, so it chooses among all rows.
    """
    if not (isinstance(rows, Integral) and 1 <= int(rows) <= _MOST_ROWS):
        raise KerasSamError(f"The number of rows must be from 1 to {_MOST_ROWS:,}, not {rows!r}.")
    wanted, unlabelled = int(rows), predictor.record.get("rows") == 0
    most = max(_CANDIDATES_A_ROW * wanted, _CANDIDATES_AT_ONCE * unlabelled)
    found = _candidates(predictor, table, most, by_doubt=not unlabelled)
    if (count := len(found["positions"])) < wanted:
        warn(
            f"There are only {counted(count, 'row')} to suggest, leaving out repeated and empty "
            "texts and those that the model was trained on."
        )
    name = next(iter(found.keys() - {"positions", "points", "doubts", "texts"}))
    picks = _ranked(found, wanted * (_DEPTH_FOR_CLASSES if unlabelled else 1))
    if unlabelled:  # Each class's first row goes before any class's second.
        repeated = pd.Series(found[name][picks]).duplicated().to_numpy()
        picks = picks[np.argsort(repeated, kind="stable")]
    picks = picks[:wanted]
    return listed_rows(table, found["positions"][picks], kept, {name: found[name][picks]})


def _ranked(found: dict[str, np.ndarray], most: int) -> np.ndarray:
    # The candidates are sorted, so taking every nth gives shares that are alike.
    count = len(found["positions"])
    shares = max(-(-count // _CANDIDATES_AT_ONCE), 1)
    chosen = [
        (rank, own[pick])
        for own in (np.arange(start, count, shares) for start in range(shares))
        for rank, pick in enumerate(
            representatives(found["points"][own], found["doubts"][own], -(-most // shares))
        )
    ]
    return np.array([pick for _, pick in sorted(chosen)], int)


def representatives(points: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Greedy facility location: each pick adds the most weighted likeness to any pick so far."""
    likeness = np.maximum(points @ points.T, 0) ** _SHARPNESS
    covered = np.zeros(len(points), np.float32)
    picks: list[int] = []
    # A row's gain only falls, so one that still leads after a fresh look is the best.
    queue = sorted((-gain, row) for row, gain in enumerate((likeness @ weights).tolist()))
    while queue and len(picks) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(likeness[row] - covered, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            picks.append(row)
            covered = np.maximum(covered, likeness[row])
    return picks


def _candidates(
    predictor: Predictor, table: Table, most: int, by_doubt: bool
) -> dict[str, np.ndarray]:
    """Rows with distinct new texts: the least certain first, or else at random."""
    scorer, best, start = predictor.task.scorer(), dict[str, np.ndarray](), 0
    for columns in with_progress(feature_chunks(table, predictor.schema), "Predicting"):
        texts = text_fingerprints(columns, predictor.schema)
        rows = np.sort(np.unique(texts, return_index=True)[1])
        rows = rows[(texts[rows] != 0) & ~np.isin(texts[rows], predictor.fingerprints)]
        documents = predictor.preprocessing.encode(columns)
        outputs = predictor.run(documents, rows, [PROBABILITIES, EMBEDDING])
        predictions = predictor.predictions(outputs[PROBABILITIES])
        name, answers = next(iter(scorer.answers(predictions).items()))
        doubts = scorer.uncertainty(predictions) if by_doubt else np.ones(len(rows))
        found = {
            "positions": start + rows,
            "texts": texts[rows],
            "doubts": doubts.astype(np.float32),
            "points": abstention.unit(outputs.get(EMBEDDING, outputs[PROBABILITIES])),
            name: np.asarray(answers),
        }
        best = {k: np.concatenate([best.get(k, each[:0]), each]) for k, each in found.items()}
        # Ties fall to the hashes, and so at random.
        distinct = np.unique(best["texts"], return_index=True)[1]
        order = distinct[np.argsort(-best["doubts"][distinct], kind="stable")[:most]]
        best, start = {k: each[order] for k, each in best.items()}, start + len(texts)
    if not start:
        raise KerasSamError(f"{table.name} has no rows to choose from.")
    return best
