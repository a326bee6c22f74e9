"""The twin of `keras_sam.features.tokenizer.Tokenizer` in core TensorFlow ops.

Lists of lists are flat tensors beside the index of each item's owner, which takes far fewer ops
than `tf.RaggedTensor` does.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_sam.features.tokenizer import (
    BREAK,
    CLOSER,
    COMMA,
    CUT_WORD,
    LINE_BREAK,
    STOP,
    WORD,
    Tokenizer,
)
from keras_sam.layers.graph.spelling import (
    GraphSpelling,
    lookup_table,
    replace_where,
    split,
    valid_utf8,
)
from keras_sam.layers.graph.wordpiece import apply_pieces


class Layout(NamedTuple):
    """A batch as the tokens of its distinct chunks, and the order in which it uses them."""

    chunks: tf.Tensor
    words: tf.Tensor
    chunk_of_word: tf.Tensor
    tokens: tf.Tensor
    ids: tf.Tensor
    word_of_token: tf.Tensor
    kept: tf.Tensor
    sentence_lengths: tf.Tensor
    sentence_counts: tf.Tensor


class GraphTokenizer(tf.Module):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self._twin = tokenizer
        self._pattern = tokenizer.spelling.pattern
        self._spelling = GraphSpelling(tokenizer.spelling)
        self._ids = lookup_table(tokenizer.ids, tf.string)
        self._function = tf.function(
            self._encode, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    def encode(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Flat ids and token strings, then sentence lengths and sentence counts."""
        # Called directly, the function would warn of retracing once a process has a few layers.
        return self._function.get_concrete_function()(texts)

    def _encode(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        layout = self.layout(texts)
        ids, tokens = (tf.gather(each, layout.kept) for each in (layout.ids, layout.tokens))
        return ids, tokens, layout.sentence_lengths, layout.sentence_counts

    def layout(self, texts: tf.Tensor) -> Layout:
        chunks, documents = self._chunks(texts)
        distinct, which = tf.unique(chunks)
        normal = self._spelling.normalise(distinct)
        words, owners = split(tf.strings.regex_replace(normal, self._pattern("token"), r"\0 "))
        tokens, ids, kinds, word_of = self._tokens(words, owners)
        starts, sizes = spans(tf.gather(owners, word_of), tf.size(distinct))
        stream, chunk_of = ranges(tf.gather(starts, which), tf.gather(sizes, which))
        kept, lengths, counts = self._arrange(
            tf.gather(kinds, stream),
            tf.gather(ids, stream) > 0,
            tf.gather(documents, chunk_of),
            tf.size(texts),
        )
        kept = tf.gather(stream, kept)
        return Layout(distinct, words, owners, tokens, ids, word_of, kept, lengths, counts)

    def _chunks(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        texts = replace_where(tf.strings.length(texts) > self._twin.max_bytes, self._cap, texts)
        marked_up = tf.strings.regex_full_match(texts, r"\C*(?:<|&lt;)\C*")
        texts = replace_where(marked_up, self._blank_markup, texts)
        texts = tf.strings.regex_replace("\n" + texts, r"[\r\n]+", f" {LINE_BREAK} ")
        return split(tf.strings.regex_replace(texts, r"[\t\v\f]", " "))

    def _cap(self, texts: tf.Tensor) -> tf.Tensor:
        half = self._twin.max_bytes // 2
        head, tail = (valid_utf8(tf.strings.substr(texts, start, half)) for start in (0, -half))
        head = tf.strings.regex_replace(head, f"{CUT_WORD}$", "")
        return head + "\n" + tf.strings.regex_replace(tail, f"^{CUT_WORD}", "")

    def _blank_markup(self, texts: tf.Tensor) -> tf.Tensor:
        texts = tf.strings.regex_replace(valid_utf8(texts), self._pattern("block_markup"), "\n")
        return tf.strings.regex_replace(texts, self._pattern("inline_markup"), " ")

    def _tokens(self, words: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The words' tokens, with each one's id, kind and word. `owners` are the words' chunks."""
        kinds = self._kinds(words, owners)
        dropped = kinds == BREAK
        if self._twin.paper:
            dropped |= tf.strings.regex_full_match(words, self._pattern("minor"))

        tokens, word_of = words, tf.range(tf.size(words))
        if self._pattern("apart"):
            tokens, word_of = split(
                tf.strings.regex_replace(words, self._pattern("apart"), r" \0 ")
            )
        if self._twin.wordpiece:
            tokens, part_of = apply_pieces(tokens, self._ids)
            word_of = tf.gather(word_of, part_of)
        ids = tf.maximum(tf.cast(self._ids.lookup(tokens), tf.int32), 1)
        ids = tf.where(tf.gather(dropped, word_of), 0, ids)
        kinds = tf.where(is_first(word_of), tf.gather(kinds, word_of), CLOSER)
        return tokens, ids, kinds, word_of

    def _kinds(self, words: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
        kinds = tf.where(words == LINE_BREAK, BREAK, WORD)
        for kind, name in ((COMMA, "comma"), (CLOSER, "closer"), (STOP, "stop")):
            kinds = tf.where(tf.strings.regex_full_match(words, self._pattern(name)), kind, kinds)
        is_quote = tf.strings.regex_full_match(words, f"[{self._twin.rules['quotes']}]")
        return tf.where(is_quote & is_first(owners), WORD, kinds)

    def _arrange(
        self, kinds: tf.Tensor, is_real: tf.Tensor, documents: tf.Tensor, batch: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """The places of the tokens kept, then sentence lengths and sentence counts."""
        max_words, max_sentences = self._twin.max_words, self._twin.max_sentences
        firm, real = places_of(kinds != CLOSER), places_of(is_real)
        kinds = tf.gather(kinds, firm)
        after_stop = tf.pad(kinds, [[1, 0]])[:-1] == STOP
        opens = tf.gather(firm, places_of((kinds == BREAK) | (after_stop & (kinds == WORD))))
        starts = tf.gather(tf.cumsum(tf.cast(is_real, tf.int32), exclusive=True), opens)
        lengths = tf.concat([starts, [tf.size(real)]], 0)[1:] - starts

        rows = tf.minimum(lengths, 1) if self._twin.paper else -(-lengths // max_words)
        row, sentence = ranges(tf.zeros_like(rows), rows)
        starts = tf.gather(starts, sentence) + row * max_words
        lengths = tf.minimum(tf.gather(lengths, sentence) - row * max_words, max_words)
        documents = tf.gather(documents, tf.gather(opens, sentence))

        first_rows, counts = spans(documents, batch)
        place = tf.range(tf.size(documents)) - tf.gather(first_rows, documents)
        last = self._twin.last_sentences
        keep = places_of(
            (place < max_sentences - last) | (place >= tf.gather(counts, documents) - last)
        )
        lengths = tf.gather(lengths, keep)
        kept, _ = ranges(tf.gather(starts, keep), lengths)
        return tf.gather(real, kept), lengths, tf.minimum(counts, max_sentences)


def grid(ids: tf.Tensor, lengths: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """The twin of `Encoded.grid`."""
    height, width = (tf.maximum(tf.reduce_max(sizes), 1) for sizes in (counts, lengths))
    batch = tf.size(counts)
    rows, _ = ranges(tf.range(batch) * height, counts)
    cells, _ = ranges(rows * width, lengths)
    flat = tf.math.unsorted_segment_sum(ids, cells, batch * height * width)
    return tf.reshape(flat, [batch, height, width])


def places_of(chosen: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(chosen), [-1]), tf.int32)


def is_first(owners: tf.Tensor) -> tf.Tensor:
    return owners != tf.pad(owners, [[1, 0]], constant_values=-1)[:-1]


def spans(owners: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each owner's items start, and how many it has."""
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, count)
    return tf.cumsum(sizes, exclusive=True), sizes


def ranges(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each `range(start, start + length)`, joined, and the range that each value belongs to."""
    ends, total = tf.cumsum(lengths), tf.reduce_sum(lengths)
    owners = tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1))[:-1]
    return tf.gather(starts - ends + lengths, owners) + tf.range(total), owners
