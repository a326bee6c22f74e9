"""`keras-sam info`."""

from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options, results


@click.command()
@options.model_folder
@results.as_json
def info(folder: Path, **flags: Any) -> None:
    """Show what a model is, how it was trained, and how well it did."""
    from keras_sam.analysis import info as analysis
    from keras_sam.runtime.folder import read_facts

    results.show(analysis.info(read_facts(folder)), flags)
