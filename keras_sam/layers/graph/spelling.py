"""The graph's twin of `Spelling.normalise`, and the string helpers that both graph files use."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from keras_sam.features.tokenizer import LINE_BREAK, LONGEST_FOLD, Spelling

_CODE_BITS = 21
_ENTITY_DIGITS = 7


class GraphSpelling(tf.Module):
    def __init__(self, spelling: Spelling) -> None:
        super().__init__()
        self._entity = spelling.entity.pattern
        self._entities = lookup_table(spelling.entities, tf.string)
        self._folds = lookup_table({code: _pack(to) for code, to in spelling.folds.items()})
        pairs = {_pack(pair): ord(joined) for pair, joined in spelling.compositions.items()}
        self._compositions = lookup_table(pairs or {-1: -1})  # A table may not be empty.
        ascii_text = LINE_BREAK + "".join(map(chr, range(33, 127))).replace("&", "")
        plain = "".join(c for c in ascii_text if spelling.folds[ord(c)] == c.lower())
        self._plain = f"[{re.escape(plain)}]*"

    def normalise(self, chunks: tf.Tensor) -> tf.Tensor:
        # `lower` is safe on printable ASCII alone; all else goes through the frozen tables.
        unusual = ~tf.strings.regex_full_match(chunks, self._plain)
        return replace_where(unusual, self._respell, chunks, tf.strings.lower(chunks))

    def _respell(self, chunks: tf.Tensor) -> tf.Tensor:
        chunks = valid_utf8(chunks)
        escaped = tf.strings.regex_full_match(chunks, r"\C*&\C*;\C*")
        chunks = replace_where(escaped, self._unescape, chunks)
        splits, codes = tf.raw_ops.UnicodeDecode(input=chunks, input_encoding="UTF-8")
        codes = tf.cast(codes, tf.int64)

        folded = self._folds.lookup(codes)
        folded = tf.expand_dims(tf.where(folded < 0, codes, folded), 1)
        shifts = tf.constant([_CODE_BITS * place for place in range(LONGEST_FOLD)], tf.int64)
        codes = tf.reshape(tf.bitwise.right_shift(folded, shifts) % (1 << _CODE_BITS), [-1])
        codes, splits = _drop_zeros(codes, splits * LONGEST_FOLD)

        _, codes, splits = tf.while_loop(
            lambda changed, *_: changed,
            lambda _, *state: self._compose(*state),
            (True, codes, splits),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None])),
        )
        return _encode(codes, splits)

    def _compose(self, codes: tf.Tensor, splits: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Joins each character to the mark after it. No mark is a base, so pairs never overlap."""
        following = tf.tensor_scatter_nd_update(
            tf.pad(codes, [[0, 1]]), tf.expand_dims(splits, 1), tf.zeros_like(splits)
        )[1:]
        joined = self._compositions.lookup(codes + following * (1 << _CODE_BITS))
        absorbed = tf.pad(joined, [[1, 0]])[:-1] > 0
        codes = tf.where(absorbed, tf.zeros_like(codes), tf.where(joined > 0, joined, codes))
        return tf.reduce_any(absorbed), *_drop_zeros(codes, splits)

    def _unescape(self, chunks: tf.Tensor) -> tf.Tensor:
        units, owners = split(tf.strings.regex_replace(chunks, self._entity, r" \0 "))
        is_entity = tf.strings.regex_full_match(units, self._entity)
        units = replace_where(is_entity, self._entity_characters, units)
        return tf.strings.unsorted_segment_join(units, owners, tf.size(chunks))

    def _entity_characters(self, entities: tf.Tensor) -> tf.Tensor:
        names = tf.strings.regex_replace(entities, self._entity, r"\1")
        number = tf.strings.lower(tf.strings.regex_replace(names, "^#[xX]?", "0" * _ENTITY_DIGITS))
        number = tf.strings.substr("0" * _ENTITY_DIGITS + number, -_ENTITY_DIGITS, _ENTITY_DIGITS)
        digits = tf.cast(tf.io.decode_raw(number, tf.uint8), tf.int64)
        digits -= tf.where(digits >= ord("a"), tf.constant(ord("a") - 10, tf.int64), ord("0"))
        places = [[base**power for power in reversed(range(_ENTITY_DIGITS))] for base in (10, 16)]
        is_hex = tf.cast(tf.strings.regex_full_match(names, "#[xX].*"), tf.int32)
        values = tf.reduce_sum(digits * tf.gather(tf.constant(places, tf.int64), is_hex), axis=1)
        named = self._entities.lookup(names)
        codes = tf.where(named < 0, values, named)
        return _encode(codes, tf.range(tf.size(codes, tf.int64) + 1))


def lookup_table(entries: Mapping[Any, int], key_type: tf.DType = tf.int64) -> Any:
    """A table that answers -1 for any other key. It outlives the graph that asked for it."""
    with tf.init_scope():
        keys = tf.constant(list(entries), key_type)
        values = tf.constant(list(entries.values()), tf.int64)
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1)


def split(strings: tf.Tensor, separators: str = " ") -> tuple[tf.Tensor, tf.Tensor]:
    """The non-empty parts of all the strings, and the index of the string that each came from."""
    indices, parts, _ = tf.raw_ops.StringSplit(input=strings, delimiter=separators)
    return parts, tf.cast(indices[:, 0], tf.int32)


def replace_where(
    chosen: tf.Tensor,
    change: Callable[[tf.Tensor], tf.Tensor],
    strings: tf.Tensor,
    otherwise: tf.Tensor | None = None,
) -> tf.Tensor:
    """Runs `change` on the chosen strings only, and not at all if there are none."""
    rest = strings if otherwise is None else otherwise

    def changed() -> tf.Tensor:
        places = tf.where(chosen)
        return tf.tensor_scatter_nd_update(rest, places, change(tf.gather_nd(strings, places)))

    return tf.cond(tf.reduce_any(chosen), changed, lambda: rest)


def valid_utf8(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8")


def _pack(characters: str) -> int:
    return sum(ord(character) << _CODE_BITS * place for place, character in enumerate(characters))


def _drop_zeros(codes: tf.Tensor, splits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    kept = tf.where(codes > 0)[:, 0]
    return tf.gather(codes, kept), tf.searchsorted(kept, splits, out_type=tf.int64)


def _encode(codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.cast(codes, tf.int32), input_splits=splits, output_encoding="UTF-8"
    )
