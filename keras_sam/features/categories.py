"""Which of a column's categories a model keeps, and the spellings by which it finds them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from keras_sam.features.privacy import CROWD, LEAST_ROWS

_COUNTED = 500_000
_FEW_VALUES = 20
_LAST_CASED = 0x1E943


class CategoryCounts:
    """Counts one column in bounded memory. `Phone` and `phone` are one category."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._distinct_rows: Counter[str] = Counter()

    def add(self, cells: Iterable[str], cells_of_new_rows: Iterable[str]) -> None:
        self._rows.update(cells)
        self._distinct_rows.update(cells_of_new_rows)
        if len(self._rows) > _COUNTED:
            self._rows = Counter(dict(self._rows.most_common(_COUNTED // 2)))
            self._distinct_rows &= self._rows

    def shared(self) -> dict[str, int]:
        """The rows of each category that is not one person's, under its commonest spelling."""
        spellings: dict[str, str] = {}
        rows: Counter[str] = Counter()
        distinct_rows: Counter[str] = Counter()
        for value, count in self._rows.most_common():
            if value:
                usual = spellings.setdefault(without_case(value), value)
                rows[usual] += count
                distinct_rows[usual] += self._distinct_rows[value]
        # A column of a few values names no one, even where every row has the same text.
        few = len(rows) <= _FEW_VALUES
        return {
            value: count
            for value, count in rows.most_common()
            if distinct_rows[value] >= LEAST_ROWS or (few and count >= CROWD)
        }


def without_case(value: str) -> str:
    return value.replace("İ", "i").casefold().replace("ı", "i")


def case_folds(values: Iterable[str]) -> dict[str, str]:
    """What `without_case` makes of each character that could spell one of the values.

    A model saves this table, so that every export ignores case in the same way.
    """
    text = without_case("".join(values))
    letters = set(text + unicodedata.normalize("NFD", text))
    return {cased: plain for cased, plain in _every_fold().items() if letters.issuperset(plain)}


def category_ids(values: list[str], folds: Mapping[str, str]) -> dict[str, int]:
    """Each category's id by its folded spellings: composed, decomposed, and true in any format."""
    table, ids = str.maketrans(dict(folds)), {}
    for index, value in enumerate(["", *values]):
        ids[value.translate(table)] = index
    for index, value in enumerate(values, 1):
        spellings = [unicodedata.normalize("NFD", value)]
        if value.lower() in ("true", "false"):
            spellings += [value.lower(), value.title(), value.upper()]
        for spelling in spellings:
            ids.setdefault(spelling.translate(table), index)
    return ids


@cache
def _every_fold() -> dict[str, str]:
    characters = map(chr, range(_LAST_CASED + 1))
    return {each: plain for each in characters if (plain := without_case(each)) != each}
