"""What a `Preprocessor` learns about a table besides its words, in one pass and bounded memory."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.features.ngrams import NgramTable
from keras_sam.features.numbers import raw_numbers
from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.tables import Columns, Schema

_NUMBERS_SAMPLED = 10_000_000
_MOST_CATEGORIES = 10_000
_CATEGORIES_COUNTED = 500_000


@dataclass
class Learnt:
    scaler: NumericScaler | None = None
    categories: list[list[str]] = field(default_factory=list)  # a value's id is its place plus 1
    body_column: int | None = None  # the longest text column; the others are like titles
    ngrams: NgramTable | None = None  # not saved: a model built from them holds its own

    @cached_property
    def category_ids(self) -> list[dict[str, int]]:
        """For each categorical column, the id of every spelling that it knows."""
        return [_category_ids(values) for values in self.categories]

    def to_json(self) -> dict[str, Any]:
        scaler = asdict(self.scaler) if self.scaler else None
        return {"scaler": scaler, "categories": self.categories, "body_column": self.body_column}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        scaler = NumericScaler(**stored["scaler"]) if stored["scaler"] else None
        return cls(scaler, stored["categories"], stored["body_column"])


class ColumnSurvey:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rows = 0
        self._characters = np.zeros(len(schema.text), np.int64)
        self._categories: list[Counter[str]] = [Counter() for _ in schema.categorical]
        self._numbers: list[np.ndarray] = []
        self._sampled_share = 1.0
        self._random = np.random.default_rng(0)

    def texts(self, chunks: Iterable[Columns]) -> Iterator[str]:
        """Pass on every text cell, and take note of the other columns on the way."""
        for columns in chunks:
            self._rows += len(columns[self._schema.text[0]])
            if self._schema.numeric or self._schema.dates:
                self._sample(raw_numbers(self._schema, columns))
            for index, name in enumerate(self._schema.categorical):
                counts = self._categories[index]
                counts.update(columns[name])
                if len(counts) > _CATEGORIES_COUNTED:
                    common = counts.most_common(_CATEGORIES_COUNTED // 2)
                    self._categories[index] = Counter(dict(common))
            for index, name in enumerate(self._schema.text):
                self._characters[index] += sum(map(len, columns[name]))
                yield from columns[name]

    def learnt(self, scale_numbers: bool) -> Learnt:
        if not self._rows:
            raise KerasSamError("The table has no rows to learn from.")
        scaler = (
            NumericScaler.fit(np.vstack(self._numbers), scale_numbers) if self._numbers else None
        )
        categories = []
        for name, counts in zip(self._schema.categorical, self._categories, strict=True):
            del counts[""]
            if len(counts) > _MOST_CATEGORIES:
                warn(
                    f'Column "{name}" has over {_MOST_CATEGORIES:,} categories. The most frequent '
                    "are kept, and the rest count as missing."
                )
            categories.append([value for value, _ in counts.most_common(_MOST_CATEGORIES)])
        return Learnt(scaler, categories, int(np.argmax(self._characters)))

    def _sample(self, numbers: np.ndarray) -> None:
        self._numbers.append(numbers[self._random.random(len(numbers)) < self._sampled_share])
        if sum(part.size for part in self._numbers) > _NUMBERS_SAMPLED:
            self._sampled_share /= 2
            self._numbers = [part[self._random.random(len(part)) < 0.5] for part in self._numbers]


def _category_ids(values: list[str]) -> dict[str, int]:
    """Each category's id, also under its decomposed spelling and each format's true and false."""
    ids = {value: index for index, value in enumerate(["", *values])}
    for value, index in list(ids.items()):
        ids.setdefault(unicodedata.normalize("NFD", value), index)
        if value.lower() in ("true", "false"):
            for spelling in (value.lower(), value.title(), value.upper()):
                ids.setdefault(spelling, index)
    return ids
