"""The twin of `keras_sam.features.encoder.pieces` in core TensorFlow ops."""

import itertools

import tensorflow as tf

from keras_sam.features.encoder.pieces import LONGEST_UNIT, MOST_PIECES, WORD_START, Subwords
from keras_sam.features.tokenizer import CONTINUATION, LINE_BREAK
from keras_sam.layers.graph.spelling import GraphSpelling, lookup_table, split
from keras_sam.layers.graph.tokenizer import (
    GraphTokenizer,
    Layout,
    is_first,
    places_of,
    ranges,
    spans,
)

_IMPOSSIBLE = -(1 << 50)


class GraphPieces(tf.Module):
    def __init__(self, words: GraphTokenizer, subwords: Subwords) -> None:
        super().__init__()
        self._words, self._twin = words, subwords
        self._spelling = GraphSpelling(subwords.spelling)
        # A named character has an id past the vocabulary's, until `_by_name` replaces it.
        named = zip(subwords.names, itertools.count(len(subwords.vocabulary)))
        self._ids = lookup_table(subwords.ids | dict(named), tf.string)
        self._function = tf.function(
            self._align, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    def align(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """`(batch, sentences, pieces)`: the ids, and the place of each one's word."""
        texts = tf.reshape(tf.convert_to_tensor(texts, tf.string), [-1])
        ids, places, lengths, counts = self._function.get_concrete_function()(texts)
        nesting = [tf.cast(sizes, tf.int64) for sizes in (counts, lengths)]
        ragged = tf.RaggedTensor.from_nested_row_lengths(ids, nesting, validate=False)
        return ragged, ragged.with_flat_values(places)

    def _align(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        layout = self._words.layout(texts)
        ids, words = _with_words(layout, *self._cut(layout.chunks))
        starts, sizes = spans(words, tf.size(layout.words))
        word_of = tf.gather(layout.word_of_token, layout.kept)
        opens_word = tf.gather(is_first(layout.word_of_token), layout.kept)
        sizes = tf.where(opens_word, tf.minimum(tf.gather(sizes, word_of), MOST_PIECES), 0)
        pieces, tokens = ranges(tf.gather(starts, word_of), sizes)
        lengths = layout.sentence_lengths
        places, sentences = ranges(tf.zeros_like(lengths), lengths)
        lengths = tf.math.unsorted_segment_sum(sizes, sentences, tf.size(lengths))
        return tf.gather(ids, pieces), tf.gather(places, tokens), lengths, layout.sentence_counts

    def _cut(self, chunks: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The ids, each one's chunk, the characters before it there, and each chunk's size."""
        normal, unigram = self._spelling.normalise(chunks), bool(self._twin.scores)
        if unigram:
            normal = tf.strings.regex_replace(normal, "[^ ]+", WORD_START + r"\0")
        units, owners = split(tf.strings.regex_replace(normal, self._twin.rules["token"], r"\0 "))
        ends, codes = tf.raw_ops.UnicodeDecode(input=units, input_encoding="UTF-8")
        ends = tf.cast(ends, tf.int32)
        sizes = ends[1:] - ends[:-1]
        place, unit_of = ranges(tf.zeros_like(sizes), sizes)
        left = tf.gather(sizes, unit_of) - place

        candidates = self._candidates(codes, place, left)
        steps = self._likeliest(candidates, left) if unigram else _longest(candidates)
        ids = tf.gather(candidates, steps - 1, batch_dims=1)
        chosen = _walk(tf.boolean_mask(ends[:-1], sizes <= LONGEST_UNIT), steps, left)
        if unigram:
            after_unknown = tf.pad(chosen & (ids < 0), [[1, 0]])[:-1] & (place > 0)
            chosen &= ~(after_unknown & (ids < 0))
        else:
            gaps = tf.cast(chosen & (ids < 0), tf.int32)
            gaps = tf.math.unsorted_segment_sum(gaps, unit_of, tf.size(units))
            failed = tf.gather((gaps > 0) | (sizes > LONGEST_UNIT), unit_of)
            chosen, ids = tf.where(failed, place == 0, chosen), tf.where(failed, -1, ids)

        chunk_of = tf.gather(owners, unit_of)
        counted = codes != ord(WORD_START) if unigram else place >= 0
        counted = tf.cast(counted, tf.int32)
        totals = tf.math.unsorted_segment_sum(counted, chunk_of, tf.size(chunks))
        before = tf.cumsum(counted, exclusive=True)
        before -= tf.gather(tf.cumsum(totals, exclusive=True), chunk_of)
        ids, pieces = tf.where(ids < 0, self._twin.unknown, ids), places_of(chosen)
        ids = tf.gather(ids, pieces)
        if self._twin.names:
            ids, sources = self._by_name(ids)
            pieces = tf.gather(pieces, sources)
        return ids, tf.gather(chunk_of, pieces), tf.gather(before, pieces), totals

    def _by_name(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids with each named character's in its place, and which of `ids` each came from."""
        names = [[0], *self._twin.names.values()]
        sizes = tf.constant(list(map(len, names)))
        which = tf.maximum(ids - len(self._twin.vocabulary) + 1, 0)
        starts = tf.gather(tf.cumsum(sizes, exclusive=True), which)
        places, sources = ranges(starts, tf.gather(sizes, which))
        named = tf.gather(list(itertools.chain(*names)), places)
        return tf.where(places > 0, named, tf.gather(ids, sources)), sources

    def _candidates(self, codes: tf.Tensor, place: tf.Tensor, left: tf.Tensor) -> tf.Tensor:
        """`(characters, longest)`: the id of the piece of each length that starts here, or -1."""
        characters = tf.raw_ops.UnicodeEncode(
            input_values=codes, input_splits=tf.range(tf.size(codes) + 1), output_encoding="UTF-8"
        )
        following = tf.concat([characters, [""] * self._twin.longest], 0)
        spelt = tf.where(place > 0, "" if self._twin.scores else CONTINUATION, "")
        columns = []
        for extra in range(self._twin.longest):
            spelt += following[extra : extra - self._twin.longest]
            columns.append(tf.where(extra < left, tf.cast(self._ids.lookup(spelt), tf.int32), -1))
        return tf.stack(columns, axis=1)

    def _likeliest(self, candidates: tf.Tensor, left: tf.Tensor) -> tf.Tensor:
        """The length of the best piece to start at each character, by Viterbi from units' ends."""
        twin = self._twin
        scores = tf.constant(twin.scores, tf.int64)
        missing = tf.constant([twin.unknown_score] + [_IMPOSSIBLE] * (twin.longest - 1), tf.int64)
        lengths = tf.range(1, twin.longest + 1)

        def step(distance: tf.Tensor, best: tf.Tensor, steps: tf.Tensor) -> tuple[tf.Tensor, ...]:
            here = tf.expand_dims(places_of(left == distance), 1)
            ids = tf.gather_nd(candidates, here)
            rest = tf.gather(best, here + tf.minimum(lengths, distance - 1))
            totals = tf.where(ids < 0, missing, tf.gather(scores, tf.maximum(ids, 0)))
            totals += tf.where(lengths < distance, rest, tf.zeros_like(rest))
            top = tf.reduce_max(totals, axis=1)
            is_top = totals == tf.expand_dims(top, 1)
            shortest = tf.reduce_min(tf.where(is_top, lengths, twin.longest), axis=1)
            best = tf.tensor_scatter_nd_update(best, here, top)
            return distance + 1, best, tf.tensor_scatter_nd_update(steps, here, shortest)

        farthest = tf.reduce_max(left)
        start = (1, tf.zeros_like(left, tf.int64), tf.ones_like(left))
        return tf.while_loop(lambda distance, *_: distance <= farthest, step, start)[2]


def _longest(candidates: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.where(candidates > 0, tf.range(1, candidates.shape[1] + 1), 1), axis=1)


def _walk(starts: tf.Tensor, steps: tf.Tensor, left: tf.Tensor) -> tf.Tensor:
    """Which characters are landed on, going by `steps` from each start to its unit's end."""

    def step(here: tf.Tensor, visited: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        visited = tf.tensor_scatter_nd_update(visited, here[:, None], tf.ones_like(here))
        ahead = tf.gather(steps, here)
        return tf.gather(here + ahead, places_of(ahead < tf.gather(left, here))), visited

    start, shapes = (starts, tf.zeros_like(steps)), (tf.TensorShape([None]),) * 2
    return tf.while_loop(lambda here, _: tf.size(here) > 0, step, start, shapes)[1] > 0


def _with_words(
    layout: Layout, ids: tf.Tensor, chunks: tf.Tensor, before: tf.Tensor, sizes: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The pieces whose chunks have words, and the word that each starts in."""
    lengths = tf.cast(tf.strings.length(layout.words, unit="UTF8_CHAR"), tf.int64)
    lengths *= tf.cast(layout.words != LINE_BREAK, tf.int64)
    totals = tf.math.unsorted_segment_sum(lengths, layout.chunk_of_word, tf.size(layout.chunks))
    kept = places_of(tf.gather(totals, chunks) > 0)
    chunks, before = tf.gather(chunks, kept), tf.cast(tf.gather(before, kept), tf.int64)
    scaled = before * tf.gather(totals, chunks) // tf.cast(tf.gather(sizes, chunks), tf.int64)
    scaled += tf.gather(tf.cumsum(totals, exclusive=True), chunks)
    return tf.gather(ids, kept), tf.searchsorted(tf.cumsum(lengths), scaled, side="right")
