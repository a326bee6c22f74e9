"""Dividing the scored rows by the values of a column."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sam.cells import category_of
from keras_sam.errors import KerasSamError
from keras_sam.tables import Examples, Schema, Table, as_table, feature_chunks
from keras_sam.tables.examples.roles import one_column
from keras_sam.tasks.scoring.scorer import OTHERS

_MOST_SEGMENTS = 50
_MOST_NUMBERS = 20
_BANDS = 5
_MOST_PERIODS = 14
_PERIODS = {"D": "%Y-%m-%d", "W": "week of %Y-%m-%d", "M": "%Y-%m", "Q": "%Y Q{}", "Y": "%Y"}
_MISSING = "(missing)"


class Segments(NamedTuple):
    column: str
    rows: dict[str, np.ndarray]
    are_periods: bool = False


def segments_from(examples: Examples, by: Any) -> Segments:
    """`by` names a column of the examples' table, or holds a value for each of its rows."""
    if isinstance(by, str | int):
        return _segments(examples.table, one_column(examples.table, str(by), "--by"), examples)
    rows = len(examples) + sum(examples.skipped.values())
    if not hasattr(by, "__len__") or len(by) != rows:
        raise KerasSamError(f"by must name one column, or hold a value for each of {rows:,} rows.")
    name = str(getattr(by, "name", None) or "segment")
    return _segments(as_table({name: by}, "by"), name, examples)


def _segments(table: Table, column: str, examples: Examples) -> Segments:
    """Dates go by period, and many numbers by band. The rarest of many others share a segment."""
    codes: dict[str, int] = {}
    chunks = table.located_chunks([column], examples.positions)
    cells = (category_of(cell) for chunk in chunks for cell in chunk.values(column))
    ids = np.fromiter((codes.setdefault(cell, len(codes)) for cell in cells), np.intp)
    values = pd.Series(list(codes), dtype=object)
    numbers = pd.to_numeric(values, errors="coerce")
    are_numbers = (np.isfinite(numbers) | (values == "")).all()
    may_be_dates = column in examples.schema.dates or not are_numbers
    if may_be_dates and (periods := _periods(table, column, examples)):
        return Segments(column, periods, are_periods=True)
    if len(values) > _MOST_NUMBERS and are_numbers:
        return Segments(column, _bands(numbers.to_numpy(float)[ids]))
    commonest = np.argsort(-np.bincount(ids), kind="stable")[:_MOST_SEGMENTS]
    rows = {values[code] or _MISSING: np.flatnonzero(ids == code) for code in commonest}
    if len(values) > _MOST_SEGMENTS:
        rows[OTHERS] = np.flatnonzero(~np.isin(ids, commonest))
    return Segments(column, rows)


def _periods(table: Table, column: str, examples: Examples) -> dict[str, np.ndarray]:
    """The shortest that give few enough segments, from the earliest. None, unless all are dates."""
    is_known = column in examples.schema.dates
    schema = examples.schema.only([column]) if is_known else Schema((), dates=(column,))
    try:
        cells = np.concatenate(
            [c[column] for c in feature_chunks(table, schema, examples.positions)]
        )
    except KerasSamError:
        return {}
    times = pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601", utc=True)).tz_localize(None)
    unit = next((u for u in _PERIODS if times.to_period(u).nunique() <= _MOST_PERIODS), "Y")
    ids, starts = pd.factorize(times.to_period(unit).start_time, sort=True)
    rows = {
        start.strftime(_PERIODS[unit]).format(start.quarter): np.flatnonzero(ids == number)
        for number, start in enumerate(starts)
    }
    return rows | ({_MISSING: np.flatnonzero(ids < 0)} if (ids < 0).any() else {})


def bands_of(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each band, from the lowest, with about as many in each. NaN is in none."""
    cuts = np.nanquantile(numbers, np.arange(1, count) / count, method="lower")
    bands = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers))
    return [np.flatnonzero(bands == each) for each in np.unique(bands[bands >= 0])]


def _bands(numbers: np.ndarray) -> dict[str, np.ndarray]:
    rows = {
        " to ".join(
            dict.fromkeys(
                np.format_float_positional(end(numbers[inside]), 12, fractional=False, trim="-")
                for end in (np.min, np.max)
            )
        ): inside
        for inside in bands_of(numbers, _BANDS)
    }
    missing = np.flatnonzero(np.isnan(numbers))
    return rows | ({_MISSING: missing} if len(missing) else {})
