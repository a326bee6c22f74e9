"""From paths to a table. A file's suffix decides its format."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from keras_sam.cells import counted, listed
from keras_sam.errors import KerasSamError, suggestion, warn
from keras_sam.tables.features import Schema
from keras_sam.tables.readers.delimited import Delimited
from keras_sam.tables.readers.dumps import dump_kind, join_dumps
from keras_sam.tables.readers.excel import Sheet
from keras_sam.tables.readers.folders import ClassFolders, documents_among, visible_files
from keras_sam.tables.readers.pipes import STANDARD_INPUT, LiveText, open_pipe
from keras_sam.tables.readers.plain import FastText, Lines, is_fasttext
from keras_sam.tables.readers.records import LiveRecords, Records, json_records
from keras_sam.tables.readers.rows import RowSource, Spool
from keras_sam.tables.readers.streams import COMPRESSED, TextFile, open_bytes
from keras_sam.tables.source import TEXT_NAMES, ReadOptions, Source, folded
from keras_sam.tables.table import Table

_JSON, _ARROW = (".json", ".jsonl", ".ndjson"), (".arrow", ".feather")
_TABLES = (".csv", ".tsv", ".tab", ".psv", ".parquet", ".pq", ".xlsx", ".xlsm", *_JSON, *_ARROW)
_LINES = (".txt", ".text", ".train", ".valid", ".dev", ".test")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\'asin\')|\s*\[\s*[\["]')


def open_table(
    paths: Sequence[str | Path],
    options: ReadOptions | None = None,
    *,
    once_for: Schema | None = None,
    named: Sequence[str] = (),
) -> Table:
    """Files, folders, glob patterns and "-" for standard input as one table, in the order given.

    Each file is parsed once, and its rows are kept on disk. `once_for` is for one pass of a model
    with that schema: it keeps nothing, and takes a pipe's rows as they arrive. The `named` columns
    pick a workbook's sheet, and tell a header from a document.
    """
    given = [paths] if isinstance(paths, str | Path) else paths
    if not (found := [path for pattern in given for path in _expand(pattern)]):
        raise KerasSamError("Name at least one data file.")
    wanted = set(map(folded, once_for.columns if once_for else named))
    options = options or ReadOptions()
    opened = [item for path in found for item in _open_path(path, options, wanted, bool(once_for))]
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
            is_a_file_so_named = pattern != STANDARD_INPUT == str(path)
            return [path.resolve() if is_a_file_so_named else path]
        if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            return [Path(match) for match in matches if not Path(match).name.startswith("~$")]
        beside = [other.name for other in path.parent.glob("*")]
    except (OSError, ValueError) as error:
        raise KerasSamError(f"Cannot read {pattern}: {error}.") from error
    raise KerasSamError(f"There is no file {pattern}.{suggestion(path.name, beside)}")


def _suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def _open_path(
    path: Path, options: ReadOptions, wanted: set[str], live: bool
) -> list[Source | TextFile]:
    """JSON files come back unread, since they may have to be joined with one another."""
    if str(path) == STANDARD_INPUT or path.is_fifo():
        piped = open_pipe(path, options.encoding, live)
        if isinstance(piped, LiveText):
            return [_open_text(piped, _suffix(path), options, wanted)]
        return [_open_file(piped, options, wanted)]
    if path.is_file():
        return [_open_file(path, options, wanted)]
    if not path.is_dir():
        raise KerasSamError(f'{path} is a device. Name a file, or "-" for standard input.')
    files = {file: _suffix(file) for file in visible_files(path)}
    if shards := [file for file in files if file.match("data-*.arrow")]:  # From `save_to_disk`.
        from keras_sam.tables.readers.columnar import Arrow

        return [Arrow(file, None if file.parent == path else file.parent.name) for file in shards]
    tables = [file for file, suffix in files.items() if suffix in _TABLES]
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
    return [_open_file(file, options, wanted) for file in tables]


def _open_file(path: Path, options: ReadOptions, wanted: set[str]) -> Source | TextFile:
    suffix = _suffix(path)
    if path.suffix.lower() == ".zip":
        with open_bytes(path) as member:
            suffix = Path(member.name).suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return Sheet(path, options, wanted)
    if suffix in (".parquet", ".pq", *_ARROW):
        from keras_sam.tables.readers.columnar import Arrow, Parquet

        return Arrow(path) if suffix in _ARROW else Parquet(path)
    if suffix not in ("", *_TABLES, *_LINES) and not options.delimiter:
        raise KerasSamError(
            f"{path} is in no format that keras-sam reads. Save it as CSV, TSV, JSON, JSON Lines, "
            "Parquet, Arrow, xlsx or .txt; if it is one of those, end its name accordingly."
        )
    return _open_text(TextFile(path, options.encoding), suffix, options, wanted)


def _open_text(
    file: TextFile, suffix: str, options: ReadOptions, wanted: set[str]
) -> Source | TextFile:
    """Without a suffix, as in a pipe, the first line is all that there is to go by."""
    if not (start := file.start(10_000)):
        raise KerasSamError(f"{file.path} is empty.")
    if "\0" in start[:4]:
        raise KerasSamError(f"{file.path} is not UTF-8 text. Check its name, or pass --encoding.")
    if suffix in _JSON or (not suffix and _JSON_START.match(start)):
        return file
    first = next(iter(start.strip().splitlines()), "")
    if is_fasttext(first):
        return FastText(file, first, options)
    if suffix in _TABLES or options.delimiter or options.header_rows:
        return Delimited(file, options)
    if options.no_header:
        is_table = all(map(str.isdigit, wanted))
    else:
        names = {folded(name).strip('"') for name in re.split(r"\t|[,;|](?! )", first)}
        is_table = bool(names & {*wanted, *TEXT_NAMES, "label"}) or bool(re.match("sep=.$", first))
    is_table |= not suffix and len(wanted) != 1
    return Delimited(file, options) if is_table else Lines(file)
