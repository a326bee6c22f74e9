"""The layers that read token ids, and the LSTM over sentences."""

from collections.abc import Iterator

import numpy as np

from keras_sam.features.ngrams import FIRST_WORD, NgramCoding, TfIdf
from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.arithmetic import row_sums
from keras_sam.runtime.forms.attention import Pooling, real_steps
from keras_sam.runtime.forms.lstm import PackedBiLSTM, Tile
from keras_sam.runtime.forms.registry import Forward, Result, form
from keras_sam.runtime.names import WORD_ATTENTION

_VALUES_AT_ONCE = 1 << 20


@form("keras_sam>WordDropout")
def _word_dropout(layer: SavedLayer) -> Forward:
    return lambda token_ids: token_ids


@form("keras_sam>NgramLinear")
def _ngram_linear(layer: SavedLayer) -> Forward:
    kernel, bias, keys, idf = layer.weights
    size, order, marked = (layer.config[n] for n in ("vocabulary_size", "order", "marked_columns"))
    tf_idf = TfIdf(NgramCoding(size, order, tuple(marked)), keys, idf)

    def logits(token_ids: np.ndarray, sentence_columns: np.ndarray | None = None) -> np.ndarray:
        entries = tf_idf.entries(token_ids, sentence_columns)
        order = np.argsort(entries[0].astype(np.min_scalar_type(len(token_ids))), kind="stable")
        rows, columns, values = (each[order] for each in entries)
        return _sparse_product(rows, columns, values, kernel, len(token_ids)) + bias

    return logits


@form("keras_sam>MeanWordVector")
def _mean_word_vector(layer: SavedLayer) -> Forward:
    (table,) = layer.weights

    def mean(token_ids: np.ndarray) -> np.ndarray:
        known = token_ids >= FIRST_WORD
        counts = known.sum(axis=(1, 2))
        documents = np.repeat(np.arange(len(counts)), counts)
        shares = 1 / counts[documents].astype(np.float32)
        return _sparse_product(documents, token_ids[known], shares, table, len(counts))

    return mean


@form("keras_sam>SentenceEncoder")
def _sentence_encoder(layer: SavedLayer) -> Forward:
    read, pool = _word_reader(layer), Pooling(layer.part("attention"))

    def encode(token_ids: np.ndarray) -> Result:
        # The copies of a document that an explanation makes share nearly all of their sentences.
        sentences = np.ascontiguousarray(token_ids).reshape(-1, token_ids.shape[2])
        whole = sentences.view(f"V{sentences[0].nbytes}").ravel()
        _, firsts, places = np.unique(whole, return_index=True, return_inverse=True)
        vectors = np.zeros((len(firsts), 2 * layer.config["units"]), np.float32)
        scores = np.zeros((len(firsts), token_ids.shape[2]), np.float32)
        for tile in read(sentences[firsts]):
            vectors[tile.rows], weights = pool(tile.h, tile.real)
            scores.ravel()[tile.cells] = weights[tile.real]
        places = places.reshape(token_ids.shape[:2])
        mask = (token_ids > 0).any(axis=2)
        return Result(vectors[places], mask, {WORD_ATTENTION: scores[places]})

    return encode


@form("keras_sam>SequenceEncoder")
def _sequence_encoder(layer: SavedLayer) -> Forward:
    read, units = _word_reader(layer), layer.config["units"]

    def encode(token_ids: np.ndarray) -> np.ndarray:
        states = np.zeros((len(token_ids), 2 * units), np.float32)
        for rows, real, _, h in read(token_ids.reshape(len(token_ids), -1)):
            last = h[np.arange(len(rows)), real.sum(axis=1) - 1]
            states[rows] = np.hstack([last[:, :units], h[:, 0, units:]])
        return states

    return encode


@form("keras_sam>BiLSTM")
def _bi_lstm(layer: SavedLayer) -> Forward:
    lstm = PackedBiLSTM(layer)

    def read(x: np.ndarray, mask: np.ndarray | None = None) -> Result:
        real = real_steps(x, mask)
        inputs, h = x[real], np.zeros((real.size, 2 * lstm.units), np.float32)
        for tile in lstm(inputs, np.arange(len(inputs)), real):
            h[tile.cells] = tile.h[tile.real]
        return Result(h.reshape(*real.shape, -1), mask)

    return read


def _word_reader(layer: SavedLayer) -> Forward:
    (table,), lstm = layer.part("embedding").weights, PackedBiLSTM(layer.part("lstm"))

    def read(ids: np.ndarray) -> Iterator[Tile]:
        real = ids > 0
        distinct, sources = np.unique(ids[real], return_inverse=True)
        return lstm(table[distinct], sources, real)

    return read


def _sparse_product(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, table: np.ndarray, count: int
) -> np.ndarray:
    """Importing SciPy for this would take longer than classifying a row does."""
    total = np.zeros((count, table.shape[1]), np.float32)
    step = max(_VALUES_AT_ONCE // table.shape[1], 1)
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        total += row_sums(table.take(columns[some], axis=0) * values[some, None], rows[some], count)
    return total
