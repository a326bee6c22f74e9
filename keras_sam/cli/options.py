"""The flags that several commands share, and the objects that they stand for."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam import settings

if TYPE_CHECKING:
    from keras_sam.tables import Examples, Schema, Table

Flags = dict[str, Any]
PATH = click.Path(path_type=Path)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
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

reading = _together(
    click.option("--encoding", metavar="E", help="The files' encoding, such as cp1252."),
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

roles = _together(
    _columns("--text", "The text columns, separated by commas."),
    _columns("--label", "The column to predict, or a 0/1 column for each label."),
    _columns("--numeric", 'The numeric columns, or "auto" for all that have no other role.'),
    _columns("--categorical", 'The categorical columns, or "auto" for all with no other role.'),
    _columns("--dates", "The columns of dates or times."),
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

modelling = _together(
    click.option("--paper", is_flag=True, help="Use the paper's own settings and formulas."),
    click.option(
        "--vectors",
        metavar="SOURCE",
        help='A word vector file, a gensim download name, "corpus" or "none".',
    ),
    click.option(
        "--effort",
        type=click.Choice(settings.FIELDS["effort"].metadata["choices"]),
        help="What auto spends: seconds, minutes (the default), or as long as it takes.",
    ),
    click.option(
        "--encoder",
        metavar="auto|none|NAME",
        help="By default auto uses a sentence encoder if it can be downloaded: auto insists, and "
        "none never touches the network. A KerasHub preset, hf:// name or folder replaces the "
        "LSTM.",
    ),
    click.option(
        "--class-descriptions",
        metavar="FILE",
        help="A table of two columns: a class, and words for it. Such a class needs no example.",
    ),
    click.option("--teacher", type=PATH, metavar="DIR", help="Also learn this model's answers."),
    click.option("--unlabeled", metavar="DATA", multiple=True, help="More text to learn from."),
    click.option("--epochs", type=int, metavar="N", help="Run exactly N epochs and keep the best."),
    click.option("--batch-size", type=int, metavar="N", help="Documents in each step."),
    click.option("--seed", type=int, metavar="N", help="The seed of every random choice."),
    click.option(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help="Change a setting. `keras-sam models` lists them.",
    ),
    click.option("--cache-dir", type=PATH, metavar="DIR", help="Keep tokens and other work here."),
)


def chosen_settings(flags: Flags) -> dict[str, Any]:
    named = {name: flags[name] for name in ("epochs", "batch_size", "seed", "effort")}
    named["paper"] = flags["paper"] or None
    if flags["class_descriptions"]:
        from keras_sam.tables.labels.descriptions import read_descriptions

        named["class_descriptions"] = read_descriptions(flags["class_descriptions"])
    return dict(map(settings.parse, flags["assignments"])) | settings.checked(named)


def table(flags: Flags, name: str = "data", once_for: "Schema | None" = None) -> "Table":
    from keras_sam.tables import ReadOptions, open_table

    how = ReadOptions(**{field.name: flags[field.name] for field in fields(ReadOptions)})
    return open_table(flags[name], how, once_for=once_for)


def unlabeled(flags: Flags) -> "Table | None":
    return table(flags, "unlabeled") if flags["unlabeled"] else None


def examples(flags: Flags, class_names: Iterable[str] = ()) -> "Examples":
    """`class_names` are the described classes, which need no labelled row."""
    from keras_sam.tables import Roles, load_examples

    given = flags | {"class_names": tuple(class_names)}
    return load_examples(table(flags), Roles(**{f.name: given[f.name] for f in fields(Roles)}))
