"""`keras-sam suggest`."""

from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options, results
from keras_sam.cli.startup import open_model


@click.command()
@options.model_folder
@options.data
@click.option("--rows", type=int, default=100, metavar="N", help="How many. 100 by default.")
@click.option("--keep", metavar="COLS", multiple=True, help="Write only these input columns.")
@results.rows_file
@options.reading
@options.overwrite
def suggest(folder: Path, rows: int, out: Path, **flags: Any) -> None:
    """Choose the rows that are most worth labelling next."""
    results.check_rows_file(out, flags)
    predictor = open_model(folder)
    table = options.table(flags, for_model=predictor.schema)
    kept = table.resolve(flags["keep"]) or table.columns
    from keras_sam.analysis import suggest as analysis

    results.write_rows(analysis.suggest(predictor, table, rows, kept), out, flags)
