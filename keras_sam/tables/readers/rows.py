"""Sources that are parsed row by row: once, however often their rows are used."""

import copy
import itertools
import pickle
import queue
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from keras_sam.errors import KerasSamError
from keras_sam.tables import limits
from keras_sam.tables.source import Source

# A row's number in its file, its size in characters, and its cells.
Row = tuple[int, int, Any]

_BYTES_IN_MEMORY = 8_000_000


class Spool:
    """Parsed rows in a nameless temporary file, which goes with the process."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()

    def put(self, rows: list[Row]) -> int:
        try:
            with self._lock:
                place = self._file.seek(0, 2)
                pickle.dump(rows, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
        except OSError as error:
            raise KerasSamError(
                f"Cannot keep the parsed rows in {tempfile.gettempdir()}: {error.strerror}. Free "
                "some space there, or set TMPDIR to another folder."
            ) from error
        return place

    def get(self, place: int) -> list[Row]:
        with self._lock:
            self._file.seek(place)
            return pickle.load(self._file)

    def __del__(self) -> None:
        self._file.close()


class Replay:
    """Rows that can be gone through many times. Whoever gets further than before parses more."""

    def __init__(self, rows: Iterable[Row], spool: Spool, columns: int = 1) -> None:
        self._unread, self._spool = _batches(rows, columns), spool
        self._places: list[int] = []
        self._failure: BaseException | None = None
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(
            itertools.takewhile(bool, map(self._batch, itertools.count()))
        )

    def _batch(self, number: int) -> list[Row]:
        with self._lock:
            if number < len(self._places):
                return self._spool.get(self._places[number])
            if self._failure:  # The parser is spent, and would pass for the end of the file.
                raise self._failure
            try:
                if batch := next(self._unread, []):
                    self._places.append(self._spool.put(batch))
            except BaseException as error:
                self._failure = error
                raise
            return batch


class RowSource(Source):
    # Whether its one column has no name, and so is whichever text column a model reads.
    is_bare = False
    _kept: Replay | None = None

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Parse every row, with all its cells."""

    def keep_rows(self, spool: Spool) -> None:
        self._kept = self._kept or Replay(self.rows(), spool, len(self.columns))

    def with_text(self, names: Sequence[str]) -> Source:
        if not self.is_bare or len(names) != 1:
            return self
        renamed = copy.copy(self)
        renamed.columns = list(names)
        return renamed

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        rows = self.picked(self._kept or self.rows(), columns)
        for batch in (_arrivals if self.is_live else _batches)(rows, len(self.columns)):
            numbers, _, cells = zip(*batch, strict=True)
            yield pd.DataFrame(list(cells), list(numbers), list(columns), dtype=object)

    def picked(self, rows: Iterable[Row], columns: Sequence[str]) -> Iterator[Row]:
        """The rows with only the cells of `columns`."""
        position = {name: i for i, name in enumerate(self.columns)}
        wanted = [position[name] for name in columns]
        return ((number, size, [cells[i] for i in wanted]) for number, size, cells in rows)


def _batches(rows: Iterable[Row], columns: int) -> Iterator[list[Row]]:
    most = limits.rows_per_chunk(columns)
    batch, characters = [], 0
    for row in rows:
        batch.append(row)
        characters += row[1]
        if len(batch) == most or characters > limits.CHUNK_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _arrivals(rows: Iterable[Row], columns: int) -> Iterator[list[Row]]:
    """Whatever rows have arrived: one from a slow writer, a full batch from a quick one."""
    waiting: queue.SimpleQueue[Row | BaseException | None] = queue.SimpleQueue()
    taken, most = threading.Event(), limits.rows_per_chunk(columns)

    def parse() -> None:
        try:
            characters = 0
            for count, row in enumerate(rows, 1):
                waiting.put(row)
                characters += row[1]
                if count % most == 0 or characters > limits.CHUNK_CHARACTERS:
                    while not waiting.empty():
                        taken.wait()
                        taken.clear()
                    characters = 0
            waiting.put(None)
        except BaseException as error:
            waiting.put(error)

    # A daemon, since it may be waiting for input that never comes when the program ends.
    threading.Thread(target=parse, daemon=True).start()
    while True:
        items = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        taken.set()
        if batch := [item for item in items if isinstance(item, tuple)]:
            yield batch
        if isinstance(items[-1], BaseException):
            raise items[-1]
        if items[-1] is None:
            return
