"""Standard input and named pipes, which can be read only once."""

import io
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from keras_sam.errors import KerasSamError
from keras_sam.tables.readers.streams import BLOCK, TextFile

STANDARD_INPUT = "-"
# A pipe has no name to tell its format.
_SUFFIXES = {
    b"\x1f\x8b": ".gz",
    b"BZh9": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"PAR1": ".parquet",
    b"PK\3\4": ".xlsx",
}
# What is not whole line by line: a binary file, UTF-16, or a JSON document.
_NOT_LINES = re.compile(
    rb"\x1f\x8b|BZh9|PAR1|\xff\xfe|\xfe\xff|.*[\0-\x08]|\s*(\[\s*([\[{\"]|$)|\{(?!.*\}\s*$))",
    re.MULTILINE,
)


class SavedPipe(type(Path())):  # type: ignore[misc]
    """A temporary copy of a pipe's bytes. Messages give the pipe's name, and not the copy's."""

    shown = ""

    def __fspath__(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.shown


class LiveText(TextFile):
    """Lines as they arrive. What came with the first one is all that there is to judge by."""

    is_live = True

    def __init__(self, name: str, head: bytes, rest: IO[bytes], encoding: str | None) -> None:
        super().__init__(Path(name), encoding or "utf-8")
        self._head, self._rest = head, rest

    def beginning(self) -> TextFile:
        whole_lines = self._head[: self._head.rfind(b"\n") + 1]
        return LiveText(str(self.path), whole_lines, io.BytesIO(), self.encoding)

    def start(self, characters: int = BLOCK) -> str:
        return TextFile.start(self.beginning(), characters)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        yield io.BufferedReader(_Joined(self._head, self._rest), BLOCK)


class _Joined(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]


def open_pipe(path: Path, encoding: str | None, live: bool) -> Path | LiveText:
    """With `live`, rows in lines of text are read as they arrive. Anything else is saved first."""
    is_standard = str(path) == STANDARD_INPUT
    name = "standard input" if is_standard else str(path)
    if is_standard and sys.stdin is None:
        raise KerasSamError("There is no standard input. Name a file.")
    # Unbuffered, so that a read returns what has arrived.
    stream = (
        getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if is_standard else path.open("rb", 0)
    )
    head = b""
    # Windows calls a pipe seekable, so only its type tells it from a redirected file.
    if live and not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        while not re.search(rb"\S.*\n", re.sub(rb"^sep=.\r?\n", b"", head)) and len(head) < BLOCK:
            if not (more := stream.read(BLOCK)):
                break
            head += more
        else:
            if b"\n" in head and not _NOT_LINES.match(head.removeprefix(b"\xef\xbb\xbf")):
                return LiveText(name, head, stream, encoding)
    folder = tempfile.mkdtemp(prefix="keras-sam-")
    head = head or stream.read(BLOCK)
    suffix = next((each for start, each in _SUFFIXES.items() if head.startswith(start)), "")
    saved = SavedPipe(folder, path.name if path.suffix else f"piped{suffix}")
    saved.shown = name
    weakref.finalize(saved, shutil.rmtree, folder, ignore_errors=True)
    with saved.open("wb") as copy:
        copy.write(head)
        shutil.copyfileobj(stream, copy, BLOCK)
    if not is_standard:
        stream.close()
    return saved
