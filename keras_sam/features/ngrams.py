"""N-grams of token ids as integer keys, the table of those worth keeping, and TF-IDF."""

import itertools
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Documents, Inputs
from keras_sam.features.privacy import LEAST_ROWS, Copies, are_incidental

if TYPE_CHECKING:
    from scipy import sparse

FIRST_WORD = 2  # after padding and the unknown word
_MOST_COUNTED = 6_000_000
_FEW_DOCUMENTS = 50  # with fewer, even a word seen once is kept
_SHORT_WORDS = 6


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

    @property
    def tf_idf(self) -> "TfIdf":
        """The features that an `NgramLinear` over this table computes, row for row."""
        return TfIdf(self.coding, np.pad(self.keys, (1, 0)), np.pad(self.idf, (1, 0)))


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
        self, token_ids: np.ndarray, sentence_columns: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every n-gram's document and key. None holds an unknown word, or joins two columns."""
        _, height, width = token_ids.shape
        cells = np.flatnonzero(token_ids > 0)
        words, sentences = token_ids.ravel()[cells].astype(np.int64), cells // width
        documents = sentences // height
        columns = np.zeros_like(cells)
        if sentence_columns is not None:
            columns = sentence_columns.ravel()[sentences]
        known = words >= FIRST_WORD
        joins = known[1:] & (documents[1:] == documents[:-1]) & (columns[1:] == columns[:-1])
        joins = np.append(joins, False)

        starts = np.flatnonzero(known)
        found = [(starts, keys := words[starts])]
        for ahead in range(1, self.order):
            longer = joins[starts + ahead - 1]
            starts = starts[longer]
            found.append(
                (starts, keys := keys[longer] * self.vocabulary_size + words[starts + ahead])
            )
        for column, (starts, keys) in itertools.product(self.marked_columns, found):
            here = columns[starts] == column
            found.append((starts[here], keys[here] + (column + 1) * self.span))
        starts, keys = map(np.concatenate, zip(*found, strict=True))
        return documents[starts], keys

    def tally(
        self, token_ids: np.ndarray, sentence_columns: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each document's distinct n-grams, by key: the document, the key and how often."""
        documents, keys = self(token_ids, sentence_columns)
        bits, distinct = len(token_ids).bit_length(), None
        if keys.max(initial=0) >> (63 - bits):  # No room for the document beside the key.
            distinct, keys = np.unique(keys, return_inverse=True)
        pairs, counts = np.unique(keys << bits | documents, return_counts=True)
        keys = pairs >> bits
        return pairs & (1 << bits) - 1, keys if distinct is None else distinct[keys], counts

    def count(self, batches: Iterable[Inputs], numbers: np.ndarray) -> NgramTable:
        """How many documents hold each n-gram. The rarest are forgotten if memory runs short.

        Several words in a row are kept only if documents that are not copies share them, or they
        could be chained back into one person's sentence. `numbers` marks the ids of numbers.
        """
        everywhere, in_copies, copies, total = _Counts(), _Counts(), Copies(), 0
        for batch in batches:
            documents, keys, _ = self.tally(batch["token_ids"], batch.get("sentence_columns"))
            new = _are_new(batch["token_ids"], numbers, copies)
            everywhere.add(keys)
            in_copies.add(keys[~new[documents]])
            total += len(new)
        keys, counts = everywhere.merged()
        shared = counts - in_copies.of(keys) >= LEAST_ROWS
        is_word = keys % self.span < self.vocabulary_size  # The vocabulary has vetted those.
        kept = shared | (is_word & (counts >= (1 if total < _FEW_DOCUMENTS else 2)))
        return NgramTable(self, keys[kept], counts[kept], total)


class TfIdf(NamedTuple):
    """Sublinear, L2-normalised TF-IDF. Row 0 of `keys` and `idf` stands for no n-gram."""

    coding: NgramCoding
    keys: np.ndarray
    idf: np.ndarray

    def entries(
        self, token_ids: np.ndarray, sentence_columns: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sparse matrix as each entry's document, row of `keys` and value."""
        documents, keys, counts = self.coding.tally(token_ids, sentence_columns)
        rows = np.searchsorted(self.keys, keys, side="right") - 1
        held = np.flatnonzero(self.keys[rows] == keys)
        documents, rows = documents[held], rows[held]
        values = (1 + np.log(counts[held], dtype=np.float32)) * self.idf[rows]
        lengths = np.sqrt(np.bincount(documents, values * values) + 1e-12, dtype=np.float32)
        return documents, rows, values / lengths[documents]

    def matrix(self, documents: Documents, rows: np.ndarray) -> "sparse.csr_matrix":
        """`(len(rows), len(keys))`, whose column 0 is empty."""
        from scipy import sparse

        order = np.argsort(documents.sentence_counts[rows], kind="stable")
        blocks = [sparse.csr_matrix((0, len(self.keys)), dtype=np.float32)]
        for batch in documents.in_order(rows[order]):
            *cells, values = self.entries(batch["token_ids"], batch.get("sentence_columns"))
            shape = (len(batch["token_ids"]), len(self.keys))
            blocks.append(sparse.csr_matrix((values, tuple(cells)), shape))
        return sparse.vstack(blocks, "csr")[np.argsort(order)]


class _Counts:
    def __init__(self) -> None:
        self._keys, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._pending: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> None:
        self._pending.append(keys)
        if sum(map(len, self._pending)) > _MOST_COUNTED:
            self.merged()

    def merged(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys and their counts."""
        keys, counts = np.unique(np.concatenate([self._keys, *self._pending]), return_counts=True)
        counts[np.searchsorted(keys, self._keys)] += self._counts - 1
        if len(keys) > _MOST_COUNTED:
            kept = counts > np.partition(counts, -_MOST_COUNTED)[-_MOST_COUNTED]
            keys, counts = keys[kept], counts[kept]
        self._keys, self._counts, self._pending = keys, counts, []
        return keys, counts

    def of(self, keys: np.ndarray) -> np.ndarray:
        own, counts = self.merged()
        places = np.searchsorted(own, keys)
        return np.append(counts, 0)[places] * (np.append(own, -1)[places] == keys)


def _are_new(token_ids: np.ndarray, numbers: np.ndarray, copies: Copies) -> np.ndarray:
    """Copies have the same known words in the same order, but for a ticket number or two."""
    rows, flat = len(token_ids), token_ids.reshape(len(token_ids), -1)
    cells = np.flatnonzero(flat > 0)
    ids, owners = flat.ravel()[cells], cells // flat.shape[1]
    known, is_number = ids >= FIRST_WORD, numbers[ids]
    sizes, words, counts = (np.bincount(owners, each, rows) for each in (None, known, is_number))
    kept = known & ~(is_number & are_incidental(counts, words)[owners])
    ends = np.cumsum(np.bincount(owners[kept], minlength=rows)).tolist()
    text, short = ids[kept].data, (sizes <= _SHORT_WORDS).tolist()
    keys = (zlib.crc32(text[start:end]) for start, end in itertools.pairwise([0, *ends]))
    return np.fromiter(map(copies.is_new, keys, short), bool, rows)
