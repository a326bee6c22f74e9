import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_sam.layers.graph.chunks import Chunks

DOCUMENTS = st.lists(st.lists(st.integers(0, 6), max_size=12), min_size=1, max_size=4)


def grid_of(documents):
    """Tokens numbered from 1 in reading order, in sentences of the given lengths."""
    real = np.zeros((len(documents), 12, 6), bool)
    for rows, lengths in zip(real, documents, strict=True):
        for row, length in zip(rows, lengths, strict=False):
            row[6 - length :] = True
    return tf.constant(real.cumsum().reshape(real.shape) * real, tf.int32)


@settings(max_examples=60)
@given(DOCUMENTS, st.integers(6, 20))
def test_chunks_fit_and_hold_whole_sentences_of_one_document(documents, capacity):
    ids, lengths = (each.numpy() for each in Chunks.of(grid_of(documents), capacity))
    totals = [sum(document) for document in documents]
    assert ids.tolist() == list(range(1, sum(totals) + 1))
    assert all(0 < length <= capacity for length in lengths)
    cuts = {0, *lengths.cumsum()}
    assert set(np.cumsum(totals)) <= cuts <= {0, *np.cumsum([n for d in documents for n in d])}
    for end, total in zip(np.cumsum(totals), totals, strict=True):
        assert total > capacity or not any(end - total < cut < end for cut in cuts)
    alone = [Chunks.of(grid_of([document]), capacity).lengths for document in documents]
    assert np.concatenate(alone).tolist() == lengths.tolist()


def test_groups_have_little_padding_and_tokens_return_to_their_places():
    shapes = []

    def read(ids, lengths):
        shapes.append(tuple(ids.shape))
        return tf.cast(tf.stack([ids, lengths[:, None] + 0 * ids], axis=2), tf.float32)

    packed = Chunks(tf.range(1, 15), tf.constant([2, 6, 1, 3, 2]))
    vectors = packed.map(read, 2, "float32", tokens=6).numpy()
    assert shapes == [(1, 6), (2, 3), (2, 2)]
    assert vectors[:, 0].tolist() == list(range(1, 15))
    assert vectors[:, 1].tolist() == [2] * 2 + [6] * 6 + [1] + [3] * 3 + [2] * 2


def test_gradients_reach_each_token_through_the_traced_loop():
    table = tf.Variable(tf.zeros((15, 1)))

    @tf.function(autograph=False)
    def gradient(lengths):
        with tf.GradientTape() as tape:
            packed = Chunks(tf.range(1, 15), lengths)
            vectors = packed.map(lambda ids, _: tf.gather(table, ids), 1, "float32", tokens=6)
            total = tf.reduce_sum(vectors[:, 0] * tf.range(1.0, 15.0))
        return tf.convert_to_tensor(tape.gradient(total, table))

    assert gradient(tf.constant([2, 6, 1, 3, 2])).numpy().ravel().tolist() == list(range(15))
