"""Attribution by deletion. `graph_deletion` is its twin, for a SavedModel.

A part's weight is the target's log-odds with it, less the log-odds without it; for a number, the
value itself. Id 0 and the scaled value 0 are what a model gets for absent words, categories and
numbers, so deleting is zeroing.
"""

from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_sam.features.numbers import number_sources
from keras_sam.runtime.names import LOGITS, PROBABILITIES
from keras_sam.runtime.predictor import Predictor
from keras_sam.runtime.threads import stop_if_abandoned
from keras_sam.tasks import Classification, Task

Arrays = Mapping[str, np.ndarray]

MOST_TOKENS = 512  # of a longer document, only the weightiest sentences are taken word by word
MOST_TOKENS_WITH_ENCODER = 160  # fewer, since the transformer reads the document anew for each
CELLS_AT_ONCE = 1 << 18
COPIES_AT_ONCE = 512
COLUMN_INPUTS = ("numeric", "categories")


class Weights(NamedTuple):
    """Each has the batch first."""

    outputs: Arrays  # the network's, with its attention, for the whole documents
    targets: np.ndarray
    words: np.ndarray
    weighed: np.ndarray  # false for the words past `most_tokens`, whose weight is left at 0
    sentences: np.ndarray
    columns: Arrays  # those of `COLUMN_INPUTS` that the model has

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Weights":
        def mapped(part: np.ndarray | Arrays) -> Any:
            if isinstance(part, Mapping):
                return {name: function(values) for name, values in part.items()}
            return function(part)

        return Weights(*(mapped(part) for part in self))


class Deletion:
    def __init__(self, predictor: Predictor) -> None:
        self._network, self._task = predictor.network, predictor.task
        _, self._sources = number_sources(predictor.schema)

    def __call__(self, inputs: Arrays, word_numbers: Arrays, targets: np.ndarray) -> Weights:
        """`word_numbers` has, laid out as each input of ids, each id's word from 0 up, or -1."""
        outputs, logits = self._run(inputs)
        whole = self._log_odds(logits, targets)
        cells = max(numbers[0].size for numbers in word_numbers.values())
        step = int(np.clip(CELLS_AT_ONCE // cells, 1, COPIES_AT_ONCE))

        def weigh(firsts: Arrays, lasts: Arrays, wanted: np.ndarray) -> np.ndarray:
            def lost(places: np.ndarray) -> np.ndarray:
                rows, parts = places.T
                _, rest = self._run(_without(inputs, firsts, lasts, rows, parts))
                return whole[rows] - self._log_odds(rest, targets[rows])

            places, weights = np.argwhere(wanted), np.zeros(wanted.shape, np.float32)
            batches = (places[start : start + step] for start in range(0, len(places), step))
            weights[wanted] = np.concatenate([[], *self._network.map(lost, batches)])
            return weights

        # Sentences, numbers and categories go in one pass, numbered one after another.
        tokens = word_numbers["token_ids"]
        sizes = (tokens >= 0).sum(axis=2)
        present = {"sentences": sizes > 0}
        present |= {name: inputs[name] != 0 for name in COLUMN_INPUTS if name in inputs}
        if "numeric" in present:  # A date's features go together.
            present["numeric"] = present["numeric"] @ (
                self._sources[:, None] == np.unique(self._sources)
            )
        wanted = np.hstack(list(present.values()))
        ends = np.cumsum([each.shape[1] for each in present.values()])

        def by_input(joined: np.ndarray) -> dict[str, np.ndarray]:
            return dict(zip(present, np.hsplit(joined, ends[:-1]), strict=True))

        numbers = by_input(np.indices(wanted.shape)[1])
        if "numeric" in numbers:
            numbers["numeric"] = numbers["numeric"][:, self._sources]
        numbers |= dict.fromkeys(word_numbers, numbers.pop("sentences")[:, :, None])
        columns = by_input(weigh(numbers, numbers, wanted))
        sentences = columns.pop("sentences")
        weighed = _words_within(_weightiest(sentences, sizes, most_tokens(inputs)), tokens)
        words = weigh(word_numbers, _last_words(word_numbers), weighed)
        return Weights(outputs, targets, words, weighed, sentences, columns)

    def _run(self, inputs: Arrays) -> tuple[Arrays, np.ndarray]:
        stop_if_abandoned()
        outputs = self._network(dict(inputs), [PROBABILITIES, LOGITS])
        if LOGITS in outputs:
            return outputs, outputs.pop(LOGITS)
        return outputs, self._task.logits(outputs[PROBABILITIES])

    @np.errstate(invalid="ignore")  # A model's NaN is reported later.
    def _log_odds(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        is_target = np.arange(logits.shape[1]) == targets[:, None]
        if self._task.independent:
            return logits[is_target]
        others = np.where(is_target, -np.inf, logits)
        peak = others.max(axis=1, keepdims=True)
        return logits[is_target] - peak[:, 0] - np.log(np.exp(others - peak).sum(axis=1))


def predicted_classes(task: Task, outputs: Any, ops: Any = np) -> Any:
    """Each row's class by the task's own rule; of several labels, the likeliest one given."""
    if not isinstance(task, Classification):
        return ops.argmax(outputs, axis=1)
    decisions = task.decide(outputs, ops).decisions
    if task.independent:
        return ops.argmax(ops.where(decisions, outputs, outputs - 1), axis=1)
    return decisions


def most_tokens(inputs: Container[str]) -> int:
    return MOST_TOKENS_WITH_ENCODER if "encoder_ids" in inputs else MOST_TOKENS


def _last_words(word_numbers: Arrays) -> Arrays:
    """An encoder's piece may span words, as in Chinese: those up to where the next one starts."""
    if (firsts := word_numbers.get("encoder_ids")) is None:
        return word_numbers
    following = np.pad(firsts[:, :, 1:], [(0, 0), (0, 0), (0, 1)], constant_values=-1)
    ends = word_numbers["token_ids"].max(axis=2, keepdims=True)
    lasts = np.where(following < 0, ends, following - 1)
    return {**word_numbers, "encoder_ids": np.maximum(firsts, lasts)}


def _without(
    inputs: Arrays, firsts: Arrays, lasts: Arrays, rows: np.ndarray, parts: np.ndarray
) -> Arrays:
    """A copy of each of `rows`, zeroed where its part is among those from `firsts` to `lasts`."""
    copies = {name: values[rows] for name, values in inputs.items()}
    for name in firsts:
        copies[name] *= ((parts < firsts[name][rows].T) | (parts > lasts[name][rows].T)).T
    return copies


def _weightiest(weights: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """The sentences, by the size of their weights, until they hold `most` tokens."""
    order = np.argsort(-np.abs(weights), kind="stable")
    ranked = np.take_along_axis(sizes, order, axis=1)
    chosen = np.cumsum(ranked, axis=1) - ranked < most
    return np.take_along_axis(chosen, np.argsort(order), axis=1)


def _words_within(sentences: np.ndarray, word_numbers: np.ndarray) -> np.ndarray:
    """`(batch, words)`: whether each word has a token in one of the chosen sentences."""
    cells = sentences[:, :, None] & (word_numbers >= 0)
    within = np.zeros((len(cells), word_numbers.max(initial=0) + 1), bool)
    within[np.nonzero(cells)[0], word_numbers[cells]] = True
    return within
