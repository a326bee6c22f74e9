"""The layer that turns raw strings into sentences of token ids."""

from collections.abc import Container, Iterable, Sequence
from numbers import Integral
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError, warn
from keras_sam.features.lemmas import english_lemmas, lemma_table
from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import Rules, Tokenizer
from keras_sam.features.vocabulary import WordCounts, counts_by_id, each_text, with_reserved_ids
from keras_sam.keras_internals import accept_raw_inputs
from keras_sam.layers.graph.tokenizer import GraphTokenizer, grid
from keras_sam.layers.graph.wordpiece import learn_pieces

_LEAST_BYTE_CAP = 1 << 17
_BYTES_PER_TOKEN = 16
_MUCH_UNKNOWN = 0.4


@keras.saving.register_keras_serializable(package="keras_sam")
class DocumentVectorizer(keras.layers.Layer):
    """Splits strings into sentences and words, and looks up each word's id.

    Strings `(batch,)` or `(batch, 1)` give int32 ids `(batch, sentences, words)`, padded on the
    right with 0 to the batch's longest. Id 1 is any unknown word. Call `adapt` or
    `set_vocabulary` first. The attribute `tokenizer` does the same work in Python, without a graph.

    Args:
        max_tokens: The largest vocabulary that `adapt` makes, counting ids 0 and 1.
        max_sentences: A longer document keeps its start and its end.
        max_words: A longer sentence wraps.
        min_count: `adapt` leaves out words of fewer texts, unless the corpus is tiny. Of the words
            that only one text has, it never keeps more than those in a dictionary.
        tokenizer: `"words"`, or `"wordpiece"` for subwords.
        paper: Clean as the TextSAM paper does: give an English word its lemma's id, drop
            punctuation and one-character words, cut long sentences, and keep the first sentences.
        max_bytes: Of a longer text only the start and the end are read. By default 16 bytes for
            each token that the other caps allow, and at least 128 KiB.
        rules: The splitting rules, which are saved with the layer.
        vocabulary: As for `set_vocabulary`.
    """

    def __init__(
        self,
        max_tokens: int = 100_000,
        max_sentences: int = 256,
        max_words: int = 32,
        *,
        min_count: int = 2,
        tokenizer: str = "words",
        paper: bool = False,
        max_bytes: int | None = None,
        rules: Rules | None = None,
        vocabulary: Iterable[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if tokenizer not in ("words", "wordpiece"):
            raise KerasSamError(f'tokenizer must be "words" or "wordpiece", not {tokenizer!r}.')
        self.max_tokens = _at_least(3, "max_tokens", max_tokens)
        self.max_sentences = _at_least(1, "max_sentences", max_sentences)
        self.max_words = _at_least(1, "max_words", max_words)
        self.min_count = _at_least(1, "min_count", min_count)
        if max_bytes is None:
            max_bytes = max(_LEAST_BYTE_CAP, _BYTES_PER_TOKEN * max_sentences * max_words)
        self.tokenizer = Tokenizer(
            rules or default_rules(),
            max_sentences=self.max_sentences,
            max_words=self.max_words,
            max_bytes=_at_least(2, "max_bytes", max_bytes),
            wordpiece=tokenizer == "wordpiece",
            paper=paper,
        )
        self.token_counts: np.ndarray | None = None
        self.graph: GraphTokenizer | None = None
        self.supports_jit = False
        accept_raw_inputs(self)
        self.built = True
        if vocabulary is not None:
            self.set_vocabulary(vocabulary)

    def adapt(self, texts: Iterable[Any], known: Container[str] | None = None) -> None:
        """Learns the vocabulary in one pass. Words in `known` need not reach `min_count`."""
        self.adapt_rows(((text,) for text in each_text(texts)), known)

    def adapt_rows(
        self, rows: Iterable[Sequence[str | bytes]], known: Container[str] | None = None
    ) -> None:
        """As `adapt`, for rows of several texts. A name in a title and its body is in one row."""
        wordpiece, limit = self.tokenizer.wordpiece, self.max_tokens - 2
        lemmas = english_lemmas() if self.tokenizer.paper and not wordpiece else {}
        capacity = max(1_000_000, 4 * self.max_tokens)
        counts = WordCounts(rows, self.tokenizer, self.min_count, lemmas, capacity)
        words = learn_pieces(counts, limit) if wordpiece else counts.chosen(limit, known or ())
        if lemmas:
            table = lemma_table(lemmas, set(words))
            self.tokenizer.rules = self.tokenizer.rules | {"lemmas": table}
        self.set_vocabulary(words)
        self.token_counts = counts_by_id(counts.occurrences, self.tokenizer)
        unknown = self.token_counts[1] / max(self.token_counts.sum(), 1)
        if counts.is_tiny and len(words) < limit and unknown > _MUCH_UNKNOWN:
            warn(
                f"{unknown:.0%} of the words are in no dictionary and in only one distinct row. "
                "They might be personal, so the model keeps none. Add rows that share them."
            )

    def set_vocabulary(self, words: Iterable[str]) -> None:
        """Gives `words` the ids from 2 up, or from 0 if they come from `get_vocabulary`."""
        config = self.tokenizer.to_config() | {"vocabulary": with_reserved_ids(words)}
        self.tokenizer = Tokenizer.from_config(config)
        self.token_counts = None
        self.graph = GraphTokenizer(self.tokenizer)

    def get_vocabulary(self) -> list[str]:
        return list(self.tokenizer.vocabulary)

    def vocabulary_size(self) -> int:
        return len(self.tokenizer.vocabulary)

    def call(self, texts: Any) -> tf.Tensor:
        ids, _, lengths, counts = self._encode(texts)
        return grid(ids, lengths, counts)

    def ragged(self, texts: Any) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """The ids and the normalised tokens, each `(batch, sentences, tokens)` without padding."""
        ids, words, lengths, counts = self._encode(texts)
        nesting = [tf.cast(sizes, tf.int64) for sizes in (counts, lengths)]
        ragged_ids = tf.RaggedTensor.from_nested_row_lengths(ids, nesting, validate=False)
        return ragged_ids, ragged_ids.with_flat_values(words)

    def _encode(self, texts: Any) -> tuple[tf.Tensor, ...]:
        if self.graph is None:
            raise KerasSamError(
                "This DocumentVectorizer has no vocabulary. Call adapt(texts) or "
                "set_vocabulary(words) first."
            )
        if not tf.is_tensor(texts):
            texts = tf.constant(np.asarray(texts, object), tf.string)
        if texts.shape.rank is not None:
            _check_shape(tuple(texts.shape))
        return self.graph.encode(tf.reshape(texts, [-1]))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        _check_shape(tuple(input_shape))
        return (input_shape[0], None, None)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(texts.shape), "int32")

    def get_config(self) -> dict[str, Any]:
        config = self.tokenizer.to_config()
        config["tokenizer"] = "wordpiece" if config.pop("wordpiece") else "words"
        config["vocabulary"] = None if self.graph is None else self.get_vocabulary()
        limits = {"max_tokens": self.max_tokens, "min_count": self.min_count}
        return super().get_config() | config | limits


def _at_least(least: int, name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise KerasSamError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _check_shape(shape: tuple[int | None, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,), (None,)):
        raise KerasSamError(
            f"Expected strings of shape (batch,) or (batch, 1), but received shape {shape}."
        )
