"""A short tuning that draws each row's vector towards a centre for its class."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
from scipy import stats
from sklearn.preprocessing import normalize

from keras_sam.layers import PretrainedEncoder
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.progress import Progress
from keras_sam.tasks import Classification
from keras_sam.training.budget import TUNED_TOKENS, Budget
from keras_sam.training.data import TrainingData

_SHARPNESS = 12.0  # logits for each unit of cosine
_SMOOTHING = 0.1  # which also keeps a wrong label from pulling hard
_NAME_SHARE = 0.3  # of a class's text in its first centre
_CENTRE_RATE, _WARM_UP = 1e-3, 0.1
# With every block learning, or a wider encoder, the same change takes a smaller step.
_RATE, _AT_BLOCKS, _AT_WIDTH = 3e-4, 3, 384
_BATCH, _LARGE_BATCH, _MANY_ROWS = 16, 32, 2000
_BETAS, _EPSILON = (0.9, 0.999), 1e-8


def shares_of(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    """`(rows, centres)`: how each row divides among the centres.

    Rows without any label have a centre of their own. A number lies between a low and a high one.
    """
    truth = data.taught(rows)
    if not isinstance(data.task, Classification):
        high = (stats.rankdata(truth[:, 0]) - 0.5) / len(rows)
        return np.column_stack([1 - high, high]).astype(np.float32)
    if data.task.independent:
        truth = np.column_stack([truth, 1 - truth.max(axis=1)])
    return normalize(truth, "l1").astype(np.float32)


def first_centres(
    shares: np.ndarray, documents: np.ndarray, texts: ClassTexts, class_vectors: np.ndarray
) -> np.ndarray:
    centres = normalize(shares.T, "l1") @ documents
    centres[texts.classes] += _NAME_SHARE * class_vectors
    centres[~centres.any(axis=1)] = documents.mean(axis=0)
    return normalize(centres).astype(np.float32)


def tune(
    data: TrainingData,
    layer: PretrainedEncoder,
    budget: Budget,
    rows: np.ndarray,
    texts: ClassTexts,
    centres: np.ndarray,
) -> np.ndarray | None:
    """Change the layer's trainable blocks in place. The classes' texts join the rows.

    Where the centres are the task's own classes, returns them as a kernel for its logits.
    """
    shares = np.vstack([shares_of(data, rows), texts.truth(len(centres))])
    shares = (1 - _SMOOTHING) * shares + _SMOOTHING / len(centres)
    weights = np.append(data.weights(rows), np.ones(len(texts.classes))).astype(np.float32)
    size = _LARGE_BATCH if len(rows) > _MANY_ROWS else _BATCH
    steps = max(round(budget.passes * len(shares) / size), 1)
    rate = data.settings.encoder_learning_rate or (
        _RATE * min(_AT_BLOCKS / budget.tuned_blocks, 1) * min(_AT_WIDTH / layer.width, 1)
    )
    step = _Step(layer, centres, rate)
    examples = _shuffled(len(shares), data.settings.seed)
    with Progress("Encoder, tuning", steps, "steps") as progress:
        for done in range(steps):
            batch = np.sort(list(itertools.islice(examples, size)))
            own, named = np.split(batch, [np.searchsorted(batch, len(rows))])
            grids = [texts.encoder_ids[named - len(rows)]]
            if len(own):
                grids.insert(0, data.documents.inputs(rows[own])["encoder_ids"])
            pace = min((done + 1) / _WARM_UP, (steps - done) / (1 - _WARM_UP), steps) / steps
            goals = shares[batch] * weights[batch, None]
            step.take(_beginnings(grids), goals, np.float32(pace), np.float32(done + 1))
            progress.advance()
    return None if data.task.independent else _SHARPNESS * normalize(step.centres.numpy()).T


def _shuffled(count: int, seed: int) -> Iterator[int]:
    generator = np.random.default_rng(seed)
    while True:
        yield from generator.permutation(count)


def _beginnings(grids: Sequence[np.ndarray]) -> np.ndarray:
    """Each document's first pieces, as `encoder_ids` of one sentence."""
    documents = [each[each > 0][:TUNED_TOKENS] for grid in grids for each in grid]
    ids = np.zeros((len(documents), 1, TUNED_TOKENS), np.int32)
    for row, pieces in zip(ids, documents, strict=True):
        row[0, : len(pieces)] = pieces
    return ids


class _Step:
    """Adam by TensorFlow's fused kernel: Keras's would take a third of so small a step."""

    def __init__(self, layer: PretrainedEncoder, centres: np.ndarray, rate: float) -> None:
        self._layer, self.centres = layer, tf.Variable(centres)
        self._variables = [self.centres, *(each.value for each in layer.trainable_weights)]
        self._rates = [_CENTRE_RATE] + [rate] * len(layer.trainable_weights)
        self._moments = [[tf.Variable(tf.zeros_like(v)) for _ in _BETAS] for v in self._variables]
        ids, goals = tf.TensorSpec((None, 1, TUNED_TOKENS), "int32"), tf.TensorSpec((None, None))
        signature = [ids, goals, tf.TensorSpec(()), tf.TensorSpec(())]
        self.take = tf.function(self._take, input_signature=signature, autograph=False)

    def _take(self, ids: tf.Tensor, goals: tf.Tensor, pace: tf.Tensor, count: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            documents = tf.math.l2_normalize(self._layer(ids, training=True)[0], 1, 1e-6)
            centres = tf.math.l2_normalize(self.centres, 1, 1e-6)
            logits = _SHARPNESS * tf.matmul(documents, centres, transpose_b=True)
            loss = -tf.reduce_mean(tf.reduce_sum(goals * tf.nn.log_softmax(logits), axis=1))
        gradients = tape.gradient(loss, self._variables)
        for variable, (mean, square), rate, gradient in zip(
            self._variables, self._moments, self._rates, gradients, strict=True
        ):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=_BETAS[0] ** count,
                beta2_power=_BETAS[1] ** count,
                lr=rate * pace,
                beta1=_BETAS[0],
                beta2=_BETAS[1],
                epsilon=_EPSILON,
                grad=gradient,
            )
