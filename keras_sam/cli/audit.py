"""`keras-sam audit`."""

from pathlib import Path
from typing import Any

import click

from keras_sam import catalog
from keras_sam.cli import options, results
from keras_sam.cli.startup import gains_from_onednn, start_tensorflow


@click.command()
@options.data
@options.roles
@results.keep
@results.rows_file
@click.option(
    "--model", metavar="NAME", default=catalog.DEFAULT_MODEL, help="See `keras-sam models`."
)
@options.modelling
@options.reading
@options.overwrite
def audit(out: Path, model: str, **flags: Any) -> None:
    """Rank the labels that are probably wrong. With --split, the test rows are left out."""
    chosen = options.chosen_settings(flags)
    catalog.settings_for(model, chosen, flags["encoder"])
    results.check_rows_file(out, flags)
    examples, unlabeled = options.examples(flags), options.unlabeled(flags)
    kept = examples.table.resolve(flags["keep"])
    start_tensorflow(gains_from_onednn(flags, chosen))
    from keras_sam.analysis import audit as analysis
    from keras_sam.training.options import TrainingOptions

    given = {name: flags[name] for name in ("vectors", "encoder", "teacher", "cache_dir")}
    asked = TrainingOptions(model, chosen, unlabeled=unlabeled, **given)
    results.write_rows(analysis.audit(examples, asked, kept), out, flags)
