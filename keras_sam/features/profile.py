"""A small summary of the training rows, to tell when new rows differ. It holds no text."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.cells import quoted
from keras_sam.errors import warn
from keras_sam.tables import Columns, Schema

PROFILE = "profile"  # its name among a model's extras
MOST_ROWS = 10_000
Profile = dict[str, Any]  # as JSON

_QUANTILES = np.linspace(0, 1, 101)
_BUCKETS = 2**14
_CHARACTERS_READ = 600
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\d_]+")
_GROSS, _RARE, _LEAST_ROWS = 0.5, 0.1, 20


def sampled(chunks: Iterable[Columns], most: int, seed: int = 0) -> tuple[Columns, int]:
    """Up to `most` rows at random and in random order, and how many rows there were."""
    random, rows = np.random.default_rng(seed), 0
    kept: Columns = {}
    keys = np.zeros(0)
    for columns in chunks:
        rows += (count := len(next(iter(columns.values()))))
        keys = np.concatenate([keys, random.random(count)])
        order = np.argsort(keys)[:most]
        keys = keys[order]
        kept = {n: np.concatenate([kept.get(n, c[:0]), c])[order] for n, c in columns.items()}
    return kept, rows


def profile_of(columns: Columns, schema: Schema) -> Profile:
    """For each column, its `rows`, how many are `missing`, and a summary of the rest."""
    profile = {}
    for name, cells in columns.items():
        present = cells[~missing(cells)]
        summary: Profile = {"rows": len(cells), "missing": len(cells) - len(present)}
        profile[name] = summary
        if not len(present):
            continue
        if name in schema.numeric:
            summary["quantiles"] = quantiles(present)
        elif name in schema.categorical:
            summary["counts"] = dict(Counter(present))
        elif name in schema.text:
            buckets = [list(words_by_bucket(text)) for text in present]
            counts = bucket_counts(buckets)
            summary["words"] = counts.tolist()
            summary["lengths"] = quantiles(np.array(list(map(len, present))))
            summary["familiarity"] = quantiles(familiarity(buckets, counts - 1))
    return profile


def missing(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        return np.array([not cell.strip() for cell in cells], bool)
    return pd.isna(cells)


def quantiles(values: np.ndarray) -> list[float]:
    return np.quantile(values, _QUANTILES, method="inverted_cdf").tolist()


def spelled(number: float) -> str:
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e12 else f"{number:.4g}"


def words_by_bucket(text: str) -> dict[int, str]:
    """The distinct words at a text's start, under hashes that many words share."""
    words = _WORD.findall(text[:_CHARACTERS_READ].lower())
    return {zlib.crc32(word.encode()) % _BUCKETS: word for word in words}


def bucket_counts(buckets: Iterable[Iterable[int]]) -> np.ndarray:
    """How many texts have each."""
    return np.bincount(np.fromiter((b for own in buckets for b in own), int), minlength=_BUCKETS)


def familiarity(buckets: list[list[int]], counts: np.ndarray) -> np.ndarray:
    """For each text, the mean logarithm of how many training texts have each of its words."""
    logarithms = np.log1p(np.maximum(counts, 0))
    return np.array([logarithms[own].mean().round(6) if own else 0.0 for own in buckets])


def watched(chunks: Iterable[Columns], extras: Mapping[str, Any]) -> Iterator[Columns]:
    """Pass the chunks on, then warn of any column in which most cells were unusual."""
    profile, rows = extras.get(PROFILE, {}).get("columns", {}), 0
    counts: Counter[tuple[str, str]] = Counter()
    for columns in chunks:
        rows += len(next(iter(columns.values())))
        if rows >= _LEAST_ROWS:
            for name, summary in profile.items():
                counts.update({(name, k): n for k, n in _oddities(columns[name], summary).items()})
        yield columns
    found = [
        f"column {quoted(name)} is {oddity} in {count / rows:.0%} of them"
        for (name, oddity), count in counts.items()
        if count > _GROSS * rows
    ]
    if found:
        more = f", and {len(found) - 3:,} more" if len(found) > 3 else ""
        warn(
            f"These rows are unlike the training rows: {'; '.join(found[:3])}{more}. The "
            "predictions may be wrong, however confident. `keras-sam drift` tells more."
        )


def _oddities(cells: np.ndarray, summary: Profile) -> dict[str, int]:
    """Counts of the kinds of cell that were rare in training."""
    absent, found = missing(cells), {}
    if summary["missing"] < _RARE * summary["rows"]:
        found["empty"] = int(absent.sum())
    if "quantiles" in summary:
        low, high = summary["quantiles"][1], summary["quantiles"][-2]
        outside = (cells < low) | (cells > high)
        found[f"outside its usual {spelled(low)} to {spelled(high)}"] = int(outside.sum())
    known = summary.get("counts")
    if known and expected_unseen(known) < _RARE * summary["rows"]:
        found["a new value"] = sum(cell not in known for cell in cells[~absent])
    return found


def expected_unseen(counts: Mapping[str, int]) -> int:
    """Of as many new rows, about as many have a new value as there were values seen only once."""
    return sum(count == 1 for count in counts.values())
