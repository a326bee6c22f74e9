"""From surveyed rows to `TrainingData`. The text is tokenised once, onto the disk."""

import hashlib
import itertools
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.errors import warn
from keras_sam.features.documents import Documents
from keras_sam.features.vectors import known_words, load_vectors
from keras_sam.files import cached
from keras_sam.layers import DocumentVectorizer, Preprocessor
from keras_sam.progress import note, with_progress
from keras_sam.tables import Columns, Examples, Schema, text_fingerprints
from keras_sam.training import word_vectors
from keras_sam.training.data import Answers, TrainingData
from keras_sam.training.options import TrainingOptions
from keras_sam.training.plan import NGRAMS
from keras_sam.training.pool import draw_pool, in_chunks
from keras_sam.training.spec import ModelSpec
from keras_sam.training.survey import Survey
from keras_sam.training.teacher import Teacher, new_to_both, taught

_NOTABLE_LOSS = 0.05


def prepare(survey: Survey, options: TrainingOptions, cache: Path) -> tuple[TrainingData, Columns]:
    """The data, and the unlabelled rows that it holds."""
    examples, plan, folds = survey.rows.examples, survey.plan, survey.folds
    settings, answers = options.resolved, Answers(examples.targets, survey.rows.weights)
    teacher = None if options.teacher is None else Teacher.open(options.teacher, examples)
    vectors = load_vectors(options.vectors) if plan.vectors == "given" else None
    pool = draw_pool(examples, options.unlabeled, plan.pool, settings.seed)
    digest = digest_of(examples, in_chunks(pool))
    _open_checkpoints(options, survey, digest, vectors, teacher)
    if teacher:
        pool = new_to_both(pool, examples.schema, fingerprints_of(examples))
        pool, told, held_out = teacher.ask(pool, examples.task, settings.effort, digest, cache)
        told = np.vstack([teacher.answers(examples.features(), digest, cache), told])
        answers, folds = taught(examples.task, answers, folds, told, held_out)
        digest = digest_of(examples, in_chunks(pool))

    # Words that only unlabelled rows have are of use only where something is learnt from those.
    labelled = survey.folds.final
    learns_pool = bool(teacher) or plan.vectors == "corpus" or not len(labelled)
    learnt = itertools.chain(examples.features(labelled), in_chunks(pool if learns_pool else {}))
    preprocessor = _new_preprocessor(examples.schema, options)
    known = None if vectors is None else known_words(vectors)
    preprocessor.adapt_columns(with_progress(learnt, "Counting words"), known)
    if plan.encoder and (plan.budget or options.encoder_reads_words):
        preprocessor.set_encoder(plan.encoder.name)
    chunks = itertools.chain(examples.features(), in_chunks(pool))
    documents = _tokenise(preprocessor, chunks, digest, cache)
    _describe_text(documents, preprocessor.vectorizer.vocabulary_size())

    if {NGRAMS, catalog.BASELINE} & {*plan.members} or callable(options.model):
        by_length = folds.final[np.argsort(documents.sentence_counts[folds.final], kind="stable")]
        preprocessor.adapt_ngrams(documents.in_order(by_length))
    if plan.encoder and plan.vectors == "encoder":
        vectors = word_vectors.encoder_vectors(plan.encoder.name, preprocessor, settings)
    elif plan.vectors == "corpus":
        rows = np.concatenate([labelled, np.arange(len(examples), len(documents))])
        vectors = word_vectors.corpus_vectors(preprocessor, documents, rows, settings)
    spec = ModelSpec(preprocessor, examples.task, settings, vectors, plan=plan)
    if vectors is not None and (counts := preprocessor.vectorizer.token_counts) is not None:
        word_vectors.describe_coverage(spec.word_vectors[1], counts)
    return TrainingData(options, spec, preprocessor.make_inputs(), documents, folds, answers), pool


def digest_of(examples: Examples, unlabeled: Iterable[Columns] = ()) -> str:
    """Of all that a model could learn from the rows."""
    digest = hashlib.sha256(repr((examples.schema, examples.task.names)).encode())
    for columns in itertools.chain(examples.features(), unlabeled):
        for cells in columns.values():
            digest.update("\0".join(cells).encode() if cells.dtype == object else cells.tobytes())
    for array in (examples.targets, examples.part, examples.weights):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


def fingerprints_of(examples: Examples, rows: np.ndarray | None = None) -> np.ndarray:
    texts = [text_fingerprints(columns, examples.schema) for columns in examples.features(rows)]
    return np.concatenate([np.zeros(0, np.uint64), *texts])


def _open_checkpoints(
    options: TrainingOptions, survey: Survey, digest: str, vectors: Any, teacher: Teacher | None
) -> None:
    if options.checkpoints:
        given = vectors and hashlib.sha256(vectors.vectors.tobytes()).hexdigest()
        encoder = survey.plan.encoder
        identity = {
            "the data": [digest, hashlib.sha256(survey.folds.ids.tobytes()).hexdigest()],
            "the model": options.model,
            "the vectors": given or survey.plan.vectors,
            "the encoder": encoder and [encoder.name, encoder.revision],
            "the teacher": teacher and teacher.digest,
        }
        options.checkpoints.open(identity | asdict(options.resolved), options.resume)


def _new_preprocessor(schema: Schema, options: TrainingOptions) -> Preprocessor:
    settings = options.resolved
    paper = settings.paper and catalog.entry_for(options.model).paper is catalog.TEXT_SAM_PAPER
    if paper and options.vectors is None:
        note(
            "The paper starts from GloVe's 200-dimensional word vectors. Give them with --vectors."
        )
    vectorizer = DocumentVectorizer(
        settings.max_tokens,
        settings.max_sentences,
        settings.max_words,
        min_count=settings.min_count,
        tokenizer=settings.tokenizer,
        paper=paper,
        name="vectorizer",
    )
    return Preprocessor(
        schema.text,
        schema.numeric,
        schema.categorical,
        dates=schema.dates,
        readers=schema.readers,
        vectorizer=vectorizer,
        scale_numbers=settings.scale_numbers,
        ngram_order=settings.ngram_order,
        name="preprocessor",
    )


def _tokenise(
    preprocessor: Preprocessor, chunks: Iterable[Columns], digest: str, cache: Path
) -> Documents:
    """Tokens on disk. A folder for the same rows and the same preprocessing is used again."""
    key = hashlib.sha256((digest + json.dumps(preprocessor.get_config())).encode()).hexdigest()

    def write(draft: Path) -> None:
        draft.mkdir()
        Documents.store(map(preprocessor.encode, with_progress(chunks, "Tokenising")), draft)

    return Documents.open(cached(cache / f"tokens-{key[:24]}", "the tokens", write))


def _describe_text(documents: Documents, vocabulary_size: int) -> None:
    tokens, sentences = documents.token_counts, documents.sentence_counts
    lost = documents.lost
    note(
        f"Documents: median {np.median(tokens):,.0f} tokens in {np.median(sentences):,.0f} "
        f"sentences, longest {tokens.max():,}, {np.sum(tokens == 0):,} empty. "
        f"Vocabulary: {vocabulary_size:,}."
    )
    share = lost.sum() / max(lost.sum() + tokens.sum(), 1)
    message = f"Text lost to caps: {share:.2%} of tokens, in {np.sum(lost > 0):,} documents."
    if share > _NOTABLE_LOSS:
        warn(f"{message} To read more, raise max_sentences or max_words.")
    else:
        note(message)
