"""The member itself: read, choose the head's strength, tune, and read again."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np

from keras_sam.layers import PretrainedEncoder
from keras_sam.layers.masking import Tensor
from keras_sam.members.encoder import tuning
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.head import Head
from keras_sam.members.encoder.reading import VECTORS, Reader, features_in_graph
from keras_sam.training.budget import Budget
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import ENOUGH_TO_WEIGH, TRAIN_FOLDS, VALID_FOLDS, Scores
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import Inputs, ModelSpec


class Encoder(Member):
    """Tuning once for each fold would cost too much, so the frozen encoder scores the folds."""

    name = "the encoder"
    reads_pieces = True

    def first_weight(self, spec: ModelSpec) -> float:
        return 0.85

    def embedding_width(self, spec: ModelSpec) -> int:
        assert spec.plan.encoder
        return spec.plan.encoder.sizes.width

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted:
        budget, folds = _budget(data.spec), data.folds
        layer = data.once("encoder", lambda: _layer(data.spec))
        all_texts = ClassTexts.of(data)
        reader = data.once("frozen reader", lambda: Reader(layer))
        features = data.once("frozen features", lambda: reader.rows(data.documents, data.answered))
        named = data.once("frozen names", lambda: reader(all_texts.encoder_ids))
        train = folds.train
        texts = all_texts.believed(named[:, 0], features[train, 0], data.taught(train))
        named = named[np.isin(all_texts.classes, texts.classes)]

        # Our own validation rows are tuned on too, unless they are enough to weigh on.
        held_out = np.isin(folds.ids, VALID_FOLDS).sum() >= ENOUGH_TO_WEIGH
        sees_tuned = bool(budget.passes) and held_out and folds.hides not in TRAIN_FOLDS
        scores, stand_in = Scores.join([], data.task.width), np.zeros(0, int)
        head = Head(data, train, features, texts, named)
        if folds.scored or not sees_tuned:
            c, scores = head.search(folds.splits())
            stand_in = scores.rows if budget.passes else stand_in
        tuned_on = (train if held_out else folds.final) if budget.passes else train[:0]

        def tune() -> tuple[Reader, np.ndarray, np.ndarray | None]:
            shares = tuning.shares_of(data, train)
            centres = tuning.first_centres(shares, features[train, 0], texts, named[:, 0])
            by_centres = tuning.tune(data, layer, budget, tuned_on, texts, centres)
            return Reader(layer), Reader(layer).rows(data.documents, data.answered), by_centres

        if sees_tuned or (budget.passes and data.ships):
            reader, features, by_centres = data.once("tuned encoder", tune)
            head = Head(data, train, features, texts, reader(texts.encoder_ids), by_centres)
        if sees_tuned:
            c, tuned = head.search(folds.splits()[-1:])
            stand_in = np.setdiff1d(scores.rows, tuned.rows)
            scores = _joined(data, scores, tuned) if len(stand_in) else tuned

        def build(_: Sequence[Tensor]) -> Branch:
            kernel, bias = head.folded(head.solve(folds.final, c))
            branch = _branch(data.spec, data.inputs, layer)
            branch.head.set_weights([reader.kernel_in_graph(kernel * scale), bias * scale + shift])
            return branch

        fitted = Fitted(self, scores, build, stand_in=stand_in, tuned_on=tuned_on)
        scale, shift = _calibration(data, fitted.own_scores())
        return replace(
            fitted,
            scores=Scores(scores.rows, scores.logits * scale + shift),
            embeddings=lambda rows: features[rows, 0],
            account=_account(data.spec, budget, texts),
        )


def _budget(spec: ModelSpec) -> Budget:
    assert spec.plan.budget
    return spec.plan.budget


def _layer(spec: ModelSpec) -> PretrainedEncoder:
    budget = _budget(spec)
    assert spec.plan.encoder
    return PretrainedEncoder.from_preset(
        spec.plan.encoder.name,
        vectors=VECTORS,
        max_tokens=budget.max_tokens,
        trainable_layers=budget.tuned_blocks,
        dtype="float32",
        name="pretrained_encoder",
    )


def _branch(spec: ModelSpec, inputs: Inputs, layer: keras.Layer) -> Branch:
    embedding, features = features_in_graph(layer, inputs["encoder_ids"])
    head = spec.head("encoder_logits")
    return Branch(head(features), embedding, head)


def _calibration(data: TrainingData, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Only one scale, and the bias that keeps the mean logits: `stack` does the rest."""
    if not (data.settings.calibrate and len(scores.rows)):
        return np.ones(1), np.zeros(1)
    scale = data.blend([scores])[0].mean()
    return scale, (1 - scale) * scores.logits.mean(axis=0) * data.task.independent


def _joined(data: TrainingData, frozen: Scores, tuned: Scores) -> Scores:
    """The tuned encoder's scores where it has any, and else the frozen one's on their scale."""
    (own, own_shift), (other, shift) = _calibration(data, tuned), _calibration(data, frozen)
    logits = (frozen.logits * other + shift - own_shift) / max(own, 1e-3)
    logits[np.searchsorted(frozen.rows, tuned.rows)] = tuned.logits
    return Scores(frozen.rows, logits)


def _account(spec: ModelSpec, budget: Budget, texts: ClassTexts) -> str:
    assert spec.plan.encoder
    words = [f"{spec.plan.encoder.label} reads up to {budget.max_tokens} word pieces of each row"]
    if budget.passes:
        blocks = f"its top {budget.tuned_blocks} layers"
        words.append(f"{blocks} were tuned for {budget.passes:g} passes over the rows")
    if len(texts.classes):
        words.append(
            f"class {'descriptions' if texts.described.any() else 'names'} count as evidence"
        )
    return "; ".join(words)
