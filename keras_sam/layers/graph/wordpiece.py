"""Learning and applying subwords with tensorflow-text, which is imported only when they are."""

from collections import Counter
from typing import Any

import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.features.tokenizer import CONTINUATION, LONGEST_WORD, UNKNOWN
from keras_sam.features.vocabulary import WordCounts

_MOST_PIECES = 16_000
_MOST_WORDS = 100_000
_LEAST_COUNT = 5


def tensorflow_text() -> Any:
    try:
        import tensorflow_text
    except ImportError as error:
        raise KerasSamError(
            'tokenizer="wordpiece" needs tensorflow-text, which has no Windows build. '
            'Run "pip install tensorflow-text", or use tokenizer="words".'
        ) from error
    return tensorflow_text


def learn_pieces(counts: WordCounts, limit: int) -> list[str]:
    """The pieces that occur often enough, so a small corpus gets a small vocabulary."""
    tensorflow_text()
    from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

    limit = min(limit, _MOST_PIECES)
    words = _words_to_learn_from(counts)
    if not words:
        return []
    least = 2 if counts.is_tiny else _LEAST_COUNT
    least = max(least, words[limit][1] * 3 // 2) if len(words) > limit else least
    # Equal bounds skip the learner's search for an exact size, which takes many times as long.
    while True:
        pieces = learner.learn(
            words,
            limit,
            reserved_tokens=[],
            lower_thresh=least,
            upper_thresh=least,
            num_iterations=3,
            max_unique_chars=max(limit // 3, 1),
            joiner=CONTINUATION,
        )
        if len(pieces) <= limit or least > words[0][1]:
            return pieces[:limit]
        least *= 2


def _words_to_learn_from(counts: WordCounts) -> list[tuple[str, int]]:
    """A word that may be one person's is taken apart, so that its letters can still be spelt."""
    found = Counter({word: counts.occurrences[word] for word in counts.chosen(_MOST_WORDS)})
    for word in sorted(counts.occurrences.keys() - found.keys() - {UNKNOWN}):
        found.update(word)
    return found.most_common()


def apply_pieces(words: tf.Tensor, table: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Every word's pieces, and the word that each came from. An unknown word stands for itself."""
    splitter = tensorflow_text().WordpieceTokenizer(
        table, CONTINUATION, LONGEST_WORD, token_out_type=tf.string, unknown_token=UNKNOWN
    )
    pieces = splitter.tokenize(words)
    owners = tf.cast(pieces.value_rowids(), tf.int32)
    return tf.where(pieces.values == UNKNOWN, tf.gather(words, owners), pieces.values), owners
