"""`keras-sam train`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from keras_sam import catalog
from keras_sam.cli import options
from keras_sam.cli.printing import echo
from keras_sam.cli.startup import gains_from_onednn, start_tensorflow
from keras_sam.cluster import worker_name
from keras_sam.files import atomic_folder
from keras_sam.outcome import outcome
from keras_sam.runtime import manifest


@click.command()
@options.data
@options.roles
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="The model folder.")
@click.option(
    "--model", metavar="NAME", default=catalog.DEFAULT_MODEL, help="See `keras-sam models`."
)
@options.modelling
@click.option(
    "--out-of-scope", metavar="DATA", multiple=True, help="Rows of no class, to sharpen novelty."
)
@click.option("--distribute", is_flag=True, help="Use every GPU, or the workers in TF_CONFIG.")
@click.option("--resume", is_flag=True, help="Continue an interrupted training.")
@options.reading
@options.overwrite
def train(out: Path, model: str, overwrite: bool, **flags: Any) -> None:
    """Train a model on labelled rows."""
    chosen = options.chosen_settings(flags)
    catalog.settings_for(model, chosen, flags["encoder"])
    worker = worker_name() if flags["distribute"] else ""
    writing = atomic_folder(
        out, overwrite=overwrite, own=manifest.own_files, cache=flags["cache_dir"]
    )
    with nullcontext() if worker else writing as draft:
        examples, unlabeled = options.examples(flags), options.unlabeled(flags)
        out_of_scope = options.table(flags, "out_of_scope") if flags["out_of_scope"] else None
        start_tensorflow(gains_from_onednn(flags, chosen))
        from keras_sam.models import pipeline
        from keras_sam.runtime.folder import write_folder
        from keras_sam.training.checkpoints import Checkpoints
        from keras_sam.training.distribution import make_strategy
        from keras_sam.training.options import TrainingOptions

        place = out.resolve()
        checkpoints = Checkpoints(place.with_name(f"{place.name}.checkpoints{worker}"))
        asked = TrainingOptions(
            model,
            chosen,
            flags["vectors"],
            unlabeled,
            cache_dir=flags["cache_dir"] and flags["cache_dir"] / worker,
            checkpoints=checkpoints,
            resume=flags["resume"],
            strategy=make_strategy() if flags["distribute"] else None,
            encoder=flags["encoder"],
            teacher=flags["teacher"],
            out_of_scope=out_of_scope,
        )
        predictor = pipeline.train(examples, asked)
        if draft:
            write_folder(predictor, draft)
    checkpoints.remove()
    if not worker:
        echo(f"Saved {model} to {out} after {predictor.record['seconds']:.0f} s.")
        for line in outcome(predictor.record):
            echo(line)
