"""Putting a `TrainingRun` together from labelled rows and the options."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.features.vectors import load_vectors
from keras_sam.progress import note
from keras_sam.settings import Settings
from keras_sam.tables import Columns, Examples, Schema
from keras_sam.tasks import Classification
from keras_sam.training import preparation
from keras_sam.training.distillation import Teacher, taught
from keras_sam.training.keras_hub.fine_tuning import in_quickest_precision
from keras_sam.training.keras_hub.frozen import with_cached_states
from keras_sam.training.keras_hub.preset import load_pretrained
from keras_sam.training.member import Member
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan.choice import make_plan
from keras_sam.training.rows import choose_rows
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import ModelSpec


def prepare(
    examples: Examples, options: TrainingOptions, members: Sequence[Member], cache: Path
) -> tuple[TrainingRun, np.ndarray, np.ndarray]:
    """The run, the example behind each of its rows, and the fingerprints of the texts it learns."""
    entry, schema = catalog.entry_for(options.model), examples.schema
    settings = _settings(options, schema)
    if settings.class_weight is not None and not isinstance(examples.task, Classification):
        raise KerasSamError("A regression has no classes to weigh. Drop class_weight.")
    teacher = None if options.teacher is None else Teacher.open(options.teacher, examples)
    encoder = None if options.preset is None else load_pretrained(options.preset)
    vectors = None if options.vector_source in ("none", "corpus") else load_vectors(options.vectors)
    # A teacher may have learnt from any training row, which would spoil cross-validation.
    cross_validate = any(member.cross_validates for member in members) and not teacher
    rows = choose_rows(examples, settings, cross_validate, options.score_every_row)
    task = examples.task.adapted(examples.targets[rows.used[rows.learnable]], settings)

    def with_unlabeled(chosen: np.ndarray | slice) -> Iterator[Columns]:
        return itertools.chain(
            examples.features(rows.used[chosen]), options.unlabeled_chunks(schema)
        )

    fingerprints, digest = preparation.fingerprint(
        rows.examples, rows.used, options.unlabeled_chunks(schema)
    )
    if options.checkpoints:
        identity = {
            "the data": digest,
            "the model": options.model,
            "the vectors": _digest(vectors) or options.vector_source,
            "the encoder": encoder and encoder.digest,
            "the teacher": teacher and teacher.digest,
        }
        options.checkpoints.open(identity | asdict(settings), options.resume)

    paper_cleaning = settings.paper and entry.paper is catalog.TEXT_SAM_PAPER
    if paper_cleaning and options.vectors is None:
        note(
            "The paper starts from GloVe's 200-dimensional word vectors. Give them with --vectors."
        )
    preprocessor = preparation.new_preprocessor(schema, settings, paper_cleaning, encoder)
    preparation.adapt(preprocessor, with_unlabeled(rows.learnable), vectors, encoder)
    documents = preparation.tokenise(preprocessor, with_unlabeled(slice(None)), digest, cache)
    preparation.describe_text(documents, rows.train, preprocessor.vectorizer.vocabulary_size())

    def count_pieces(name: str) -> np.ndarray:
        nonlocal documents
        preprocessor.set_encoder(name)
        documents = preparation.tokenise(preprocessor, with_unlabeled(slice(None)), digest, cache)
        return documents.piece_counts

    words_only, readable = documents, rows.used[rows.learnable]
    plan = make_plan(options, settings, examples, readable, documents, rows.train, count_pieces)
    if not plan.budget:
        documents = words_only
        preprocessor.set_encoder(None)
    text_rows = np.concatenate([rows.learnable, np.arange(len(rows.used), len(documents))])
    if any(member.reads_ngrams for member in members) or callable(options.model):
        counted = text_rows if teacher else rows.learnable
        by_length = counted[np.argsort(documents.sentence_counts[counted], kind="stable")]
        preprocessor.adapt_ngrams(documents.in_order(by_length))
    as_released = options.unlabeled is not None and options.encoder != "auto"
    if plan.encoder and not (plan.budget or as_released) and options.vectors is None:
        vectors = preparation.encoder_vectors(plan.encoder, preprocessor, settings)
    elif options.vector_source == "corpus":
        vectors = preparation.corpus_vectors(preprocessor, documents, text_rows, settings)
    if not (options.settings.get("batch_size") or settings.paper):
        settings = preparation.sized_for(documents.token_counts[rows.train].mean(), settings)

    spec = ModelSpec(preprocessor, task, settings, vectors, encoder=encoder, plan=plan)
    if vectors is not None and (counts := preprocessor.vectorizer.token_counts) is not None:
        preparation.describe_coverage(spec.word_vectors[1], counts)
    run = TrainingRun(
        options,
        spec,
        preprocessor.make_inputs(),
        documents,
        examples.targets[rows.used],
        rows.weights,
        rows.train,
        rows.valid,
        rows.folds,
    )
    if teacher:
        answers = teacher.probabilities(with_unlabeled(rows.train), digest, cache)
        run = taught(run, answers, fingerprints)
    if encoder and settings.freeze_encoder:
        run = with_cached_states(run, encoder, cache)
    return run, rows.used, np.unique(fingerprints[rows.learnable])


def _settings(options: TrainingOptions, schema: Schema) -> Settings:
    settings = catalog.settings_for(options.model, options.settings, options.encoder)
    for name in settings.descriptions or ():
        if name not in schema.numeric:
            raise KerasSamError(
                f'descriptions names "{name}", which is not one of the numeric columns.'
                + suggestion(name, schema.numeric)
            )
    if options.preset and not options.settings.get("precision"):
        return in_quickest_precision(settings)
    return settings


def _digest(vectors: Any) -> str | None:
    return None if vectors is None else hashlib.sha256(vectors.vectors.tobytes()).hexdigest()
