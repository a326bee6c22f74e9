"""Copies of documents that lack some of their parts, and where their words stand.

Id 0 and the scaled value 0 are what a model gets for absent words, categories and numbers, so
deleting is zeroing.
"""

from typing import Any

from keras_sam.explain.engine import Array, Arrays, Engine

TOKENS, PIECES = "token_ids", "encoder_ids"


class Batch:
    """`word_numbers` has, laid out as each input of ids, each id's word from 0 up, or -1."""

    def __init__(self, engine: Engine, inputs: Arrays, word_numbers: Arrays) -> None:
        self.engine, self.inputs = engine, inputs
        self._firsts, self._lasts = word_numbers, _last_words(engine.ops, word_numbers)
        tokens = word_numbers[TOKENS]
        is_token = engine.cast(tokens >= 0, "int32")
        self.sentence_sizes = engine.ops.sum(is_token, axis=2)
        sizes = engine.sums(is_token, tokens)
        self.is_word = sizes > 0
        # A word whose pieces wrap into the next sentence counts for the first.
        total = engine.sums(is_token * positions(engine, is_token), tokens)
        self.sentence_of_word = total // engine.ops.maximum(sizes, 1)

    def of_words(self, by_sentence: Array) -> Array:
        """For each word, its sentence's value."""
        return self.engine.pick(by_sentence, self.sentence_of_word)

    def holding(self, name: str, rows: Array, words: Array) -> Array:
        """Which of an input's ids belong to each row's word."""
        firsts, lasts = (self.engine.of_rows(e[name], rows) for e in (self._firsts, self._lasts))
        return (firsts <= words[:, None, None]) & (words[:, None, None] <= lasts)

    def without_words(self, rows: Array, words: Array) -> Arrays:
        return self.without(rows, {name: self.holding(name, rows, words) for name in self._firsts})

    def without(self, rows: Array, gone: Arrays) -> Arrays:
        """A copy of each of `rows`, zeroed where `gone` has it for an input."""
        ops = self.engine.ops
        copies = {name: self.engine.of_rows(values, rows) for name, values in self.inputs.items()}
        return copies | {n: ops.where(gone[n], ops.zeros_like(copies[n]), copies[n]) for n in gone}


def positions(engine: Engine, like: Array) -> Array:
    """Each cell's index along the second axis."""
    return engine.ops.cumsum(engine.cast(engine.ops.ones_like(like), "int32"), axis=1) - 1


def _last_words(ops: Any, word_numbers: Arrays) -> Arrays:
    """An encoder's piece may span words, as in Chinese: those up to where the next one starts."""
    if (firsts := word_numbers.get(PIECES)) is None:
        return word_numbers
    following = ops.concatenate([firsts[:, :, 1:], -ops.ones_like(firsts[:, :, :1])], axis=2)
    ends = ops.max(word_numbers[TOKENS], axis=2, keepdims=True)
    lasts = ops.where(following < 0, ends, following - 1)
    return {**word_numbers, PIECES: ops.maximum(firsts, lasts)}
