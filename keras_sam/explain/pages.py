"""Explanations as HTML."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np

from keras_sam.cells import text_of

if TYPE_CHECKING:
    from keras_sam.explain.explanation import Explanation, Span

_FAINT_WEIGHT = 0.25  # where every weight is smaller, none gets the full shade
_DARK_ATTENTION = 2  # times an even share, so that even attention does not look strong
_WORDS_LISTED = 6
_CLASSES_LISTED = 5
_MOST_HEAT_CELLS = 24
_LONGEST_GAP = 400
_UNFAMILIAR = 0.95  # of novelty: 1 in 20 ordinary rows is above it


class Line(NamedTuple):
    """A sentence, with what stands between it and the next: a cell's lines add up to the cell."""

    number: int
    sentence: "Span | None"
    pieces: list[tuple[str, "Span | None"]]


class Bar(NamedTuple):
    name: str
    value: str
    weight: float


def page(explanations: Iterable["Explanation"]) -> Iterator[str]:
    """The page in pieces, so that a long one is never in memory."""
    return environment().get_template("explanations.html").generate(explanations=explanations)


def fragment(explanations: list["Explanation"], left_out: int = 0) -> str:
    template = environment().get_template("fragment.html")
    return template.render(explanations=explanations, left_out=left_out)


@cache
def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.globals |= {
        "lines": _lines,
        "likeliest": likeliest,
        "is_decided_by_cutoff": _is_decided_by_cutoff,
        "strongest_words": _strongest_words,
        "column_bars": _column_bars,
        "heat_map": _heat_map,
        "LONGEST_GAP": _LONGEST_GAP,
        "UNFAMILIAR": _UNFAMILIAR,
    }
    jinja.filters |= {
        "signed": _signed,
        "amount": _amount,
        "percent": "{:.1%}".format,
        "text": text_of,
        "thousands": "{:,}".format,
        "full_shade": _full_shade,
    }
    return jinja


def _lines(explanation: "Explanation", column: str) -> Iterator[Line]:
    text, at = explanation.texts[column], 0
    words = deque(word for word in explanation.words if word.column == column)
    own = [(n, each) for n, each in enumerate(explanation.sentences, 1) if each.column == column]
    if not own:
        yield Line(0, None, [(text, None)])
    ends = [sentence.start for _, sentence in own[1:]] + [len(text)]
    for (number, sentence), end in zip(own, ends, strict=False):
        pieces: list[tuple[str, Span | None]] = []
        while words and words[0].start < end:
            word = words.popleft()
            pieces += [(text[at : word.start], None), (word.text, word)]
            at = word.end
        yield Line(number, sentence, [*pieces, (text[at:end], None)])
        at = max(at, end)


def likeliest(explanation: "Explanation") -> list[tuple[str, float]]:
    """The most probable classes, with every predicted one and the target."""
    ranked = sorted(explanation.probabilities.items(), key=lambda each: -each[1])
    return [
        (name, probability)
        for rank, (name, probability) in enumerate(ranked)
        if rank < _CLASSES_LISTED or name in (explanation.target, *explanation.predicted)
    ]


def _is_decided_by_cutoff(explanation: "Explanation") -> bool:
    shares, predicted = explanation.probabilities, explanation.predicted
    least = min((shares[name] for name in shares if name in predicted), default=1)
    return any(shares[name] > least for name in shares if name not in predicted)


def _strongest_words(explanation: "Explanation") -> list[Bar]:
    weighed = (word for word in explanation.words if word.weighed)
    words = sorted(weighed, key=lambda word: -abs(word.weight))
    return [Bar(word.text, "", word.weight) for word in words[:_WORDS_LISTED]]


def _column_bars(explanation: "Explanation") -> list[Bar]:
    weights = explanation.numeric | explanation.categorical
    cells = {name: _cell(value) for name, value in explanation.values.items()}
    bars = [Bar(name, cells.get(name, ""), weight) for name, weight in weights.items()]
    return sorted(bars, key=lambda bar: -abs(bar.weight))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value or "missing"
    return "missing" if np.isnan(value) else f"{value:.7g}"


def _heat_map(matrix: np.ndarray) -> tuple[list[int], list[list[float]]]:
    """Each cell's first sentence number, and the shades. In a long text, neighbours share cells."""
    starts = np.arange(0, len(matrix), -(-len(matrix) // _MOST_HEAT_CELLS))
    sizes = np.diff(starts, append=len(matrix))
    cells = np.add.reduceat(np.add.reduceat(matrix, starts), starts, 1) / np.outer(sizes, sizes)
    darkest = max(cells.max(), _DARK_ATTENTION / len(matrix))
    return (starts + 1).tolist(), (cells / darkest).tolist()


def _full_shade(parts: Iterable["Span | Bar"], unit: float) -> float:
    return max([_FAINT_WEIGHT * unit, *(abs(part.weight) for part in parts)])


def decimals(unit: float) -> int:
    """Enough to show a hundredth of `unit`."""
    return max(2 - math.floor(math.log10(unit or 1)), 0)


def _amount(value: float, unit: float) -> str:
    return f"{value:z,.{decimals(unit)}f}".replace("-", "−")


def _signed(weight: float, unit: float) -> str:
    return "+" * (round(weight, decimals(unit)) > 0) + _amount(weight, unit)
