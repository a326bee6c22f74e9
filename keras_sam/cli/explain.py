"""`keras-sam explain`."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo
from keras_sam.cli.startup import open_for_one_pass
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file

if TYPE_CHECKING:
    from keras_sam.explain import Explanation
    from keras_sam.tables import Columns, Schema, Table


@click.command()
@options.model_folder
@options.data
@click.option(
    "--out", type=options.PATH, metavar="FILE", required=True, help="A .html or .json file."
)
@click.option(
    "--target", metavar="CLASS", help="The class to weigh for. By default the predicted one."
)
@click.option(
    "--keep",
    metavar="COLS",
    multiple=True,
    help="Input columns to show with each row, such as an id.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Explain only the first N rows.")
@options.reading
@options.overwrite
def explain(
    folder: Path,
    out: Path,
    target: str | None,
    keep: tuple[str, ...],
    limit: int | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Show which words, sentences and numbers led to each prediction."""
    suffix = out.suffix.lower()
    if suffix not in (".html", ".json"):
        raise KerasSamError(f"--out must end in .html or .json, but is {out}.")
    with atomic_file(out, overwrite=overwrite) as draft:
        predictor = open_for_one_pass(folder)
        table = options.table(flags, for_model=predictor.schema)
        kept_columns = table.resolve(keep)
        from keras_sam.explain import pages
        from keras_sam.explain.explainer import explain_lazily

        chunks = _first_rows(table, predictor.schema, limit)
        explained = explain_lazily(predictor, chunks, target)
        if kept_columns:
            pairs = zip(explained, _kept_cells(table, kept_columns), strict=False)
            explained = (replace(explanation, kept=cells) for explanation, cells in pairs)
        if (first := next(explained, None)) is None:
            raise KerasSamError(f"{table.name} has no rows to explain.")
        render = pages.page if suffix == ".html" else _json_list
        # Half of a surrogate pair has no UTF-8 form, and this is its escape in JSON.
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(render(itertools.chain([first], explained)))
    echo(f"Wrote the explanations to {out}.")


def _first_rows(table: "Table", schema: "Schema", limit: int | None) -> Iterator["Columns"]:
    from keras_sam.tables import feature_chunks

    for columns in feature_chunks(table, schema):
        yield {name: cells[:limit] for name, cells in columns.items()}
        if limit and (limit := limit - len(columns[schema.text[0]])) <= 0:
            return


def _kept_cells(table: "Table", names: list[str]) -> Iterator[dict[str, Any]]:
    """As plain JSON, in which a number that is not finite becomes text."""
    from keras_sam.cells import json_form, values_of

    for frame in table.chunks(names):
        for row in zip(*(values_of(frame[name]) for name in names), strict=True):
            cells = json.dumps(dict(zip(names, row, strict=True)), default=json_form)
            yield json.loads(cells, parse_constant=str)


def _json_list(explanations: Iterable["Explanation"]) -> Iterator[str]:
    for index, explanation in enumerate(explanations):
        yield (",\n" if index else "[\n") + json.dumps(explanation.to_dict(), ensure_ascii=False)
    yield "\n]\n"
