"""Text without a header: class folders, fastText's lines, and one document to a line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from keras_sam.cells import counted
from keras_sam.errors import warn
from keras_sam.tables import limits
from keras_sam.tables.examples.keys import PARTS
from keras_sam.tables.readers.streams import TextFile, warn_of_windows_encoding
from keras_sam.tables.source import Row, Source

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]?")


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, but for those that systems and editors leave behind."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.lower() not in ("thumbs.db", "desktop.ini")
        and not any(p.startswith((".", "~$", "__MACOSX")) for p in path.relative_to(folder).parts)
    )


class ClassFolders(Source):
    """Each .txt file is a document: at label/file.txt, or at split/label/file.txt."""

    def __init__(self, folder: Path, documents: list[Path], encoding: str | None) -> None:
        super().__init__(str(folder))
        self._folder, self._encoding = folder, encoding
        self._names = [path.relative_to(folder).as_posix() for path in documents]
        self._encodings_reported = False
        nested = all(name.split("/")[0].lower() in PARTS for name in self._names)
        self._levels = ["split", "label"] if nested else ["label"]
        self.set_columns(["text", *self._levels, "file"])

    def where(self, row: int) -> str:
        return str(self._folder / self._names[row])

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        return self.frames(self._rows(columns), columns)

    def _rows(self, columns: Sequence[str]) -> Iterator[Row]:
        for row, name in enumerate(self._names):
            folders = name.split("/")[:-1] + [""] * len(self._levels)
            cells = dict(zip(self._levels, folders, strict=False), file=name)
            if "text" in columns:
                cells["text"] = self._text(self._folder / name)
            yield row, (self._folder / name).stat().st_size, [cells[c] for c in columns]

    def _text(self, path: Path) -> str:
        file = TextFile(path, self._encoding, quiet=True)
        if file.is_guessed and not self._encodings_reported:
            self._encodings_reported = True
            warn_of_windows_encoding(f"{path} (and perhaps others beside it)")
        text = ""
        for block in file.blocks():
            text += block
            if len(text) > limits.ROW_CHARACTERS:
                raise limits.too_long(str(path))
        return text


class Lines(Source):
    """A document on each line, with any number of `__label__` words if `labelled`."""

    def __init__(self, file: TextFile, *, labelled: bool) -> None:
        super().__init__(str(file.path))
        self.set_columns(["text", "label"] if labelled else ["text"])
        self._file, self._labelled = file, labelled
        self._several = labelled and any(
            len(set(FASTTEXT_LABEL.findall(line))) > 1 for line in file.lines()
        )

    def where(self, row: int) -> str:
        return f"{self.name}, line {row}"

    def read(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        return self.frames(self._rows(columns), columns)

    def _rows(self, columns: Sequence[str]) -> Iterator[Row]:
        for number, line in enumerate(self._file.lines(), 1):
            cells: dict[str, str | list[str]] = {"text": line.rstrip("\r\n")}
            if self._labelled:
                if not line.strip():
                    continue
                labels = FASTTEXT_LABEL.findall(line)
                cells["text"] = FASTTEXT_LABEL.sub("", line).strip()
                cells["label"] = labels if self._several else "".join(labels[:1])
            yield number, len(line), [cells[name] for name in columns]


def warn_of_unread(folder: Path, unread: list[Path]) -> None:
    if unread:
        warn(f"{folder}: left out {counted(len(unread), 'other file')}, such as {unread[0].name}.")
