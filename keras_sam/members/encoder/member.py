"""The member itself: choose how to read, tune, fit a head, and learn from unlabelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from keras_sam.layers.masking import Tensor
from keras_sam.members.encoder.choosing import believed, choose, trial_rows
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.embedding import Embedding, main_components
from keras_sam.members.encoder.head import Head
from keras_sam.members.encoder.layout import DOCUMENT, Linear
from keras_sam.members.encoder.reading import Features
from keras_sam.members.encoder.space import applied
from keras_sam.members.encoder.tuning import tune
from keras_sam.members.encoder.unlabelled import Unlabelled, usable_rows, without_labels
from keras_sam.training.budget import FEW_ROWS, Budget
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import ENOUGH_TO_WEIGH, TRAIN_FOLDS, VALID_FOLDS, Scores, Split
from keras_sam.training.member import Branch, Components, Fitted, Member
from keras_sam.training.spec import ModelSpec

# Of each text column. With fewer rows they drown the table's own columns.
_COMPONENTS, _ROWS_A_COMPONENT = 30, 150
# The scale that fitted new rows best, on four public sets with few labels, by their classes.
_RESTRAINT, _RESTRAINT_AT = (0.6, 0.85), (4, 77)


class Encoder(Member):
    """Tuning once for each fold would cost too much, so the frozen encoder scores the folds."""

    name = "the encoder"
    reads_pieces = True

    def first_weight(self, spec: ModelSpec) -> float:
        return 0.85

    def embedding_width(self, spec: ModelSpec) -> int:
        sizes = [each.encoder.sizes for each in _budget(spec).readings]
        return max(max(each.width, each.document_width) for each in sizes)

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted:
        budget, folds = _budget(data.spec), data.folds
        frozen, pool = choose(data, budget), usable_rows(data, budget.pool)
        if not len(folds.train):
            return self._without_labels(data, frozen, pool if len(pool) else data.pool[:1])

        # Our own validation rows are tuned on too, unless they are enough to weigh on.
        tunes = bool(frozen.reader.reading.passes)
        held_out = np.isin(folds.ids, VALID_FOLDS).sum() >= ENOUGH_TO_WEIGH
        sees_tuned = tunes and held_out and folds.hides not in TRAIN_FOLDS
        scores_frozen = not sees_tuned or (data.plan.stacks and bool(folds.scored))
        seen = folds.train if scores_frozen else trial_rows(data, budget)
        texts = believed(data, frozen, seen)

        none = np.zeros(0, int)
        scores, stand_in, tuned = Scores.join([], data.task.width), none, None
        if scores_frozen:
            learner = _Learner.over(data, frozen, texts, pool).chosen_on(folds.splits())
            scores = learner.scores(folds.splits())
            stand_in = scores.rows if tunes else none
        if sees_tuned or (tunes and data.ships):
            tuned_on = folds.train if held_out else folds.final
            key = ("tuned encoder", frozen, data.digest(tuned_on))
            tuned = data.once(key, lambda: tune(data, frozen, texts, tuned_on, seen))
            fresh = _Learner.over(data, tuned.features, texts, pool, tuned.by_centres)
            learner = fresh.chosen_on(folds.splits()[-1:]) if sees_tuned else fresh.like(learner)
        if sees_tuned:
            own = learner.scores(folds.splits()[-1:])
            stand_in = np.setdiff1d(scores.rows, own.rows)
            scores = _joined(data, scores, own) if len(stand_in) else own

        def final() -> Linear:
            kernel, bias = learner.fit(folds.final)
            own = scale * (_restraint(data) if tuned and not sees_tuned else 1)
            return Linear(kernel * own, bias * own + shift)

        # Tuning draws its own rows together, so no others would look like them. Of the frozen
        # blocks, the lowest and a middle one together tell a new subject far better than either.
        features = learner.head.space.features
        parts = features.layout.frozen_parts if tuned and not sees_tuned else [DOCUMENT]
        fitted = self._fitted(data, features, final, Embedding(features, parts, data.answered))
        fitted = replace(fitted, scores=scores, stand_in=stand_in)
        scale, shift = _calibration(data, fitted.own_scores())
        used = len(pool) if learner.unlabelled else 0
        return replace(
            fitted,
            scores=Scores(scores.rows, scores.logits * scale + shift),
            history=tuned.history if tuned else {},
            account=_account(data, features, texts, tuned and tuned.passes, used, learner.share),
        )

    def _without_labels(self, data: TrainingData, frozen: Features, pool: np.ndarray) -> Fitted:
        texts = believed(data, frozen, data.folds.train)
        linear = without_labels(data, frozen, pool, texts)
        fitted = self._fitted(data, frozen, lambda: linear, Embedding(frozen, [DOCUMENT], pool))
        outside = data.folds.outside
        scores = Scores(outside, applied(linear, frozen, outside))
        return replace(
            fitted, scores=scores, account=_account(data, frozen, texts, 0, len(pool), 1)
        )

    def _fitted(
        self, data: TrainingData, features: Features, final: Callable[[], Linear], row: Embedding
    ) -> Fitted:
        @cache
        def tensor() -> Tensor:
            return features.layout.features_in_graph(features.layer, data.inputs)

        def build(_: Sequence[Tensor]) -> Branch:
            # The encoders that are tried together cut text into the same pieces.
            data.spec.preprocessor.encoder = features.reader.reading.encoder.name
            logits = final().layer(tensor(), "encoder_logits")
            return Branch(logits, row.in_graph(tensor()), aside=True)

        fitted = Fitted(self, Scores.join([], data.task.width), build, embeddings=row)
        count = min(len(data.answered) // _ROWS_A_COMPONENT // features.layout.columns, _COMPONENTS)
        if data.plan.stacks and len(data.answered) > FEW_ROWS and count:
            key = ("components", features)
            linear = data.once(key, lambda: main_components(features, data.answered, count))
            fitted.components = Components(
                partial(applied, linear, features), lambda: linear.layer(tensor(), "components")
            )
        return fitted


@dataclass(frozen=True)
class _Learner:
    """A head at some strength, moved by a share towards what the unlabelled rows make of it."""

    head: Head
    unlabelled: Unlabelled | None
    strength: int = 0
    share: float = 0.0

    @classmethod
    def over(
        cls,
        data: TrainingData,
        features: Features,
        texts: ClassTexts,
        pool: np.ndarray,
        rival: Linear | None = None,
    ) -> Self:
        head = Head.over(data, features, data.answered, texts, rival)
        return cls(head, Unlabelled.of(data, features, pool, texts))

    def chosen_on(self, splits: Sequence[Split]) -> Self:
        strength = self.head.search(splits)
        share = self.unlabelled.share(self.head, splits, strength) if self.unlabelled else 0.0
        return replace(self, strength=strength, share=share)

    def like(self, other: "_Learner") -> Self:
        return replace(self, strength=other.strength, share=other.share)

    def fit(self, rows: np.ndarray) -> Linear:
        own = self.head.fit(rows, self.strength)
        if not (self.unlabelled and self.share):
            return own
        return own.towards(self.unlabelled.refit(self.head, rows, self.strength), self.share)

    def scores(self, splits: Sequence[Split]) -> Scores:
        return self.head.scores(splits, self.fit)


def _budget(spec: ModelSpec) -> Budget:
    assert spec.plan.budget
    return spec.plan.budget


def _calibration(data: TrainingData, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Only one scale, and the bias that keeps the mean logits: `stack` does the rest."""
    if not (data.settings.calibrate and len(scores.rows)):
        return np.ones(1), np.zeros(1)
    scale = data.blend([scores])[0].mean()
    return scale, (1 - scale) * scores.logits.mean(axis=0) * data.task.independent


def _restraint(data: TrainingData) -> float:
    """For a tuned encoder that was calibrated while frozen, and has since grown too sure."""
    if data.task.independent or not data.settings.calibrate:
        return 1.0
    return float(np.interp(np.log(data.task.width), np.log(_RESTRAINT_AT), _RESTRAINT))


def _joined(data: TrainingData, frozen: Scores, tuned: Scores) -> Scores:
    """The tuned encoder's scores where it has any, and else the frozen one's on their scale."""
    (own, own_shift), (other, shift) = _calibration(data, tuned), _calibration(data, frozen)
    logits = (frozen.logits * other + shift - own_shift) / max(own, 1e-3)
    logits[np.searchsorted(frozen.rows, tuned.rows)] = tuned.logits
    return Scores(frozen.rows, logits)


def _account(
    data: TrainingData,
    features: Features,
    texts: ClassTexts,
    passes: float | None,
    unlabelled: int,
    share: float,
) -> str:
    reading, documents = features.reader.reading, data.documents
    words = [f"{reading.encoder.label} reads up to {reading.max_tokens} word pieces of each text"]
    if unread := features.layer.unread(documents).sum() / max(documents.piece_counts.sum(), 1):
        words[0] += f", from both ends, which leaves {unread:.1%} of them unread"
    if reading.depth:
        words.append(f"{reading.depth} of its {reading.encoder.sizes.depth} layers are kept")
    if passes:
        times = f"{passes:g} {'pass' if passes == 1 else 'passes'}"
        words.append(f"its top {reading.tuned_blocks} layers were tuned for {times} over the rows")
    if len(texts.classes):
        kind = "descriptions" if texts.described.any() else "names"
        words.append(f"class {kind} count as evidence")
    if unlabelled and share:
        words.append(f"it learnt from {unlabelled:,} unlabelled rows")
    elif unlabelled:
        words.append(f"{unlabelled:,} unlabelled rows did not help on held-out rows")
    return "; ".join(words)
