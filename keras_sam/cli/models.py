"""`keras-sam models`."""

import json

import click

from keras_sam import catalog, settings
from keras_sam.cli.printing import print_table


@click.command()
def models() -> None:
    """List the models and their settings."""
    print_table(["Model", ""], [[name, e.description] for name, e in catalog.ZOO.items()], left=2)
    click.echo()
    rows = [
        [name, spelled(setting.default), setting.metadata["meaning"]]
        for name, setting in settings.FIELDS.items()
    ]
    print_table(["Setting (--set)", "Default", ""], rows, left=3)


def spelled(default: object) -> str:
    return "-" if default is None else json.dumps(default).strip('"')
