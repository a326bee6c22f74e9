"""Fitting a model's members, weighing them on held-out rows, and joining them into one model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from typing import Any

import keras
import numpy as np

from keras_sam.layers.parts.blend import Blend, Resize, TargetUnits
from keras_sam.runtime.names import EMBEDDING_LAYER, PROBABILITIES
from keras_sam.settings import Settings
from keras_sam.tasks import Classification, Regression, Task
from keras_sam.training.member import Branch, FittedMember, Member, Scores
from keras_sam.training.run import History, TrainingRun
from keras_sam.training.spec import Inputs, as_embedding

_PULL_TO_START = 10.0
_LEAST_SHARE = 0.02  # of the members' weights, for one to be worth its time in every prediction


@dataclass
class TrainedModel:
    model: keras.Model
    task: Task  # with its rule of decision
    scores: Scores  # the model's own logits for held-out rows
    settings: Settings
    history: History = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    members: list[dict[str, Any]] = field(default_factory=list)  # JSON: what became of each
    baseline: Scores | None = None
    embeddings: Callable[[np.ndarray], np.ndarray] | None = None  # as in `FittedMember`
    embeds_logits: bool = False  # for want of a branch with an embedding of its own
    stand_in: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # as a member's


def stack(run: TrainingRun, members: Sequence[Member], name: str) -> TrainedModel:
    """Fit the members in turn, and keep those that earn a weight."""
    fitted: list[FittedMember] = []
    skipped, started = [], time.perf_counter()
    for member in members:
        if len(members) > 1 and (reason := member.reason_to_skip(run, fitted)):
            skipped.append({"name": member.name, "skipped": reason})
        else:
            fitted.append(member.fit(run, fitted))

    kept, (scale, bias, scores) = fitted, weigh(run, fitted)
    while len(kept) > 1 and (weights := scale.mean(axis=1)).min() <= _LEAST_SHARE * weights.sum():
        lightest = min(zip(weights, kept, strict=True), key=lambda pair: pair[0])[1]
        kept = [each for each in kept if each is not lightest]
        scale, bias, scores = weigh(run, kept)

    width = max(member.embedding_width(run.spec) for member in members)
    inputs = run.inputs
    if run.spec.plan.budget and not any(each.member.reads_pieces for each in kept):
        run.spec.preprocessor.set_encoder(None)
        inputs = {name: tensor for name, tensor in inputs.items() if name != "encoder_ids"}
    model = join(run.task, inputs, [each.branch for each in kept], name, width, (scale, bias))
    alone = len(members) == 1
    task = members[0].decision_rule(run, bias) if alone else run.task
    own = _own_rows(kept)
    task = task.settled(run.targets[own], task.outputs_of(scores.at(own)))
    settings = fitted[0].settings if alone else run.settings
    trained = TrainedModel(in_target_units(model, task), task, scores, settings)
    embedders = [each for each in kept if each.branch.embedding is not None]
    widest = max(embedders, key=lambda each: each.member.embedding_width(run.spec), default=None)
    trained.embeddings = widest.embeddings if widest else None
    trained.embeds_logits = not widest or widest.branch.embedding is widest.branch.logits
    weight_of = dict(zip(map(id, kept), scale.mean(axis=1).tolist(), strict=True))
    for each in fitted:
        trained.history = each.history or trained.history
        trained.baseline = each.baseline or trained.baseline
        trained.choices |= each.choices
        trained.members.append(_account(each, weight_of.get(id(each), 0.0), run.settings))
    trained.members += skipped
    if not (trained.history or alone):
        trained.history = _as_one_epoch(run, trained, time.perf_counter() - started)
    trained.stand_in = reduce(np.union1d, (each.stand_in for each in kept))
    return trained


def weigh(
    run: TrainingRun, fitted: Sequence[FittedMember]
) -> tuple[np.ndarray, np.ndarray, Scores]:
    """A scale for each member and a bias, from the rows that all of them have held out."""
    rows = reduce(np.intersect1d, (each.scores.rows for each in fitted))
    own = _own_rows(fitted)
    logits = [each.scores.at(own) for each in fitted]
    if len(fitted) == 1:
        scale, bias, _ = run.blend(logits, own)
    else:
        start = [each.member.first_weight(run.spec) for each in fitted]
        scale, bias, _ = run.blend(logits, own, start, _PULL_TO_START)
    if not run.settings.calibrate:  # Only the members' shares are taken from the rows.
        shares = scale.mean(axis=1, keepdims=True) + 1e-9
        scale, bias = np.broadcast_to(shares / shares.sum(), scale.shape), np.zeros_like(bias)
    logits = [each.scores.at(rows) for each in fitted]
    return scale, bias, Scores(rows, np.einsum("bnk,bk->nk", logits, scale) + bias)


def _own_rows(fitted: Sequence[FittedMember]) -> np.ndarray:
    return reduce(np.intersect1d, (each.own_scores().rows for each in fitted))


def join(
    task: Task,
    inputs: Inputs,
    branches: Sequence[Branch],
    name: str,
    width: int = 0,
    weights: Sequence[np.ndarray] = (),
) -> keras.Model:
    """One functional model, whose embedding has `width` whichever branches it was left with."""
    blend = Blend(task.activation, dtype="float32", name=PROBABILITIES)
    logits = [branch.logits for branch in branches]
    embeddings = [branch.embedding for branch in branches if branch.embedding is not None]
    if embeddings:
        embedding = max(embeddings, key=lambda each: each.shape[-1])
    else:
        embedding = as_embedding(logits, "joined_logits")
    if embeddings and width in (0, embedding.shape[-1]):
        probabilities = blend(logits)
        model = keras.Model(inputs, probabilities, name=name)
        next(each for each in model.layers if each.output is embedding).name = EMBEDDING_LAYER
    else:
        resize = Resize(width or embedding.shape[-1], dtype="float32", name=EMBEDDING_LAYER)
        model = keras.Model(inputs, blend(logits, beside=resize(embedding)), name=name)
    if weights:
        blend.set_weights(list(weights))
    return model


def in_target_units(model: keras.Model, task: Task) -> keras.Model:
    """The functional model with the task's outputs, which for a number are not what it learnt."""
    if not isinstance(task, Regression):
        return model
    units = TargetUnits(asdict(task.scale), dtype="float32", name="target_units")
    return keras.Model(model.input, units(model.outputs[0]), name=model.name)


def _as_one_epoch(run: TrainingRun, trained: TrainedModel, seconds: float) -> History:
    """The keys of a network's history, for a model without one. All come from held-out rows."""
    task, (rows, logits) = trained.task, trained.scores
    history: History = {"loss": [], "seconds": [seconds]}
    if len(rows):
        loss = task.losses(run.truth(rows), logits).mean() / (task.width if task.independent else 1)
        history |= {"loss": [float(loss)], "val_loss": [float(loss)]}
        if isinstance(task, Classification):
            right = run.targets[rows] == task.decide(task.activate(logits)).decisions
            history["val_accuracy"] = [float(right.reshape(len(rows), -1).all(axis=1).mean())]
    return history


def _account(fitted: FittedMember, weight: float, shared: Settings) -> dict[str, Any]:
    own = {k: v for k, v in asdict(fitted.settings).items() if v != getattr(shared, k)}
    return {"name": fitted.member.name, "weight": weight, "settings": own, "how": fitted.account}
