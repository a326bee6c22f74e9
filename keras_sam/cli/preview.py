"""`keras-sam preview`."""

import json
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import like, modelling, options
from keras_sam.cli.printing import echo


@click.command()
@options.data
@options.roles
@like.option
@modelling.model
@modelling.flags
@modelling.out_of_scope
@click.option("--json", "as_json", is_flag=True, help="Print the findings as one JSON object.")
@click.option(
    "--out", type=options.PATH, metavar="FILE", help="Write the labelled rows as they were read."
)
@options.reading
@options.overwrite
def preview(as_json: bool, out: Path | None, overwrite: bool, **flags: Any) -> None:
    """Show how a table is read and what would be trained, without training."""
    from keras_sam.errors import recorded_warnings
    from keras_sam.tables import write_examples
    from keras_sam.training.survey import survey

    with recorded_warnings() as warnings:
        examples, asked = modelling.training(*like.completed(flags))
        found = survey(examples, asked, download=False)
    if out:
        write_examples(examples, out, overwrite=overwrite)
    if not as_json:
        echo("\n".join(found.summary))
        return
    plan, task = found.plan, found.rows.examples.task
    findings = {
        "rows": len(examples),
        "unlabeled": len(examples.unlabeled),
        **{role: list(names) for role, names in examples.schema.roles.items()},
        "classes": sorted(task.names) if hasattr(task, "classes") else [],
        "members": list(plan.members),
        "skipped": plan.skipped,
        "encoder": plan.encoder and plan.encoder.label,
        "warnings": warnings,
    }
    click.echo(json.dumps(findings))
