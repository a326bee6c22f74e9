"""Whether new rows differ from those that a model was trained on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_sam.analysis.drift import checks
from keras_sam.analysis.drift.checks import Check
from keras_sam.analysis.result import Result
from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError, warn
from keras_sam.features.profile import MOST_ROWS, PROFILE, sampled
from keras_sam.progress import with_progress
from keras_sam.runtime.names import NOVELTY
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns
from keras_sam.tasks.scoring.scorer import Listing

_FALSE_ALARMS = 0.02  # at most, over all checks together, on rows like the training rows
_MOST_PREDICTED, _PREDICTED_AT_ONCE = 2_000, 500
_FEW_ROWS = 30
_NOVEL = 0.95


def drift(predictor: Predictor, chunks: Iterable[Columns]) -> Result:
    if PROFILE not in predictor.extras:
        raise KerasSamError(
            "This model has no profile of its training rows, since keras-sam 0.1.0 saved none. "
            "Train it again to check for drift."
        )
    profile = predictor.extras[PROFILE]
    columns, rows = sampled(with_progress(chunks, "Reading"), MOST_ROWS)
    if not rows:
        raise KerasSamError("There are no rows to compare with the training rows.")
    if rows < _FEW_ROWS:
        warn(f"With only {counted(rows, 'row')}, only gross changes can show.")
    level = _FALSE_ALARMS / (len(columns) + 1)
    by_column = {
        name: checks.column(profile["columns"][name], cells, level)
        for name, cells in columns.items()
    }
    of_model = _model_checks(predictor, columns, level / 2)
    # The embedding can tell a new subject where the words alone do not.
    others_drifted = any(check.reasons for check in by_column.values())
    if NOVELTY in of_model and of_model[NOVELTY].reasons and not others_drifted:
        for name in predictor.schema.text:
            by_column[name].reasons.extend(of_model[NOVELTY].reasons)
    return _result(rows, by_column, of_model)


def _model_checks(predictor: Predictor, columns: Columns, level: float) -> dict[str, Check]:
    profile, task = predictor.extras[PROFILE], predictor.task
    count = min(len(next(iter(columns.values()))), _MOST_PREDICTED)
    chunks = (
        {name: cells[start : start + _PREDICTED_AT_ONCE] for name, cells in columns.items()}
        for start in range(0, count, _PREDICTED_AT_ONCE)
    )
    decisions, novelty = [], []
    for predictions, outputs in predictor.answer_chunks(with_progress(chunks, "Predicting")):
        decisions.append(predictions.decisions)
        novelty += [outputs[NOVELTY]] if NOVELTY in outputs else []
    before, found = profile["predictions"], {}
    if "counts" in before:
        counts: Any = task.counts(np.concatenate(decisions))  # type: ignore[attr-defined]
        found["predictions"] = checks.classes(before, task.names, counts, count, level)
    else:
        found["predictions"] = checks.column(before, np.concatenate(decisions), level)
    if novelty and profile["never_learnt"]:
        novel = int((np.concatenate(novelty) >= _NOVEL).sum())
        found[NOVELTY] = checks.novel_rows(1 - _NOVEL, before["rows"], novel, count, level)
    return found


def _result(rows: int, by_column: dict[str, Check], of_model: dict[str, Check]) -> Result:
    def entries(found: dict[str, Check]) -> dict[str, Any]:
        return {name: check.to_json() for name, check in found.items()}

    def listing(key: str, title: str, subject: str, found: dict[str, Check]) -> Listing:
        lines = [
            [name, "DRIFTED" if check.reasons else "steady", check.training, check.now]
            for name, check in sorted(found.items(), key=lambda item: not item[1].reasons)
        ]
        return Listing(key, title, [subject, "Verdict", "In training", "Now"], lines, left=4)

    changed = [(n, c) for n, c in (*by_column.items(), *of_model.items()) if c.reasons]
    reasons = [[name, reason] for name, check in changed for reason in check.reasons]
    verdict = f"Drift in {listed(name for name, _ in changed)}" if changed else "No drift"
    title = f"{verdict}, over {counted(rows, 'row')}"
    listings = [
        Listing("verdict", title, ["Where", "What changed"], reasons, left=3),
        listing("columns", "Columns", "Column", by_column),
        listing("model", "The model's answers", "Output", of_model),
    ]
    figures = {"drifted": bool(changed), "rows": rows, "columns": entries(by_column)}
    return Result(figures | entries(of_model), listings)
