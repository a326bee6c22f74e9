"""From paths to a table. A file's contents decide its format; its name only breaks ties."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError, suggestion, warn
from keras_sam.tables.features import Schema
from keras_sam.tables.readers.delimited import Delimited
from keras_sam.tables.readers.dumps import dump_kind, join_dumps
from keras_sam.tables.readers.excel import Sheet, is_workbook
from keras_sam.tables.readers.folders import ClassFolders, documents_among, visible_files
from keras_sam.tables.readers.pipes import STANDARD_INPUT, LiveText, SavedPipe, open_pipe
from keras_sam.tables.readers.plain import FastText, Lines, is_fasttext
from keras_sam.tables.readers.records import LiveRecords, Records, json_records
from keras_sam.tables.readers.rows import RowSource, Spool
from keras_sam.tables.readers.streams import TextFile, open_bytes
from keras_sam.tables.source import TEXT_NAMES, ReadOptions, Source, folded
from keras_sam.tables.table import Table

_WORK_IT_OUT = ReadOptions()
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *_JSON_SUFFIXES)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\'asin\')|\s*\[\s*[\["]')
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook",
    b"%PDF-": "a PDF",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a database",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}


def open_table(
    paths: Sequence[str | Path],
    options: ReadOptions = _WORK_IT_OUT,
    *,
    once_for: Schema | None = None,
) -> Table:
    """Files, folders, glob patterns and "-" for standard input as one table, in the order given.

    Each file is parsed once, and its rows are kept on disk. `once_for` is for one pass of a model
    with that schema: it keeps nothing, and takes a pipe's rows as they arrive.
    """
    given = [paths] if isinstance(paths, str | Path) else paths
    found = [path for pattern in given for path in _expand(pattern)]
    if not found:
        raise KerasSamError("Name at least one data file.")
    opened = [item for path in found for item in _open_path(path, options, once_for)]
    files = [item for item in opened if isinstance(item, TextFile) and not item.is_live]
    kinds, spool = {file: kind for file in files if (kind := dump_kind(file))}, Spool()
    sources = join_dumps(kinds, spool) or []
    for item in opened:
        if isinstance(item, RowSource) and not once_for:
            item.keep_rows(spool)
        if isinstance(item, Source):
            sources.append(item)
        elif item.is_live and once_for:
            sources.append(LiveRecords(item, once_for.columns[len(once_for.text) :], spool))
        elif item not in kinds or not any(kind.endswith("review") for kind in kinds.values()):
            sources.append(Records(str(item.path), json_records(item), spool))
    table = Table(sources, options)
    shared = set(map(folded, table.columns))
    if partial_columns := {c: 0 for s in sources for c in s.columns if folded(c) not in shared}:
        warn(f"Only some of the files have the columns {listed(partial_columns)}: left out.")
    return table.with_text(once_for.text) if once_for else table


def _expand(pattern: str | Path) -> list[Path]:
    path = Path(pattern).expanduser()
    try:
        if pattern == STANDARD_INPUT or path.exists():
            return [
                path if pattern == STANDARD_INPUT or str(path) != STANDARD_INPUT else path.resolve()
            ]
        if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            return [Path(match) for match in matches if not Path(match).name.startswith("~$")]
        beside = [other.name for other in path.parent.glob("*")]
    except (OSError, ValueError) as error:
        raise KerasSamError(f"Cannot read {pattern}: {error}.") from error
    raise KerasSamError(f"There is no file {pattern}.{suggestion(path.name, beside)}")


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name.lower())).suffix


def _open_path(path: Path, options: ReadOptions, schema: Schema | None) -> list[Source | TextFile]:
    """JSON files come back unread, since they may have to be joined with one another."""
    if str(path) == STANDARD_INPUT or path.is_fifo():
        piped = open_pipe(path, options.encoding, live=schema is not None)
        if isinstance(piped, LiveText):
            return [_open_text(piped, options, schema)]
        return [_open_file(piped, options, schema)]
    if path.is_file():
        return [_open_file(path, options, schema)]
    if not path.is_dir():
        raise KerasSamError(f'{path} is a device. Name a file, or "-" for standard input.')
    files = {file: _suffix(file) for file in visible_files(path)}
    tables = [file for file, suffix in files.items() if suffix in _TABLE_SUFFIXES]
    documents = documents_among(path, files)
    classed = sum(file.parent != path for file in documents)
    chosen = documents if classed > len(tables) or not tables else tables
    if not chosen:
        raise KerasSamError(
            f"{path} holds no tables and no subfolders of text files. Name the data files."
        )
    if unread := sorted(files.keys() - chosen):
        warn(f"{path}: left out {counted(len(unread), 'other file')}, such as {unread[0].name}.")
    if chosen is documents:
        return [ClassFolders(path, documents, options.encoding)]
    return [_open_file(file, options, schema) for file in tables]


def _open_file(path: Path, options: ReadOptions, schema: Schema | None) -> Source | TextFile:
    if is_workbook(path):
        return Sheet(path, options)
    with open_bytes(path) as stream:
        magic = stream.read(16)
    if magic.startswith(b"PAR1") and (_suffix(path) == ".parquet" or b"\x15" in magic):
        from keras_sam.tables.readers.parquet import Parquet

        return Parquet(path)
    for start, what in _FOREIGN.items():
        if magic.startswith(start):
            raise KerasSamError(f"{path} is {what}. Save it as CSV, JSON Lines, Parquet or xlsx.")
    if _suffix(path) in (".parquet", ".xlsx"):
        raise KerasSamError(
            f"{path} is not really a {_suffix(path)} file. Save it again, or correct its name."
        )
    return _open_text(TextFile(path, options.encoding), options, schema)


def _open_text(file: TextFile, options: ReadOptions, schema: Schema | None) -> Source | TextFile:
    start, suffix = file.start(10_000), _suffix(file.path)
    if not start:
        raise KerasSamError(f"{file.path} is empty.")
    if suffix in _JSON_SUFFIXES or _JSON_START.match(start):
        return file
    lines = [line for line in start.strip().splitlines() if line.strip()] or [""]
    if is_fasttext(lines[0]):
        return FastText(file, lines[0], options)
    is_piped = file.is_live or isinstance(file.path, SavedPipe)
    may_be_lines = suffix == ".txt" or (schema is not None and is_piped and not suffix)
    if may_be_lines and not _is_table(lines, options, schema):
        return Lines(file)
    return Delimited(file, options)


def _is_table(lines: list[str], options: ReadOptions, schema: Schema | None) -> bool:
    """Whether plain text is a table, and not one document to a line."""
    wanted = set(map(folded, schema.columns)) if schema else set()
    if options.delimiter or options.header_rows or len(wanted) > 1:
        return True
    if options.no_header:
        return all(map(str.isdigit, wanted))
    names = {folded(name).strip('"') for name in re.split(r"[,;\t|]", lines[0])}
    if names & {*TEXT_NAMES, "label", *wanted} or re.fullmatch(r"\S+([,;|]\S+)+|sep=.", lines[0]):
        return True
    tabbed = ["\t" in line for line in lines]
    return 2 * sum(tabbed) > len(lines) or (tabbed[0] and not schema)
