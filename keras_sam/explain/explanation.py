"""What `explain` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from keras_sam.explain import pages

_SHOWN_IN_A_NOTEBOOK = 10
_DECIMALS = 6


class Span(NamedTuple):
    """A word or a sentence: `text` is `cell[start:end]` of its column."""

    column: str
    text: str
    start: int
    end: int
    weight: float
    attention: float | None = None
    weighed: bool = True  # If not, `weight` is an estimate, or 0.

    def to_dict(self, decimals: int = _DECIMALS) -> dict[str, Any]:
        record = self._asdict() | {"weight": round(self.weight, decimals)}
        if self.attention is None:
            del record["attention"]
        else:
            record["attention"] = round(self.attention, _DECIMALS)
        if self.weighed:
            del record["weighed"]
        return record


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One row's prediction, and what each of its parts adds to the log-odds of `target`.

    For a regression the parts add to the value, which `estimate` holds with its interval.
    """

    label: str
    target: str
    probabilities: dict[str, float]
    words: list[Span]
    sentences: list[Span]
    numeric: dict[str, float]  # also of each date, and of the gap between each two
    categorical: dict[str, float]
    interaction: np.ndarray | None  # row k is sentence k's attention to every sentence
    texts: dict[str, str]
    values: dict[str, Any]  # the numeric and categorical cells
    cut: bool  # whether the text was longer than the model reads
    kept: dict[str, Any] = field(default_factory=dict)  # the cells of the command's --keep
    estimate: dict[str, float] = field(default_factory=dict)  # value, lower and upper
    unit: float = 1.0  # the size of a large weight
    predicted: tuple[str, ...] = ()  # the classes in `label`
    novelty: float | None = None
    accepted: bool | None = None  # by the model's threshold, if it has one

    def to_dict(self) -> dict[str, Any]:
        """The record that `keras-sam explain` writes to a JSON file."""
        decimals = max(pages.decimals(self.unit) + 4, _DECIMALS)
        answer: dict[str, Any] = _rounded(self.estimate, decimals)
        answer = answer or {
            "label": self.label,
            "target": self.target,
            "probabilities": _rounded(self.probabilities, decimals),
        }
        if self.novelty is not None:
            answer["novelty"] = round(self.novelty, _DECIMALS)
        if self.accepted is not None:
            answer["accepted"] = self.accepted
        record: dict[str, Any] = {
            **answer,
            "words": [word.to_dict(decimals) for word in self.words],
            "sentences": [sentence.to_dict(decimals) for sentence in self.sentences],
            "numeric": _rounded(self.numeric, decimals),
            "categorical": _rounded(self.categorical, decimals),
        }
        if self.interaction is not None:
            record["interaction"] = self.interaction.astype(float).round(_DECIMALS).tolist()
        return {"kept": self.kept, **record} if self.kept else record

    def to_html(self) -> str:
        """A whole page that needs no other file."""
        return "".join(pages.page([self]))

    def _repr_html_(self) -> str:
        return pages.fragment([self])

    def __repr__(self) -> str:
        strongest = sorted(self.words, key=lambda word: -abs(word.weight))[:5]
        words = ", ".join(f"{word.text!r} {word.weight:+.2f}" for word in strongest)
        return f"<Explanation of {self.target!r}: {words or 'no words'}>"


class Explanations(Sequence[Explanation]):
    """One `Explanation` for each row, in order."""

    def __init__(self, explanations: Iterable[Explanation]) -> None:
        self._all = list(explanations)

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return Explanations(self._all[index]) if isinstance(index, slice) else self._all[index]

    def to_dict(self) -> list[dict[str, Any]]:
        """Each row's record."""
        return [each.to_dict() for each in self]

    def to_html(self) -> str:
        """One page for all rows."""
        return "".join(pages.page(self))

    def _repr_html_(self) -> str:
        shown = self._all[:_SHOWN_IN_A_NOTEBOOK]
        return pages.fragment(shown, left_out=len(self) - len(shown))

    def __repr__(self) -> str:
        return f"<Explanations of {len(self):,} rows>"


def _rounded(numbers: dict[str, float], decimals: int) -> dict[str, float]:
    return {name: round(number, decimals) for name, number in numbers.items()}
