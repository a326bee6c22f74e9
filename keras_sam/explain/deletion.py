"""Attribution by deletion, in TensorFlow ops: the one definition for Python and for serving.

A part's weight is the target's log-odds with it, less the log-odds without it. Id 0 and the scaled
value 0 are what a model gets for absent words, categories and numbers, so deleting is zeroing.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from keras_sam.runtime.keras_probe import probe
from keras_sam.runtime.names import PROBABILITIES
from keras_sam.runtime.predictor import Predictor

Tensors = Mapping[str, tf.Tensor]

MOST_PROBABLE = -1
MOST_TOKENS = 512  # of a longer document, only the weightiest sentences are taken word by word
_CELLS_AT_ONCE = 1 << 18
_COPIES_AT_ONCE = 512
_LOGITS = "logits"
_SMALLEST = 1e-37


class Weights(NamedTuple):
    """Each has the batch first."""

    outputs: Tensors  # the probe's, for the whole documents
    targets: tf.Tensor
    words: tf.Tensor
    weighed: tf.Tensor  # false for the words past `MOST_TOKENS`, whose weight is left at 0
    sentences: tf.Tensor
    columns: Tensors  # "numeric" and "categories", where the model has them


class Deletion:
    def __init__(self, predictor: Predictor) -> None:
        self._model, self._multi_label = predictor.model, predictor.task.multi_label
        run = tf.function(self._outputs, autograph=False)
        self._run = run.get_concrete_function(predictor.preprocessor.output_specs())

    def __call__(self, inputs: Tensors, word_numbers: tf.Tensor, target: tf.Tensor) -> Weights:
        """`word_numbers` is laid out as `token_ids`: each token's word from 0 up, or -1."""
        outputs = dict(self._run(inputs))
        logits = outputs.pop(_LOGITS)
        best = tf.argmax(logits, axis=1, output_type=tf.int32)
        targets = tf.where(tf.equal(target, MOST_PROBABLE), best, target)
        whole = self._log_odds(logits, targets)

        def weigh(numbers: Tensors, wanted: tf.Tensor) -> tf.Tensor:
            def lost(rows: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
                copies = _without(inputs, numbers, rows, parts)
                rest = self._log_odds(self._run(copies)[_LOGITS], tf.gather(targets, rows))
                return tf.gather(whole, rows) - rest

            return _in_batches(lost, wanted, tf.reduce_prod(tf.shape(word_numbers)[1:]))

        sizes = tf.reduce_sum(tf.cast(word_numbers >= 0, tf.int32), axis=2)
        present = {"token_ids": sizes > 0} | {
            name: tf.not_equal(inputs[name], 0)
            for name in ("numeric", "categories")
            if name in inputs
        }
        coarse = _weigh_together(weigh, present)
        sentences = coarse.pop("token_ids")
        weighed = _words_within(_weightiest(sentences, sizes), word_numbers)
        words = weigh({"token_ids": word_numbers}, weighed)
        return Weights(outputs, targets, words, weighed, sentences, coarse)

    def _outputs(self, inputs: Tensors) -> dict[str, tf.Tensor]:
        outputs = probe(self._model, inputs)
        # Keras keeps what went into a softmax or sigmoid, which still moves when that saturates.
        logits = outputs.get(_LOGITS)
        if logits is None:
            p = tf.cast(outputs[PROBABILITIES], tf.float32)
            logits = tf.math.log(tf.maximum(p, _SMALLEST))
            if self._multi_label:
                logits -= tf.math.log(tf.maximum(1 - p, 2.0**-25))
        return {k: tf.cast(v, tf.float32) for k, v in {**outputs, _LOGITS: logits}.items()}

    def _log_odds(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        own = tf.gather(logits, targets, batch_dims=1)
        if self._multi_label:
            return own
        is_target = tf.equal(tf.range(tf.shape(logits)[1]), targets[:, None])
        return own - tf.reduce_logsumexp(tf.where(is_target, logits.dtype.min, logits), axis=1)


def _without(inputs: Tensors, numbers: Tensors, rows: tf.Tensor, parts: tf.Tensor) -> Tensors:
    """A copy of each of `rows`, zeroed where `numbers` holds the number of its part."""
    copies = {name: tf.gather(values, rows) for name, values in inputs.items()}
    for name, numbering in numbers.items():
        part = parts[:, None, None] if name == "token_ids" else parts[:, None]
        gone = tf.equal(tf.gather(numbering, rows), part)
        zeroed = tf.where(gone, tf.zeros([], copies[name].dtype), copies[name])
        copies[name] = tf.ensure_shape(zeroed, copies[name].shape)
    return copies


def _in_batches(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], wanted: tf.Tensor, cells: tf.Tensor
) -> tf.Tensor:
    """`function(rows, parts)` where `wanted` and 0 elsewhere, in bounded memory."""
    places = tf.cast(tf.where(wanted), tf.int32)
    step = tf.clip_by_value(_CELLS_AT_ONCE // cells, 1, _COPIES_AT_ONCE)

    def advance(start: tf.Tensor, done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        some = places[start : start + step]
        done = tf.tensor_scatter_nd_update(done, some, function(some[:, 0], some[:, 1]))
        return start + step, done

    return tf.while_loop(
        lambda start, _: start < tf.shape(places)[0],
        advance,
        (0, tf.zeros_like(wanted, tf.float32)),
        parallel_iterations=1,
    )[1]


def _weigh_together(
    weigh: Callable[[Tensors, tf.Tensor], tf.Tensor], present: Tensors
) -> dict[str, tf.Tensor]:
    """Sentences, numbers and categories in one pass, numbered one after another."""
    counts = tf.stack([tf.shape(each)[1] for each in present.values()])
    wanted = tf.concat(list(present.values()), axis=1)

    def by_input(joined: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = tf.split(joined, counts, axis=1, num=len(present))
        return {
            n: tf.ensure_shape(p, present[n].shape) for n, p in zip(present, parts, strict=True)
        }

    numbers = by_input(tf.cumsum(tf.ones_like(wanted, tf.int32), axis=1, exclusive=True))
    numbers["token_ids"] = numbers["token_ids"][:, :, None]
    return by_input(weigh(numbers, wanted))


def _weightiest(weights: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The sentences, by the size of their weights, until they hold `MOST_TOKENS` tokens."""
    order = tf.argsort(tf.abs(weights), direction="DESCENDING", stable=True)
    before = tf.cumsum(tf.gather(sizes, order, batch_dims=1), axis=1, exclusive=True)
    return tf.gather(before < MOST_TOKENS, tf.argsort(order), batch_dims=1)


def _words_within(sentences: tf.Tensor, word_numbers: tf.Tensor) -> tf.Tensor:
    """`(batch, words)`: whether each word has a token in one of the chosen sentences."""
    cells = tf.cast(tf.where(sentences[:, :, None] & (word_numbers >= 0)), tf.int32)
    places = tf.stack([cells[:, 0], tf.gather_nd(word_numbers, cells)], axis=1)
    shape = [tf.shape(word_numbers)[0], tf.maximum(tf.reduce_max(word_numbers), 0) + 1]
    return tf.scatter_nd(places, tf.ones_like(cells[:, 0]), shape) > 0
