"""The flags that several commands share, and the objects that they stand for."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from keras_sam.tables import Examples, Schema, Table

Flags = dict[str, Any]
PATH = click.Path(path_type=Path)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _columns(flag: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="COLS", multiple=True, help=meaning)


model_folder = click.argument("folder", metavar="DIR", type=PATH)
data = click.argument("data", nargs=-1, required=True)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")

reading = together(
    click.option("--encoding", metavar="E", help="The files' encoding, if not UTF-8."),
    click.option("--delimiter", metavar="C", help='The character between cells, or "tab".'),
    click.option("--decimal", metavar="C", help='The decimal mark: "." or ",".'),
    click.option(
        "--day-first/--month-first", default=None, help="The order in a date such as 02/03/2024."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of an xlsx file."),
    click.option("--no-header", is_flag=True, help="The first row is data. Columns are 1, 2, 3."),
    click.option("--header-rows", type=int, metavar="N", help="The header takes the first N rows."),
    click.option("--quote", metavar="C", help='The character around a cell, or "none".'),
)

roles = together(
    _columns("--text", "The text columns, separated by commas."),
    _columns("--label", "The column to predict, or a 0/1 column for each label."),
    _columns("--numeric", 'The numeric columns, or "auto" for all that have no other role.'),
    _columns("--categorical", 'The categorical columns, or "auto" for all with no other role.'),
    _columns("--dates", 'The columns of dates, or "auto" for all with no other role.'),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="Predict a class, which is the default, or a number with a 90% interval.",
    ),
    _columns("--ignore", 'Columns that "auto" must leave out.'),
    click.option(
        "--multi-label",
        metavar="SEPARATOR",
        help='A label cell holds several labels. With "none", lists hold one label, or none yet.',
    ),
    click.option("--split", metavar="COL", help="A column of train, valid and test."),
    click.option("--group", metavar="COL", help="Keep each group on one side of every split."),
    click.option("--time", metavar="COL", help="Hold out the newest rows."),
)


def table(
    flags: Flags,
    name: str = "data",
    once_for: "Schema | None" = None,
    *,
    for_model: "Schema | None" = None,
) -> "Table":
    from keras_sam.tables import ReadOptions, open_table

    how = ReadOptions(**{field.name: flags[field.name] for field in fields(ReadOptions)})
    typed = (*flags.get("text", ()), *(flags.get("label") or () if name == "data" else ()))
    named = for_model.columns if for_model else [n for value in typed for n in value.split(",")]
    return open_table(flags[name], how, once_for=once_for, named=named)


def examples(flags: Flags, class_names: Iterable[str] = ()) -> "Examples":
    """`class_names` are the described classes, which need no labelled row."""
    from keras_sam.tables import Roles, load_examples

    given: Flags = {"readers": {}} | flags | {"class_names": tuple(class_names)}
    return load_examples(table(flags), Roles(**{f.name: given[f.name] for f in fields(Roles)}))
