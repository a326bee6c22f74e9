"""Attribution by deletion, written once for NumPy and for a SavedModel's graph.

A part's weight is the target's log-odds with it, less the log-odds without it; for a number, the
value itself.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_sam.explain.copies import PIECES, TOKENS, Batch, positions
from keras_sam.explain.engine import Array, Arrays, Engine
from keras_sam.explain.first_pass import rough_weights
from keras_sam.features.numbers import number_sources
from keras_sam.runtime.names import PROBABILITIES
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import Classification, Task

MOST_TOKENS = 512  # of a longer document, only the weightiest sentences are taken word by word
# An encoder reads the text anew for each deleted word. It gets about this many words to read,
# which covers every word of a text of 45, but deletes no fewer than LEAST_DELETED.
WORDS_TO_REREAD, LEAST_DELETED = 2048, 8
_RULED_OUT = -1e30

Weigh = Callable[[Callable[[Array, Array], Arrays], Array], Array]


class Weights(NamedTuple):
    """Each has the batch first."""

    outputs: Arrays  # the network's, with its attention, for the whole documents
    targets: Array
    words: Array
    weighed: Array  # false for a word that was not deleted, whose weight is an estimate or 0
    sentences: Array
    columns: Arrays  # "numeric" and "categories", where the model has them

    def map(self, function: Callable[[Array], Array]) -> "Weights":
        def mapped(part: Array | Arrays) -> Any:
            if isinstance(part, Mapping):
                return {name: function(values) for name, values in part.items()}
            return function(part)

        return Weights(*(mapped(part) for part in self))


def predicted_classes(task: Task, outputs: Array, ops: Any = np) -> Array:
    """Each row's class by the task's own rule; of several labels, the likeliest one given."""
    if not isinstance(task, Classification):
        return ops.argmax(outputs, axis=1)
    decisions = task.decide(outputs, ops).decisions
    if task.independent:
        return ops.argmax(ops.where(decisions, outputs, outputs - 1), axis=1)
    return decisions


class Deletion:
    def __init__(self, predictor: Predictor, engine: Engine) -> None:
        self._engine, self._ops, self._task = engine, engine.ops, predictor.task
        _, self._sources = number_sources(predictor.schema)

    def __call__(self, inputs: Arrays, word_numbers: Arrays, targets: Array = None) -> Weights:
        """`word_numbers` are as for `Batch`. The `targets` are by default the predicted classes."""
        engine, ops = self._engine, self._ops
        batch = Batch(engine, inputs, word_numbers)
        outputs, logits = engine.run(inputs)
        if targets is None:
            targets = predicted_classes(self._task, outputs[PROBABILITIES], ops)
        is_target = ops.equal(positions(engine, logits), targets[:, None])
        whole, slopes = self._log_odds(logits, is_target)

        def weigh(without: Callable[[Array, Array], Arrays], wanted: Array) -> Array:
            def lost(rows: Array, parts: Array) -> Array:
                _, logits = engine.run(without(rows, parts))
                rest, _ = self._log_odds(logits, engine.of_rows(is_target, rows))
                return engine.of_rows(whole, rows) - rest

            return engine.in_batches(lost, wanted, inputs)

        columns = self._of_sentences_and_columns(batch, weigh)
        sentences = columns.pop("sentences")
        weighed = batch.is_word & batch.of_words(self._weightiest(batch, sentences))
        estimates = 0.0
        if PIECES in inputs:
            estimates, weighed = self._likely_to_matter(batch, weighed, slopes, sentences)
        words = ops.where(weighed, weigh(batch.without_words, weighed), estimates)
        return Weights(outputs, targets, words, weighed, sentences, columns)

    @np.errstate(invalid="ignore")  # A model's NaN is reported later.
    def _log_odds(self, logits: Array, is_target: Array) -> tuple[Array, Array]:
        """And their slopes along the logits."""
        ops, slopes = self._ops, self._engine.cast(is_target, "float32")
        own = ops.sum(ops.where(is_target, logits, 0.0), axis=1)
        if self._task.independent:
            return own, slopes
        others = ops.where(is_target, _RULED_OUT, logits)
        peak = ops.max(others, axis=1, keepdims=True)
        odds = ops.exp(others - peak)
        total = ops.sum(odds, axis=1, keepdims=True)
        return own - (peak + ops.log(total))[:, 0], slopes - odds / total

    def _of_sentences_and_columns(self, batch: Batch, weigh: Weigh) -> dict[str, Array]:
        """In one pass, with the parts numbered one after another."""
        engine, ops, inputs = self._engine, self._ops, batch.inputs
        present = {"sentences": batch.sentence_sizes > 0}
        if "numeric" in inputs:  # A date's features go together.
            is_given = engine.cast(ops.not_equal(inputs["numeric"], 0), "float32")
            sources = ops.zeros_like(is_given, "int32") + self._sources
            of_source = self._sources[:, None] == np.unique(self._sources)
            present["numeric"] = is_given @ of_source.astype(np.float32) > 0
        if "categories" in inputs:
            present["categories"] = inputs["categories"] > 0
        numbers, count = {}, 0
        for name, each in present.items():
            numbers[name] = count + positions(engine, each)
            count += ops.shape(each)[1]
        part_of_cell = dict(numbers)
        if "numeric" in inputs:
            part_of_cell["numeric"] = engine.pick(numbers["numeric"], sources)

        def without(rows: Array, parts: Array) -> Arrays:
            gone = {
                name: ops.equal(engine.of_rows(each, rows), parts[:, None])
                for name, each in part_of_cell.items()
            }
            ids = dict.fromkeys(inputs.keys() & {TOKENS, PIECES}, gone.pop("sentences")[:, :, None])
            return batch.without(rows, gone | ids)

        weights = weigh(without, ops.concatenate(list(present.values()), axis=1))
        return {name: engine.pick(weights, places) for name, places in numbers.items()}

    def _weightiest(self, batch: Batch, weights: Array) -> Array:
        """The sentences, by the size of their weights, until they hold `MOST_TOKENS`."""
        ranks = self._engine.ranks(self._ops.abs(weights))
        sizes = self._engine.sums(batch.sentence_sizes, ranks)
        return self._engine.pick(self._ops.cumsum(sizes, axis=1) - sizes, ranks) < MOST_TOKENS

    def _likely_to_matter(
        self, batch: Batch, words: Array, slopes: Array, sentence_weights: Array
    ) -> tuple[Array, Array]:
        """Rough weights for `words`, and which of them are worth deleting."""
        engine, ops = self._engine, self._ops
        size = ops.sum(engine.cast(batch.is_word, "int32"), axis=1, keepdims=True)
        room = ops.maximum(WORDS_TO_REREAD // ops.maximum(size, 1), LEAST_DELETED)
        estimates = rough_weights(batch, words & (size > room), slopes, sentence_weights)
        ranks = engine.ranks(ops.where(words, ops.abs(estimates), -1.0))
        return estimates, words & (ranks < room)
