"""The column or columns that `--label` names."""

from collections.abc import Sequence
from typing import Any

from keras_sam.cells import listed, trimmed
from keras_sam.errors import KerasSamError
from keras_sam.tables.source import folded
from keras_sam.tables.table import Chunk, Table


class LabelColumns:
    """Gives one cell for each row: a column's own, or an object of several columns' cells.

    The readers flatten an object into columns such as `cats.billing`. Its key names them all.
    """

    def __init__(self, table: Table, values: str | Sequence[str]) -> None:
        values = [values] if isinstance(values, str) else list(values)
        key = folded(values[0]) if len(values) == 1 else None
        own = [name for name in table.columns if folded(name) == key]
        parts = {name: name.split(".", (key or "").count(".") + 1) for name in table.columns}
        inner = {n: p[-1] for n, p in parts.items() if p[1:] and folded(".".join(p[:-1])) == key}
        if own and "choices" not in inner.values():
            inner = {}
        twins = [name for name in table.sources[0].repeated if folded(name) == key]
        self._repeats = [n for n in table.columns if twins and n.rpartition(" (")[0] == twins[0]]
        if self._repeats:  # Jira writes each of a row's labels in a column of the same name.
            self._own, self._inner = None, {name: name for name in self._repeats}
            self.remembered: str | list[str] = twins[0]
        elif inner:
            self._own, self._inner = next(iter(own), None), inner
            self.remembered = values[0]
        elif len(names := table.resolve(values)) > 1:
            self._own, self._inner, self.remembered = None, {n: n for n in names}, names
        elif names:
            self._own, self._inner, self.remembered = names[0], {}, names[0]
        else:
            raise KerasSamError(
                "Name a label column with --label, or train on --class-descriptions alone. "
                f"{table.name} has {listed(table.columns, 30)}."
            )
        self.names = [*self._inner] if self._own is None else [self._own, *self._inner]
        shown = [self.remembered] if isinstance(self.remembered, str) else self.remembered
        self.subject = f"column{'s' * (len(shown) > 1)} {listed(shown)}"

    def cells(self, chunk: Chunk) -> list[Any]:
        if not self._inner:
            return chunk.values(self.names[0])
        rows = zip(*map(chunk.values, self._inner), strict=True)
        if self._repeats:
            return [[cell for cell in row if trimmed(cell)] for row in rows]
        objects = [dict(zip(self._inner.values(), row, strict=True)) for row in rows]
        own = [None] * len(objects) if self._own is None else chunk.values(self._own)
        # Label Studio writes one choice as text, and several as an object.
        return [whole if cell is None else cell for cell, whole in zip(own, objects, strict=True)]
