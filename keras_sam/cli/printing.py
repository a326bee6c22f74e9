"""Results on standard output, in which the user's names and cells stay text."""

import io
import sys
from collections.abc import Sequence

import click

from keras_sam.errors import printable


def print_utf8() -> None:
    """Redirected output would take the system's code page, which may not hold the user's text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def echo(message: object = "", err: bool = False) -> None:
    click.echo(printable(message), err=err)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned left and the rest right; fractions get three places."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(justify="left" if at < left else "right") for at in range(len(header)))
    table = Table(*columns, box=None, pad_edge=False, show_header=False)
    for row in (header, *rows):
        table.add_row(*map(_text, row))
    for line in Console(width=100_000, markup=False, emoji=False).render_lines(table, pad=False):
        echo("".join(part.text for part in line).rstrip())


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return printable(value).replace("\n", "\\n").replace("\t", "\\t")
