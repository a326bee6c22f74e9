"""Text to the ids of a pretrained encoder, laid out in the sentences of the word tokenizer.

Like that tokenizer, this needs only NumPy, is copied into TFLite folders, and has a twin in the
TensorFlow graph. A chunk is spelled by the encoder's rules and cut into its pieces. Each piece
then goes with the word that it starts in, so it is kept or cut as that word is.
"""

import bisect
import itertools
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from keras_sam.features.tokenizer import (
    CONTINUATION,
    LINE_BREAK,
    Encoded,
    Memo,
    Rules,
    Spelling,
    Tokenizer,
    index_ranges,
)

WORD_START = "▁"
LONGEST_UNIT = 100  # Characters that are cut into pieces together.
MOST_PIECES = 64  # Of one word.
UNKNOWN_PENALTY = 10_000_000  # Below the lowest score. Scores count millionths, so sums are exact.


class Subwords:
    """An encoder's vocabulary and its way of cutting words: WordPiece, or with scores, unigram.

    `vocabulary` has one piece on each line. An empty line is an id that no text can spell.
    `names` gives the ids that stand for a character which the vocabulary lacks, such as an emoji.
    """

    def __init__(
        self,
        rules: Rules,
        vocabulary: str,
        unknown: int,
        scores: Sequence[int] | None = None,
        names: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        self.rules, self.vocabulary = rules, vocabulary.split("\n")
        self.unknown, self.scores, self.names = unknown, scores, dict(names or {})
        self.spelling = Spelling(rules)
        self.ids = dict(zip(self.vocabulary, itertools.count()))
        del self.ids[""]
        self.longest = max(map(len, self.ids))
        self.unknown_score = min(scores) - UNKNOWN_PENALTY if scores else 0
        self._units = re.compile(rules["token"]).findall

    def to_config(self) -> dict[str, Any]:
        config = {name: getattr(self, name) for name in ("rules", "unknown", "scores", "names")}
        return config | {"vocabulary": "\n".join(self.vocabulary)}

    def cut(self, chunk: str) -> tuple[list[int], list[int], int]:
        """The ids, how many characters come before each, and how many there are in all."""
        normal = self.spelling.normalise(chunk)
        if self.scores:
            normal = " ".join(WORD_START + word for word in normal.split(" ") if word)
        ids: list[int] = []
        starts, size = [], 0
        for unit in self._units(normal):
            marked = bool(self.scores) and unit[0] == WORD_START
            for start, index in self._likeliest(unit) if self.scores else self._longest(unit):
                # SentencePiece gives one id to a run of unknown characters.
                if not (self.scores and start and index == ids[-1] == self.unknown):
                    ids.append(index)
                    starts.append(size + max(start - marked, 0))
            size += len(unit) - marked
        return ids, starts, size

    def _longest(self, unit: str) -> list[tuple[int, int]]:
        if unit in self.names:
            return [(0, index) for index in self.names[unit]]
        if len(unit) > LONGEST_UNIT:
            return [(0, self.unknown)]
        pieces, start = [], 0
        while start < len(unit):
            for end in range(min(len(unit), start + self.longest), start, -1):
                if index := self.ids.get((CONTINUATION if start else "") + unit[start:end]):
                    break
            else:
                return [(0, self.unknown)]
            pieces.append((start, index))
            start = end
        return pieces

    def _likeliest(self, unit: str) -> Iterator[tuple[int, int]]:
        """Viterbi from the end. Among equally likely cuts, the shorter piece comes first."""
        size, ids, scores = len(unit), self.ids, self.scores or ()
        best, choices = [0] * (size + 1), [(0, 0)] * size
        for start in range(size - 1, -1, -1):
            index = ids.get(unit[start])
            top = best[start + 1] + (scores[index] if index else self.unknown_score)
            choice = (start + 1, index or self.unknown)
            for end in range(start + 2, min(size, start + self.longest) + 1):
                if (index := ids.get(unit[start:end])) and best[end] + scores[index] > top:
                    top, choice = best[end] + scores[index], (end, index)
            best[start], choices[start] = top, choice
        start = 0
        while start < size:
            yield start, choices[start][1]
            start = choices[start][0]


class PieceTokenizer:
    """Gives the encoder's ids for the sentences that `words` finds."""

    def __init__(self, words: Tokenizer, subwords: Subwords) -> None:
        self.words, self.subwords = words, subwords
        self._chunk_codes = Memo(self._code_chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_config, (self.words, self.subwords.to_config())

    @classmethod
    def from_config(cls, words: Tokenizer, config: dict[str, Any]) -> "PieceTokenizer":
        return cls(words, Subwords(**config))

    def encode(self, texts: Iterable[str | bytes]) -> Encoded:
        return self.align(texts)[0]

    def align(self, texts: Iterable[str | bytes]) -> tuple[Encoded, np.ndarray]:
        """The pieces, and for each the place in its sentence of the word's id that it goes with."""
        blocks = self.words.code_blocks(texts, self._chunk_codes)
        *encoded, places = map(np.concatenate, zip(*map(self._align_block, blocks), strict=True))
        return Encoded(*encoded), places

    def _code_chunk(self, chunk: bytes) -> bytes:
        """The word tokenizer's codes, each word's first one followed by its pieces, negated."""
        ids, starts, size = self.subwords.cut(chunk.decode(errors="replace"))
        words = self.words.words(chunk)
        # The two spellings of a chunk seldom differ in length. Where they do, places are scaled.
        ends = list(itertools.accumulate(len(word) * (word != LINE_BREAK) for word in words))
        pieces: list[list[int]] = [[] for _ in words]
        for index, start in zip(ids, starts, strict=True):
            if ends and ends[-1]:
                pieces[bisect.bisect(ends, start * ends[-1] // size)].append(-index)
        codes: list[int] = []
        for place, word in enumerate(words):
            first, *rest = self.words.codes(word, opens_chunk=place == 0)
            codes += [first, *pieces[place][:MOST_PIECES], *rest]
        return struct.pack(f"{len(codes)}i", *codes)

    def _align_block(self, block: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        codes, sizes, _ = block
        words = np.flatnonzero(codes >= 0)
        word_counts = np.diff(np.searchsorted(words, np.cumsum(sizes)), prepend=0)
        kept, lengths, counts, lost = self.words.arrange(codes[words], word_counts)
        pieces = (np.diff(words, append=len(codes)) - 1)[kept]
        sentences = np.repeat(np.arange(len(lengths)), lengths)
        arrays = (
            -codes[index_ranges(words[kept] + 1, pieces)],
            np.bincount(sentences, pieces, len(lengths)),
            counts,
            lost,
            np.repeat(index_ranges(np.zeros_like(lengths), lengths), pieces),
        )
        return tuple(array.astype(np.int32) for array in arrays)
