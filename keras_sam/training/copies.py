"""Rows that repeat each other. A copy teaches nothing new, and would flatter any score."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from keras_sam.tables import Columns, Schema

# Anything shorter, such as "thanks", comes again by itself, and will in new rows too.
_SHORT_BYTES, _BYTES_A_COLUMN = 25, 3
_STOCK_BYTES = 100  # A longer text does not come again by chance, whatever its other columns.
_FEW_KINDS, _OFTEN = 20, 5  # So do a few kinds of row that each come often.
_TEMPLATE_SHARE, _TEMPLATE_ROWS = 0.05, 5  # More rows than both with one text are a template.
_WHOLE_TABLE = 0.6  # With this share of the rows equally often, the table was given repeatedly.
_BANDS, _HASHES, _LEAST_WORDS, _MOST_WORDS = 6, 6, 12, 200
_MOST_ROWS_COMPARED = 50_000
_NUMBERED, _WORD = re.compile(r"[A-Za-z]{0,40}[0-9][0-9A-Za-z]*"), re.compile(r"\w+")


class Copies(NamedTuple):
    """Each array has an entry for each row."""

    originals: np.ndarray  # the row that stands for it, which is itself unless it is a copy
    units: np.ndarray  # the same for rows that are nearly the same
    repeats: np.ndarray  # the same, without those that a stock text's other columns tell apart
    weights: np.ndarray  # near-copies share a weight of one


def find_copies(chunks: Iterable[Columns], schema: Schema, answers: np.ndarray) -> Copies:
    """`answers` has a number for each row. Rows with different ones are never merged."""
    compare = len(answers) <= _MOST_ROWS_COMPARED
    parts = [_hashes(columns, schema, compare) for columns in chunks]
    text, wording, others, sizes, bands = map(np.concatenate, zip(*parts, strict=True))
    rows, content = np.arange(len(answers)), _ids(text, others)
    kinds = _ids(content, answers)
    counts = np.bincount(kinds)
    if len(counts) < _FEW_KINDS and len(rows) >= _OFTEN * len(counts):
        return Copies(rows, rows, rows, np.ones(len(rows)))

    short = sizes[:, 0] + _BYTES_A_COLUMN * (len(schema.columns) - len(schema.text)) < _SHORT_BYTES
    occurrence = pd.Series(kinds).groupby(kinds).cumcount().to_numpy()
    merged = _ids(kinds, np.where(short, occurrence // _times_given(counts), 0))
    originals = np.unique(merged, return_index=True)[1][merged]

    kept = originals == rows
    most = max(_TEMPLATE_ROWS, _TEMPLATE_SHARE * kept.sum())
    alike = np.where(
        sizes[:, 1] < _SHORT_BYTES, -1 - np.where(short, originals, content), _ids(wording)
    )
    alike = _up_to(most, _ids(alike), kept, otherwise=np.where(short, originals, -1 - content))
    units = _up_to(most, joined([alike, *map(_ids_or_none, bands.T)]), kept, otherwise=alike)

    # Where copies disagree, each answer counts as often as it was given.
    commonest = pd.Series(counts[kinds]).groupby(content).transform("max").to_numpy()
    twins = _ids(alike, others, answers)
    weights = np.where(short, 1, counts[kinds] / commonest) / np.bincount(twins, kept)[twins]
    repeats = _ids(units, others * (sizes[:, 0] < _STOCK_BYTES))
    return Copies(originals, units, repeats, weights)


def joined(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """Numbers from 0 that rows share if any grouping links them. -1 in a grouping links nothing."""
    rows, graph = np.arange(len(groupings[0])), []
    for ids in groupings:
        _, firsts, owners = np.unique(ids, return_index=True, return_inverse=True)
        graph.append(np.where(ids < 0, rows, firsts[owners]))
    ends = np.tile(rows, len(graph)), np.concatenate(graph)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(rows), len(rows)))
    return connected_components(links, directed=False)[1]


def _hashes(columns: Columns, schema: Schema, compare: bool) -> tuple[np.ndarray, ...]:
    """Of each row: its text, its wording without numbers, other columns, sizes and bands."""
    cells = zip(*(columns[name] for name in schema.text), strict=True)
    texts = ["\0".join(" ".join(cell.split()) for cell in row) for row in cells]
    words = [_WORD.findall(_NUMBERED.sub(" ", text).lower()) for text in texts]
    wordings = list(map(" ".join, words))
    others = np.zeros(len(texts), np.uint64)
    for name in schema.columns[len(schema.text) :]:
        others = others * np.uint64(31) + pd.util.hash_array(columns[name])
    sizes = np.array([[len(each.encode()) for each in kind] for kind in (texts, wordings)], int).T
    bands = np.array([_bands(each if compare else []) for each in words]).reshape(-1, _BANDS)
    hashed = (pd.util.hash_array(np.array(each, object)) for each in (texts, wordings))
    return *hashed, others, sizes, bands


_FACTORS = np.random.default_rng(0).integers(2**63, size=(_BANDS, _HASHES, 1), dtype=np.uint64)


def _bands(words: list[str]) -> np.ndarray:
    """MinHash over pairs of words: texts that differ in a word or two mostly share a band."""
    if len(words) < _LEAST_WORDS:
        return np.zeros(_BANDS, np.uint64)
    ids = pd.util.hash_array(np.array(words[:_MOST_WORDS], object), categorize=False)
    pairs = ids[:-1] * np.uint64(31) + ids[1:]
    return ((2 * _FACTORS + 1) * pairs).min(axis=2).sum(axis=1)


def _ids(*keys: np.ndarray) -> np.ndarray:
    """Numbers from 0, which rows share if all of their keys are equal."""
    ids = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        ids = pd.factorize(ids * len(ids) + pd.factorize(key)[0])[0]
    return ids


def _ids_or_none(band: np.ndarray) -> np.ndarray:
    return np.where(band == 0, -1, _ids(band))


def _times_given(counts: np.ndarray) -> int:
    usual = int(np.bincount(counts).argmax())
    return usual if len(counts) >= _FEW_KINDS and np.mean(counts == usual) >= _WHOLE_TABLE else 1


def _up_to(most: float, ids: np.ndarray, kept: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """`ids`, with each group of more than `most` kept rows divided as `otherwise` has it."""
    too_large = np.bincount(ids, kept)[ids] > most
    return _ids(ids, np.where(too_large, _ids(otherwise), -1))
