"""Training each of a plan's rows on each fold."""

import gc
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import __version__, catalog
from keras_sam.analysis.comparison.comparison import Comparison
from keras_sam.analysis.comparison.plan import BASELINE, Plan, Variant
from keras_sam.analysis.comparison.splitting import Splits
from keras_sam.analysis.comparison.store import Run, RunStore, digest, model_digest
from keras_sam.analysis.comparison.summary import summarise
from keras_sam.errors import warn
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.vectors import load_vectors
from keras_sam.layers import DocumentVectorizer
from keras_sam.outcome import outcome
from keras_sam.progress import note
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder
from keras_sam.tables import TEST, TRAIN, Columns, Examples, Schema, text_fingerprints
from keras_sam.training.options import TrainingOptions
from keras_sam.training.preparation import digest_of
from keras_sam.training.teacher import Teacher
from keras_sam.training.train import train

_NO_CAP = 1_000_000


def run_comparison(
    splits: Splits, plan: Plan, shared: TrainingOptions, out: str | Path | None, overwrite: bool
) -> Comparison:
    """`shared` holds what every model is given besides its settings, such as the vectors."""
    folder = None if out is None else Path(out)
    store, examples = RunStore(folder, overwrite), splits.examples
    if examples.schema.numeric:
        plan = plan.with_controls()
    if shared.vectors not in (None, "none", "corpus"):
        shared = replace(shared, vectors=load_vectors(shared.vectors))
    data, extras = _data_digest(examples), _extras_digest(shared, examples)
    if shared.teacher is not None:
        _check_teacher(shared.teacher, splits)
    guess, *variants = plan.variants
    models = {id(each.model): model_digest(each.model) for each in variants}

    runs = {guess.name: [_guess(examples.with_parts(part), plan.seed) for part in splits.parts]}
    for place, variant in enumerate(variants, 1):
        recipe = _recipe(variant, shared)
        rows = _text_only(examples, variant) if variant.text_only else examples
        sources = recipe.encoder, recipe.teacher
        settings = asdict(catalog.settings_for(variant.model, variant.settings, *sources))
        given = None if variant.model == BASELINE else extras
        identity = (
            __version__,
            data,
            variant.text_only,
            models[id(variant.model)],
            settings,
            given,
        )
        runs[variant.name] = []
        for fold, part in enumerate(splits.parts, 1):
            title = f"[{place}/{len(variants)}] {variant.name}"
            title += f", fold {fold} of {len(splits.parts)}" if len(splits.parts) > 1 else ""
            key = digest(identity, part)
            run = store.get(key)
            note(f"{title}: using its finished run." if run else f"\n{title}")
            if not run:
                run = _train_and_test(rows.with_parts(part), recipe)
                store.put(key, run, lasting=not callable(variant.model))
            runs[variant.name].append(run)

    comparison = Comparison(summarise(splits, plan, runs, _sentence_counts(examples)))
    if folder:
        comparison.write(folder)
    return comparison


class _Blanked(Examples):
    """Examples in which every number and category is missing."""

    def features(self, rows: np.ndarray | None = None) -> Iterator[Columns]:
        for columns in super().features(rows):
            numbers = {name: np.full_like(columns[name], np.nan) for name in self.schema.numeric}
            categories = {name: np.full_like(columns[name], "") for name in self.schema.categorical}
            yield columns | numbers | categories


def _text_only(examples: Examples, variant: Variant) -> Examples:
    """A user's function may count on the other inputs being there."""
    if callable(variant.model):
        return _Blanked(**vars(examples))
    return examples.with_schema(Schema(examples.schema.text))


def _recipe(variant: Variant, shared: TrainingOptions) -> TrainingOptions:
    if variant.model == BASELINE:
        shared = TrainingOptions(cache_dir=shared.cache_dir)
    elif variant.text_only and shared.teacher is not None:
        columns = Schema(**manifest.read(Path(shared.teacher))["columns"])
        if columns.columns != columns.text:
            note(f'The teacher reads more than text, so "{variant.name}" goes without it.')
            shared = replace(shared, teacher=None)
    return replace(shared, model=variant.model, settings=variant.settings)


def _check_teacher(teacher: str | Path, splits: Splits) -> None:
    examples = splits.examples
    chunks = examples.features(np.sort(splits.tested))
    texts = np.concatenate([text_fingerprints(columns, examples.schema) for columns in chunks])
    if seen := np.isin(texts[texts != 0], read_folder(teacher).fingerprints).sum():
        warn(
            f"The teacher was trained on {seen:,} of the test rows' texts, which flatters its "
            "students. Compare on the split that the teacher was trained with."
        )


def _train_and_test(examples: Examples, recipe: TrainingOptions) -> Run:
    gc.collect()  # The last model is full of cycles, and holds its weights until then.
    predictor = train(examples, recipe)
    note("\n".join(outcome(predictor.record)))
    record = {name: predictor.record[name] for name in ("seconds", "validation", "choices")}
    return Run(predictor.predict(examples.features(examples.rows(TEST))), record)


def _guess(examples: Examples, seed: int) -> Run:
    """Labels drawn at random, as often as the training rows have them."""
    training, tested = examples.rows(TRAIN), examples.rows(TEST)
    random = np.random.default_rng([seed, tested[0]])
    predictions = examples.task.scorer().guess(examples.targets[training], len(tested), random)
    return Run(predictions, {"seconds": 0.0, "validation": {}, "choices": {}})


def _sentence_counts(examples: Examples) -> np.ndarray:
    """By the default rules and without caps, so that they are the same for every model."""
    vectorizer = DocumentVectorizer(max_sentences=_NO_CAP, max_words=_NO_CAP)
    vectorizer.adapt(["Any vocabulary will do."])
    chunks = examples.with_schema(Schema(examples.schema.text)).features()
    encode = vectorizer.tokenizer.encode
    return np.concatenate(
        [sum(encode(cells).sentence_counts for cells in chunk.values()) for chunk in chunks]
    )


def _data_digest(examples: Examples) -> str:
    unsplit = examples.with_parts(np.full(len(examples), TRAIN))
    return digest(digest_of(unsplit), examples.groups, examples.times)


def _version_of(encoder: str) -> str:
    """A folder's encoder may change under its name."""
    checkpoint = Checkpoint(encoder)
    return checkpoint.revision or digest(*checkpoint.weights())


def _extras_digest(shared: TrainingOptions, examples: Examples) -> str:
    parts: list[Any] = [shared.vectors]
    if hasattr(shared.vectors, "index_to_key"):
        parts = [shared.vectors.index_to_key, shared.vectors.vectors]
    if (table := shared.unlabeled) is not None:
        schema = examples.schema
        read = [name for name in schema.columns if name in schema.text or name in table.columns]
        parts += [digest(chunk.to_csv()) for chunk in table.chunks(read)]
    if shared.encoder is not None:
        named = catalog.named_encoder(shared.encoder)
        parts += [shared.encoder, named and _version_of(named)]
    if shared.teacher is not None:
        parts.append(Teacher.open(shared.teacher, examples).digest)
    return digest(*parts)
