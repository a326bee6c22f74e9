"""The page that `keras-sam evaluate --report` writes."""

from pathlib import Path

import numpy as np

from keras_sam.analysis.evaluation import Evaluation, sections
from keras_sam.analysis.evaluation.scored import Scored
from keras_sam.analysis.evaluation.segments import bands_of
from keras_sam.analysis.reports import render
from keras_sam.analysis.reports.charts import Chart, line_chart
from keras_sam.explain import Explanation
from keras_sam.explain.explainer import explain_rows
from keras_sam.outcome import outcome
from keras_sam.progress import Progress, with_progress
from keras_sam.tasks.scoring.scorer import Listing

_MISTAKES_SHOWN = 10
_LENGTH_BANDS = 6
_CURVES = {
    "Loss": {"loss": "training", "val_loss": "validation"},
    "Validation accuracy": {"val_accuracy": "validation"},
}


def evaluation_report(
    evaluation: Evaluation, folder: Path, older: Path | None, verdict: str | None
) -> str:
    """`verdict` is the gate's."""
    scored, record = evaluation.scored, evaluation.scored.predictor.record
    return render(
        "evaluation.html",
        model=record["model"],
        names=_names([folder, older] if older else [folder]),
        verdict=verdict,
        keys=list(sections.titles(scored, evaluation.scores["metric"])),
        source=scored.examples.table.name,
        skipped=scored.examples.skipped,
        scorer=scored.scorer,
        scores=evaluation.scores,
        exhibits=scored.scorer.exhibits(scored.outcomes),
        chart_of=line_chart,
        lengths=_by_length(scored),
        training=outcome(record),
        curves=_curves(record["history"]) if "best epoch" in record["choices"] else {},
        wrong=int((scored.outcomes["errors"] > 0).sum()),
        mistakes=_mistakes(scored),
    )


def _names(folders: list[Path]) -> list[str]:
    """The last parts of their paths, as many as tell them apart."""
    paths = [folder.absolute().parts for folder in folders]
    depths = range(1, max(map(len, paths)))
    depth = next((d for d in depths if len({path[-d:] for path in paths}) == len(paths)), 1)
    return ["/".join(path[-depth:]) for path in paths]


def _by_length(scored: Scored) -> Listing:
    chunks = with_progress(scored.examples.features(), "Measuring")
    documents = map(scored.predictor.preprocessing.encode, chunks)
    lengths = np.concatenate([each.token_counts + each.lost for each in documents])
    scorer, rows = scored.scorer, []
    name, title = next(iter(scorer.titles.items()))
    for inside in bands_of(lengths, _LENGTH_BANDS):
        ends = dict.fromkeys(f"{end(lengths[inside]):,}" for end in (np.min, np.max))
        figure = scorer.overall(scored.outcomes["tallies"][inside])[name]
        rows.append([" to ".join(ends), len(inside), figure])
    return Listing("lengths", "By document length", ["Tokens", "Rows", title], rows)


def _curves(history: dict[str, list[float]]) -> dict[str, Chart]:
    return {
        title: line_chart(lines, whole_x=True)
        for title, names in _CURVES.items()
        if (lines := {names[k]: list(enumerate(history[k], 1)) for k in names if history.get(k)})
    }


def _mistakes(scored: Scored) -> list[tuple[int, str, Explanation]]:
    """The surest, each with its number among the table's rows, its truth and its explanation."""
    examples, errors = scored.examples, scored.outcomes["errors"]
    rows = np.argsort(-errors, kind="stable")[: min(_MISTAKES_SHOWN, np.count_nonzero(errors))]
    if not len(rows):
        return []
    chunks = list(examples.features(np.sort(rows)))
    ranks = np.argsort(np.argsort(rows))
    columns = {name: np.concatenate([each[name] for each in chunks])[ranks] for name in chunks[0]}
    with Progress("Explaining", len(rows)) as progress:
        focus = scored.outcomes["focus"][rows]
        explanations = explain_rows(scored.predictor, columns, focus, progress)
    truths = [
        text + " (not seen in training)" * bool(unknown)
        for text, unknown in zip(scored.truths(rows), scored.unknown[rows], strict=True)
    ]
    return list(zip((examples.positions[rows] + 1).tolist(), truths, explanations, strict=True))
