"""Reading a column of numbers or dates in one convention, such as a decimal comma.

A flag decides first, then the file's own cells, and then what training found.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.tables.source import ReadOptions
from keras_sam.tables.table import Chunk, Table

Fitted = Mapping[str, Any]


class UnreadableError(KerasSamError):
    """A cell that fits no convention. Callers put their own remedy after `fault`."""

    def __init__(self, fault: str, remedy: str = "") -> None:
        super().__init__(f"{fault}. {remedy}" if remedy else fault)
        self.fault = fault


class ColumnReader(ABC):
    """Reads one column, chunk after chunk.

    One that is `learning` starts from an earlier fit's convention and language, and finds the rest.
    """

    # The key of the convention in `fitted`, and what a message says of a cell in another one.
    KEY: str
    MISFIT: str

    def __init__(
        self, table: Table, name: str, fitted: Fitted | None = None, *, learning: bool = False
    ) -> None:
        self.name, self.learning, self._table = name, learning, table
        self._told, lasting = self._flag(table.options), (self.KEY, "language", "year_first")
        self.fitted = {k: v for k, v in (fitted or {}).items() if k in lasting or not learning}
        self.fitted |= {self.KEY: self._told} if self._told else {}
        self._choice = (self.KEY, name, self.fitted.get(self.KEY))

    @abstractmethod
    def _flag(self, options: ReadOptions) -> str | None: ...

    @abstractmethod
    def _readings(self, cell: Any, chunk: Chunk) -> dict[str, float]:
        """The cell's value under each of the two conventions that it fits."""

    @abstractmethod
    def _unreadable(self, chunk: Chunk, position: int) -> UnreadableError: ...

    @abstractmethod
    def _default(self, chunk: Chunk, position: int) -> str:
        """The convention where nothing shows it. As a rule, that is an error."""

    def _values(self, cells: list[Any], chunk: Chunk) -> np.ndarray:
        known: dict[str, float] = {}
        values = np.empty(len(cells))
        for position, cell in enumerate(cells):
            if not isinstance(cell, str):
                values[position] = self._value(cell, chunk, position)
                continue
            if cell not in known:
                known[cell] = self._value(cell, chunk, position)
            values[position] = known[cell]
        return values

    def _value(self, cell: Any, chunk: Chunk, position: int) -> float:
        if not (found := self._readings(cell, chunk)):
            raise self._unreadable(chunk, position)
        first, *others = found.values()
        if others and (first == others[0] or math.isnan(first)):
            return first
        if (convention := self._chosen(chunk)) is None:
            convention = self._choose(chunk, position) if others else next(iter(found))
            chunk.source.conventions[self._choice] = convention
        if convention not in found:
            reason = "a flag says" if self._told else "its other cells were read as if"
            raise KerasSamError(
                f"{chunk.cell(self.name, position)}, but {reason} {self.MISFIT.format(convention)}"
            )
        return found[convention]

    def _chosen(self, chunk: Chunk) -> str | None:
        return self._told or chunk.source.conventions.get(self._choice)

    def _choose(self, chunk: Chunk, position: int) -> str:
        for cell in self._texts(chunk):
            if len(found := self._readings(cell, chunk)) == 1:
                return next(iter(found))
        return self.fitted.get(self.KEY) or self._shown() or self._default(chunk, position)

    def _shown(self) -> str | None:
        """The convention of the first of the table's files that has had to choose one."""
        chosen = (source.conventions.get(self._choice) for source in self._table.sources)
        return next(filter(None, chosen), None)

    def _texts(self, chunk: Chunk) -> Iterator[str]:
        """The column's text cells in all of the chunk's file, as far as that has arrived."""
        source = chunk.source
        for other in [chunk] if source.is_live else Table([source]).located_chunks([self.name]):
            yield from dict.fromkeys(c for c in other.values(self.name) if isinstance(c, str))

    def learnt(self) -> dict[str, Any]:
        """As JSON, how the cells so far were written."""
        found = self.fitted | {self.KEY: self._shown() or self.fitted.get(self.KEY)}
        return {key: value for key, value in found.items() if value}
