"""Folders of documents, one to a file."""

import re
from collections.abc import Iterator
from pathlib import Path

from keras_sam.cells import listed
from keras_sam.progress import note
from keras_sam.tables import limits
from keras_sam.tables.readers.rows import Row, RowSource
from keras_sam.tables.readers.streams import TextFile, open_bytes
from keras_sam.tables.source import PART_WORDS, part_named_in

# No suffix, or the number or hash that a mail archive puts there.
_DOCUMENT_SUFFIX = re.compile(r"|\.(txt|text|md|eml|\d+|[0-9a-f]{8,})")
_NO_LABEL = "unsup"  # As the IMDB reviews call their unlabelled folder.


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, but for those that systems and editors leave behind."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.lower() not in ("thumbs.db", "desktop.ini", "_success")
        and not any(p.startswith((".", "~$", "__MACOSX")) for p in path.relative_to(folder).parts)
    )


def documents_among(folder: Path, suffixes: dict[Path, str]) -> list[Path]:
    """The files that hold documents, without the notes that lie beside the class folders."""
    files = [file for file, suffix in suffixes.items() if _DOCUMENT_SUFFIX.fullmatch(suffix)]
    files = [file for file in files if file.parent != folder] or files
    texts = [file for file in files if suffixes[file] == ".txt"]
    files = texts if 2 * len(texts) >= len(files) else files
    names = {file: file.relative_to(folder).parts for file in files}
    if not _has_parts(list(names.values())):
        return files
    with_classes = {name[0] for name in names.values() if len(name) > 2}
    return [file for file, name in names.items() if len(name) > 2 or name[0] not in with_classes]


def _has_parts(names: list[tuple[str, ...]]) -> bool:
    """Whether the outer folders are such as "train", or as "news-train" with classes inside."""
    outer, deep = {name[0] for name in names}, {name[0] for name in names if len(name) > 2}
    return all(
        name.lower() in PART_WORDS or (name in deep and part_named_in(name)) for name in outer
    )


class ClassFolders(RowSource):
    """Each file is a document: at label/file, or at split/label/file."""

    def __init__(self, folder: Path, documents: list[Path], encoding: str | None) -> None:
        super().__init__(str(folder))
        self._folder, self._encoding = folder, encoding
        self._names = [path.relative_to(folder).parts for path in documents]
        self._nested = _has_parts(self._names)
        self.set_columns(["text", *["split"] * self._nested, "label", "file"])
        outer = sorted({name[0] for name in self._names})
        if not self._nested and any(len(name) > 2 for name in self._names):
            note(
                f"{folder}: the classes are the outer folders, {listed(outer)}. If they are the "
                f"inner ones, name those that hold them instead: {folder / '*'}"
            )

    def where(self, row: int) -> str:
        return str(self._folder.joinpath(*self._names[row]))

    def rows(self) -> Iterator[Row]:
        for row, name in enumerate(self._names):
            split = [name[0] if name[0].lower() in PART_WORDS else part_named_in(name[0])]
            label = "".join(name[self._nested : -1][:1])
            text = self._text(self._folder.joinpath(*name))
            label = "" if label == _NO_LABEL else label
            yield row, len(text), [text, *split * self._nested, label, "/".join(name)]

    def _text(self, path: Path) -> str:
        if path.suffix.lower() == ".eml":
            return _mail(path)
        text = TextFile(path, self._encoding).start(limits.ROW_CHARACTERS + 2)
        if len(text) > limits.ROW_CHARACTERS:
            raise limits.too_long(str(path))
        return text.rstrip("\0")


def _mail(path: Path) -> str:
    """A message's subject and body, decoded. Its attachments are left out."""
    import email
    import email.policy

    with open_bytes(path) as stream:
        content = stream.read(limits.ROW_CHARACTERS + 1)
    if len(content) > limits.ROW_CHARACTERS:
        raise limits.too_long(str(path))
    message = email.message_from_bytes(content, policy=email.policy.default)
    body = message.get_body(("plain", "html"))
    payload = body.get_payload(decode=True) if body is not None else None
    text = payload if isinstance(payload, bytes) else b""
    try:
        decoded = text.decode((body and body.get_content_charset()) or "utf-8", "replace")
    except (LookupError, ValueError):  # Senders invent names for their encodings.
        decoded = text.decode(errors="replace")
    return f"{message['subject'] or ''}\n\n{decoded}".strip()
