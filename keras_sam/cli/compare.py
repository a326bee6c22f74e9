"""`keras-sam compare`."""

import json
from pathlib import Path
from typing import Any

import click

from keras_sam import catalog, settings
from keras_sam.analysis.comparison.plan import make_plan
from keras_sam.cli import modelling, options
from keras_sam.cli.startup import gains_from_onednn, start_tensorflow
from keras_sam.errors import KerasSamError
from keras_sam.progress import note


@click.command()
@options.data
@options.roles
@click.option(
    "--models",
    "--model",
    metavar="NAMES",
    multiple=True,
    default=[catalog.DEFAULT_MODEL],
    help="The models to set beside the baselines. See `keras-sam models`.",
)
@click.option("--folds", type=click.IntRange(2), metavar="K", help="K folds in place of 8/1/1.")
@click.option("--sweep", metavar="KEY=V1,V2", multiple=True, help="Try each value of a setting.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as one JSON object.")
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="A folder for the results, plots and finished runs. Name it again to continue.",
)
@modelling.flags
@options.reading
@options.overwrite
def compare(folds: int | None, as_json: bool, out: Path | None, **flags: Any) -> None:
    """Compare models on the same splits."""
    names = [name.strip() for value in flags["models"] for name in value.split(",") if name.strip()]
    chosen = modelling.chosen_settings(flags)
    plan = make_plan(names, chosen, _sweep(flags["sweep"]), flags["encoder"])
    from keras_sam.analysis.comparison.splitting import make_splits

    examples, shared = modelling.training(flags, chosen)
    splits = make_splits(examples, folds, plan.seed, flags["split"] is not None)
    start_tensorflow(gains_from_onednn(flags, chosen))
    from keras_sam.analysis.comparison.running import run_comparison

    comparison = run_comparison(splits, plan, shared, out, flags["overwrite"])
    note(f"\nThe results and plots are in {out}.\n" if out else "")
    click.echo(json.dumps(comparison.to_dict()) if as_json else comparison)


def _sweep(given: tuple[str, ...]) -> dict[str, list[Any]] | None:
    if not given:
        return None
    name, equals, values = given[0].partition("=")
    if len(given) > 1 or not equals:
        raise KerasSamError("--sweep takes one setting and its values, such as units=25,50,100.")
    return {name.strip(): [settings.parse(f"{name}={value}")[1] for value in values.split(",")]}
