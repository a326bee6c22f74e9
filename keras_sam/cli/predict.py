"""`keras-sam predict` and `keras-sam embed`."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo
from keras_sam.cli.startup import open_for_one_pass
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, check_output
from keras_sam.progress import with_progress


@click.command()
@options.model_folder
@options.data
@click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="A .csv, .jsonl, .parquet or .xlsx file. By default, CSV on standard output.",
)
@click.option("--keep", metavar="COLS", multiple=True, help="Input columns to put first.")
@click.option("--keep-all", is_flag=True, help="Put every input column first.")
@click.option(
    "--top-k", type=click.IntRange(1), metavar="K", help="Give only the K most probable classes."
)
@options.reading
@options.overwrite
def predict(
    folder: Path,
    out: Path | None,
    keep: tuple[str, ...],
    keep_all: bool,
    top_k: int | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Label rows, one output row for each input row."""
    if keep and keep_all:
        raise KerasSamError("Give --keep or --keep-all, not both.")
    if out:
        check_output(out, overwrite=overwrite)
    table = options.table(flags)
    kept_columns = table.columns if keep_all else table.resolve(keep)
    from keras_sam.tables import feature_chunks, prediction_frame, write_table

    def frames() -> Iterator[Any]:
        predictor = open_for_one_pass(folder)
        chunks = with_progress(feature_chunks(table, predictor.schema), "Predicting")
        kept_chunks = table.chunks(kept_columns) if kept_columns else itertools.repeat(None)
        answered = False
        for outputs, kept in zip(predictor.output_chunks(chunks), kept_chunks, strict=False):
            answered = True
            yield prediction_frame(kept, predictor.task, outputs, top_k)
        if not answered:
            raise KerasSamError(f"{table.name} has no rows to predict.")

    write_table(frames(), out, overwrite=overwrite)


@click.command()
@options.model_folder
@options.data
@click.option("--out", type=options.PATH, metavar="FILE.npy", required=True, help="The array.")
@options.reading
@options.overwrite
def embed(folder: Path, out: Path, overwrite: bool, **flags: Any) -> None:
    """Write each row's document embedding, as a float32 NumPy array."""
    if out.suffix != ".npy":
        raise KerasSamError(f"--out must end in .npy, but is {out}.")
    with atomic_file(out, overwrite=overwrite) as draft:
        table = options.table(flags)
        predictor = open_for_one_pass(folder)
        from keras_sam.tables import feature_chunks
        from keras_sam.tables.arrays import write_rows

        chunks = with_progress(feature_chunks(table, predictor.schema), "Embedding")
        rows = write_rows(predictor.embed_chunks(chunks), predictor.embedding_width, draft)
    echo(f"Wrote {rows:,} embeddings of width {predictor.embedding_width} to {out}.")
