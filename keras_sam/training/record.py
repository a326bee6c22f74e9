"""What a model says of its own training, as JSON. `outcome` puts it into words."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import __version__, catalog
from keras_sam.errors import warn
from keras_sam.layers import PretrainedEncoder
from keras_sam.runtime.facts import without_details
from keras_sam.runtime.predictor import Predictor
from keras_sam.settings import checked
from keras_sam.tables import TEST, Examples
from keras_sam.tasks import Classification, Regression, metrics
from keras_sam.training.data import TrainingData
from keras_sam.training.judging import Verdicts, agreement_of, can_be_judged, validation_of
from keras_sam.training.member import Fitted
from keras_sam.training.options import source_name
from keras_sam.training.preparation import fingerprints_of
from keras_sam.training.stack import Stack
from keras_sam.training.teacher import Teacher

_TOKENS_TIMED, _SECONDS_TIMED = 2_000, 0.1
_FIRST_ROWS_TIMED, _MOST_ROWS_TIMED = (4, 200), 2_000
_TITLES = {"ngrams": "n-grams", "encoder": "the encoder", "text_sam": "TextSAM"}


def record_of(
    predictor: Predictor,
    data: TrainingData,
    stack: Stack,
    examples: Examples,
    warnings: Sequence[str],
) -> dict[str, Any]:
    options, task = data.options, examples.task
    _warn_of_clipping(data, examples)
    skipped = [{"name": _TITLES.get(n, n), "skipped": why} for n, why in data.plan.skipped.items()]
    alone = len(stack.fitted) == 1 and not skipped
    histories = [each.history for each in stack.fitted if each.history]
    record: dict[str, Any] = {
        "version": __version__,
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "model": catalog.name_of(options.model),
        "settings": asdict(data.settings) | (stack.fitted[0].settings if alone else {}),
        "chosen_settings": checked(options.settings),
        "metric": metrics.checked(task, data.settings.metric),
        "vectors": source_name(options.vectors),
        "encoder": source_name(options.encoder),
        "encoder_used": _encoder_used(predictor, data),
        "teacher": source_name(options.teacher),
        "history": histories[-1] if histories else {},
        "choices": {name: value for each in stack.fitted for name, value in each.choices.items()},
        "members": [_account(each, stack) for each in stack.fitted] + skipped,
        "warnings": kept_warnings(warnings, examples),
    }
    if len(examples) and (options.teacher or options.model == catalog.DEFAULT_MODEL):
        record["rows_per_core_second"] = _speed(predictor, data, examples)
    return record


def counts_of(given: Examples) -> dict[str, Any]:
    """Of the labelled rows as the summary counts them: with copies, and without test rows."""
    rows = np.flatnonzero(given.part != TEST)
    if not isinstance(given.task, Classification):
        return {"rows": len(rows)}
    return {"rows": len(rows), "class_counts": given.class_counts(rows).tolist()}


def kept_warnings(warnings: Sequence[str], examples: Examples) -> list[str]:
    """A model travels, so they lose the cells that they quote and the folders that they name."""
    names = {*examples.table.columns, *examples.task.names}
    for source in examples.table.sources:
        warnings = [each.replace(source.name, Path(source.name).name) for each in warnings]
    return [without_details(each, names) for each in warnings]


def scores_of(
    data: TrainingData, examples: Examples, verdicts: Verdicts | None, baseline: Verdicts | None
) -> dict[str, Any]:
    """`validation`, which is empty if nothing could be scored, and a student's `agreement`."""
    scores: dict[str, Any] = {"validation": {}}
    if verdicts is None:
        return scores
    labelled = verdicts.only(data.is_labelled(verdicts.rows))
    if data.options.teacher:
        guessed = verdicts.only(~data.is_labelled(verdicts.rows))
        if can_be_judged(data, guessed):
            scores["agreement"] = agreement_of(data, guessed)
        # What the teacher learnt from a row reaches the student through its other answers.
        known = Teacher.open(data.options.teacher, examples).predictor.fingerprints
        labelled = labelled.only(~np.isin(fingerprints_of(examples, labelled.rows), known))
    if can_be_judged(data, labelled):
        assert examples.groups is not None
        scores["validation"] = validation_of(data, labelled, examples.groups, baseline)
    return scores


def _account(fitted: Fitted, stack: Stack) -> dict[str, Any]:
    name, weight = fitted.member.name, stack.weight_of(fitted)
    return {"name": name, "weight": weight, "settings": fitted.settings, "how": fitted.account}


def _encoder_used(predictor: Predictor, data: TrainingData) -> dict[str, Any] | None:
    encoder = data.plan.encoder
    if not (encoder and (predictor.preprocessing.pieces or data.plan.vectors == "encoder")):
        return None
    tried = [each.encoder for each in data.plan.budget.readings] if data.plan.budget else []
    encoder = next((e for e in tried if e.name == data.spec.preprocessor.encoder), encoder)
    depths = [len(e.blocks) for e in predictor.model.layers if isinstance(e, PretrainedEncoder)]
    depth = max(depths, default=encoder.sizes.depth)
    return {"name": encoder.label, "revision": encoder.revision, "depth": depth}


def _warn_of_clipping(data: TrainingData, examples: Examples) -> None:
    if isinstance(task := data.task, Regression):
        targets = examples.targets[data.folds.train[data.is_labelled(data.folds.train)]]
        if far := task.scale.outliers(targets).sum():
            warn(
                f"The target is far from all other values in {far:,} of the rows, and nothing in "
                "them foretells that. Training takes the nearest usual value instead, unless you "
                "set clip_outliers=false."
            )


def _speed(predictor: Predictor, data: TrainingData, examples: Examples) -> float:
    """From raw columns. A quick model gets more rows, or a call's fixed cost hides its rate."""
    tokens = data.documents.token_counts[: len(examples)].mean() + 1
    count = int(np.clip(_TOKENS_TIMED / tokens, *_FIRST_ROWS_TIMED))
    rows = np.random.default_rng(0).permutation(len(examples))[:_MOST_ROWS_TIMED]
    predictor.predict(examples.features(rows[:1]))  # The first call also sets the network up.
    while True:
        sample = np.sort(rows[:count])
        chunks, started = list(examples.features(sample)), time.process_time()
        predictor.predict(chunks)
        seconds = max(time.process_time() - started, 1e-4)
        if seconds > _SECONDS_TIMED or count >= len(rows):
            return len(sample) / seconds
        count *= 8
