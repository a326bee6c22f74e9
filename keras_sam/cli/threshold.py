"""`keras-sam threshold`."""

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
    required=True,
    help="The share of accepted rows that must be right, such as 0.95.",
)
@click.option("--per-class", is_flag=True, help="Reach it for each predicted class.")
@click.option("--split", metavar="COL", help="Use only the rows that this column calls valid.")
@results.label
@results.as_json
@click.option(
    "--out", type=options.PATH, metavar="DIR", required=True, help="The model with its threshold."
)
@options.reading
@options.overwrite
def threshold(folder: Path, min_precision: float, per_class: bool, out: Path, **flags: Any) -> None:
    """Make a model say which predictions to accept."""
    with atomic_folder(out, overwrite=flags["overwrite"], own=manifest.own_files) as draft:
        table, predictor = options.table(flags), open_model(folder)
        from keras_sam.analysis.threshold import check_request, with_threshold
        from keras_sam.runtime.folder import write_folder
        from keras_sam.tables import VALID, load_evaluation

        check_request(predictor, min_precision)
        label = results.label_column(predictor, flags)
        examples = load_evaluation(
            table, predictor.schema, predictor.task, label, flags["split"], part=VALID
        )
        changed, result = with_threshold(predictor, examples, min_precision, per_class)
        write_folder(changed, draft)
    results.show(result, flags)
    note(f"Saved the model with its threshold to {out}.")
