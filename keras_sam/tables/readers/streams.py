"""Bytes to text: compression by suffix, one encoding, and lines of bounded length."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from keras_sam.cells import SURROGATE, listed
from keras_sam.errors import KerasSamError
from keras_sam.tables import limits

BLOCK = 1 << 20
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def _only_member(path: Path, mode: str = "rb") -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.filename.endswith("/")]
        members = [m for m in members if not m.filename.startswith("__MACOSX")]
        if len(members) == 1 and not members[0].flag_bits & 1:
            return archive.open(members[0])
    names = listed(member.filename for member in members)
    raise KerasSamError(f"{path} is an archive ({names}). Unpack it, and name the data files.")


COMPRESSED: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with COMPRESSED.get(path.suffix.lower(), Path.open)(path, "rb") as stream:
            yield stream
    except _DAMAGE as error:
        if reason := getattr(error, "strerror", None):
            raise KerasSamError(f"Cannot read {path}: {reason}.") from error
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> KerasSamError:
    reason = " ".join(str(error).split())[:200]
    return KerasSamError(f"{path} is damaged or cut short ({reason}). Save or download it again.")


class TextFile:
    """UTF-8, unless a byte-order mark or else `encoding` says otherwise."""

    is_live = False

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding or "utf-8"
        if not self.is_live:
            with self._bytes() as stream:
                start = stream.read(4)
            marked = (name for marks, name in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
            self.encoding = next(marked, self.encoding)

    def beginning(self) -> "TextFile":
        """As much as can be read without using it up."""
        return self

    def _bytes(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.path)

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with (
            self._bytes() as stream,
            io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="") as text,
        ):
            try:
                yield text
            except UnicodeError as error:
                raise self._undecodable(str(self.path)) from error

    def start(self, characters: int = BLOCK) -> str:
        with self._open() as text:
            return self._checked(text.read(characters), 1)

    def lines(self) -> Iterator[str]:
        with self._open() as text:
            read = partial(text.readline, limits.ROW_CHARACTERS + 1)
            for number, line in enumerate(iter(read, ""), 1):
                if len(line) > limits.ROW_CHARACTERS:
                    raise limits.too_long(f"{self.path}, line {number}")
                yield line if line.isascii() else self._checked(line, number)

    def _checked(self, text: str, line: int) -> str:
        if stray := SURROGATE.search(text):
            line += text.count("\n", 0, stray.start())
            raise self._undecodable(f"{self.path}, line {line}")
        return text.lstrip("\ufeff")

    def _undecodable(self, where: str) -> KerasSamError:
        return KerasSamError(
            f"{where} holds bytes that are not {self.encoding} text. Name the file's encoding: "
            "from Excel in Western Europe or America, that is likely --encoding cp1252."
        )
