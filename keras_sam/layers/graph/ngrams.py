"""The twin of `NgramCoding.__call__` in ops that TFLite has too."""

import tensorflow as tf

from keras_sam.features.ngrams import FIRST_WORD, NgramCoding


def ngram_keys(
    coding: NgramCoding, token_ids: tf.Tensor, sentence_columns: tf.Tensor | None = None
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
        columns = tf.gather(tf.reshape(tf.cast(sentence_columns, tf.int32), [-1]), cells // width)

    keys, whole = words, words >= FIRST_WORD
    found = [tf.where(whole, keys, tf.zeros_like(keys))]
    for ahead in range(1, coding.order):
        following = _ahead(words, ahead)
        whole &= (following >= FIRST_WORD) & (_ahead(documents, ahead) == documents)
        whole &= _ahead(columns, ahead) == columns
        keys = keys * coding.vocabulary_size + following
        found.append(tf.where(whole, keys, tf.zeros_like(keys)))
    keys = tf.concat(found, 0)
    documents, columns = (tf.tile(each, [coding.order]) for each in (documents, columns))

    all_documents, all_keys = [documents], [keys]
    for column in coding.marked_columns:
        here = (columns == column) & (keys > 0)
        picked = tf.reshape(tf.where(here | (tf.range(tf.size(keys)) < 1)), [-1])
        marked = tf.where(here, keys + (column + 1) * coding.span, tf.zeros_like(keys))
        all_documents.append(tf.gather(documents, picked))
        all_keys.append(tf.gather(marked, picked))
    return tf.concat(all_documents, 0), tf.concat(all_keys, 0)


def _ahead(values: tf.Tensor, steps: int) -> tf.Tensor:
    return tf.concat([values, tf.zeros([steps], values.dtype)], 0)[steps:]
