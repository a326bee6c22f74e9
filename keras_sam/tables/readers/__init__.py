"""From paths to a table. A file's contents decide its format; its name only breaks ties."""

import glob
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from keras_sam.cells import listed
from keras_sam.errors import KerasSamError, suggestion, warn
from keras_sam.tables.readers.delimited import Delimited
from keras_sam.tables.readers.dumps import dump_kind, join_dumps
from keras_sam.tables.readers.excel import Sheet, is_workbook
from keras_sam.tables.readers.parquet import Parquet
from keras_sam.tables.readers.plain import (
    FASTTEXT_LABEL,
    ClassFolders,
    Lines,
    visible_files,
    warn_of_unread,
)
from keras_sam.tables.readers.records import Records, json_records
from keras_sam.tables.readers.streams import TextFile, open_bytes
from keras_sam.tables.source import TEXT_NAMES, ReadOptions, Source, folded
from keras_sam.tables.table import Table

_WORK_IT_OUT = ReadOptions()
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *_JSON_SUFFIXES)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\'asin\')')
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook",
    b"%PDF-": "a PDF",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a database",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}


def open_table(paths: Sequence[str | Path], options: ReadOptions = _WORK_IT_OUT) -> Table:
    """Files, folders and glob patterns as one table, in the order given."""
    given = [paths] if isinstance(paths, str | Path) else paths
    found = [path for pattern in given for path in _expand(pattern)]
    if not found:
        raise KerasSamError("Name at least one data file.")
    opened = [item for path in found for item in _open_path(path, options)]
    kinds = {f: kind for f in opened if isinstance(f, TextFile) and (kind := dump_kind(f))}
    sources = join_dumps(kinds) or []
    for item in opened:
        if isinstance(item, Source):
            sources.append(item)
        elif item not in kinds or not any(kind.endswith("review") for kind in kinds.values()):
            sources.append(Records(str(item.path), partial(json_records, item)))
    table = Table(sources, options.decimal)
    shared = set(map(folded, table.columns))
    if partial_columns := {c: 0 for s in sources for c in s.columns if folded(c) not in shared}:
        warn(f"Only some of the files have the columns {listed(partial_columns)}: left out.")
    return table


def _expand(pattern: str | Path) -> list[Path]:
    path = Path(pattern).expanduser()
    try:
        if path.exists():
            return [path]
        if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            return [Path(match) for match in matches if not Path(match).name.startswith("~$")]
        beside = [other.name for other in path.parent.glob("*")]
    except (OSError, ValueError) as error:
        raise KerasSamError(f"Cannot read {pattern}: {error}.") from error
    raise KerasSamError(f"There is no file {pattern}.{suggestion(path.name, beside)}")


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name.lower())).suffix


def _open_path(path: Path, options: ReadOptions) -> list[Source | TextFile]:
    """JSON files come back unread, since they may have to be joined with one another."""
    if path.is_file():
        return [_open_file(path, options)]
    if not path.is_dir():
        raise KerasSamError(f"{path} is a pipe or a device, which cannot be read twice. Save it.")
    files = visible_files(path)
    texts = [file for file in files if _suffix(file) == ".txt"]
    tables = [file for file in files if _suffix(file) in _TABLE_SUFFIXES]
    classed = [file for file in texts if file.parent != path]
    documents = classed or texts
    chosen = documents if len(classed) > len(tables) or not tables else tables
    if not chosen:
        raise KerasSamError(
            f"{path} holds no tables and no subfolders of .txt files. Name the data files."
        )
    warn_of_unread(path, sorted(set(files) - set(chosen)))
    if chosen is documents:
        return [ClassFolders(path, documents, options.encoding)]
    return [_open_file(file, options) for file in tables]


def _open_file(path: Path, options: ReadOptions) -> Source | TextFile:
    if is_workbook(path):
        return Sheet(path, options.sheet)
    with open_bytes(path) as stream:
        magic = stream.read(16)
    if magic.startswith(b"PAR1") and (_suffix(path) == ".parquet" or b"\x15" in magic):
        return Parquet(path)
    for start, what in _FOREIGN.items():
        if magic.startswith(start):
            raise KerasSamError(f"{path} is {what}. Save it as CSV, JSON Lines, Parquet or xlsx.")
    if _suffix(path) in (".parquet", ".xlsx"):
        raise KerasSamError(
            f"{path} is not really a {_suffix(path)} file. Save it again, or correct its name."
        )
    return _open_text(TextFile(path, options.encoding), options)


def _open_text(file: TextFile, options: ReadOptions) -> Source | TextFile:
    start, suffix = file.start(10_000), _suffix(file.path)
    if not start:
        raise KerasSamError(f"{file.path} is empty.")
    if suffix in _JSON_SUFFIXES or _JSON_START.match(start):
        return file
    first_line = (start.strip().splitlines() or [""])[0]
    if FASTTEXT_LABEL.search(first_line):
        return Lines(file, labelled=True)
    names = {folded(name).strip('"') for name in re.split(r"[,;\t|]", first_line)}
    has_header = options.delimiter or "\t" in start or names & {*TEXT_NAMES, "label"}
    if (
        suffix == ".txt"
        and not has_header
        and not re.fullmatch(r"\S+([,;|]\S+)+|sep=.", first_line)
    ):
        return Lines(file, labelled=False)
    return Delimited(file, options.delimiter)
