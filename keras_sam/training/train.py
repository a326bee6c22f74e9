"""One training from start to finish."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from keras_sam import catalog
from keras_sam.errors import recorded_warnings
from keras_sam.members.custom import EncoderWanted
from keras_sam.members.roster import baseline_for, fit_members, members_of
from keras_sam.progress import note
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples
from keras_sam.training.descent.distribution import describe_device
from keras_sam.training.extras import extras_for
from keras_sam.training.joining import model_of
from keras_sam.training.judging import judge, with_intervals
from keras_sam.training.options import TrainingOptions
from keras_sam.training.preparation import fingerprints_of, prepare
from keras_sam.training.record import counts_of, record_of, scores_of
from keras_sam.training.survey import survey


def train(examples: Examples, options: TrainingOptions) -> Predictor:
    try:
        return _train(examples, options)
    except EncoderWanted as wanted:  # Only building a user's model shows which pieces it reads.
        return _train(examples, replace(options, encoder=wanted.name))


def _train(given: Examples, options: TrainingOptions) -> Predictor:
    started = time.perf_counter()
    with recorded_warnings() as warnings, cache_for(options) as cache:
        found = survey(given, options)  # the distinct rows, the plan and the folds
        note("\n".join(found.summary))
        examples, members = found.rows.examples, members_of(options.model, found.plan)
        data, pool = prepare(found, options, cache)
        describe_device()

        shipped = fit_members(data, members)
        verdicts = judge(data, members, fit_members)
        baseline = judge(data, plain, fit_members) if (plain := baseline_for(found.plan)) else None
        scores = scores_of(data, examples, verdicts, baseline)

        shipped = replace(shipped, task=with_intervals(shipped.task, data, verdicts))
        model, embedder = model_of(shipped, members, catalog.name_of(options.model))
        predictor = Predictor(data.spec.preprocessor, model, shipped.task, examples.label_column)
        predictor.fingerprints = fingerprints_of(examples, found.folds.final)
        predictor.extras = extras_for(predictor, data, shipped, embedder, examples, pool)
        predictor.record = record_of(predictor, data, shipped, examples, warnings) | scores
        predictor.record |= counts_of(given)
    predictor.record["seconds"] = time.perf_counter() - started
    return predictor


@contextmanager
def cache_for(options: TrainingOptions) -> Iterator[Path]:
    with TemporaryDirectory(prefix="keras-sam-") as scratch:
        yield options.cache_dir or Path(scratch)
