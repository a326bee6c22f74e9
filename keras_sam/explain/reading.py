"""Where the words and sentences that a model reads stand in a row's own text."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keras_sam.features.encoder.pieces import PieceTokenizer
from keras_sam.features.tokenizer import CONTINUATION, Tokenizer


class Place(NamedTuple):
    column: str
    start: int
    end: int


class Reading(NamedTuple):
    words: list[Place]
    sentences: list[Place]
    word_numbers: list[list[int]]  # for each sentence, each token's index in `words`
    spellings: list[str]  # each word's normal form

    def grid(self, shape: tuple[int, ...]) -> np.ndarray:
        """`word_numbers`, padded with -1."""
        grid = np.full(shape, -1, np.int32)
        for row, numbers in zip(grid, self.word_numbers, strict=False):
            row[: len(numbers)] = numbers
        return grid

    def by_piece(self, pieces: PieceTokenizer, texts: Mapping[str, str]) -> "Reading":
        """With the word that each of an encoder's pieces starts in, in place of each token's."""
        encoded, places = pieces.align(texts.values())
        rows = np.split(places, np.cumsum(encoded.sentence_lengths))[:-1]
        pairs = zip(self.word_numbers, rows, strict=True)
        return self._replace(word_numbers=[[words[at] for at in row] for words, row in pairs])


def read(tokenizer: Tokenizer, texts: Mapping[str, str], by_token: bool = False) -> Reading:
    """Tokens that share characters, as the pieces of a word do, are one word.

    With `by_token` only `##` pieces are joined, as in a SavedModel, which knows no places.
    """
    words, sentences, word_numbers, spellings = reading = Reading([], [], [], [])
    for column, text in texts.items():
        covered = 0
        for tokens in tokenizer.locate(text):
            sentences.append(Place(column, tokens[0].start, tokens[-1].end))
            word_numbers.append([])
            for token in tokens:
                piece = token.word.removeprefix(CONTINUATION) if tokenizer.wordpiece else token.word
                joins = token.start < covered and (piece != token.word or not by_token)
                start = words.pop().start if joins else token.start
                spellings.append(spellings.pop() + piece if joins else piece)
                covered = max(covered, token.end)
                words.append(Place(column, start, covered))
                word_numbers[-1].append(len(words) - 1)
    return reading
