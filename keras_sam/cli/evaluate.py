"""`keras-sam evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import print_table
from keras_sam.cli.startup import open_model
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, check_output
from keras_sam.progress import note


@click.command()
@options.model_folder
@options.data
@click.option("--split", metavar="COL", help="Score only the rows that this column calls test.")
@click.option("--label", metavar="COL", help="The label column, if not the one in training.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
@click.option(
    "--report", type=options.PATH, metavar="FILE.html", help="Also write a page with charts."
)
@options.reading
@options.overwrite
def evaluate(
    folder: Path,
    split: str | None,
    label: str | None,
    as_json: bool,
    report: Path | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Score a model on labelled rows."""
    if report:
        if report.suffix.lower() != ".html":
            raise KerasSamError(f"--report must end in .html, but is {report}.")
        check_output(report, overwrite=overwrite)
    table = options.table(flags)
    predictor = open_model(folder)
    from keras_sam.analysis.evaluation import evaluate_table

    evaluation = evaluate_table(predictor, table, label, split)
    if as_json:
        click.echo(json.dumps(evaluation.scores))
    else:
        _print_scores(evaluation.scores, predictor.task.multi_label)
    if report:
        from keras_sam.analysis.reports.evaluation import evaluation_report

        with atomic_file(report, overwrite=overwrite) as draft:
            draft.write_text(evaluation_report(predictor, evaluation), "utf-8", "backslashreplace")
        note(f"Wrote the report to {report}.")


def _print_scores(scores: dict[str, Any], multi_label: bool) -> None:
    titles = {
        "rows": "Rows",
        "accuracy": "Accuracy (all labels right)" if multi_label else "Accuracy",
        "macro_f1": "Macro-F1",
        "micro_f1": "Micro-F1",
        "calibration_error": "Calibration error",
    }
    print_table(list(titles.values()), [[scores[key] for key in titles]], left=0)
    click.echo()
    print_table(
        ["Label", "Precision", "Recall", "F1", "Rows"],
        [[name, *figures.values()] for name, figures in scores["per_label"].items()],
    )
    click.echo()
    print_table(
        ["Confidence from", "Coverage", "Accuracy"],
        [[f"{c['confidence']:.2f}", c["coverage"], c["accuracy"]] for c in scores["coverage"]],
        left=0,
    )
