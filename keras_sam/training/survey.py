"""All that is known before anything is trained: the rows, the plan and the folds.

It starts no TensorFlow, so that `preview` can show it at once.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.cells import listed
from keras_sam.errors import KerasSamError, suggestion, warn
from keras_sam.features.encoder.architecture import Architecture
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.fetch import E5_SMALL, ENGLISH, EncoderUnavailable
from keras_sam.features.encoder.language import default_encoder
from keras_sam.features.encoder.pieces import PieceTokenizer
from keras_sam.features.profile import sampled
from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import PADDING, UNKNOWN, Tokenizer
from keras_sam.progress import note
from keras_sam.tables import TRAIN, Columns, Examples, describe
from keras_sam.tables.labels.descriptions import with_described
from keras_sam.tasks import Classification, SingleLabel, metrics
from keras_sam.training.budget import Encoder
from keras_sam.training.folds import Folds, make_folds
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan import ENCODER, Plan, Statistics, make_plan
from keras_sam.training.pool import draw_pool, size_of, texts_of
from keras_sam.training.rows import Rows, distinct_rows

_SAMPLE, _SAMPLE_BYTES = 1_000, 1 << 17


@dataclass(frozen=True)
class Survey:
    rows: Rows
    plan: Plan
    folds: Folds
    summary: list[str]  # for the user


def survey(examples: Examples, options: TrainingOptions, download: bool = True) -> Survey:
    """Warns of what would mislead. Test rows are only counted.

    Without `download`, the encoder's weights are not fetched.
    """
    settings = options.resolved
    examples = with_described(examples, settings.class_descriptions)
    _check(examples, options)
    summary, rows = describe(examples), distinct_rows(examples)
    sample = _sample(rows.examples, options)
    checkpoint, why_not = _find_encoder(
        options, texts_of(sample, examples.schema), rows.examples, download
    )
    statistics = _statistics(rows.examples, options, sample, checkpoint)
    plan = make_plan(options, statistics, _facts(checkpoint) if checkpoint else None, why_not)
    plan = _with_deeper_encoder(plan, options, statistics, download)
    folds = make_folds(rows.examples, plan, settings)
    _warn_of_unused(options, plan, statistics)
    return Survey(rows, plan, folds, [*summary, *rows.notes, *plan.describe(), folds.describe()])


def _check(examples: Examples, options: TrainingOptions) -> None:
    settings, has_classes = options.resolved, isinstance(examples.task, Classification)
    metrics.checked(examples.task, settings.metric)
    if settings.class_weight is not None and not has_classes:
        raise KerasSamError("A regression has no classes to weigh. Drop class_weight.")
    for name in settings.descriptions or ():
        if name not in examples.schema.numeric:
            raise KerasSamError(
                f'descriptions names "{name}", which is not one of the numeric columns.'
                + suggestion(name, examples.schema.numeric)
            )
    if (table := options.out_of_scope) is not None:
        if not has_classes:
            raise KerasSamError(
                "Out-of-scope rows teach a classifier's novelty. Leave them out here."
            )
        table.resolve(examples.schema.text)
        if not any(map(len, table.chunks([]))):
            raise KerasSamError(
                f"{table.name} has no out-of-scope rows. Add some, or leave it out."
            )
    if options.unlabeled is not None:
        options.unlabeled.with_text(examples.schema.text).resolve(examples.schema.text)


def _sample(examples: Examples, options: TrainingOptions) -> Columns:
    """Of the labelled rows, or without any of the others."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(examples))[:_SAMPLE])
    if len(chosen):
        return sampled(examples.features(chosen), _SAMPLE)[0]
    if not size_of(pool := draw_pool(examples, options.unlabeled, _SAMPLE, 0)):
        raise KerasSamError("There are no rows to learn from. Give some that are not test rows.")
    return pool


def _find_encoder(
    options: TrainingOptions, texts: list[str], examples: Examples, download: bool
) -> tuple[Checkpoint | None, str]:
    """The encoder, or why there is none. One that the request depends on must be there."""
    settings, named = options.resolved, catalog.named_encoder(options.encoder)
    needed = options.asks_for_encoder or _only_described(examples, options)
    if options.encoder == "none":
        return None, "it was turned off"
    is_member = options.model == catalog.DEFAULT_MODEL and ENCODER in (settings.members or ENCODER)
    if options.encoder is None and not is_member:
        return None, "--members does not name it"
    try:
        checkpoint = Checkpoint(named or default_encoder(texts))
        if download:
            checkpoint.download()
    except EncoderUnavailable as error:
        if needed:
            raise
        warn(f"{error} Training goes on without it, which is less accurate with few labels.")
        return None, "it could not be downloaded"
    return checkpoint, ""


def _with_deeper_encoder(
    plan: Plan, options: TrainingOptions, statistics: Statistics, download: bool
) -> Plan:
    """Beside the English default, where the effort allows. Both cut text into the same pieces."""
    if not (plan.budget and plan.encoder and plan.encoder.name == ENGLISH):
        return plan
    if catalog.named_encoder(options.encoder):
        return plan
    try:
        checkpoint = Checkpoint(E5_SMALL)
        wider = make_plan(options, statistics, plan.encoder, deeper=_facts(checkpoint))
        if download and wider.budget and wider.budget.readings[-1].encoder.name == E5_SMALL:
            checkpoint.download()
    except EncoderUnavailable as error:
        warn(f"{error} Training goes on with {ENGLISH} alone, which may be less accurate.")
        return plan
    return wider


def _facts(checkpoint: Checkpoint) -> Encoder:
    sizes = Architecture(**checkpoint.architecture())
    return Encoder(checkpoint.name, checkpoint.label, checkpoint.revision, sizes)


def _only_described(examples: Examples, options: TrainingOptions) -> tuple[str, ...]:
    if not isinstance(task := examples.task, Classification):
        return ()
    counts = examples.class_counts(examples.rows(TRAIN))
    return tuple(n for n in options.resolved.class_descriptions or () if not counts[task.index(n)])


def _statistics(
    examples: Examples, options: TrainingOptions, sample: Columns, checkpoint: Checkpoint | None
) -> Statistics:
    settings, schema = options.resolved, examples.schema
    caps: dict[str, Any] = {
        "max_sentences": settings.max_sentences,
        "max_words": settings.max_words,
    }
    words = Tokenizer(default_rules(), [PADDING, UNKNOWN], max_bytes=_SAMPLE_BYTES, **caps)

    def counts(tokenizer: Tokenizer | PieceTokenizer) -> np.ndarray:
        cells = (tokenizer.encode(sample[name]) for name in schema.text)
        rows = np.arange(size_of(sample))
        return np.column_stack(
            [
                np.bincount(np.repeat(rows, each.sentence_counts), each.sentence_lengths, len(rows))
                for each in cells
            ]
        ).astype(int)

    train, has_classes = examples.rows(TRAIN), isinstance(examples.task, Classification)
    statistics = Statistics(
        rows=len(examples),
        train=len(train),
        outputs=examples.task.width,
        is_regression=not has_classes,
        has_columns=schema.columns != schema.text,
        has_unlabeled=options.unlabeled is not None or len(examples.unlabeled) > 0,
        only_described=_only_described(examples, options),
        word_counts=counts(words),
        is_single_label=isinstance(examples.task, SingleLabel),
        class_counts=tuple(examples.class_counts(train).tolist()) if has_classes else (),
    )
    if checkpoint is None:
        return statistics
    return replace(statistics, piece_counts=counts(PieceTokenizer(words, checkpoint.subwords())))


def _warn_of_unused(options: TrainingOptions, plan: Plan, statistics: Statistics) -> None:
    if statistics.has_unlabeled and not plan.pool:
        note(
            "This plan has no use for the unlabelled rows. A teacher would, and so would the "
            "encoder where each row has one class."
        )
    if statistics.only_described and options.model != catalog.DEFAULT_MODEL:
        raise KerasSamError(
            f"Only auto can find {listed(statistics.only_described)}, of which there is no "
            "example. Drop --model, or label some such rows."
        )
