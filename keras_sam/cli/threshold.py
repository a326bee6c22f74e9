"""`keras-sam threshold`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options, results
from keras_sam.cli.startup import open_model
from keras_sam.files import atomic_folder
from keras_sam.progress import note
from keras_sam.runtime import manifest


@click.command()
@options.model_folder
@options.data
@click.option(
    "--min-precision",
    type=float,
    metavar="P",
    help="The share of accepted rows, or of those given --positive, that must be right.",
)
@click.option("--per-class", is_flag=True, help="Promise it for each predicted class.")
@results.positive
@click.option(
    "--min-recall", type=float, metavar="R", help="The share of --positive rows that must be found."
)
@click.option(
    "--miss-cost", type=float, metavar="X", help="A missed --positive row costs X false alarms."
)
@click.option(
    "--confidence",
    type=float,
    metavar="C",
    default=0.95,
    show_default=True,
    help="How sure the promise is. 0.5 only aims at it on average.",
)
@click.option("--split", metavar="COL", help="Use only the rows that this column calls valid.")
@results.label
@results.as_json
@click.option(
    "--out", type=options.PATH, metavar="DIR", required=True, help="The model with its threshold."
)
@options.reading
@options.overwrite
def threshold(folder: Path, out: Path, **flags: Any) -> None:
    """Make a model say which predictions to accept, or move one class's cut-off."""
    with atomic_folder(out, overwrite=flags["overwrite"], own=manifest.own_files) as draft:
        predictor = open_model(folder)
        table = options.table(flags, for_model=predictor.schema)
        from keras_sam.analysis.threshold import Request, with_threshold
        from keras_sam.runtime.folder import write_folder
        from keras_sam.tables import VALID, load_evaluation

        request = Request(**{each.name: flags[each.name] for each in fields(Request)})
        request.check(predictor)
        label = results.label_column(predictor, flags)
        examples = load_evaluation(
            table, predictor.schema, predictor.task, label, flags["split"], part=VALID
        )
        changed, result = with_threshold(predictor, examples, request)
        write_folder(changed, draft)
    results.show(result, flags)
    note(f"Saved the model with its threshold to {out}.")
