"""Putting a `Job` together from labelled rows and a recipe."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.features.vectors import load_vectors
from keras_sam.models.blueprint import Blueprint
from keras_sam.models.pretrained import load_pretrained
from keras_sam.settings import Settings
from keras_sam.tables import Columns, Examples, Schema
from keras_sam.training import preparation
from keras_sam.training.distillation import Teacher, taught
from keras_sam.training.fine_tuning import in_quickest_precision
from keras_sam.training.frozen import with_cached_states
from keras_sam.training.job import Job
from keras_sam.training.recipe import Recipe
from keras_sam.training.rows import choose_rows


def prepare(examples: Examples, recipe: Recipe, cache: Path) -> tuple[Job, np.ndarray]:
    """The job, and the fingerprints of the texts that it may learn from."""
    entry, schema, labels = catalog.entry_for(recipe.model), examples.schema, examples.task
    settings = _settings(recipe, schema)
    teacher = None if recipe.teacher is None else Teacher.open(recipe.teacher, examples)
    encoder = None if recipe.encoder is None else load_pretrained(recipe.encoder)
    vectors = None if recipe.vector_source in ("none", "corpus") else load_vectors(recipe.vectors)
    # A teacher may have learnt from any training row, which would spoil cross-validation.
    rows = choose_rows(examples, settings, cross_validate=entry.reads_ngrams and not teacher)

    def with_unlabeled(chosen: np.ndarray | slice) -> Iterator[Columns]:
        return itertools.chain(
            examples.features(rows.used[chosen]), recipe.unlabeled_chunks(schema)
        )

    fingerprints, digest = preparation.fingerprint(
        rows.examples, rows.used, recipe.unlabeled_chunks(schema)
    )
    if recipe.checkpoints:
        identity = {
            "the data": digest,
            "the model": recipe.model,
            "the vectors": _digest(vectors) or recipe.vector_source,
            "the encoder": encoder and encoder.digest,
            "the teacher": teacher and teacher.digest,
        }
        recipe.checkpoints.open(identity | asdict(settings), recipe.resume)

    paper_cleaning = settings.paper and entry.paper is catalog.TEXT_SAM_PAPER
    preprocessor = preparation.new_preprocessor(schema, settings, paper_cleaning, encoder)
    preparation.adapt(preprocessor, with_unlabeled(rows.learnable), vectors, encoder)
    documents = preparation.tokenise(preprocessor, with_unlabeled(slice(None)), digest, cache)
    preparation.describe_text(documents, rows.train, preprocessor.vectorizer.vocabulary_size())
    text_rows = np.concatenate([rows.learnable, np.arange(len(rows.used), len(documents))])
    if entry.reads_ngrams or callable(recipe.model):
        counted = text_rows if teacher else rows.learnable
        by_length = counted[np.argsort(documents.sentence_counts[counted], kind="stable")]
        preprocessor.adapt_ngrams(documents.in_order(by_length))
    if recipe.vector_source == "corpus":
        vectors = preparation.corpus_vectors(preprocessor, documents, text_rows, settings)
    if not (recipe.settings.get("batch_size") or settings.paper):
        settings = preparation.sized_for(documents.token_counts[rows.train].mean(), settings)

    blueprint = Blueprint(preprocessor, labels, settings, vectors, encoder=encoder)
    if vectors is not None and (counts := preprocessor.vectorizer.token_counts) is not None:
        preparation.describe_coverage(blueprint.word_vectors[1], counts)
    job = Job(
        recipe.model,
        blueprint,
        documents,
        examples.targets[rows.used],
        rows.weights,
        rows.train,
        rows.valid,
        rows.folds,
        recipe.callbacks,
        recipe.checkpoints,
        recipe.strategy,
    )
    if teacher:
        answers = teacher.probabilities(with_unlabeled(rows.train), digest, cache)
        job = taught(job, answers, fingerprints)
    if encoder and settings.freeze_encoder:
        job = with_cached_states(job, encoder, cache)
    return job, np.unique(fingerprints[rows.learnable])


def _settings(recipe: Recipe, schema: Schema) -> Settings:
    settings = catalog.settings_for(recipe.model, recipe.settings, recipe.encoder)
    for name in settings.descriptions or ():
        if name not in schema.numeric:
            raise KerasSamError(
                f'descriptions names "{name}", which is not one of the numeric columns.'
                + suggestion(name, schema.numeric)
            )
    if recipe.encoder and not recipe.settings.get("precision"):
        return in_quickest_precision(settings)
    return settings


def _digest(vectors: Any) -> str | None:
    return None if vectors is None else hashlib.sha256(vectors.vectors.tobytes()).hexdigest()
