"""From ISO 8601 strings to numbers. `layers.graph.dates` is the twin for graphs.

A TFLite folder holds a copy of this file, so it imports nothing but NumPy.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np

# In the syntax that Python and RE2 share. The groups are year, month, day, hour, minute, second,
# and the zone's sign, hours and minutes.
ISO_8601 = (
    r"[ \t]*([0-9]{4})-(0[1-9]|1[0-2])(?:-([0-3][0-9])"
    r"(?:[Tt ]([01][0-9]|2[0-3])(?::?([0-5][0-9])(?::?([0-5][0-9])(?:[.,][0-9]*)?)?)?"
    r" ?(?:[Zz]|([-+])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?)?)?)?[ \t]*"
)
DAY = 86_400
PARTS = ("trend", "spring", "winter", "weekday", "weekend", "hour", "night")
_YEAR = 365.2425 * DAY
_PATTERN, _EPOCH = re.compile(ISO_8601), date(1970, 1, 1).toordinal()


def seconds_of(cell: str) -> float:
    """Since 1970 in UTC, which a time without a zone is taken to be in. NaN if it is no date."""
    if not (match := _PATTERN.fullmatch(cell)):
        return np.nan
    year, month, day = (int(part or 1) for part in match.groups()[:3])
    hour, minute, second, hours, minutes = (int(match[group] or 0) for group in (4, 5, 6, 8, 9))
    try:
        days = date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return np.nan
    ahead = (hours * 3600 + minutes * 60) * (-1 if match[7] == "-" else 1)
    return days * DAY + hour * 3600 + minute * 60 + second - ahead


def date_features(columns: Iterable[Iterable[str]]) -> np.ndarray:
    """Float32 `(rows, features)`, with NaN for what a missing date leaves unknown."""
    seconds = [np.array(list(map(seconds_of, cells)), np.float64) for cells in columns]
    return np.stack(derived(seconds, np), axis=1).astype(np.float32)


def derived(seconds: Sequence[Any], ops: Any) -> list[Any]:
    """Each column's `PARTS`, then the days between each pair. `ops` has `floor`, `sin`, `cos`."""
    features = []
    for moment in seconds:
        days = ops.floor(moment / DAY)
        weekday = days + 3 - 7 * ops.floor((days + 3) / 7)  # Monday is 0
        hour, season = (moment - days * DAY) / 3600, moment * (2 * np.pi / _YEAR)
        features += [moment / DAY, ops.sin(season), ops.cos(season), weekday]
        features += [ops.floor(weekday / 5), hour, ops.cos(hour * (np.pi / 12))]
    return features + [(last - first) / DAY for first, last in itertools.combinations(seconds, 2)]


def feature_names(columns: Sequence[str]) -> list[tuple[str, str]]:
    """For each feature, its own name and that of the column or pair which it comes from."""
    gaps = [f"{first} to {last}" for first, last in itertools.combinations(columns, 2)]
    parts = [(f"{column} {part}", column) for column in columns for part in PARTS]
    return parts + [(gap, gap) for gap in gaps]
