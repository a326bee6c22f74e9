"""One training from start to finish."""

import hashlib
import itertools
import pkgutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.errors import KerasSamError, suggestion
from keras_sam.metrics.scores import headline, headline_score, indicators
from keras_sam.metrics.thresholds import choose_thresholds
from keras_sam.models.blueprint import Blueprint
from keras_sam.models.bundle import Bundle
from keras_sam.models.pretrained import load_pretrained
from keras_sam.progress import note
from keras_sam.settings import Settings, checked
from keras_sam.tables import (
    TRAIN,
    VALID,
    Columns,
    Examples,
    Schema,
    Table,
    describe,
    feature_chunks,
    fold_ids,
    hold_out,
)
from keras_sam.text.vectors import load_vectors
from keras_sam.training import preparation
from keras_sam.training.checkpoints import Checkpoints
from keras_sam.training.distillation import Teacher, taught
from keras_sam.training.fine_tuning import in_quickest_precision
from keras_sam.training.frozen import forget_states, with_cached_states
from keras_sam.training.job import Fit, Job
from keras_sam.training.selection import select_attributes
from keras_sam.training.weights import row_weights

_FEW_ROWS = 5_000
_FOLDS = 5
_MOST_VALIDATION_ROWS = 20_000  # more would cost time and memory, and change no choice


@dataclass(frozen=True)
class Recipe:
    model: Any = catalog.DEFAULT_MODEL  # a zoo name, or the user's function
    settings: Mapping[str, Any] = field(default_factory=dict)  # only those that the user chose
    vectors: Any = None  # a source or KeyedVectors; None leaves it to the model
    unlabeled: Table | None = None
    callbacks: Sequence[Any] = ()
    cache_dir: Path | None = None
    checkpoints: Checkpoints | None = None
    resume: bool = False
    strategy: Any = None
    encoder: str | Path | None = None  # a KerasHub preset
    teacher: str | Path | None = None  # a model folder


def train(examples: Examples, recipe: Recipe) -> Bundle:
    """Learn from the training rows and choose on the validation rows. Test rows are never read."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as scratch:
        job, fingerprints = prepare(examples, recipe, recipe.cache_dir or Path(scratch))
        job, selection = select_attributes(job)
        fit = pkgutil.resolve_name(f"keras_sam.training.{catalog.entry_for(job.model).fitter}")(job)
        forget_states(fit.model)

    bundle = _bundle(job, fit, examples)
    bundle.label_column, bundle.fingerprints = examples.label_column, fingerprints
    bundle.record = {
        "model": catalog.name_of(recipe.model),
        "settings": asdict(job.settings),
        "chosen_settings": checked(recipe.settings),
        "vectors": _source_name(recipe.vectors),
        "encoder": _source_name(recipe.encoder),
        "teacher": _source_name(recipe.teacher),
        "history": fit.history,
        "choices": selection | fit.choices,
        "validation": _validation(job, fit, bundle, examples),
        "seconds": time.perf_counter() - started,
    }
    return bundle


def prepare(examples: Examples, recipe: Recipe, cache: Path) -> tuple[Job, np.ndarray]:
    """The job, and the fingerprints of the texts that it may learn from."""
    entry = catalog.entry_for(recipe.model)
    settings = catalog.settings_for(recipe.model, recipe.settings, recipe.encoder)
    _check_descriptions(settings, examples.schema)
    teacher = None if recipe.teacher is None else Teacher.open(recipe.teacher, examples)
    encoder = None if recipe.encoder is None else load_pretrained(recipe.encoder)
    if encoder and not recipe.settings.get("precision"):
        settings = in_quickest_precision(settings)
    given_validation = len(examples.rows(VALID)) > 0
    if settings.validation_fraction:
        fraction = min(settings.validation_fraction, _MOST_VALIDATION_ROWS / len(examples))
        examples = hold_out(examples, fraction, settings.seed)
    # A validation row whose label no training row has says nothing about the model.
    known = examples.labels.multi_label or examples.targets >= 0
    rows = np.flatnonzero(np.isin(examples.part, (TRAIN, VALID)) & known)
    weights = row_weights(examples, rows, settings.class_weight)
    train_rows, valid_rows = (np.flatnonzero(examples.part[rows] == p) for p in (TRAIN, VALID))
    for line in describe(examples):
        note(line)
    if given_validation and len(valid_rows) > _MOST_VALIDATION_ROWS:
        note(f"Validating on a random {_MOST_VALIDATION_ROWS:,} of the valid rows.")
        shuffled = np.random.default_rng(settings.seed).permutation(valid_rows)
        valid_rows = np.sort(shuffled[:_MOST_VALIDATION_ROWS])

    learnable, folds = train_rows, None
    # A teacher may have learnt from any training row, which would spoil cross-validation.
    few_rows = len(train_rows) < _FEW_ROWS and not teacher
    if entry.reads_ngrams and few_rows and examples.times is None:
        learnable = train_rows if given_validation else np.arange(len(rows))
        folds = np.full(len(rows), -1)
        folds[learnable] = fold_ids(examples, rows[learnable], _FOLDS, settings.seed)

    source = _vector_source(recipe, entry)
    vectors = None if source in ("none", "corpus") else load_vectors(recipe.vectors)
    fingerprints, digest = preparation.fingerprint(examples, rows, _unlabeled(recipe, examples))
    if recipe.checkpoints:
        identity = {
            "the data": digest,
            "the model": recipe.model,
            "the vectors": _digest(vectors) or source,
            "the encoder": encoder and encoder.digest,
            "the teacher": teacher and teacher.digest,
        }
        recipe.checkpoints.open(identity | asdict(settings), recipe.resume)

    def with_unlabeled(chosen: np.ndarray) -> Iterator[Columns]:
        return itertools.chain(examples.features(chosen), _unlabeled(recipe, examples))

    paper_cleaning = settings.paper and entry.paper is catalog.TEXT_SAM_PAPER
    preprocessor = preparation.new_preprocessor(examples.schema, settings, paper_cleaning, encoder)
    preparation.adapt(preprocessor, with_unlabeled(rows[learnable]), vectors, encoder)
    documents = preparation.tokenise(preprocessor, with_unlabeled(rows), digest, cache)
    preparation.describe_text(documents, train_rows, preprocessor.vectorizer.vocabulary_size())
    text_rows = np.concatenate([learnable, np.arange(len(rows), len(documents))])
    if entry.reads_ngrams or callable(recipe.model):
        counted = text_rows if teacher else learnable
        by_length = counted[np.argsort(documents.sentence_counts[counted], kind="stable")]
        preprocessor.adapt_ngrams(documents.in_order(by_length))
    if source == "corpus":
        vectors = preparation.corpus_vectors(preprocessor, documents, text_rows, settings)

    if not (recipe.settings.get("batch_size") or settings.paper):
        settings = preparation.sized_for(documents.token_counts[train_rows].mean(), settings)
    labels = examples.labels
    blueprint = Blueprint(
        preprocessor, len(labels.names), labels.multi_label, settings, vectors, encoder=encoder
    )
    if vectors is not None and (counts := preprocessor.vectorizer.token_counts) is not None:
        preparation.describe_coverage(blueprint.word_vectors[1], counts)
    job = Job(
        recipe.model,
        blueprint,
        documents,
        examples.targets[rows],
        weights,
        train_rows,
        valid_rows,
        folds,
        recipe.callbacks,
        recipe.checkpoints,
        recipe.strategy,
    )
    if teacher:
        answers = teacher.probabilities(with_unlabeled(rows[train_rows]), digest, cache)
        job = taught(job, answers, fingerprints)
    if encoder and settings.freeze_encoder:
        job = with_cached_states(job, encoder, cache)
    return job, np.unique(fingerprints[learnable])


def _vector_source(recipe: Recipe, entry: catalog.Entry) -> str:
    if recipe.vectors is not None:
        return _source_name(recipe.vectors) or ""
    return "corpus" if recipe.unlabeled is not None and not recipe.encoder else entry.vectors


def _source_name(vectors: Any) -> str | None:
    if vectors is None or isinstance(vectors, str):
        return vectors
    return str(vectors) if isinstance(vectors, Path) else type(vectors).__name__


def _digest(vectors: Any) -> str | None:
    return None if vectors is None else hashlib.sha256(vectors.vectors.tobytes()).hexdigest()


def _unlabeled(recipe: Recipe, examples: Examples) -> Iterator[Columns]:
    """The unlabeled rows. Only a teacher reads more than their text, and only what is there."""
    if recipe.unlabeled is None:
        return
    schema, present = examples.schema, recipe.unlabeled.columns if recipe.teacher else ()
    others = (
        tuple(n for n in role if n in present) for role in (schema.numeric, schema.categorical)
    )
    for columns in feature_chunks(recipe.unlabeled, Schema(schema.text, *others)):
        count = len(columns[schema.text[0]])
        numbers = dict.fromkeys(schema.numeric, np.full(count, np.nan, np.float32))
        yield numbers | dict.fromkeys(schema.categorical, np.full(count, "", object)) | columns


def _check_descriptions(settings: Settings, schema: Schema) -> None:
    for name in settings.descriptions or ():
        if name not in schema.numeric:
            raise KerasSamError(
                f'descriptions names "{name}", which is not one of the numeric columns.'
                + suggestion(name, schema.numeric)
            )


def _bundle(job: Job, fit: Fit, examples: Examples) -> Bundle:
    thresholds = fit.thresholds
    if examples.labels.multi_label and thresholds is None:
        truth = indicators(job.targets[fit.rows], job.blueprint.num_classes)
        thresholds = choose_thresholds(truth, fit.probabilities)
    return Bundle(job.blueprint.preprocessor, fit.model, examples.labels, thresholds)


def _validation(job: Job, fit: Fit, bundle: Bundle, examples: Examples) -> dict[str, Any]:
    """The headline score on the validation rows, beside the baseline's if there is one."""
    shown = np.isin(fit.rows, job.valid)
    if not shown.any():
        return {}
    metric = headline(examples.labels.multi_label)

    def figure(bundle: Bundle, probabilities: np.ndarray) -> float:
        decisions = bundle.predictions(probabilities[shown]).decisions
        return headline_score(job.targets[fit.rows[shown]], decisions)

    result = {
        "metric": metric,
        "rows": int(shown.sum()),
        "score": figure(bundle, fit.probabilities),
    }
    if fit.baseline is not None:
        baseline = _bundle(job, replace(fit, probabilities=fit.baseline), examples)
        result["ngram"] = figure(baseline, fit.baseline)
    return result
