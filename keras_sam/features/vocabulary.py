"""Counts words in bounded memory and chooses which of them get an id."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.common_words import common_among
from keras_sam.features.privacy import CROWD, Copies, rows_needed
from keras_sam.features.tokenizer import LONGEST_WORD, PADDING, UNKNOWN, Tokenizer

_TINY_CORPUS_TOKENS = 10_000
_PENDING_CHUNKS = 250_000
_PENDING_CHARACTERS = 1 << 25
_Words = dict[bytes, list[str]]  # of each chunk


def each_text(texts: Any) -> Iterator[str | bytes]:
    """The strings in an iterable, array or `tf.data` dataset, batched or not."""
    if isinstance(texts, str | bytes) or hasattr(texts, "columns"):
        raise KerasSamError(
            f"Expected a sequence of texts, but received one {type(texts).__name__}. "
            "Pass a list of strings or a single column."
        )
    for item in texts:
        item = item.numpy() if hasattr(item, "numpy") else item
        if isinstance(item, str | bytes):
            yield item
        elif isinstance(item, np.ndarray | list):
            yield from each_text(np.asarray(item, object).ravel())
        elif str(item) not in ("None", "nan", "<NA>"):  # A missing text has no words.
            raise KerasSamError(
                f"Expected texts, but found an item of type {type(item).__name__}. "
                "Pass only the strings, without labels or other columns."
            )


class WordCounts:
    """How often each word occurs, and whether enough distinct rows share it.

    Exact up to `capacity` distinct words; past it, the rarer half is forgotten each time.

    Args:
        rows: The text cells of each row.
        min_count: How many rows make a word frequent enough.
        lemmas: The word under which a form is counted.
    """

    def __init__(
        self,
        rows: Iterable[Sequence[str | bytes]],
        tokenizer: Tokenizer,
        min_count: int = 2,
        lemmas: Mapping[str, str] | None = None,
        capacity: int = 1_000_000,
    ) -> None:
        self._tokenizer, self._min_count, self._lemmas = tokenizer, min_count, lemmas or {}
        self._rows: Counter[str] = Counter()  # distinct ones, counted only until there are enough
        self._distinct_tokens = 0
        self.occurrences: Counter[str] = Counter()
        for chunks, words in self._count_chunks(rows):
            for chunk, count in chunks.items():
                for word in words[chunk]:
                    self.occurrences[word] = self.occurrences.get(word, 0) + count
                if len(self.occurrences) > capacity:
                    self.occurrences = Counter(dict(self.occurrences.most_common(capacity // 2)))
                    self._rows &= self.occurrences

    @property
    def is_tiny(self) -> bool:
        return self._distinct_tokens < _TINY_CORPUS_TOKENS

    def chosen(self, limit: int, known: Container[str] = ()) -> list[str]:
        """The words to keep, the most frequent first, and ties in code point order.

        A rarer word stays in a tiny corpus, or if it is `known`. But unless several rows share it,
        it must be an ordinary word of the language: it could be a name or a password.
        """
        every_word = self.is_tiny or self._min_count == 1
        wanted = {
            word
            for word in self.occurrences.keys() - {UNKNOWN}
            if every_word or self._rows[word] >= self._min_count or word in known
        }
        lone = {word for word in wanted if self._rows[word] < rows_needed(word)}
        kept = (wanted - lone) | common_among(lone, self.occurrences)
        return sorted(kept, key=lambda word: (-self.occurrences[word], word))[:limit]

    def _count_chunks(
        self, rows: Iterable[Sequence[str | bytes]]
    ) -> Iterator[tuple[Counter[bytes], _Words]]:
        """Some rows at a time: how often each chunk occurs, and its words."""
        chunks: Counter[bytes] = Counter()
        words: _Words = {}
        settled: set[bytes] = set()  # chunks whose every word has rows enough
        characters, copies = 0, Copies()
        for cells in rows:
            own: list[bytes] = []
            for cell in cells:
                own += self._tokenizer.chunks(cell)
                characters += len(cell)
            chunks.update(own)
            unsettled = set(filterfalse(settled.__contains__, own))
            words |= {chunk: self._words(chunk) for chunk in unsettled if chunk not in words}
            if (unsettled or self.is_tiny) and copies.is_new_text(cells):
                lacking = self._count_row({word for chunk in unsettled for word in words[chunk]})
                settled.update([chunk for chunk in unsettled if lacking.isdisjoint(words[chunk])])
                if self.is_tiny:
                    self._distinct_tokens += sum(len(words[chunk]) for chunk in own)
            if len(chunks) > _PENDING_CHUNKS or characters > _PENDING_CHARACTERS:
                yield chunks, words
                chunks, words, settled, characters = Counter(), {}, set(), 0
        yield chunks, words

    def _count_row(self, words: set[str]) -> set[str]:
        """Returns the words that may still need more rows."""
        self._rows.update(words)
        rows, least = self._rows, self._min_count
        return {w for w in words if (n := rows[w]) < least or (n < CROWD and n < rows_needed(w))}

    def _words(self, chunk: bytes) -> list[str]:
        found = []
        for word in self._tokenizer.words(chunk):
            if len(word) >= 25 and len(word.encode()) > LONGEST_WORD:
                found.append(UNKNOWN)
            else:
                found += self._tokenizer.parts(word)
        return [self._lemmas.get(word, word) for word in found] if self._lemmas else found


def with_reserved_ids(words: Iterable[str]) -> list[str]:
    """A whole vocabulary: padding and the unknown word lead it, unless they already do."""
    vocabulary = [word.decode() if isinstance(word, bytes) else str(word) for word in words]
    if vocabulary[:2] != [PADDING, UNKNOWN]:
        vocabulary = [PADDING, UNKNOWN, *vocabulary]
    # A pretrained vocabulary has its own "[UNK]" further down. No text can spell it.
    for word, count in Counter(vocabulary).items():
        if count > 1 and word != UNKNOWN:
            raise KerasSamError(f'The vocabulary holds "{word}" twice. List each word once.')
    return vocabulary


def counts_by_id(counts: Mapping[str, int], tokenizer: Tokenizer) -> np.ndarray:
    ids = {word: index for index, word in enumerate(tokenizer.vocabulary)}
    totals = [0] * len(tokenizer.vocabulary)
    for word, count in counts.items():
        for piece in [word] if word == UNKNOWN else tokenizer.pieces(word):
            totals[ids.get(piece, 1)] += count
    return np.array(totals, np.int64)
