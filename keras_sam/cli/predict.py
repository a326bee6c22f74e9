"""`keras-sam predict` and `keras-sam embed`."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo
from keras_sam.cli.startup import open_for_one_pass
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, check_output
from keras_sam.progress import with_progress

if TYPE_CHECKING:
    from keras_sam.runtime.predictor import Predictor
    from keras_sam.tables import Columns, Table


@click.command()
@options.model_folder
@options.data
@click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="A .csv, .jsonl, .parquet or .xlsx file. By default, CSV on standard output.",
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl"]),
    help="How to write standard output. The input's own format is recognised.",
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
    kind: str | None,
    keep: tuple[str, ...],
    keep_all: bool,
    top_k: int | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Label rows, one output row for each input row.

    With - as DATA, each row on standard input is answered as it arrives: CSV, JSON Lines, or one
    document to a line.
    """
    if keep and keep_all:
        raise KerasSamError("Give --keep or --keep-all, not both.")
    if out and kind and out.suffix.lower() != f".{kind}":
        raise KerasSamError(f"--format is {kind}, but --out is {out}. Leave out --format.")
    if out:
        check_output(out, overwrite=overwrite)
    predictor = open_for_one_pass(folder)
    table = options.table(flags, once_for=predictor.schema)
    kept_columns = table.columns if keep_all else table.resolve(keep)
    from keras_sam.tables import write_table

    frames = _answers(predictor, table, kept_columns, top_k)
    write_table(frames, out, overwrite=overwrite, kind=kind or "csv")


def _answers(
    predictor: "Predictor", table: "Table", kept_columns: list[str], top_k: int | None
) -> Iterator[Any]:
    from keras_sam.features.profile import watched
    from keras_sam.tables import features_beside, prediction_frame

    kept: deque[Any] = deque()

    def chunks() -> Iterator["Columns"]:
        for columns, beside in features_beside(table, predictor.schema, kept_columns):
            kept.append(beside)
            yield columns

    rows = watched(chunks(), predictor.extras)
    if any(source.is_live for source in table.sources):
        # Reading ahead would keep the program waiting for a row after its reader has gone.
        answers: Iterator[Any] = (a for c in rows for a in predictor.output_chunks([c]))
    else:
        answers = predictor.output_chunks(with_progress(rows, "Predicting"))
    outputs = None
    for outputs in answers:
        yield prediction_frame(kept.popleft(), predictor.task, outputs, top_k)
    if outputs is None:
        raise KerasSamError(f"{table.name} has no rows to predict.")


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
        predictor = open_for_one_pass(folder)
        table = options.table(flags, once_for=predictor.schema)
        from keras_sam.tables import feature_chunks
        from keras_sam.tables.arrays import write_rows

        chunks = with_progress(feature_chunks(table, predictor.schema), "Embedding")
        rows = write_rows(predictor.embed_chunks(chunks), predictor.embedding_width, draft)
    echo(f"Wrote {rows:,} embeddings of width {predictor.embedding_width} to {out}.")
