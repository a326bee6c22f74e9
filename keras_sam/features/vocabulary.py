"""Counts words in bounded memory and chooses which of them get an id."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.tokenizer import LONGEST_WORD, PADDING, UNKNOWN, Tokenizer

_TINY_CORPUS_TOKENS = 10_000
_PENDING_CHUNKS = 250_000
_PENDING_CHARACTERS = 1 << 25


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


def count_words(
    texts: Iterable[str | bytes], tokenizer: Tokenizer, capacity: int = 1_000_000
) -> Counter[str]:
    """Exact up to `capacity` distinct words; past it, the rarer half is forgotten each time."""
    words: Counter[str] = Counter()
    for chunks in _count_chunks(texts, tokenizer):
        for chunk, count in chunks.items():
            for word in tokenizer.words(chunk):
                word = word if len(word) < 25 or len(word.encode()) <= LONGEST_WORD else UNKNOWN
                words[word] = words.get(word, 0) + count
            if len(words) > capacity:
                words = Counter(dict(words.most_common(capacity // 2)))
    parts: Counter[str] = Counter()
    for word, count in words.items():
        for part in [word] if word == UNKNOWN else tokenizer.parts(word):
            parts[part] += count
    return parts


def _count_chunks(texts: Iterable[str | bytes], tokenizer: Tokenizer) -> Iterator[Counter[bytes]]:
    chunks: Counter[bytes] = Counter()
    characters = 0
    for text in texts:
        chunks.update(tokenizer.chunks(text))
        characters += len(text)
        if len(chunks) > _PENDING_CHUNKS or characters > _PENDING_CHARACTERS:
            yield chunks
            chunks, characters = Counter(), 0
    yield chunks


def is_tiny(counts: Counter[str]) -> bool:
    return counts.total() < _TINY_CORPUS_TOKENS


def choose_words(
    counts: Counter[str], limit: int, min_count: int, known: Container[str] = ()
) -> list[str]:
    """The most frequent words first, and ties in code point order."""
    least = 1 if is_tiny(counts) else min_count
    words = [
        word
        for word, count in counts.items()
        if word != UNKNOWN and (count >= least or word in known)
    ]
    return sorted(words, key=lambda word: (-counts[word], word))[:limit]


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
