"""`keras-sam explain`."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli import options
from keras_sam.cli.startup import open_model
from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file

if TYPE_CHECKING:
    from keras_sam.explain import Explanation


@click.command()
@options.model_folder
@options.data
@click.option(
    "--out", type=options.PATH, metavar="FILE", required=True, help="A .html or .json file."
)
@click.option(
    "--target", metavar="CLASS", help="The class to weigh for. By default the most probable."
)
@options.reading
@options.overwrite
def explain(folder: Path, out: Path, target: str | None, overwrite: bool, **flags: Any) -> None:
    """Show which words, sentences and numbers led to each prediction."""
    suffix = out.suffix.lower()
    if suffix not in (".html", ".json"):
        raise KerasSamError(f"--out must end in .html or .json, but is {out}.")
    with atomic_file(out, overwrite=overwrite) as draft:
        table = options.table(flags)
        predictor = open_model(folder)
        from keras_sam.explain import pages
        from keras_sam.explain.explainer import explain_lazily
        from keras_sam.tables import feature_chunks

        explained = explain_lazily(predictor, feature_chunks(table, predictor.schema), target)
        if (first := next(explained, None)) is None:
            raise KerasSamError(f"{table.name} has no rows to explain.")
        render = pages.page if suffix == ".html" else _json_list
        # Half of a surrogate pair has no UTF-8 form, and this is its escape in JSON.
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(render(itertools.chain([first], explained)))
    click.echo(f"Wrote the explanations to {out}.")


def _json_list(explanations: Iterable["Explanation"]) -> Iterator[str]:
    for index, explanation in enumerate(explanations):
        yield (",\n" if index else "[\n") + json.dumps(explanation.to_dict(), ensure_ascii=False)
    yield "\n]\n"
