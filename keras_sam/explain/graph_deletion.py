"""The twin of `deletion` in TensorFlow ops, for each row's predicted class."""

from collections.abc import Callable, Mapping

import keras
import tensorflow as tf

from keras_sam.explain.deletion import (
    CELLS_AT_ONCE,
    COLUMN_INPUTS,
    COPIES_AT_ONCE,
    most_tokens,
    predicted_classes,
)
from keras_sam.runtime.keras_network import graph
from keras_sam.runtime.names import LOGITS, PROBABILITIES
from keras_sam.runtime.predictor import Predictor

Tensors = Mapping[str, tf.Tensor]
_SMALLEST = 1e-37


class GraphDeletion:
    def __init__(self, predictor: Predictor) -> None:
        self._model, self._task = predictor.model, predictor.task
        run = tf.function(self._trace, autograph=False)
        self._run = run.get_concrete_function(predictor.preprocessor.output_specs())

    def __call__(self, inputs: Tensors, word_numbers: Tensors) -> tuple[tf.Tensor, Tensors]:
        """The weights of the words, and those of each of `COLUMN_INPUTS`."""
        outputs, logits = self._run(inputs)
        targets = tf.cast(predicted_classes(self._task, outputs, keras.ops), tf.int32)
        whole = self._log_odds(logits, targets)
        cells = tf.reduce_max([tf.reduce_prod(tf.shape(n)[1:]) for n in word_numbers.values()])

        def weigh(firsts: Tensors, lasts: Tensors, wanted: tf.Tensor) -> tf.Tensor:
            def lost(rows: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
                _, rest = self._run(_without(inputs, firsts, lasts, rows, parts))
                return tf.gather(whole, rows) - self._log_odds(rest, tf.gather(targets, rows))

            return _in_batches(lost, wanted, cells)

        tokens = word_numbers["token_ids"]
        sizes = tf.reduce_sum(tf.cast(tokens >= 0, tf.int32), axis=2)
        present = {"sentences": sizes > 0}
        present |= {name: tf.not_equal(inputs[name], 0) for name in COLUMN_INPUTS if name in inputs}
        columns = _weigh_together(weigh, present, list(word_numbers))
        sentences = _weightiest(columns.pop("sentences"), sizes, most_tokens(inputs))
        weighed = _words_within(sentences, tokens)
        return weigh(word_numbers, _last_words(word_numbers), weighed), columns

    def _trace(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """The model's outputs, and their logits."""
        outputs = graph(self._model, inputs, [PROBABILITIES, LOGITS])
        p, activation = outputs[PROBABILITIES], self._task.activation
        if LOGITS in outputs or activation == "linear":
            return p, outputs.get(LOGITS, p)
        against = tf.math.log(tf.maximum(1 - p, 2.0**-25)) if activation == "sigmoid" else 0
        return p, tf.math.log(tf.maximum(p, _SMALLEST)) - against

    def _log_odds(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        own = tf.gather(logits, targets, batch_dims=1)
        if self._task.independent:
            return own
        is_target = tf.equal(tf.range(tf.shape(logits)[1]), targets[:, None])
        return own - tf.reduce_logsumexp(tf.where(is_target, logits.dtype.min, logits), axis=1)


def _last_words(word_numbers: Tensors) -> Tensors:
    if (firsts := word_numbers.get("encoder_ids")) is None:
        return word_numbers
    following = tf.pad(firsts[:, :, 1:], [(0, 0), (0, 0), (0, 1)], constant_values=-1)
    ends = tf.reduce_max(word_numbers["token_ids"], axis=2, keepdims=True)
    lasts = tf.where(following < 0, ends, following - 1)
    return {**word_numbers, "encoder_ids": tf.maximum(firsts, lasts)}


def _without(
    inputs: Tensors, firsts: Tensors, lasts: Tensors, rows: tf.Tensor, parts: tf.Tensor
) -> Tensors:
    """A copy of each of `rows`, zeroed where its part is among those from `firsts` to `lasts`."""
    copies = {name: tf.gather(values, rows) for name, values in inputs.items()}
    for name in firsts:
        part = parts[:, None, None] if copies[name].shape.rank == 3 else parts[:, None]
        gone = (tf.gather(firsts[name], rows) <= part) & (part <= tf.gather(lasts[name], rows))
        zeroed = tf.where(gone, tf.zeros([], copies[name].dtype), copies[name])
        copies[name] = tf.ensure_shape(zeroed, copies[name].shape)
    return copies


def _in_batches(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], wanted: tf.Tensor, cells: tf.Tensor
) -> tf.Tensor:
    """`function(rows, parts)` where `wanted` and 0 elsewhere, in bounded memory."""
    places = tf.cast(tf.where(wanted), tf.int32)
    step = tf.clip_by_value(CELLS_AT_ONCE // cells, 1, COPIES_AT_ONCE)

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
    weigh: Callable[..., tf.Tensor], present: Tensors, id_inputs: list[str]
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
    numbers |= dict.fromkeys(id_inputs, numbers.pop("sentences")[:, :, None])
    return by_input(weigh(numbers, numbers, wanted))


def _weightiest(weights: tf.Tensor, sizes: tf.Tensor, most: int) -> tf.Tensor:
    """The sentences, by the size of their weights, until they hold `most` tokens."""
    order = tf.argsort(tf.abs(weights), direction="DESCENDING", stable=True)
    before = tf.cumsum(tf.gather(sizes, order, batch_dims=1), axis=1, exclusive=True)
    return tf.gather(before < most, tf.argsort(order), batch_dims=1)


def _words_within(sentences: tf.Tensor, word_numbers: tf.Tensor) -> tf.Tensor:
    """`(batch, words)`: whether each word has a token in one of the chosen sentences."""
    cells = tf.cast(tf.where(sentences[:, :, None] & (word_numbers >= 0)), tf.int32)
    places = tf.stack([cells[:, 0], tf.gather_nd(word_numbers, cells)], axis=1)
    shape = [tf.shape(word_numbers)[0], tf.maximum(tf.reduce_max(word_numbers), 0) + 1]
    return tf.scatter_nd(places, tf.ones_like(cells[:, 0]), shape) > 0
