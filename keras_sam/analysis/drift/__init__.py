"""Whether new rows differ from those that a model was trained on."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_sam.analysis.drift import checks, groups
from keras_sam.analysis.drift.checks import Check
from keras_sam.analysis.result import Result
from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError, recorded_warnings, warn
from keras_sam.features.landscape import LANDSCAPE, Landscape
from keras_sam.features.profile import MOST_ROWS, PROFILE, sampled, spelled
from keras_sam.progress import with_progress
from keras_sam.runtime.names import EMBEDDING, NOVELTY, PROBABILITIES
from keras_sam.runtime.outputs import Outputs, named_outputs
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns
from keras_sam.tasks import Classification
from keras_sam.tasks.scoring.scorer import Listing

_FALSE_ALARMS = 0.02  # at most, over all checks together, on rows like the training rows
_MOST_PREDICTED, _PREDICTED_AT_ONCE = 2_000, 500
_FEW_ROWS = 30
_NOVEL = 0.95
_NEW_CLASS = "new_class"
_ROW = "\0row"  # no column's name


def drift(predictor: Predictor, chunks: Iterable[Columns]) -> Result:
    with recorded_warnings() as warnings:
        result = _drift(predictor, chunks)
    result["warnings"] = warnings
    return result


def _drift(predictor: Predictor, chunks: Iterable[Columns]) -> Result:
    if PROFILE not in predictor.extras:
        raise KerasSamError(
            "This model has no profile of its training rows, since it has format version 1. "
            "Train it again to check for drift."
        )
    profile = predictor.extras[PROFILE]
    columns, rows = sampled(_numbered(with_progress(chunks, "Reading")), MOST_ROWS)
    if not rows:
        raise KerasSamError("There are no rows to compare with the training rows.")
    if rows < _FEW_ROWS:
        warn(f"With only {counted(rows, 'row')}, only gross changes can show.")
    numbers = columns.pop(_ROW)
    level = _FALSE_ALARMS / (len(columns) + 1)
    by_column = {
        name: checks.column(profile["columns"][name], cells, level)
        for name, cells in columns.items()
    }
    columns = {name: cells[:_MOST_PREDICTED] for name, cells in columns.items()}
    given = _run(predictor, columns)
    of_model, unfamiliar = _model_checks(predictor, given, level / 2), []
    if LANDSCAPE in predictor.extras:
        unfamiliar = _groups(predictor, columns, numbers, given)
        of_model[_NEW_CLASS] = groups.check(unfamiliar)
    # The embedding can tell a new subject where the words alone do not.
    if not any(check.reasons for check in by_column.values()):
        seen = [of_model[name] for name in (_NEW_CLASS, NOVELTY) if name in of_model]
        for name in predictor.schema.text:
            by_column[name].reasons.extend(reason for check in seen for reason in check.reasons)
    return _result(rows, by_column, of_model, unfamiliar)


def _numbered(chunks: Iterable[Columns]) -> Iterator[Columns]:
    last = 0
    for columns in chunks:
        first, last = last, last + len(next(iter(columns.values())))
        yield columns | {_ROW: np.arange(first, last) + 1}


def _run(predictor: Predictor, columns: Columns) -> Outputs:
    wanted = {*predictor.needed_for_outputs, *[EMBEDDING] * (LANDSCAPE in predictor.extras)}
    chunks = (
        {name: cells[start : start + _PREDICTED_AT_ONCE] for name, cells in columns.items()}
        for start in range(0, len(next(iter(columns.values()))), _PREDICTED_AT_ONCE)
    )
    encoded = map(predictor.preprocessing.encode, with_progress(chunks, "Predicting"))
    parts = [predictor.run(each, np.arange(len(each)), wanted) for each in encoded]
    return {name: np.concatenate([part[name] for part in parts]) for name in wanted}


def _model_checks(predictor: Predictor, given: Outputs, level: float) -> dict[str, Check]:
    profile, task = predictor.extras[PROFILE], predictor.task
    decisions = predictor.predictions(given[PROBABILITIES]).decisions
    before, count, found = profile["predictions"], len(decisions), {}
    if isinstance(task, Classification):
        counts = task.counts(decisions)
        found["predictions"] = checks.classes(before, task.names, counts, count, level)
    else:
        found["predictions"] = checks.column(before, decisions, level)
    outputs = named_outputs(task, predictor.extras, given)
    if NOVELTY in outputs and profile["never_learnt"]:
        novel = int((outputs[NOVELTY] >= _NOVEL).sum())
        found[NOVELTY] = checks.novel_rows(1 - _NOVEL, before["rows"], novel, count, level)
    return found


def _groups(
    predictor: Predictor, columns: Columns, numbers: np.ndarray, given: Outputs
) -> list[groups.Described]:
    task, extras = predictor.task, predictor.extras
    landscape = Landscape.restored(extras[PROFILE][LANDSCAPE], extras[LANDSCAPE])
    texts = list(
        map(" ".join, zip(*(columns[name] for name in predictor.schema.text), strict=True))
    )
    decisions = predictor.predictions(given[PROBABILITIES]).decisions
    if not isinstance(task, Classification):
        answers = list(map(spelled, decisions))
    elif task.multi_label:
        answers = [", ".join(np.compress(row, task.names)) for row in decisions]
    else:
        answers = [task.names[index] for index in decisions]
    return groups.described(landscape.unfamiliar_groups(given[EMBEDDING]), texts, numbers, answers)


def _result(
    rows: int,
    by_column: dict[str, Check],
    of_model: dict[str, Check],
    unfamiliar: list[groups.Described],
) -> Result:
    def entries(found: dict[str, Check]) -> dict[str, Any]:
        return {name: check.to_json() for name, check in found.items()}

    def listing(key: str, title: str, subject: str, found: dict[str, Check]) -> Listing:
        lines = [
            [name, "DRIFTED" if check.reasons else "steady", check.training, check.now]
            for name, check in sorted(found.items(), key=lambda item: not item[1].reasons)
        ]
        return Listing(key, title, [subject, "Verdict", "In training", "Now"], lines, left=4)

    changed = [(n, c) for n, c in (*by_column.items(), *of_model.items()) if c.reasons]
    borrowed = {reason for check in of_model.values() for reason in check.reasons}
    reasons = [
        [name, reason]
        for name, check in changed
        for reason in check.reasons
        if reason not in borrowed or check is of_model.get(name)
    ]
    verdict = f"Drift in {listed(name for name, _ in changed)}" if changed else "No drift"
    title = f"{verdict}, over {counted(rows, 'row')}"
    listings = [
        Listing("verdict", title, ["Where", "What changed"], reasons, left=3),
        *groups.listings(unfamiliar, drifted=True),
        listing("columns", "Columns", "Column", by_column),
        listing("model", "The model's answers", "Output", of_model),
    ]
    figures = {"drifted": bool(changed), "rows": rows, "columns": entries(by_column)}
    return Result(figures | entries(of_model) | {"groups": unfamiliar}, listings)
