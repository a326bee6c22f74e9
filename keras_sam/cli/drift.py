"""`keras-sam drift`."""

from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options, results
from keras_sam.cli.startup import open_model
from keras_sam.files import name_of


@click.command()
@options.model_folder
@options.data
@results.as_json
@results.report
@options.reading
@options.overwrite
def drift(folder: Path, **flags: Any) -> None:
    """Tell whether rows differ from the training rows. They need no labels."""
    results.check_report(flags)
    predictor = open_model(folder)
    table = options.table(flags, for_model=predictor.schema)
    from keras_sam.analysis import drift as analysis
    from keras_sam.tables import feature_chunks

    result = analysis.drift(predictor, feature_chunks(table, predictor.schema))
    if flags["report"]:
        from keras_sam.analysis.reports import render

        listings = [*result.listings, *analysis.groups.listings(result["groups"], drifted=False)]
        about = {"source": table.name, "model": name_of(folder), "warnings": result["warnings"]}
        page = render("drift.html", listings=listings, **about)
        results.write_report(page, flags)
    results.show(result, flags)
