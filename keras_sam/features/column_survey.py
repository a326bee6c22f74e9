"""What a `Preprocessor` learns about a table besides its words, in one pass and bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.features.categories import CategoryCounts, case_folds, category_ids
from keras_sam.features.ngrams import NgramTable
from keras_sam.features.numbers import raw_numbers
from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.features.privacy import Copies
from keras_sam.tables import Columns, Schema

_NUMBERS_SAMPLED = 10_000_000
_MOST_CATEGORIES = 10_000


@dataclass
class Learnt:
    scaler: NumericScaler | None = None
    categories: list[list[str]] = field(default_factory=list)  # a value's id is its place plus 1
    body_column: int | None = None  # the longest text column; the others are like titles
    ngrams: NgramTable | None = None  # not saved: a model built from them holds its own
    case_folds: dict[str, str] = field(default_factory=dict)  # applied to a category's characters

    @cached_property
    def category_ids(self) -> list[dict[str, int]]:
        """For each categorical column, the id of every spelling that it knows, once folded."""
        return [category_ids(values, self.case_folds) for values in self.categories]

    def to_json(self) -> dict[str, Any]:
        scaler = asdict(self.scaler) if self.scaler else None
        return {
            "scaler": scaler,
            "categories": self.categories,
            "case_folds": self.case_folds,
            "body_column": self.body_column,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        scaler = NumericScaler(**stored["scaler"]) if stored["scaler"] else None
        folds = stored.get("case_folds", {})
        return cls(scaler, stored["categories"], stored["body_column"], case_folds=folds)


class ColumnSurvey:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rows = 0
        self._characters = np.zeros(len(schema.text), np.int64)
        self._categories = {name: CategoryCounts() for name in schema.categorical}
        self._copies = Copies()
        self._numbers: list[np.ndarray] = []
        self._sampled_share = 1.0
        self._random = np.random.default_rng(0)

    def rows(self, chunks: Iterable[Columns]) -> Iterator[tuple[str, ...]]:
        """Pass on each row's text cells, and take note of the other columns on the way."""
        schema = self._schema
        for columns in chunks:
            texts = [columns[name] for name in schema.text]
            self._rows += len(texts[0])
            self._characters += [sum(map(len, cells)) for cells in texts]
            if len(schema.columns) > len(texts):
                new = self._copies.new_rows(columns, schema)
                if schema.numeric or schema.dates:
                    self._sample(raw_numbers(schema, columns)[new])
                for name, counts in self._categories.items():
                    counts.add(columns[name], columns[name][new])
            yield from zip(*texts, strict=True)

    def learnt(self, scale_numbers: bool) -> Learnt:
        if not self._rows:
            raise KerasSamError("The table has no rows to learn from.")
        scaler = (
            NumericScaler.fit(np.vstack(self._numbers), scale_numbers) if self._numbers else None
        )
        categories = []
        for name, counts in self._categories.items():
            shared = list(counts.shared())
            if len(shared) > _MOST_CATEGORIES:
                warn(
                    f'Column "{name}" has over {_MOST_CATEGORIES:,} categories. The most frequent '
                    "are kept, and the rest count as missing."
                )
            categories.append(shared[:_MOST_CATEGORIES])
        folds = case_folds(value for values in categories for value in values) if categories else {}
        texts = self._schema.text
        body = max(zip(self._characters, texts, strict=True))[1]
        return Learnt(scaler, categories, texts.index(body), case_folds=folds)

    def _sample(self, numbers: np.ndarray) -> None:
        self._numbers.append(numbers[self._random.random(len(numbers)) < self._sampled_share])
        if sum(part.size for part in self._numbers) > _NUMBERS_SAMPLED:
            self._sampled_share /= 2
            self._numbers = [part[self._random.random(len(part)) < 0.5] for part in self._numbers]
