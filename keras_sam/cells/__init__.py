"""The text of a cell, whatever type its file gave it, and how messages quote one.

`numbers` and `dates` read a column's cells as values, wherever they came from.
"""

import datetime
import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

SEQUENCES = (list, tuple, set, frozenset, np.ndarray)
_PLAIN = (str, bytes, int, float, np.generic, list, dict, pd.Series, pd.DataFrame)
SURROGATE = re.compile("[\ud800-\udfff]")
WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")


def values_of(column: pd.Series) -> list[Any]:
    """A column's cells as Python objects, with None for every kind of missing value."""
    if column.dtype.kind == "f":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if getattr(column.dtype, "itemsize", 8) < 8:
            # Through text, so that a float32 0.1 does not turn into 0.10000000149.
            numbers = numbers.astype(np.float32).astype(str).astype(np.float64)
        column = pd.Series(numbers)
    values = column.tolist()
    for position in np.flatnonzero(column.isna()):
        values[position] = None
    return values


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or value is pd.NA or value is pd.NaT


def text_of(value: Any) -> str:
    """Text that can be encoded as UTF-8, and "" for a missing value."""
    if isinstance(value, str):
        return str(value) if value.isascii() else _without_surrogates(value)
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, (*SEQUENCES, dict)) and getattr(value, "ndim", 1) > 0:
        return text_of(json.dumps(value, ensure_ascii=False, default=json_form))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value) if (inner := plain(value)) is value else text_of(inner)


def plain(value: Any) -> Any:
    """What a tensor, an Arrow scalar or an array with no axes holds. Anything else is as it was."""
    if isinstance(value, _PLAIN) or value is None:
        return value
    if value is np.ma.masked:
        return None
    if hasattr(value, "as_py"):
        return value.as_py()
    if hasattr(value, "numpy"):
        value = (value.detach().cpu() if hasattr(value, "detach") else value).numpy()
    elif hasattr(value, "__array__"):
        value = np.asarray(value)
    return value[()] if isinstance(value, np.ndarray) and not value.ndim else value


def has_text(value: Any) -> bool:
    """Whether `text_of` gives the value itself, and not a printout of some object."""
    if isinstance(value := plain(value), pd.Series | pd.DataFrame):
        return False
    is_known = value is None or is_missing(value) or isinstance(value, (*_PLAIN, *SEQUENCES))
    return is_known or type(value).__str__ is not object.__str__


def _without_surrogates(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def json_form(value: Any) -> Any:
    """The `default` for `json.dumps`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, SEQUENCES):
        return list(value)
    return float(value) if isinstance(value, Decimal) else text_of(value)


def trimmed(value: Any) -> str:
    return unicodedata.normalize("NFC", text_of(value).strip())


def category_of(value: Any) -> str:
    """One spelling for 5, 5.0 and " 5", which leaves "05" and "1.10" as they are."""
    text = trimmed(value)
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def quoted(value: Any) -> str:
    """A cell as a message shows it: short, on one line and with no control characters."""
    text = text_of(value)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:60])
    return f'"{shown}..."' if len(text) > 60 else f'"{shown}"'


def listed(values: Iterable[Any], most: int = 8) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
