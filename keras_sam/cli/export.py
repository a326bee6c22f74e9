"""`keras-sam export`."""

from pathlib import Path

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo
from keras_sam.cli.startup import open_model, start_tensorflow
from keras_sam.errors import KerasSamError
from keras_sam.files import name_of
from keras_sam.progress import note
from keras_sam.runtime import manifest


@click.command()
@options.model_folder
@click.option(
    "--format",
    "kind",
    type=click.Choice(["saved_model", "tflite", "container"]),
    required=True,
    help="A version for TF Serving, a TFLite folder, or a server that needs no TensorFlow.",
)
@click.option("--out", type=options.PATH, metavar="PATH", required=True, help="The folder.")
@click.option(
    "--version",
    type=click.IntRange(0),
    metavar="N",
    help="The SavedModel's version number. By default, the next one.",
)
@click.option(
    "--quantize", type=click.Choice(["int8", "float16"]), help="Make a TFLite model smaller."
)
@click.option("--name", metavar="NAME", help="A container's model in URLs. By default, DIR's name.")
@options.overwrite
def export(
    folder: Path,
    kind: str,
    out: Path,
    version: int | None,
    quantize: str | None,
    name: str | None,
    overwrite: bool,
) -> None:
    """Write a checked artifact that goes from raw columns to labels."""
    if quantize and kind != "tflite":
        raise KerasSamError("--quantize applies only to --format tflite.")
    if version is not None and kind != "saved_model":
        raise KerasSamError("--version applies only to --format saved_model.")
    if name and kind != "container":
        raise KerasSamError("--name applies only to --format container.")
    manifest.read(folder)  # A mistyped folder is refused before anything heavy loads.
    predictor = open_model(folder)
    if kind == "container":
        from keras_sam.export.container import write_container

        echo(write_container(predictor, out, name or name_of(folder), overwrite))
        return
    start_tensorflow()
    from keras_sam.export.saved_model import write_saved_model
    from keras_sam.export.tflite import write_tflite

    note("Exporting, and checking the result.")
    if kind == "tflite":
        echo(write_tflite(predictor, out, quantize, overwrite))
    else:
        echo(write_saved_model(predictor, out, version, overwrite))
