"""Whether a training uses the sentence encoder, and whether it trains TextSAM."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.cells import listed
from keras_sam.errors import warn
from keras_sam.features.documents import Documents
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.fetch import EncoderUnavailable
from keras_sam.features.encoder.language import default_encoder
from keras_sam.runtime.transformer import Architecture
from keras_sam.settings import Settings
from keras_sam.tables import Examples
from keras_sam.tasks import Classification, with_classes
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan.budget import FEW_ROWS, Budget, budget_for, may_afford

_LANGUAGE_SAMPLE = 500
_ROWS_FOR_TEXT_SAM = 10_000  # With fewer, it adds nothing to a tuned encoder.
# Whoever gives one of these means TextSAM.
_TEXT_SAM_SETTINGS = (
    *("embedding_dim", "train_embeddings", "units", "sentence_lstm", "scale", "dropout"),
    *("word_dropout", "combine", "descriptions", "epochs", "patience", "batch_size", "optimizer"),
    *("learning_rate", "rate_decay", "clip_norm", "average_weights", "precision"),
)


@dataclass
class Skipped:
    """Why `auto` does without each of these, if it does."""

    encoder: str | None = None
    text_sam: str | None = None
    ngrams: str | None = None


@dataclass(frozen=True)
class Plan:
    encoder: str | None = None  # the sentence encoder's name, if it is used in any way
    width: int = 0  # of its vectors
    budget: Budget | None = None  # if it reads the rows; otherwise it only gives word vectors
    skipped: Skipped = field(default_factory=Skipped)


def make_plan(
    options: TrainingOptions,
    settings: Settings,
    examples: Examples,
    rows: np.ndarray,
    documents: Documents,
    train: np.ndarray,
    count_pieces: Callable[[str], np.ndarray],
) -> Plan:
    """`rows` are the examples that may be read, and `train` the documents to learn from.

    `count_pieces` cuts the documents into the named encoder's pieces, and gives their counts.
    """
    is_auto, effort = options.model == catalog.DEFAULT_MODEL, settings.effort
    asked = options.encoder == "auto" or bool(settings.sentence_encoder) or effort == "best"
    if options.preset or not (is_auto or options.encoder == "auto"):
        return Plan()
    skipped = Skipped()
    checkpoint, budget, width = None, None, 0
    if options.encoder == "none":
        skipped.encoder = "it was turned off"
    elif options.teacher and not asked:
        skipped.encoder = "a student is meant to be quick. --encoder auto adds it"
    else:
        try:
            checkpoint = Checkpoint(settings.sentence_encoder or _fitting_encoder(examples, rows))
        except EncoderUnavailable as error:
            if options.encoder == "auto" or settings.sentence_encoder:
                raise
            warn(f"{error} Training goes on without it, which is less accurate with few labels.")
            skipped.encoder = "it could not be downloaded"

    if checkpoint:
        sizes = Architecture(**checkpoint.architecture())
        width = sizes.width
        if is_auto and may_afford(effort, documents.token_counts, sizes):
            budget = budget_for(effort, count_pieces(checkpoint.name), train, sizes)
        if not budget:
            more = "normal" if effort == "quick" else "best"
            skipped.encoder = f"it would read this much text only with --effort {more}"
    if not _asks_for_text_sam(options):
        if effort == "quick":
            skipped.text_sam = "it takes longer than --effort quick allows"
        elif budget and (effort != "best" or len(train) < _ROWS_FOR_TEXT_SAM):
            skipped.text_sam = "with so little text to learn from, the encoder does its job better"
    # Tuned on a few numbers, the encoder predicts new rows worse than it did before.
    few_numbers = not isinstance(examples.task, Classification) and len(train) <= FEW_ROWS
    if budget and (settings.freeze_encoder or few_numbers):
        budget = Budget(budget.max_tokens)
    if unseen := _only_described(settings, examples, rows):
        if budget:  # Whatever learns from the rows alone learns that these classes never occur.
            budget = Budget(budget.max_tokens)
            skipped.ngrams = f"there is no example of {listed(unseen)}"
        else:
            warn(f"Without the encoder, {listed(unseen)} needs examples, or is never predicted.")
    used = checkpoint.name if checkpoint and (budget or not skipped.text_sam) else None
    return Plan(used, width, budget, skipped if is_auto else Skipped())


def _only_described(settings: Settings, examples: Examples, rows: np.ndarray) -> list[str]:
    if not (names := settings.class_descriptions):
        return []
    task = with_classes(examples.task)
    return [name for name in names if not examples.class_counts(rows)[task.index(name)]]


def _fitting_encoder(examples: Examples, rows: np.ndarray) -> str:
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:_LANGUAGE_SAMPLE])
    texts: list[str] = []
    for columns in examples.features(sample):
        texts += map(" ".join, zip(*(columns[name] for name in examples.schema.text), strict=True))
    return default_encoder(texts)


def _asks_for_text_sam(options: TrainingOptions) -> bool:
    given: list[Any] = [options.settings.get(name) for name in _TEXT_SAM_SETTINGS]
    given += [options.vectors, options.strategy, options.teacher, options.unlabeled]
    return bool(options.callbacks) or options.resume or any(each is not None for each in given)
