"""The member itself: read, choose the head's strength, tune, and read again."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_sam.layers import PretrainedEncoder
from keras_sam.members.encoder import tuning
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.head import Head, Split
from keras_sam.members.encoder.reading import VECTORS, Reader, features_in_graph
from keras_sam.training.member import ENOUGH_TO_WEIGH, Branch, FittedMember, Member, Scores
from keras_sam.training.plan.budget import Budget
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec

_ROWS_FOR_A_CENTRE, _LEAST_SAMPLE = 8, 256
_MOST_ROWS_FOR_HEAD = 30_000


class Encoder(Member):
    """Tuning once for each fold would cost too much, so the frozen encoder scores the folds."""

    name = "the encoder"
    reads_pieces = cross_validates = True

    def applies(self, spec: ModelSpec) -> bool:
        return bool(spec.plan.budget or spec.plan.skipped.encoder)

    def reason_to_skip(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> str | None:
        return run.spec.plan.skipped.encoder

    def first_weight(self, spec: ModelSpec) -> float:
        return 0.85

    def embedding_width(self, spec: ModelSpec) -> int:
        return spec.plan.width if spec.plan.budget else 0

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        return _branch(spec, inputs, _layer(spec))

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        budget, layer = _budget(run.spec), _layer(run.spec)
        shuffled = np.random.default_rng(run.settings.seed).permutation(run.learnable)
        learnt = np.sort(shuffled[:_MOST_ROWS_FOR_HEAD])
        outside = np.setdiff1d(run.valid, run.learnable)
        splits = run.splits() + [(learnt, outside)] * bool(len(outside))
        rows = np.union1d(learnt, run.valid) if run.folds is None else np.arange(len(run.targets))

        frozen_scores = bool(run.splits()) or not budget.passes
        sample = shuffled[: max(_ROWS_FOR_A_CENTRE * run.task.width, _LEAST_SAMPLE)]
        seen = learnt if frozen_scores else sample
        reader, texts = Reader(layer), ClassTexts.of(run)
        features = reader.rows(run.documents, rows if frozen_scores else sample)
        texts = texts.believed(reader(texts.encoder_ids)[:, 0], features[seen, 0], run.taught(seen))
        class_features = reader(texts.encoder_ids)
        fitted = FittedMember(self, _branch(run.spec, run.inputs, layer), _NO_SCORES, run.settings)
        if frozen_scores:
            head = Head(run, learnt, features, texts, class_features)
            c, fitted.scores = head.search(splits)
        if budget.passes:
            shares = tuning.shares_of(run, seen)
            centres = tuning.first_centres(shares, features[seen, 0], texts, class_features[:, 0])
            # Our own validation rows are tuned on too, unless they are enough to weigh on.
            tuned_on = run.train if len(run.valid) >= ENOUGH_TO_WEIGH else run.learnable
            by_centres = tuning.tune(run, layer, budget, tuned_on, texts, centres)
            reader = Reader(layer)
            features = reader.rows(run.documents, rows)
            head = Head(run, learnt, features, texts, reader(texts.encoder_ids), by_centres)
            fresh = np.setdiff1d(run.valid, tuned_on)
            split: list[Split] = [(np.intersect1d(learnt, tuned_on), fresh)] * bool(len(fresh))
            if frozen_scores and len(fresh) < ENOUGH_TO_WEIGH:
                fitted.stand_in = fitted.scores.rows
            elif frozen_scores:
                c, scores = head.search(split)
                fitted.scores = _joined(run, fitted.scores, scores)
                fitted.stand_in = np.setdiff1d(fitted.scores.rows, fresh)
            else:
                c, fitted.scores = head.search(split)

        kernel, bias = head.folded(head.solve(learnt, c))
        scale, shift = _calibration(run, fitted.own_scores())
        fitted.branch.head.set_weights(
            [reader.kernel_in_graph(kernel * scale), bias * scale + shift]
        )
        fitted.scores = Scores(fitted.scores.rows, fitted.scores.logits * scale + shift)
        if len(rows) == len(run.targets):
            documents = features[:, 0].copy()
            fitted.embeddings = documents.__getitem__
        fitted.account = _account(run.spec, budget, texts)
        return fitted


_NO_SCORES = Scores(np.zeros(0, int), np.zeros((0, 0)))


def _budget(spec: ModelSpec) -> Budget:
    assert spec.plan.budget
    return spec.plan.budget


def _layer(spec: ModelSpec) -> PretrainedEncoder:
    budget = _budget(spec)
    return PretrainedEncoder.from_preset(
        str(spec.plan.encoder),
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


def _calibration(run: TrainingRun, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Only one scale, and the bias that keeps the mean logits: `stack` does the rest."""
    if not (run.settings.calibrate and len(scores.rows)):
        return np.ones(1), np.zeros(1)
    scale = run.blend([scores.logits], scores.rows)[0].mean()
    return scale, (1 - scale) * scores.logits.mean(axis=0) * run.task.independent


def _joined(run: TrainingRun, frozen: Scores, tuned: Scores) -> Scores:
    """The tuned encoder's scores where it has any, and else the frozen one's on their scale."""
    (own, own_shift), (other, shift) = _calibration(run, tuned), _calibration(run, frozen)
    logits = (frozen.logits * other + shift - own_shift) / max(own, 1e-3)
    logits[np.searchsorted(frozen.rows, tuned.rows)] = tuned.logits
    return Scores(frozen.rows, logits)


def _account(spec: ModelSpec, budget: Budget, texts: ClassTexts) -> str:
    words = [f"{spec.plan.encoder} reads up to {budget.max_tokens} word pieces of each row"]
    if budget.passes:
        blocks = f"its top {budget.tuned_blocks} layers"
        words.append(f"{blocks} were tuned for {budget.passes:g} passes over the rows")
    if len(texts.classes):
        words.append(
            f"class {'descriptions' if texts.described.any() else 'names'} count as evidence"
        )
    return "; ".join(words)
