"""A small summary of the training rows, to tell when new rows differ. It holds no row's values."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sam.cells import quoted
from keras_sam.errors import warn
from keras_sam.features.categories import CategoryCounts, without_case
from keras_sam.features.distribution import Distribution
from keras_sam.features.landscape import LANDSCAPE, Landscape
from keras_sam.features.privacy import CROWD, LEAST_ROWS, Copies, round_quantiles
from keras_sam.tables import Columns, Schema
from keras_sam.tasks import Classification, Task

PROFILE = "profile"  # its name among a model's extras
MOST_ROWS = 10_000
Profile = dict[str, Any]  # as JSON

_MOST_CELLS = 2_000_000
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


class Embedded(NamedTuple):
    """Training rows as the model sees them."""

    vectors: np.ndarray
    strata: np.ndarray


def training_extras(
    chunks: Iterable[Columns],
    schema: Schema,
    task: Task,
    decisions: np.ndarray,
    never_learnt: bool,
    embedded: Embedded | None = None,
) -> dict[str, Any]:
    """All that `drift` needs, as a model's extras.

    Args:
        chunks: The training rows.
        decisions: For held-out rows.
        never_learnt: Whether the shipped model learnt from none of those.
    """
    columns, _ = sampled(chunks, min(MOST_ROWS, _MOST_CELLS // len(schema.columns)))
    predictions: Profile = {"rows": len(decisions), "missing": 0}
    if isinstance(task, Classification):
        predictions["counts"] = task.counts(decisions).tolist()
    else:
        predictions["numbers"] = Distribution.of(decisions).to_json()
    profile = {"columns": profile_of(columns, schema), "predictions": predictions}
    extras: dict[str, Any] = {PROFILE: profile | {"never_learnt": never_learnt}}
    if embedded and (landscape := Landscape.of(embedded.vectors, embedded.strata)):
        extras[PROFILE][LANDSCAPE], extras[LANDSCAPE] = landscape.stored()
    return extras


def profile_of(columns: Columns, schema: Schema) -> Profile:
    """For each column, its `rows`, how many are `missing`, and a summary of the rest."""
    profile: Profile = {}
    distinct_rows = Copies().new_rows(columns, schema)
    for name, cells in columns.items():
        is_present = ~missing(cells)
        present, distinct = cells[is_present], distinct_rows[is_present]
        profile[name] = {"rows": len(cells), "missing": len(cells) - len(present)}
        if not len(present):
            continue
        if name in schema.numeric:
            profile[name] |= {"numbers": Distribution.of(present, distinct).to_json()}
        elif name in schema.categorical:
            profile[name] |= _categories(present, distinct)
        elif name in schema.dates:
            profile[name] |= _dates(present)
        else:
            profile[name] |= _texts(present, distinct)
    return profile


def _categories(cells: np.ndarray, distinct: np.ndarray) -> Profile:
    counter = CategoryCounts()
    counter.add(cells, cells[distinct])
    counts = counter.shared()
    return {"counts": counts, "rare": len(cells) - sum(counts.values()), "cased": False}


def _dates(cells: np.ndarray) -> Profile:
    days = days_of(cells)
    real = days[~are_placeholders(days)]
    months = np.round(round_quantiles(real, [0.01, 0.99]) / 30) if len(real) else np.zeros(2)
    return {"days": (30 * months).tolist(), "placeholders": len(days) - len(real)}


def _texts(texts: np.ndarray, distinct_rows: np.ndarray) -> Profile:
    buckets, copies = [list(words_by_bucket(text)) for text in texts], Copies()
    counts = bucket_counts(buckets)
    distinct = [buckets[i] for i in np.flatnonzero(distinct_rows) if copies.is_new_text([texts[i]])]
    distinct_counts = bucket_counts(distinct)

    def shared(left_out: int) -> np.ndarray:
        """A count of 1 would confirm a guess at someone's name."""
        kept = (distinct_counts - left_out >= LEAST_ROWS) | (counts - left_out >= CROWD)
        return (counts - left_out) * kept

    return {
        "words": shared(0).tolist(),
        "lengths": Distribution.of(np.array(list(map(len, texts)))).to_json(),
        "familiarity": Distribution.of(familiarity(buckets, shared(1))).to_json(),
    }


def days_of(dates: np.ndarray) -> np.ndarray:
    """Since 1970, of dates in ISO 8601."""
    return dates.astype("U10").astype("M8[D]").astype(np.int64)


def are_placeholders(days: np.ndarray) -> np.ndarray:
    """January 1970, and 1900 or before: what becomes of a zero, or of a time in the wrong unit."""
    return ((days >= -1) & (days < 31)) | (days <= np.datetime64("1900-01-01").astype(int))


def missing(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        return np.array([not cell.strip() for cell in cells], bool)
    return pd.isna(cells)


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
    if "numbers" in summary:
        usual = Distribution(**summary["numbers"])
        # In a small table the outer cuts leave out many ordinary rows.
        ordinary = (usual.below[0] + usual.above[-1]) / usual.rows
        low, high = usual.cuts[0], usual.cuts[-1]
        margin = 0 if ordinary < _RARE else high - low
        outside = np.sum((cells < low - margin) | (cells > high + margin))
        found[f"outside its usual {spelled(low)} to {spelled(high)}"] = int(outside)
    if "counts" in summary and expected_unseen(summary) < _RARE * summary["rows"]:
        counts = counts_as_spelled(summary, cells[~absent])
        found["a new value"] = sum(n for cell, n in counts.items() if cell not in summary["counts"])
    if "placeholders" in summary and summary["placeholders"] < _RARE * summary["rows"]:
        found["a placeholder such as 1970"] = int(are_placeholders(days_of(cells[~absent])).sum())
    return found


def counts_as_spelled(summary: Profile, cells: np.ndarray) -> Counter[str]:
    """The cells' counts, each under the spelling that its category had in training."""
    if summary["cased"]:
        return Counter(cells)
    spellings = {without_case(value): value for value in summary["counts"]}
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        counts[spellings.get(without_case(cell), cell)] += count
    return counts


def expected_unseen(summary: Profile) -> int:
    """How many training rows would have had an unknown category, had each been a new row."""
    return summary["rare"] + sum(n for n in summary["counts"].values() if n == LEAST_ROWS)
