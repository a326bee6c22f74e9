"""A short tuning of the top blocks, which draws each row's vector towards its class's centre."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from scipy import stats
from sklearn.preprocessing import normalize

from keras_sam.layers import PretrainedEncoder
from keras_sam.layers.kept_states import EncoderTop
from keras_sam.layers.masking import Tensor
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.layout import Linear
from keras_sam.members.encoder.reading import Features
from keras_sam.members.encoder.space import radius
from keras_sam.optimizers import LazyAdam
from keras_sam.settings import Settings
from keras_sam.tasks import Classification
from keras_sam.training.budget import FEW_ROWS, Reading
from keras_sam.training.data import TrainingData
from keras_sam.training.descent.fitting import Course, descend
from keras_sam.training.descent.optimizers import WarmedUp
from keras_sam.training.member import History

_SHARPNESS = 12.0  # logits for each unit of cosine
# Few rows need the logits to suit the encoder: E5's vectors lie half as far apart as MiniLM's.
_LOGITS_A_RADIUS, _SHARPNESS_OF_FEW = 7.5, (8.0, 17.0)
_SMOOTHING = 0.1  # which also keeps a wrong label from pulling hard
_NAME_SHARE = 0.3  # of a class's text in its first centre
_CENTRE_RATE, _WARM_UP = 1e-3, 0.1
# A wider encoder, and the long tuning of more blocks at the best effort, take smaller steps.
_RATE, _AT_BLOCKS, _AT_WIDTH = 3e-4, 3, 384
_BATCH, _LARGE_BATCH, _MANY_ROWS = 16, 32, 2000


class Tuned(NamedTuple):
    features: Features
    by_centres: Linear | None  # logits, where the centres are the task's own classes
    history: History
    passes: float


def tune(
    data: TrainingData, frozen: Features, texts: ClassTexts, rows: np.ndarray, seen: np.ndarray
) -> Tuned:
    """On `rows` and the classes' texts. The first centres come from the rows `seen`."""
    reader, layout, settings = frozen.reader, frozen.layout, _settings(data, frozen, len(rows))
    passes = data.settings.epochs or reader.reading.passes
    shuffled = np.random.default_rng(settings.seed).permutation(rows)
    rows = np.sort(shuffled[: math.ceil(passes * len(rows))])
    centres, sharpness = _first_centres(data, frozen, texts, seen), _sharpness(data, frozen, seen)

    # Rows say nothing against a class that has none, so it takes no part.
    known = ~np.pad(data.only_described, (0, len(centres) - data.task.width))
    texts = texts.only(known[texts.classes])
    shares = np.vstack([_shares(data, rows), texts.truth(len(centres))])[:, known]
    shares = (1 - _SMOOTHING) * shares + _SMOOTHING / known.sum()
    weights = np.append(data.weights(rows), np.ones(len(texts.rows))).astype(np.float32)
    places = reader.places(np.append(rows, texts.rows))

    def model_over(layer: PretrainedEncoder) -> keras.Model:
        inputs = reader.kept.make_inputs()
        # Adam's steps have one size, so short centres turn as fast as at a higher rate.
        start = centres[known] * settings.learning_rate / _CENTRE_RATE
        documents = EncoderTop(layer)(**inputs)
        return keras.Model(inputs, _Centres(start, sharpness, name="centres")(documents))

    def batch(some: np.ndarray, epoch: int) -> tuple[Any, np.ndarray, np.ndarray]:
        seed = (settings.seed, epoch)
        inputs = reader.kept.inputs(places[some], reader.reading.tuned_tokens, seed)
        return inputs, shares[some], weights[some]

    layer = reader.layer.copy()
    model = model_over(layer)
    course = Course(
        name="the encoder",
        twin=lambda: model_over(layer.copy(dtype=keras.config.dtype_policy().name)),
        settings=settings,
        rows=np.arange(len(places)),
        lengths=np.zeros(len(places), int),  # Rows are packed, so batches may mix their lengths.
        batch=batch,
        input_specs=reader.kept.specs(),
        width=shares.shape[1],
        loss=keras.losses.CategoricalCrossentropy(from_logits=True),
        optimizer=lambda _, steps: _optimizer(settings, steps),
    )
    history = descend(model, course, data).history

    features, by_centres = Features(reader, layer), None
    if known.all() and not data.task.independent:
        length = np.linalg.vector_norm(layout.summed(features[seen]), axis=1).mean() + 1e-6
        kernel = sharpness / length * normalize(model.get_layer("centres").get_weights()[0]).T
        by_centres = Linear(layout.over_documents(kernel), np.zeros(len(centres), np.float32))
    return Tuned(features, by_centres, history, passes)


class _Centres(keras.layers.Layer):
    """From each column's vector, logits by the cosine of their sum to each centre."""

    def __init__(self, start: np.ndarray, sharpness: float, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.centres = self.add_weight(shape=start.shape, initializer="zeros", name="centres")
        self.centres.assign(start)
        self.sharpness = sharpness

    def call(self, documents: Tensor) -> Tensor:
        joined = _unit(ops.sum(_unit(documents), axis=1))
        return self.sharpness * ops.matmul(joined, ops.transpose(_unit(self.centres)))


def _unit(vectors: Tensor) -> Tensor:
    """With a finite gradient for an empty cell."""
    return vectors * ops.rsqrt(ops.maximum(ops.sum(vectors * vectors, -1, keepdims=True), 1e-12))


def _settings(data: TrainingData, frozen: Features, rows: int) -> Settings:
    """The tuning's own, where the user has left the usual ones."""
    reading: Reading = frozen.reader.reading
    rate = _RATE * min(_AT_WIDTH / frozen.layer.width, 1)
    if data.settings.effort == "best":
        rate *= min(_AT_BLOCKS / reading.tuned_blocks, 1)
    own: dict[str, Any] = {
        "epochs": math.ceil(reading.passes),
        "batch_size": _LARGE_BATCH if rows > _MANY_ROWS else _BATCH,
        "learning_rate": rate,
    }
    own = {name: value for name, value in own.items() if not data.options.changed(name)}
    if data.settings.encoder_learning_rate:
        own["learning_rate"] = data.settings.encoder_learning_rate
    return replace(data.settings, average_weights=False, **own)


def _optimizer(settings: Settings, steps: int) -> keras.Optimizer:
    total, peak = steps * (settings.epochs or 1), settings.learning_rate / (1 - _WARM_UP)
    decay = keras.optimizers.schedules.PolynomialDecay(peak, total, end_learning_rate=0.0)
    rate = WarmedUp(decay, _WARM_UP * total)
    return LazyAdam(rate, epsilon=1e-8, global_clipnorm=settings.clip_norm or None)


def _sharpness(data: TrainingData, frozen: Features, rows: np.ndarray) -> float:
    if len(data.answered) > FEW_ROWS:
        return _SHARPNESS
    documents = normalize(frozen.layout.summed(frozen[rows]))
    spread = radius(documents - documents.mean(axis=0))
    return float(np.clip(_LOGITS_A_RADIUS / spread, *_SHARPNESS_OF_FEW))


def _shares(data: TrainingData, rows: np.ndarray) -> np.ndarray:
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


def _first_centres(
    data: TrainingData, frozen: Features, texts: ClassTexts, rows: np.ndarray
) -> np.ndarray:
    documents, named = (frozen.layout.summed(frozen[each]) for each in (rows, texts.rows))
    centres = normalize(_shares(data, rows).T, "l1") @ documents
    centres[~centres.any(axis=1)] = documents.mean(axis=0)
    centres[texts.classes] += _NAME_SHARE * named
    return normalize(centres).astype(np.float32)
