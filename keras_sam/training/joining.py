"""Joining the members' branches into one Keras model."""

from collections.abc import Sequence
from dataclasses import asdict

import keras
import numpy as np

from keras_sam.layers.parts.blend import Blend, Resize, TargetUnits
from keras_sam.runtime.names import EMBEDDING_LAYER, PROBABILITIES
from keras_sam.tasks import Regression, Task
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import Inputs, as_embedding
from keras_sam.training.stack import Stack


def model_of(
    stack: Stack, members: Sequence[Member], name: str
) -> tuple[keras.Model, Fitted | None]:
    """The model, and the member whose embedding it gives, unless that is only logits."""
    if whole := stack.kept[0].whole:
        return _in_target_units(whole, stack.task), stack.kept[0]
    branches: list[Branch] = []
    for fitted in stack.kept:
        branches.append(fitted.build([each.logits for each in branches]))
    data, inputs = stack.data, stack.data.inputs
    if data.plan.budget and not any(each.member.reads_pieces for each in stack.kept):
        data.spec.preprocessor.set_encoder(None)
        inputs = {name: tensor for name, tensor in inputs.items() if name != "encoder_ids"}
    width = max(member.embedding_width(data.spec) for member in members)
    model = join(data.task, inputs, branches, name, width, (stack.scale, stack.bias))
    embedders = {
        branch.embedding.shape[-1]: fitted
        for fitted, branch in reversed(list(zip(stack.kept, branches, strict=True)))
        if branch.embedding is not None and branch.embedding is not branch.logits
    }
    return _in_target_units(model, stack.task), embedders[max(embedders)] if embedders else None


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
        aside = any(each.embedding is embedding and each.aside for each in branches)
        probabilities = blend(logits, beside=embedding) if aside else blend(logits)
        model = keras.Model(inputs, probabilities, name=name)
        next(each for each in model.layers if each.output is embedding).name = EMBEDDING_LAYER
    else:
        resize = Resize(width or embedding.shape[-1], dtype="float32", name=EMBEDDING_LAYER)
        model = keras.Model(inputs, blend(logits, beside=resize(embedding)), name=name)
    if weights:
        blend.set_weights(list(weights))
    return model


def _in_target_units(model: keras.Model, task: Task) -> keras.Model:
    """The functional model with the task's outputs, which for a number are not what it learnt."""
    if not isinstance(task, Regression):
        return model
    units = TargetUnits(asdict(task.scale), dtype="float32", name="target_units")
    return keras.Model(model.input, units(model.outputs[0]), name=model.name)
