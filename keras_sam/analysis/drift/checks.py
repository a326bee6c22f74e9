"""Comparing new cells with a column's profile.

A change counts when it is both too large for chance and large enough to matter. The first keeps
a small sample quiet, and the second a large one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from keras_sam.cells import listed, quoted
from keras_sam.features import profile
from keras_sam.features.distribution import PERCENTS, Distribution
from keras_sam.features.profile import Profile

# Changes in a share, as Cohen's h: 0.25 is from 50% to 62%, or from 5% to 12%.
_MODERATE, _LARGE, _FROM_NOTHING = 0.25, 0.4, 0.12
# Changes in the mean rank among the training values, which is 0.5 if nothing has changed.
_NUMBER_SHIFT, _TEXT_SHIFT = 0.08, 0.12
_MOST_NAMED = 3
_YEAR, _FAR_AHEAD = 365, 3650  # days


class Check(NamedTuple):
    reasons: list[str]
    training: str  # in a few words
    now: str

    def to_json(self) -> dict[str, Any]:
        reason = "; ".join(self.reasons) or "no clear change"
        summaries = {"training": self.training, "now": self.now}
        return {"drifted": bool(self.reasons), "reason": reason, **summaries}


class _Shares(NamedTuple):
    """How many of the training rows, and of the new rows, are of each kind."""

    before: Any
    rows_before: int
    now: Any
    rows_now: int

    def changed(self, level: float, least: Any) -> np.ndarray:
        """The kinds that Fisher's exact test finds changed, the largest change first."""
        before, now = np.atleast_1d(np.round(self.before).astype(int), np.array(self.now, int))
        angles = np.arcsin(np.sqrt([before / self.rows_before, now / self.rows_now]))
        sizes = 2 * np.abs(angles[0] - angles[1])
        kinds = np.flatnonzero(sizes >= least)
        chance = stats.hypergeom(
            self.rows_before + self.rows_now, (before + now)[kinds], self.rows_now
        )
        tails = np.minimum(chance.cdf(now[kinds]), chance.sf(now[kinds] - 1))
        kinds = kinds[2 * tails * np.count_nonzero(before + now) < level]
        return kinds[np.argsort(-sizes[kinds], kind="stable")]

    def spelled(self, kind: int = 0) -> str:
        before, now = np.atleast_1d(self.before, self.now)
        shares = _percent(now[kind] / self.rows_now), _percent(before[kind] / self.rows_before)
        return "{}, against {} in training".format(*shares)


def column(summary: Profile, cells: np.ndarray, level: float) -> Check:
    """`level` is the chance of a false alarm that this column may have."""
    present = cells[~profile.missing(cells)]
    gaps = _Shares(summary["missing"], summary["rows"], len(cells) - len(present), len(cells))
    found = Check([], "", "")
    kinds = {"numbers": _numbers, "counts": _categories, "words": _texts, "days": _dates}
    for key, check in kinds.items():
        if key in summary and len(present):
            found = check(summary, summary["rows"] - summary["missing"], present, level * 3 / 4)
    if len(gaps.changed(level / 4, _MODERATE)):
        found.reasons.insert(0, f"empty cells are {gaps.spelled()}")

    def with_gaps(words: str, count: int, rows: int) -> str:
        return ", ".join(filter(None, [words, f"{_percent(count / rows)} empty" if count else ""]))

    return Check(
        found.reasons, with_gaps(found.training, *gaps[:2]), with_gaps(found.now, *gaps[2:])
    )


def classes(
    summary: Profile, names: Sequence[str], counts: np.ndarray, rows: int, level: float
) -> Check:
    shares = _Shares(summary["counts"], summary["rows"], counts, rows)
    changed = shares.changed(level, _LARGE)[:_MOST_NAMED]
    return Check(
        [f"{quoted(names[kind])} is predicted for {shares.spelled(kind)}" for kind in changed],
        _commonest(names, np.array(summary["counts"]) / summary["rows"]),
        _commonest(names, counts / rows),
    )


def novel_rows(usual: float, held_out: int, novel: int, rows: int, level: float) -> Check:
    shares = _Shares(usual * held_out, held_out, novel, rows)
    drifted = novel > usual * rows and len(shares.changed(level, _LARGE))
    reasons = [f"rows that the model finds unfamiliar are {shares.spelled()}"] if drifted else []
    return Check(reasons, f"{_percent(usual)} unfamiliar", f"{_percent(novel / rows)} unfamiliar")


def _numbers(summary: Profile, rows: int, values: np.ndarray, level: float) -> Check:
    known = Distribution(**summary["numbers"])
    found = Distribution.around(known.cuts, values)
    before = _range(*map(known.at, (50, 5, 95)))
    now = _range(*np.quantile(values, [0.5, 0.05, 0.95], method="inverted_cdf"))
    places = [PERCENTS.index(percent) for percent in (1, 10, 50, 90, 99)]
    counts = (np.array([each.below, each.above])[:, places].ravel() for each in (known, found))
    sides, reasons = _Shares(next(counts), rows, next(counts), len(values)), []
    if shift := _shift(known, values, level / 2, _NUMBER_SHIFT):
        reasons = [f"the numbers are {'higher' if shift > 0 else 'lower'}: {now}, against {before}"]
    elif len(changed := sides.changed(level / 2, _MODERATE)):
        side, place = divmod(changed[0], len(places))
        cut = profile.spelled(known.cuts[places[place]])
        reasons = [f"numbers {('below', 'above')[side]} {cut} are {sides.spelled(changed[0])}"]
    return Check(reasons, before, now)


def _dates(summary: Profile, rows: int, dates: np.ndarray, level: float) -> Check:
    """Dates move on, so only those that time's passing cannot explain count."""
    days, (first, last) = profile.days_of(dates), summary["days"]
    placeholders = profile.are_placeholders(days)
    earliest = first - max(last - first, _YEAR)
    latest = max(last, np.datetime64("today").astype(int)) + max(last - first, _FAR_AHEAD)
    kinds = {
        "dates in January 1970 or by 1900, which often stand for none,": placeholders,
        f"dates before {_month(earliest)}": (days < earliest) & ~placeholders,
        f"dates after {_month(latest)}": days > latest,
    }
    before = np.array([summary["placeholders"], 0, 0])
    shares = _Shares(before, rows, np.sum(list(kinds.values()), axis=1), len(days))
    risen = shares.now / len(days) > before / rows
    changed = [kind for kind in shares.changed(level, _MODERATE) if risen[kind]]
    reasons = [f"{list(kinds)[kind]} are {shares.spelled(kind)}" for kind in changed]
    now = np.quantile(days, [0.01, 0.99])
    spans = (f"most from {_month(a)} to {_month(b)}" for a, b in ((first, last), now))
    return Check(reasons, *spans)


def _month(day: float) -> str:
    return str(np.datetime64(int(day), "D").astype("M8[M]"))


def _categories(summary: Profile, rows: int, values: np.ndarray, level: float) -> Check:
    known, seen = summary["counts"], profile.counts_as_spelled(summary, values)
    new = [value for value, _ in seen.most_common() if value not in known]
    fresh = _Shares(profile.expected_unseen(summary), rows, sum(seen[v] for v in new), len(values))
    shares = _Shares(list(known.values()), rows, [seen[value] for value in known], len(values))
    names, reasons = list(known), []
    if fresh.now / len(values) > fresh.before / rows and len(
        fresh.changed(level / 2, _FROM_NOTHING)
    ):
        reasons = [f"new values ({listed(new, _MOST_NAMED)}) are {fresh.spelled()}"]
    for kind in shares.changed(level / 2, _MODERATE)[:_MOST_NAMED]:
        reasons.append(f"{quoted(names[kind])} is {shares.spelled(kind)}")
    return Check(
        reasons,
        _commonest(names, np.array(shares.before) / rows) or "no value in several rows",
        _commonest(list(seen), np.array(list(seen.values())) / len(values)),
    )


def _texts(summary: Profile, rows: int, texts: np.ndarray, level: float) -> Check:
    known, buckets = np.array(summary["words"]), []
    spellings: dict[int, str] = {}
    for text in texts:
        spellings |= (words := profile.words_by_bucket(text))
        buckets.append(list(words))
    counts = profile.bucket_counts(buckets)
    # The profile does not tell a word of one training row from a word of none.
    shares = _Shares(np.maximum(known, counts > 0), rows, counts, len(texts))
    changed, reasons = shares.changed(level / 3, _LARGE), []
    risen = [kind for kind in changed if shares.now[kind] / len(texts) > known[kind] / rows]
    if risen:
        examples = listed([spellings[kind] for kind in risen[:5]])
        reasons.append(f"some words are far more common than in training: {examples}")
    elif len(changed):
        reasons.append("words that were common in training have become rare")
    familiarity = profile.familiarity(buckets, known)
    if _shift(Distribution(**summary["familiarity"]), familiarity, level / 3, _TEXT_SHIFT) < 0:
        reasons.append("the texts use words that were rare in training")
    lengths = np.array(list(map(len, texts)))
    usual_lengths = Distribution(**summary["lengths"])
    if shift := _shift(usual_lengths, lengths, level / 3, _TEXT_SHIFT):
        reasons.append(f"the texts are {'longer' if shift > 0 else 'shorter'}")
    medians = (usual_lengths.at(50), np.median(lengths))
    return Check(reasons, *(f"median {median:,.0f} characters" for median in medians))


def _shift(known: Distribution, values: np.ndarray, level: float, least: float) -> float:
    """The change in mean rank among the `known` values, or 0 if it does not count."""
    shift, error = known.mean_rank(values) - 0.5, np.sqrt((1 / known.rows + 1 / len(values)) / 12)
    return shift if abs(shift) >= max(least, error * stats.norm.isf(level / 2)) else 0.0


def _range(*median_and_ends: float) -> str:
    return "median {} (most from {} to {})".format(*map(profile.spelled, median_and_ends))


def _commonest(names: Sequence[str], shares: np.ndarray) -> str:
    top = np.argsort(-shares, kind="stable")[:_MOST_NAMED]
    return ", ".join(f"{quoted(names[kind])} {_percent(shares[kind])}" for kind in top)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
