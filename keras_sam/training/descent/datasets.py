"""Batches for `model.fit`, as tf.data."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Inputs
from keras_sam.layers import Preprocessor
from keras_sam.memory import keep_reusing_memory
from keras_sam.tables import read_features

_BATCHES_SORTED_TOGETHER = 8
_LEAST_PADDED = 8


def make_dataset(
    preprocessor: Preprocessor,
    table: Any,
    targets: ArrayLike | None = None,
    *,
    batch_size: int = 64,
    shuffle: bool = False,
    sample_weight: ArrayLike | None = None,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Batches of `inputs`, `(inputs, targets)` or `(inputs, targets, sample_weight)`.

    The text is tokenised once, and each batch is padded only to its own longest document.

    Args:
        table: A DataFrame, a dict of columns or a list of strings.
        targets: Class ids, or a 0/1 matrix for multi-label models.
        shuffle: Use a new order in each epoch. Otherwise the rows keep theirs.
    """
    if batch_size < 1:
        raise KerasSamError(f"`batch_size` must be at least 1. Received: {batch_size}.")
    if targets is None and sample_weight is not None:
        raise KerasSamError("`sample_weight` needs `targets`.")
    documents = preprocessor.encode(read_features(table, preprocessor.schema))
    extras = [np.asarray(each) for each in (targets, sample_weight) if each is not None]
    for extra in extras:
        if extra.dtype.kind not in "biuf" or extra.shape[:1] != (len(documents),):
            raise KerasSamError(
                f"Targets and weights must be numbers, one entry for each of the {len(documents)} "
                f"rows. Received {extra.dtype} of shape {extra.shape}. Turn labels into class ids "
                "first, as with np.unique(labels, return_inverse=True)."
            )
    extras = [each.astype(np.float32) if each.ndim > 1 else each for each in extras]
    rows, random = np.arange(len(documents)), np.random.default_rng(seed)

    def batches() -> Iterator[Any]:
        if shuffle:
            groups = shuffled_batches(rows, documents.sentence_counts, batch_size, random)
        else:
            groups = _cut(rows, batch_size)
        for group in groups:
            inputs = documents.inputs(group)
            if keras.config.backend() == "jax":
                inputs = _in_few_shapes(inputs)
            yield (inputs, *(extra[group] for extra in extras)) if extras else inputs

    specs = [tf.TensorSpec((None, *extra.shape[1:]), extra.dtype) for extra in extras]
    signature = (preprocessor.output_specs(), *specs) if extras else preprocessor.output_specs()
    count = tf.data.experimental.assert_cardinality(-(-len(rows) // batch_size))
    return from_batches(batches, signature).apply(count)


def from_batches(batches: Callable[[], Iterator[Any]], signature: Any) -> tf.data.Dataset:
    def generate() -> Iterator[Any]:
        # No sooner: on Python 3.11, TensorFlow resets the allocator as it starts a generator.
        keep_reusing_memory()
        yield from batches()

    # There is nothing to tune, and closing an iterator waits seconds for the tuner to wake.
    options = tf.data.Options()
    options.autotune.enabled = False
    dataset = tf.data.Dataset.from_generator(generate, output_signature=signature)
    return dataset.prefetch(4).with_options(options)


def shuffled_batches(
    rows: np.ndarray, lengths: np.ndarray, batch_size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Every row once, in random batches of roughly similar length, which need fewer steps."""
    pools = _cut(random.permutation(rows), batch_size * _BATCHES_SORTED_TOGETHER)
    by_length = (pool[np.argsort(lengths[pool], kind="stable")] for pool in pools)
    batches = list(itertools.chain.from_iterable(_cut(pool, batch_size) for pool in by_length))
    return [batches[index] for index in random.permutation(len(batches))]


def _in_few_shapes(inputs: Inputs) -> Inputs:
    """Sentences and words padded to powers of two, since JAX compiles anew for each shape."""
    padded = dict(inputs)
    for name in inputs.keys() & {"token_ids", "encoder_ids", "sentence_columns"}:
        _, *sizes = inputs[name].shape
        room = [max(1 << (size - 1).bit_length(), _LEAST_PADDED) - size for size in sizes]
        padded[name] = np.pad(inputs[name], [(0, each) for each in (0, *room)])
    return padded


def _cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
