"""`keras-sam audit`."""

from pathlib import Path
from typing import Any

import click

from keras_sam.cli import modelling, options, results
from keras_sam.cli.startup import gains_from_onednn, start_tensorflow


@click.command()
@options.data
@options.roles
@results.keep
@results.rows_file
@modelling.model
@modelling.flags
@options.reading
@options.overwrite
def audit(out: Path, **flags: Any) -> None:
    """Rank the labels that are probably wrong. With --split, the test rows are left out."""
    chosen = modelling.chosen_settings(flags)
    results.check_rows_file(out, flags)
    examples, asked = modelling.training(flags, chosen)
    kept = examples.table.resolve(flags["keep"])
    start_tensorflow(gains_from_onednn(flags, chosen))
    from keras_sam.analysis import audit as analysis

    results.write_rows(analysis.audit(examples, asked, kept), out, flags)
