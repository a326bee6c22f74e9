"""Word vectors from the sentence encoder, for text that is too long for it to read itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.tokenizer import CONTINUATION
from keras_sam.progress import Progress
from keras_sam.runtime.transformer import Architecture, Transformer

_MOST_WORDS, _MOST_PIECES, _WORDS_AT_ONCE = 30_000, 8, 2048
_USUAL_VALUE = 0.3  # as in common word vector files, for which the learning rate was chosen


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
