"""`keras-sam train`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import like, modelling, options
from keras_sam.cli.printing import echo
from keras_sam.cli.provenance import provenance
from keras_sam.cli.startup import gains_from_onednn, start_tensorflow
from keras_sam.cluster import worker_name
from keras_sam.errors import recorded_warnings
from keras_sam.files import atomic_folder
from keras_sam.runtime import manifest


@click.command()
@options.data
@options.roles
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="The model folder.")
@like.option
@modelling.model
@modelling.flags
@modelling.out_of_scope
@click.option("--distribute", is_flag=True, help="Use every GPU, or the workers in TF_CONFIG.")
@click.option("--resume", is_flag=True, help="Continue an interrupted training.")
@options.reading
@options.overwrite
def train(out: Path, overwrite: bool, **flags: Any) -> None:
    """Train a model on labelled rows, or on descriptions of the classes."""
    flags, chosen = like.completed(flags)
    worker = worker_name() if flags["distribute"] else ""
    writing = atomic_folder(
        out, overwrite=overwrite, own=manifest.own_files, cache=flags["cache_dir"]
    )
    with nullcontext() if worker else writing as draft:
        with recorded_warnings() as warnings:
            examples, asked = modelling.training(flags, chosen)
        origin = provenance(flags, chosen, out, examples.table, asked.unlabeled, asked.out_of_scope)
        start_tensorflow(gains_from_onednn(flags, chosen))
        from keras_sam.outcome import outcome
        from keras_sam.runtime.folder import write_folder
        from keras_sam.training import train as training
        from keras_sam.training.descent.checkpoints import Checkpoints
        from keras_sam.training.descent.distribution import make_strategy
        from keras_sam.training.record import kept_warnings

        place = out.resolve()
        checkpoints = Checkpoints(place.with_name(f"{place.name}.checkpoints{worker}"))
        asked = replace(
            asked,
            cache_dir=flags["cache_dir"] and flags["cache_dir"] / worker,
            checkpoints=checkpoints,
            resume=flags["resume"],
            strategy=make_strategy() if flags["distribute"] else None,
        )
        predictor = training.train(examples, asked)
        predictor.record |= origin
        predictor.record["warnings"][:0] = kept_warnings(warnings, examples)
        if draft:
            write_folder(predictor, draft)
    checkpoints.remove()
    if not worker:
        echo(f"Saved {asked.model} to {out} after {predictor.record['seconds']:.0f} s.")
        for line in outcome(predictor.record):
            echo(line)
