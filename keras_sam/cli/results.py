"""How the commands that analyse a model give their results: printed, as rows, or as a page."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo, print_table
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file, check_output
from keras_sam.progress import note

if TYPE_CHECKING:
    from keras_sam.analysis.result import Result
    from keras_sam.runtime.predictor import Predictor

label = click.option(
    "--label", metavar="COL", multiple=True, help="The label column, if not the one in training."
)
positive = click.option(
    "--positive", metavar="CLASS", help="One class, or one of several labels, against the rest."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
report = click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write a page.")
keep = click.option("--keep", metavar="COLS", multiple=True, help="Input columns to write too.")
rows_file = click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    required=True,
    help="A .csv, .jsonl, .parquet or .xlsx file.",
)


def label_column(predictor: "Predictor", flags: options.Flags) -> str | Sequence[str]:
    if column := flags["label"] or predictor.label_column:
        return column
    raise KerasSamError("The model's labels came without a column name. Give it with --label.")


def show(result: "Result", flags: options.Flags) -> None:
    if flags["as_json"]:
        click.echo(json.dumps(result))
        return
    for number, listing in enumerate(result.listings):
        if number:
            echo()
        echo(listing.title)
        if listing.rows:
            print_table(listing.header, listing.rows, listing.left)
        if listing.note:
            echo(listing.note)


def check_report(flags: options.Flags) -> None:
    if path := flags["report"]:
        if path.suffix.lower() != ".html":
            raise KerasSamError(f"--report must end in .html, but is {path}.")
        check_output(path, overwrite=flags["overwrite"])


def write_report(page: str, flags: options.Flags) -> None:
    with atomic_file(flags["report"], overwrite=flags["overwrite"]) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    note(f"Wrote the report to {flags['report']}.")


def check_rows_file(path: Path | None, flags: options.Flags) -> None:
    if path:
        check_output(path, overwrite=flags["overwrite"])
        from keras_sam.tables.writing import writer_for

        writer_for(path)


def write_rows(frames: Iterable[Any], path: Path, flags: options.Flags) -> None:
    from keras_sam.cells import counted
    from keras_sam.tables import write_table

    sizes = []

    def counting() -> Iterator[Any]:
        for frame in frames:
            sizes.append(len(frame))
            yield frame

    write_table(counting(), path, overwrite=flags["overwrite"])
    note(f"Wrote {counted(sum(sizes), 'row')} to {path}.")
