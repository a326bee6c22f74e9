"""Comparing new cells with a column's profile.

A change counts when it is both too large for chance and large enough to matter. The first keeps
a small sample quiet, and the second a large one.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from keras_sam.cells import listed, quoted
from keras_sam.features import profile
from keras_sam.features.profile import Profile

# Changes in a share, as Cohen's h: 0.25 is from 50% to 62%, or from 5% to 12%.
_MODERATE, _LARGE, _FROM_NOTHING = 0.25, 0.4, 0.12
# Changes in the mean rank among the training values, which is 0.5 if nothing has changed.
_NUMBER_SHIFT, _TEXT_SHIFT = 0.08, 0.12
_MOST_NAMED = 3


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
        before, now = np.atleast_1d(np.round(self.before).astype(int), self.now)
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
    for key, check in (("quantiles", _numbers), ("counts", _categories), ("words", _texts)):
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
    known = np.array(summary["quantiles"])
    before, now = _range(known), _range(np.array(profile.quantiles(values)))
    cuts = known[[0, 10, 50, 90, 100]]

    def beyond(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values < cuts[:, None], values > cuts[:, None]]).mean(axis=1)

    # The quantiles give a share only to a hundredth, so one more percent is allowed for.
    counts = np.round(beyond(values) * len(values)).astype(int)
    expected = np.clip(counts / len(values), beyond(known) - 0.01, beyond(known) + 0.01)
    sides = _Shares(expected * rows, rows, counts, len(values))
    reasons = []
    if shift := _shift(known, rows, values, level / 2, _NUMBER_SHIFT):
        reasons = [f"the numbers are {'higher' if shift > 0 else 'lower'}: {now}, against {before}"]
    elif len(changed := sides.changed(level / 2, _MODERATE)):
        side, cut = divmod(changed[0], len(cuts))
        shares = sides._replace(before=beyond(known) * rows).spelled(changed[0])
        reasons = [f"numbers {('below', 'above')[side]} {profile.spelled(cuts[cut])} are {shares}"]
    return Check(reasons, before, now)


def _categories(summary: Profile, rows: int, values: np.ndarray, level: float) -> Check:
    known, seen = summary["counts"], Counter(values)
    new = [value for value, _ in seen.most_common() if value not in known]
    fresh = _Shares(profile.expected_unseen(known), rows, sum(map(seen.get, new)), len(values))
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
        _commonest(names, np.array(shares.before) / rows),
        _commonest(list(seen), np.array(list(seen.values())) / len(values)),
    )


def _texts(summary: Profile, rows: int, texts: np.ndarray, level: float) -> Check:
    known, buckets = np.array(summary["words"]), []
    spellings: dict[int, str] = {}
    for text in texts:
        spellings |= (words := profile.words_by_bucket(text))
        buckets.append(list(words))
    shares = _Shares(known, rows, profile.bucket_counts(buckets), len(texts))
    changed, reasons = shares.changed(level / 3, _LARGE), []
    risen = [kind for kind in changed if shares.now[kind] / len(texts) > known[kind] / rows]
    if risen:
        examples = listed([spellings[kind] for kind in risen[:5]])
        reasons.append(f"some words are far more common than in training: {examples}")
    elif len(changed):
        reasons.append("words that were common in training have become rare")
    familiarity = profile.familiarity(buckets, known)
    if _shift(np.array(summary["familiarity"]), rows, familiarity, level / 3, _TEXT_SHIFT) < 0:
        reasons.append("the texts use words that were rare in training")
    lengths = np.array(list(map(len, texts)))
    if shift := _shift(np.array(summary["lengths"]), rows, lengths, level / 3, _TEXT_SHIFT):
        reasons.append(f"the texts are {'longer' if shift > 0 else 'shorter'}")
    medians = (summary["lengths"][50], np.median(lengths))
    return Check(reasons, *(f"median {median:,.0f} characters" for median in medians))


def _shift(known: np.ndarray, rows: int, values: np.ndarray, level: float, least: float) -> float:
    """The change in mean rank among the `known` quantiles, or 0 if it does not count."""

    def mean_rank(values: np.ndarray) -> float:
        sides = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
        return float(sides.mean() / (2 * len(known)))

    shift, error = mean_rank(values) - 0.5, np.sqrt((1 / rows + 1 / len(values)) / 12)
    return shift if abs(shift) >= max(least, error * stats.norm.isf(level / 2)) else 0.0


def _range(quantiles: np.ndarray) -> str:
    return "median {} (most from {} to {})".format(*map(profile.spelled, quantiles[[50, 5, 95]]))


def _commonest(names: Sequence[str], shares: np.ndarray) -> str:
    top = np.argsort(-shares, kind="stable")[:_MOST_NAMED]
    return ", ".join(f"{quoted(names[kind])} {_percent(shares[kind])}" for kind in top)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
