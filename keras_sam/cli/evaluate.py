"""`keras-sam evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli import options, results
from keras_sam.cli.startup import open_model
from keras_sam.errors import KerasSamError, recorded_warnings
from keras_sam.progress import note

if TYPE_CHECKING:
    from keras_sam.runtime.predictor import Predictor
    from keras_sam.tables import Examples


@click.command()
@options.model_folder
@options.data
@click.option("--split", metavar="COL", help="Score only the rows that this column calls test.")
@results.label
@click.option(
    "--metric",
    metavar="NAME",
    help="The headline, and what --fail-if-worse judges: accuracy, macro_f1, log_loss, "
    "average_precision, roc_auc, r2 or mae.",
)
@results.positive
@click.option(
    "--by", metavar="COL", help="Also score each value of this column, or each band or period."
)
@click.option(
    "--against", type=options.PATH, metavar="DIR", help="Give the difference from an older model."
)
@click.option(
    "--fail-if-worse",
    type=click.FloatRange(0),
    metavar="X",
    help="Exit with status 1 if accuracy or macro-F1, or --metric, is worse than --against by "
    "more than X; 0.01 is one point.",
)
@click.option(
    "--errors",
    type=options.PATH,
    metavar="FILE",
    help="Write the mistakes, surest first, and with --against all rows that changed.",
)
@results.keep
@results.as_json
@results.report
@options.reading
@options.overwrite
def evaluate(
    folder: Path,
    by: str | None,
    against: Path | None,
    fail_if_worse: float | None,
    errors: Path | None,
    **flags: Any,
) -> None:
    """Score a model on labelled rows."""
    if fail_if_worse is not None and not (against and fail_if_worse < float("inf")):
        raise KerasSamError("--fail-if-worse takes a number, and needs --against DIR.")
    if flags["keep"] and not errors:
        raise KerasSamError("--keep chooses the columns of --errors FILE. Give that too.")
    results.check_report(flags)
    results.check_rows_file(errors, flags)
    with recorded_warnings() as warned:
        predictor, older = open_model(folder), open_model(against) if against else None
        table = options.table(flags, for_model=predictor.schema)
        from keras_sam.analysis import evaluation as analysis
        from keras_sam.tables import load_evaluation

        label, kept = results.label_column(predictor, flags), table.resolve(flags["keep"])

        def examples_for(model: "Predictor") -> "Examples":
            return load_evaluation(table, model.schema, model.task, label, flags["split"])

        asked = flags["metric"], flags["positive"]
        evaluation = analysis.evaluate(predictor, examples_for, by, older, *asked)
    scores, verdict, failed = evaluation.scores, None, False
    scores["warnings"] = warned
    if fail_if_worse is not None:
        from keras_sam.analysis.evaluation.against import gate

        passed, verdict = gate(scores["against"], fail_if_worse)
        scores["against"]["passed"], failed = passed, not passed
    if errors:
        results.write_rows(evaluation.errors(kept or predictor.schema.text), errors, flags)
    if flags["report"]:
        from keras_sam.analysis.reports.evaluation import evaluation_report

        results.write_report(evaluation_report(evaluation, folder, against, verdict), flags)
    results.show(scores, flags)
    if verdict:
        note(verdict)
    if failed:
        raise SystemExit(1)
