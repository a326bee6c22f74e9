"""Bytes to text: compression, encodings, and lines of bounded length."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from keras_sam.cells import SURROGATE, listed
from keras_sam.errors import KerasSamError, warn
from keras_sam.tables import limits

BLOCK = 1 << 20
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed if they need it, whatever the file is called."""
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            start = stream.read(8)
            stream.seek(0)
            for magic, module in _COMPRESSED.items():
                if re.match(magic, start):
                    stream = stack.enter_context(module.open(stream))
            if start.startswith(b"PK\x03\x04"):
                stream = stack.enter_context(_only_member(path, zipfile.ZipFile(stream)))
            yield stream
    except _DAMAGE as error:
        if reason := getattr(error, "strerror", None):
            raise KerasSamError(f"Cannot read {path}: {reason}.") from error
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> KerasSamError:
    reason = " ".join(str(error).split())[:200]
    return KerasSamError(f"{path} is damaged or cut short ({reason}). Save or download it again.")


def _only_member(path: Path, archive: zipfile.ZipFile) -> IO[bytes]:
    members = [m for m in archive.infolist() if not m.filename.endswith("/")]
    members = [m for m in members if not m.filename.startswith("__MACOSX")]
    if len(members) != 1 or members[0].flag_bits & 1:
        names = listed(member.filename for member in members)
        raise KerasSamError(f"{path} is an archive ({names}). Unpack it, and name the data files.")
    return archive.open(members[0])


class TextFile:
    """A text file whose encoding is known. Bytes that do not fit it are refused by line."""

    is_live = False

    def __init__(self, path: Path, encoding: str | None, *, quiet: bool = False) -> None:
        self.path, self.is_guessed, self._quiet = path, False, quiet
        self._is_settled = bool(encoding)
        self._opened_as = self.encoding = encoding or "utf-8"
        if not encoding:
            with self._bytes() as stream:
                block = stream.read(BLOCK)
            if not block.isascii() or 0 in block:
                self._settle_encoding()
                self._opened_as = self.encoding

    def _settle_encoding(self) -> None:
        """ASCII fits every encoding, so this waits for other bytes, which may never come."""
        self.encoding, self._is_settled = _detect_encoding(self.path), True
        self.is_guessed = self.encoding == "cp1252"
        if self.is_guessed and not self._quiet:
            warn_of_windows_encoding(str(self.path))

    def beginning(self) -> "TextFile":
        """As much as can be read without using it up."""
        return self

    def _bytes(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.path)

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        encoding = "utf-8-sig" if self._opened_as == "utf-8" else self._opened_as
        with (
            self._bytes() as stream,
            io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text,
        ):
            try:
                yield text
            except UnicodeError as error:
                raise self._undecodable(str(self.path)) from error

    def start(self, characters: int = BLOCK) -> str:
        with self._open() as text:
            return text.read(characters).lstrip("\ufeff")

    def lines(self) -> Iterator[str]:
        with self._open() as text:
            read = partial(text.readline, limits.ROW_CHARACTERS + 1)
            for number, line in enumerate(iter(read, ""), 1):
                if len(line) > limits.ROW_CHARACTERS:
                    raise limits.too_long(f"{self.path}, line {number}")
                yield line if line.isascii() else self._decoded(line, number).lstrip("\ufeff")

    def blocks(self) -> Iterator[str]:
        with self._open() as text:
            number = 1
            while block := text.read(BLOCK):
                yield block if block.isascii() else self._decoded(block, number)
                number += block.count("\n")

    def _decoded(self, text: str, number: int) -> str:
        if not self._is_settled:
            self._settle_encoding()
        if self.encoding != self._opened_as:
            text = text.encode(errors="surrogateescape").decode(self.encoding, "surrogateescape")
        if stray := SURROGATE.search(text):
            number += text.count("\n", 0, stray.start())
            raise self._undecodable(f"{self.path}, line {number}")
        return text

    def _undecodable(self, where: str) -> KerasSamError:
        return KerasSamError(
            f"{where} holds bytes that are not {self.encoding} text. Fix them, or name the "
            "file's encoding with --encoding."
        )


def warn_of_windows_encoding(what: str) -> None:
    warn(f"{what} is not UTF-8 and was read as Windows-1252. If that is wrong, pass --encoding.")


def _detect_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        block = stream.read(BLOCK)
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if block.startswith(mark):
                return encoding
        if block.rstrip(b"\0").count(0) > max(1, len(block) // 50):
            return _wide_encoding(path, block)
        # The first block with more than ASCII decides.
        line_length = 0
        while block and block.isascii() and line_length <= limits.ROW_CHARACTERS:
            line_length = 0 if b"\n" in block or b"\r" in block else line_length + len(block)
            block = stream.read(BLOCK)
        block += stream.read(BLOCK)
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(block, len(block) < BLOCK)
    invalid = text.count("\ufffd") - block.count("\ufffd".encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    if not invalid:
        return "utf-8"
    # Western text has an accent here and there; other scripts fill whole words with high bytes.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", block)]
    if valid >= invalid:
        return "utf-8"
    if sum(run for run in runs if run > 3) > sum(runs) / 4:
        raise KerasSamError(
            f"{path} is neither UTF-8 nor Windows-1252 text. Name its encoding with --encoding, "
            "such as cp1251, shift_jis or gb18030."
        )
    if re.search(rb"\xe2\x80[\x93-\xa6]|[a-z]\xc3[\xa0-\xbc]", block):
        return "utf-8"  # A mix of both, which `lines` refuses at the first line that shows it.
    return "cp1252"


def _wide_encoding(path: Path, block: bytes) -> str:
    even, odd = block[::2].count(0), block[1::2].count(0)
    if min(even, odd) > max(even, odd) / 4:
        raise KerasSamError(
            f"{path} is not a text table. Give CSV, JSON Lines, Parquet or xlsx, unpack it if it "
            "is an archive, or name its encoding with --encoding."
        )
    return "utf-16-le" if odd > even else "utf-16-be"
