"""The twin of `features.dates`, in core ops."""

from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from keras_sam.features.dates import DAY, ISO_8601, derived

_MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_DAYS_BEFORE_1970 = 719_162  # from the year 1
# Each field follows a 0, so that an absent one is still a number. The day is written twice, the
# second time after a 1, which tells an absent day from day 00.
_FIELDS = r"0\1,0\2,0\3,0\4,0\5,0\6,\71,0\8,0\9,1\3"


def date_features(
    columns: Iterable[tf.Tensor], placeholders: Sequence[Sequence[int]] = ()
) -> tf.Tensor:
    """From strings `(batch,)` to float32 `(batch, features)`.

    `placeholders` has, for each column, the days since 1970 that count as missing.
    """
    seconds = list(map(seconds_of, columns))
    for index, days in enumerate(placeholders):
        for day in days:
            is_placeholder = tf.floor(seconds[index] / DAY) == day
            seconds[index] = tf.where(is_placeholder, np.float64(np.nan), seconds[index])
    features = derived(seconds, tf)
    return tf.cast(tf.stack(features, axis=1), tf.float32)


def seconds_of(cells: tf.Tensor) -> tf.Tensor:
    """As float64, with NaN for a cell that is no date."""
    matches = tf.strings.regex_full_match(cells, ISO_8601)
    fields = tf.strings.regex_replace(tf.where(matches, cells, "1970-01"), f"^{ISO_8601}$", _FIELDS)
    texts = tf.raw_ops.StringSplitV2(input=fields, sep=",").values
    numbers = tf.reshape(tf.strings.to_number(texts, tf.int64), [-1, _FIELDS.count(",") + 1])
    year, month, day, hour, minute, second, sign, hours, minutes, marked = tf.unstack(
        numbers, None, 1
    )
    day = tf.maximum(day, _ones(marked == 1))

    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    lengths = np.array(_MONTH_LENGTHS, np.int64)
    longest = tf.gather(lengths, month - 1) + _ones(leap & (month == 2))
    in_year = tf.gather(lengths.cumsum() - lengths, month - 1) + _ones(leap & (month > 2)) + day - 1
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 + in_year - _DAYS_BEFORE_1970
    seconds = days * DAY + (hour - sign * hours) * 3600 + (minute - sign * minutes) * 60 + second
    real = matches & (year > 0) & (day > 0) & (day <= longest)
    return tf.where(real, tf.cast(seconds, tf.float64), tf.constant(np.nan, tf.float64))


def _ones(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(flags, tf.int64)
