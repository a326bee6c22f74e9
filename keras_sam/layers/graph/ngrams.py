"""N-grams of token ids as integer keys, and the table of those worth keeping."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Inputs

_FIRST_WORD = 2  # after padding and the unknown word
_MOST_COUNTED = 6_000_000
_FEW_DOCUMENTS = 50  # with fewer, even an n-gram seen once is kept


class NgramTable(NamedTuple):
    """Sorted keys with their inverse document frequencies."""

    coding: "NgramCoding"
    keys: np.ndarray
    frequencies: np.ndarray
    documents: int

    def most_frequent(self, count: int, marked: bool) -> "NgramTable":
        """At most `count` n-grams; those tied to a column only if `marked`."""
        usable = np.flatnonzero(marked | (self.keys < self.coding.span))
        kept = np.sort(usable[np.argsort(-self.frequencies[usable], kind="stable")[:count]])
        return self._replace(keys=self.keys[kept], frequencies=self.frequencies[kept])

    @property
    def idf(self) -> np.ndarray:
        """As scikit-learn's `TfidfVectorizer` smooths it."""
        return (np.log((1 + self.documents) / (1 + self.frequencies)) + 1).astype(np.float32)


@dataclass(frozen=True)
class NgramCoding:
    """A key is the n-gram's ids as digits in base `vocabulary_size`, so a word's key is its id.

    An n-gram in one of `marked_columns`, such as a title, also has a key for that column alone.
    """

    vocabulary_size: int
    order: int
    marked_columns: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.span * (max(self.marked_columns, default=0) + 2) >= 2**63:
            raise KerasSamError(
                f"A vocabulary of {self.vocabulary_size:,} is too large for n-grams of "
                f"{self.order} words. Lower max_tokens or ngram_order."
            )

    @property
    def span(self) -> int:
        return self.vocabulary_size**self.order

    def __call__(
        self, token_ids: tf.Tensor, sentence_columns: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Every n-gram's document and key. The key is 0, which no table holds, for the rest."""
        height, width = tf.shape(token_ids)[1], tf.shape(token_ids)[2]
        flat = tf.reshape(tf.cast(token_ids, tf.int32), [-1])
        # The first cell always counts, so that nothing below is empty: TFLite cannot have that.
        cells = tf.where((flat > 0) | (tf.range(tf.size(flat)) < 1))
        cells = tf.cast(tf.reshape(cells, [-1]), tf.int32)
        words = tf.cast(tf.gather(flat, cells), tf.int64)
        documents = cells // (height * width)
        columns = tf.zeros_like(cells)
        if sentence_columns is not None:
            columns = tf.gather(
                tf.reshape(tf.cast(sentence_columns, tf.int32), [-1]), cells // width
            )

        keys, whole = words, words >= _FIRST_WORD
        found = [tf.where(whole, keys, tf.zeros_like(keys))]
        for ahead in range(1, self.order):
            following = _ahead(words, ahead)
            whole &= (following >= _FIRST_WORD) & (_ahead(documents, ahead) == documents)
            whole &= _ahead(columns, ahead) == columns
            keys = keys * self.vocabulary_size + following
            found.append(tf.where(whole, keys, tf.zeros_like(keys)))
        keys = tf.concat(found, 0)
        documents, columns = (tf.tile(each, [self.order]) for each in (documents, columns))

        all_documents, all_keys = [documents], [keys]
        for column in self.marked_columns:
            here = (columns == column) & (keys > 0)
            picked = tf.reshape(tf.where(here | (tf.range(tf.size(keys)) < 1)), [-1])
            marked = tf.where(here, keys + (column + 1) * self.span, tf.zeros_like(keys))
            all_documents.append(tf.gather(documents, picked))
            all_keys.append(tf.gather(marked, picked))
        return tf.concat(all_documents, 0), tf.concat(all_keys, 0)

    def count(self, batches: Iterable[Inputs]) -> NgramTable:
        """How many documents hold each n-gram. The rarest are forgotten if memory runs short."""
        keys, counts, documents = np.zeros(0, np.int64), np.zeros(0, np.int64), 0
        pending: list[np.ndarray] = []
        for batch in batches:
            owners, found = (
                t.numpy() for t in self(batch["token_ids"], batch.get("sentence_columns"))
            )
            distinct, index = (t.numpy() for t in tf.unique(found, tf.int64))
            pairs = tf.unique(index + owners.astype(np.int64) * len(distinct))[0].numpy()
            pending.append(distinct[pairs % len(distinct)])
            documents += len(batch["token_ids"])
            if sum(map(len, pending)) > _MOST_COUNTED:
                keys, counts = _merged(keys, counts, pending)
                pending = []
        keys, counts = _merged(keys, counts, pending)
        kept = (keys > 0) & (counts >= (1 if documents < _FEW_DOCUMENTS else 2))
        return NgramTable(self, keys[kept], counts[kept], documents)


def _ahead(values: tf.Tensor, steps: int) -> tf.Tensor:
    return tf.concat([values, tf.zeros([steps], values.dtype)], 0)[steps:]


def _merged(
    keys: np.ndarray, counts: np.ndarray, pending: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    all_keys, all_counts = np.unique(np.concatenate([keys, *pending]), return_counts=True)
    all_counts[np.searchsorted(all_keys, keys)] += counts - 1
    if len(all_keys) <= _MOST_COUNTED:
        return all_keys, all_counts
    kept = all_counts > np.partition(all_counts, -_MOST_COUNTED)[-_MOST_COUNTED]
    return all_keys[kept], all_counts[kept]
