"""Plain tables for standard output."""

from collections.abc import Sequence

import click


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned left and the rest right; fractions get three places."""
    from rich.cells import cell_len

    cells = [list(header), *([_text(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            cell + gap if index < left else gap + cell
            for index, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )
        click.echo("  ".join(padded).rstrip())


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
