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
    from keras_sam.analysis.result import Result
    from keras_sam.runtime.card import listings_of
    from keras_sam.runtime.folder import read_facts

    facts = read_facts(folder)
    results.show(Result(facts, listings_of(facts)), flags)
