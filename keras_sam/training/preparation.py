"""From labelled rows to what a way of fitting works on: a preprocessor and tokens on disk."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.errors import warn
from keras_sam.features.documents import Documents
from keras_sam.features.numbers import number_names
from keras_sam.features.vectors import known_words, name_words, train_vectors
from keras_sam.files import cached
from keras_sam.layers import DocumentVectorizer, Preprocessor
from keras_sam.progress import note, with_progress
from keras_sam.settings import Settings
from keras_sam.tables import Columns, Examples, Schema, text_fingerprints
from keras_sam.training.keras_hub.preset import Pretrained
from keras_sam.training.plan.word_table import encoder_word_vectors

_WORD2VEC_TOKENS = 15_000_000
_BATCH_TOKENS, _LEAST_BATCH = 20_000, 4
_NOTABLE_LOSS = 0.05


def new_preprocessor(
    schema: Schema, settings: Settings, paper_cleaning: bool, encoder: Pretrained | None = None
) -> Preprocessor:
    vectorizer = DocumentVectorizer(
        settings.max_tokens,
        settings.max_sentences,
        settings.max_words,
        min_count=settings.min_count,
        tokenizer=settings.tokenizer,
        paper=paper_cleaning,
        rules=encoder.rules if encoder else None,
        name="vectorizer",
    )
    return Preprocessor(
        schema.text,
        schema.numeric,
        schema.categorical,
        dates=schema.dates,
        readers=schema.readers,
        vectorizer=vectorizer,
        scale_numbers=settings.scale_numbers,
        ngram_order=settings.ngram_order,
        name="preprocessor",
    )


def adapt(
    preprocessor: Preprocessor, chunks: Iterable[Columns], vectors: Any, encoder: Pretrained | None
) -> None:
    if encoder:
        preprocessor.adapt_around(with_progress(chunks, "Reading"), encoder.vocabulary)
        return
    known = None if vectors is None else known_words(vectors)
    preprocessor.adapt_columns(with_progress(chunks, "Counting words"), known)


def fingerprint(
    examples: Examples, rows: np.ndarray, unlabeled: Iterable[Columns]
) -> tuple[np.ndarray, str]:
    """A hash of each row's text, and one digest of all that a model could learn from the rows."""
    digest, texts = hashlib.sha256(), []
    for columns in itertools.chain(examples.features(rows), unlabeled):
        texts.append(text_fingerprints(columns, examples.schema))
        for cells in columns.values():
            digest.update("\0".join(cells).encode() if cells.dtype == object else cells.tobytes())
    for array in (examples.targets, examples.part, examples.weights):
        digest.update(b"" if array is None else array[rows].tobytes())
    digest.update(repr((examples.schema, examples.task.names)).encode())
    return np.concatenate(texts), digest.hexdigest()


def tokenise(
    preprocessor: Preprocessor, chunks: Iterable[Columns], digest: str, cache: Path
) -> Documents:
    """Tokens on disk. A folder for the same rows and the same preprocessing is used again."""
    key = hashlib.sha256((digest + json.dumps(preprocessor.get_config())).encode()).hexdigest()

    def write(draft: Path) -> None:
        draft.mkdir()
        Documents.store(map(preprocessor.encode, with_progress(chunks, "Tokenising")), draft)

    return Documents.open(cached(cache / f"tokens-{key[:24]}", "the tokens", write))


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


def sized_for(mean_tokens: float, settings: Settings) -> Settings:
    """Long documents get smaller batches, which bounds memory and gives more steps an epoch."""
    size = settings.batch_size
    while size > _LEAST_BATCH and size * mean_tokens > _BATCH_TOKENS:
        size //= 2
    if size != settings.batch_size:
        note(f"Batch size: {size}, since the documents are long.")
    return replace(settings, batch_size=size)


def describe_text(documents: Documents, rows: np.ndarray, vocabulary_size: int) -> None:
    tokens, sentences = documents.token_counts[rows], documents.sentence_counts[rows]
    lost = documents.lost[rows]
    note(
        f"Documents: median {np.median(tokens):,.0f} tokens in {np.median(sentences):,.0f} "
        f"sentences, longest {tokens.max():,}, {np.sum(tokens == 0):,} empty. "
        f"Vocabulary: {vocabulary_size:,}."
    )
    share = lost.sum() / max(lost.sum() + tokens.sum(), 1)
    message = f"Text lost to caps: {share:.2%} of tokens, in {np.sum(lost > 0):,} documents."
    if share > _NOTABLE_LOSS:
        warn(f"{message} To read more, raise max_sentences or max_words.")
    else:
        note(message)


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
