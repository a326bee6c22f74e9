"""Where the words and sentences that a model reads stand in a row's own text."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keras_sam.features.tokenizer import Tokenizer


class Place(NamedTuple):
    column: str
    start: int
    end: int


class Reading(NamedTuple):
    words: list[Place]
    sentences: list[Place]
    word_numbers: list[list[int]]  # for each sentence, each token's index in `words`

    def grid(self, shape: tuple[int, ...]) -> np.ndarray:
        """`word_numbers`, padded with -1."""
        grid = np.full(shape, -1, np.int32)
        for row, numbers in zip(grid, self.word_numbers, strict=False):
            row[: len(numbers)] = numbers
        return grid


def read(tokenizer: Tokenizer, texts: Mapping[str, str]) -> Reading:
    """Tokens that share characters, as the pieces of a word do, are one word."""
    words, sentences, word_numbers = reading = Reading([], [], [])
    for column, text in texts.items():
        covered = 0
        for tokens in tokenizer.locate(text):
            sentences.append(Place(column, tokens[0].start, tokens[-1].end))
            word_numbers.append([])
            for token in tokens:
                start = words.pop().start if token.start < covered else token.start
                covered = max(covered, token.end)
                words.append(Place(column, start, covered))
                word_numbers[-1].append(len(words) - 1)
    return reading
