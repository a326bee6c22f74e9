"""Word vectors that a training makes itself: from its own text, or from a pretrained encoder."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from keras_sam.errors import warn
from keras_sam.features.documents import Documents
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.numbers import number_names
from keras_sam.features.tokenizer import CONTINUATION
from keras_sam.features.vectors import name_words, train_vectors
from keras_sam.layers import Preprocessor
from keras_sam.progress import Progress, note
from keras_sam.runtime.transformer import Architecture, Transformer
from keras_sam.settings import Settings

_WORD2VEC_TOKENS = 15_000_000
_MOST_WORDS, _MOST_PIECES, _WORDS_AT_ONCE = 30_000, 8, 2048
_USUAL_VALUE = 0.3  # as in common word vector files, for which the learning rate was chosen


def corpus_vectors(
    preprocessor: Preprocessor, documents: Documents, rows: np.ndarray, settings: Settings
) -> Any:
    """word2vec on the rows' own text. A large corpus gets fewer passes, which bounds the time."""
    note("Training word vectors on the text.")
    tokens = max(int(documents.token_counts[rows].sum()), 1)
    passes = int(np.clip(round(_WORD2VEC_TOKENS / tokens), 1, 20))
    words = np.array(preprocessor.vectorizer.get_vocabulary(), object)
    shuffled = np.random.default_rng(settings.seed).permutation(rows)
    return train_vectors(
        _Sentences(documents, shuffled, words), settings.embedding_dim, settings.seed, passes
    )


def encoder_vectors(name: str, preprocessor: Preprocessor, settings: Settings) -> Any:
    """The sentence encoder's vectors for the vocabulary, and for the numeric columns' names."""
    note(f"Taking word vectors from {name}.")
    subjects = ((settings.descriptions or {}).get(n, n) for n in number_names(preprocessor.schema))
    words = [
        *itertools.chain(*map(name_words, subjects)),
        *preprocessor.vectorizer.get_vocabulary(),
    ]
    return encoder_word_vectors(name, words, settings.embedding_dim)


def encoder_word_vectors(name: str, words: Sequence[str], width: int) -> Any:
    """gensim `KeyedVectors`: each word read alone, in the `width` directions that vary most.

    `words` come in order of importance, since a long list is cut off.
    """
    from gensim.models import KeyedVectors

    checkpoint = Checkpoint(name)
    sizes, subwords = Architecture(**checkpoint.architecture()), checkpoint.subwords()
    read = Transformer(sizes, list(checkpoint.weights()), "document", _MOST_PIECES, 0)
    words = list(dict.fromkeys(words))[:_MOST_WORDS]
    ids = np.zeros((len(words), 1, _MOST_PIECES), np.int32)
    for row, word in zip(ids, words, strict=True):
        pieces = subwords.cut(word.removeprefix(CONTINUATION))[0][:_MOST_PIECES]
        row[0, : len(pieces)] = pieces
    parts = []
    with Progress("Encoder, word vectors", len(words), "words") as progress:
        for start in range(0, len(words), _WORDS_AT_ONCE):
            parts.append(normalize(read(ids[start : start + _WORDS_AT_ONCE])))
            progress.advance(len(parts[-1]))

    centred = (vectors := np.vstack(parts)) - vectors.mean(axis=0)
    kept = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :width]
    kept = normalize(np.pad(kept, [(0, 0), (0, width - kept.shape[1])]))
    table = KeyedVectors(width)
    table.add_vectors(words, kept * np.float32(_USUAL_VALUE * width**0.5))
    return table


def describe_coverage(found: np.ndarray, token_counts: np.ndarray) -> None:
    """`found` tells which ids have a vector; ids 0 and 1 are not words."""
    tokens = token_counts[found].sum() / max(token_counts.sum(), 1)
    message = f"Vector coverage: {found[2:].mean():.1%} of words, {tokens:.1%} of tokens."
    if tokens < 0.5:
        warn(f"{message} Are the vectors for this language?")
    else:
        note(message)


@dataclass(frozen=True)
class _Sentences:
    """Each document's known words, as often as gensim asks for them."""

    documents: Documents
    rows: np.ndarray
    words: np.ndarray

    def __iter__(self) -> Iterator[list[str]]:
        for rows in np.array_split(self.rows, len(self.rows) // 1000 + 1):
            ends = np.cumsum(self.documents.token_counts[rows])
            for ids in np.split(self.documents.token_ids(rows), ends[:-1]):
                yield self.words[ids[ids > 1]].tolist()
