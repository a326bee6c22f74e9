"""Rough weights for a long text's words, for the cost of two or three readings by the encoder.

Deleting a word has the encoder read the whole text anew. Here the rest of the model weighs each
word by deletion, in a text that the encoder does not get, and the encoder reads each word alone.
"""

from keras_sam.explain.copies import PIECES, TOKENS, Batch, positions
from keras_sam.explain.engine import Array

# A word is one of many in the encoder's mean, but it also colours its neighbours. So deleting it
# moves the answer by about this many times its share. Fitted on Yelp reviews, with MiniLM.
_REACH = 7.0


def rough_weights(batch: Batch, wanted: Array, slopes: Array, sentence_weights: Array) -> Array:
    """For the `wanted` words, and 0 for the others. A sentence's add up to its own weight.

    `slopes` are those of each row's log-odds along its logits.
    """
    engine, ops = batch.engine, batch.engine.ops
    by_the_rest, alone = _readings(batch, wanted, slopes)
    counted = engine.cast(wanted, "float32")

    def totals(values: Array, groups: Array) -> Array:
        """For each word, over its group."""
        return engine.pick(engine.sums(values, groups), groups)

    def means(values: Array, groups: Array) -> Array:
        return totals(values * counted, groups) / ops.maximum(totals(counted, groups), 1.0)

    # The encoder takes a mean over each text column.
    columns = batch.of_words(batch.inputs.get("sentence_columns", batch.sentence_sizes * 0))
    column_sizes = totals(engine.cast(batch.is_word, "float32"), columns)
    shares = _REACH / ops.maximum(column_sizes, _REACH)
    weights = by_the_rest + shares * (alone - means(alone, columns))

    sentences = batch.sentence_of_word
    due = batch.of_words(sentence_weights) / ops.maximum(totals(counted, sentences), 1.0)
    return (weights - means(weights, sentences) + due) * counted


def _readings(batch: Batch, wanted: Array, slopes: Array) -> tuple[Array, Array]:
    """Each word's weight without the encoder, and the encoder's score for that word alone."""
    engine, ops = batch.engine, batch.engine.ops
    count = ops.shape(wanted)[1]

    def score(rows: Array, parts: Array) -> Array:
        """The parts: each word alone, the text without each word, and last the whole text."""
        is_alone = parts < count
        words, alone = ops.where(is_alone, parts, parts - count), is_alone[:, None, None]
        gone = {
            TOKENS: alone | batch.holding(TOKENS, rows, words),
            PIECES: ~(alone & batch.holding(PIECES, rows, words)),
        }
        _, logits = engine.run(batch.without(rows, gone))
        scores = ops.sum(logits * engine.of_rows(slopes, rows), axis=1)
        return ops.where(ops.isfinite(scores), scores, 0.0)

    parts = ops.concatenate([wanted, wanted, ops.any(wanted, axis=1, keepdims=True)], axis=1)
    scores, words = engine.in_batches(score, parts, batch.inputs), positions(engine, wanted)
    return scores[:, -1:] - engine.pick(scores, count + words), engine.pick(scores, words)
