"""Reading a column of numbers or dates in one convention, such as a decimal comma.

A flag decides first, then the file's own cells, and then what training found.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from keras_sam.cells import quoted
from keras_sam.errors import KerasSamError, warn

Fitted = Mapping[str, Any]


class Cells(Protocol):
    """Some rows of a file or a request."""

    @property
    def source(self) -> "Origin": ...

    def values(self, column: str) -> list[Any]: ...

    def cell(self, column: str, position: int) -> str:
        """The opening of a message about one cell."""

    def whole_column(self, column: str) -> Iterator[str]:
        """The text cells of all the source's rows, as far as they have arrived."""


class Origin:
    """A file or a request. Each of its columns has one convention."""

    # Whether the format itself suggests that a lone "1.234" has a decimal point.
    implies_decimal_point = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.conventions: dict[object, str] = {}  # So that later passes need not look again.
        self._warned: set[str] = set()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


class Request(NamedTuple):
    """Cells that are all at hand. A pandas frame would cost more than a small prediction."""

    source: Origin
    columns: Mapping[str, Iterable[Any]]

    def values(self, column: str) -> list[Any]:
        return list(self.columns[column])

    def cell(self, column: str, position: int) -> str:
        where, value = f"{self.source.name}, row {position + 1}", self.values(column)[position]
        return f"{where}: column {quoted(column)} holds {quoted(value)}"

    def whole_column(self, column: str) -> Iterator[str]:
        return (cell for cell in self.columns[column] if isinstance(cell, str))


class UnreadableError(KerasSamError):
    """A cell that fits no convention. Callers put their own remedy after `fault`."""

    def __init__(self, fault: str, remedy: str = "") -> None:
        super().__init__(f"{fault}. {remedy}" if remedy else fault)
        self.fault = fault


class ColumnReader(ABC):
    """Reads one column, chunk after chunk.

    One that is `learning` starts from an earlier fit's convention and language, and finds the rest.
    `told` is a flag's convention.
    """

    # The key of the convention in `fitted`, and what a message says of a cell in another one.
    KEY: str
    MISFIT: str

    def __init__(
        self, name: str, fitted: Fitted | None, told: str | None = None, learning: bool = False
    ) -> None:
        self.name, self.learning, self._told = name, learning, told
        self._shown: str | None = None  # by the first file that had to choose
        lasting = (self.KEY, "language", "year_first")
        self.fitted = {k: v for k, v in (fitted or {}).items() if k in lasting or not learning}
        self.fitted |= {self.KEY: self._told} if self._told else {}
        self._choice = (self.KEY, name, self.fitted.get(self.KEY))

    @abstractmethod
    def _readings(self, cell: Any, chunk: Cells) -> dict[str, float]:
        """The cell's value under each of the two conventions that it fits."""

    @abstractmethod
    def _unreadable(self, chunk: Cells, position: int) -> UnreadableError: ...

    @abstractmethod
    def _default(self, chunk: Cells, position: int) -> str:
        """The convention where nothing shows it. As a rule, that is an error."""

    def _values(self, cells: list[Any], chunk: Cells) -> np.ndarray:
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

    def _value(self, cell: Any, chunk: Cells, position: int) -> float:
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
        self._shown = self._shown or convention
        return found[convention]

    def _chosen(self, chunk: Cells) -> str | None:
        return self._told or chunk.source.conventions.get(self._choice)

    def _choose(self, chunk: Cells, position: int) -> str:
        for cell in chunk.whole_column(self.name):
            if len(found := self._readings(cell, chunk)) == 1:
                return next(iter(found))
        return self.fitted.get(self.KEY) or self._shown or self._default(chunk, position)

    def learnt(self) -> dict[str, Any]:
        """As JSON, how the cells so far were written."""
        found = self.fitted | {self.KEY: self._shown or self.fitted.get(self.KEY)}
        return {key: value for key, value in found.items() if value}
