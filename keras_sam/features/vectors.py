"""Word vectors: loading or training them with gensim, and matching them to our tokens."""

import contextlib
import re
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import CONTINUATION, UNKNOWN, Spelling
from keras_sam.features.vector_files import read_vector_file

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_DOWNLOAD_NAME = re.compile(r"(?:glove|word2vec|fasttext|conceptnet)(?:-[a-z0-9]+)+")
_CONTRACTION = re.compile(r"(.+?)(n't|'[a-z]{1,2})")
_CAMEL_HUMP = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)"
)
_NOISE_SCALE = 0.1
_MOST_NAMED = 8
_SAME_DIRECTION = 1 - 1e-6


def load_vectors(source: "str | Path | KeyedVectors") -> "KeyedVectors":
    """Vectors from a word2vec, GloVe, fastText or gensim file, or by a gensim download name."""
    from gensim.models import KeyedVectors

    if isinstance(source, KeyedVectors):
        vectors, name = source, "The KeyedVectors object"
    elif not isinstance(source, str | Path):
        raise KerasSamError(
            f"Expected a path or gensim KeyedVectors, but received a {type(source).__name__}. "
            "Of a gensim model, pass model.wv."
        )
    elif (path := Path(source).expanduser()).is_file():
        vectors, name = read_vector_file(path, str(source)), str(source)
    elif _DOWNLOAD_NAME.fullmatch(str(source)):
        vectors, name = _downloaded(str(source)), str(source)
    else:
        raise KerasSamError(
            f"There is no vector file at {source}. Name a word2vec, GloVe, fastText or gensim "
            'file, or a gensim download such as "glove-wiki-gigaword-200".'
        )
    if not len(vectors):
        raise KerasSamError(f"{name} holds no vectors. Check that it is whole.")
    return vectors


def _downloaded(name: str) -> "KeyedVectors":
    import gensim.downloader

    try:
        with contextlib.redirect_stdout(sys.stderr):  # gensim draws its bar among our results.
            return gensim.downloader.load(name)
    except Exception as error:  # Its failures range from URLError to a bare Exception.
        raise KerasSamError(
            f'There is no file "{name}", and gensim could not download vectors of that name '
            f"({error}). Check the name and the network, or download the file and pass its path."
        ) from error


def train_vectors(
    sentences: Iterable[Sequence[str]], dim: int, seed: int, epochs: int = 5, min_count: int = 1
) -> "KeyedVectors":
    """word2vec on token lists that can be iterated many times. One thread keeps it repeatable."""
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=dim, min_count=min_count, seed=seed, workers=1)
    model.build_vocab(sentences)
    if not len(model.wv):
        raise KerasSamError("The text has no words to train vectors on. Check the text column.")
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    return model.wv


def known_words(vectors: "KeyedVectors") -> set[str]:
    """The words that have a vector, spelled as the tokenizer spells them."""
    return set(_rows_by_word(vectors))


def embedding_matrix(
    vocabulary: Sequence[str], vectors: "KeyedVectors", seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """One row for each id, and which rows came from `vectors`. The rest are small noise."""
    rows = _rows_by_word(vectors)
    matrix = np.zeros((len(vocabulary), vectors.vector_size), np.float32)
    found = np.zeros(len(vocabulary), bool)
    for index, word in enumerate(vocabulary):
        if index and word != UNKNOWN and (vector := _vector(word, vectors, rows)) is not None:
            matrix[index], found[index] = vector, True
    typical = matrix[found] if found.any() else vectors.vectors[:1000]
    missing = np.flatnonzero(~found)[1:]
    noise = np.random.default_rng(seed).standard_normal((len(missing), matrix.shape[1]), np.float32)
    matrix[missing] = noise * _NOISE_SCALE * np.sqrt(np.square(typical).mean())
    return matrix, found


def subject_vectors(
    names: Sequence[str],
    vectors: "KeyedVectors | None",
    *,
    dim: int | None = None,
    descriptions: Mapping[str, str] | None = None,
    seed: int = 0,
) -> np.ndarray:
    """For each column, the mean vector of the words in its description, or else in its name.

    A column with no known word, or with an earlier column's direction, gets a seeded unit vector.
    """
    if vectors is not None:
        dim = vectors.vector_size
    if dim is None:
        raise KerasSamError("Subject vectors need word vectors or a size. Pass vectors or dim.")
    subjects = np.zeros((len(names), dim), np.float32)
    for index, name in enumerate(names):
        subjects[index] = _unit(_generator(name, seed).standard_normal(dim))
    if vectors is None:
        return subjects

    rows = _rows_by_word(vectors)
    directions = np.zeros(subjects.shape)
    seeded = []
    for index, name in enumerate(names):
        words = name_words((descriptions or {}).get(name, name))
        known = [vector for word in words if (vector := _vector(word, vectors, rows)) is not None]
        mean = sum(known, np.zeros(dim)) / max(len(known), 1)
        if mean.any() and (directions @ _unit(mean)).max() < _SAME_DIRECTION:
            subjects[index], directions[index] = mean, _unit(mean)
        else:
            seeded.append(f'"{name}"')
    if seeded:
        if len(seeded) > _MOST_NAMED:
            seeded[_MOST_NAMED:] = [f"and {len(seeded) - _MOST_NAMED} more"]
        warn(
            "These numeric columns get a random direction, because their names have no word "
            f"vector or the same one as another column: {', '.join(seeded)}. Rename or describe "
            "them in plain words."
        )
    return subjects


@cache
def _spelling() -> Spelling:
    return Spelling(default_rules())


def _rows_by_word(vectors: "KeyedVectors") -> dict[str, int]:
    """A key already in normal form wins; otherwise the earliest, which is the most frequent."""
    normalise = _spelling().normalise
    rows: dict[str, int] = {}
    for row, key in enumerate(vectors.index_to_key):
        word = normalise(str(key))
        if word == key or word not in rows:
            rows[word] = row
    return rows


def _vector(word: str, vectors: "KeyedVectors", rows: Mapping[str, int]) -> np.ndarray | None:
    spellings = [[word]]
    if contraction := _CONTRACTION.fullmatch(word):
        spellings += [list(contraction.groups()), [word.replace("'", "")]]
        if contraction[2] != "n't":  # The stem alone would lose the negation.
            spellings.append([contraction[1]])
    spellings.append([word.rstrip(".")] if word.strip("!?.-") else list(word))
    for parts in spellings:
        if parts and all(part in rows for part in parts):
            vector = vectors.vectors[[rows[part] for part in parts]].mean(axis=0)
            if not np.isfinite(vector).all():
                raise KerasSamError(f'The vector of "{word}" is not finite. Use other vectors.')
            return vector
    if getattr(vectors, "bucket", 0):  # fastText builds any word from its character n-grams.
        return vectors[word.removeprefix(CONTINUATION)]
    return None


def name_words(name: str) -> list[str]:
    spaced = _spelling().normalise(_CAMEL_HUMP.sub(" ", str(name)))
    return [word for word in re.split(r"[\s!-&(-/:-@\[-`{-~]+", spaced) if word]


def _generator(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(ascii(str(name)).encode())])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
