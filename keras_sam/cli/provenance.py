"""What `train` records of its command and its files, for `info` and for `--like`."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam.cli.options import Flags

if TYPE_CHECKING:
    from keras_sam.tables import Table

# These choose where and how to run, and never what comes out.
_OF_THE_RUN = ("out", "overwrite", "resume", "distribute", "cache_dir", "like")
_FILES = ("data", "class_descriptions", "unlabeled", "out_of_scope", "teacher")
_FILES_OR_NAMES = ("vectors", "encoder")
_ROLES = ("multi_label", "split", "group", "time")  # that a model's columns do not tell


def provenance(
    flags: Flags, chosen: Mapping[str, Any], out: Path, table: "Table", *others: "Table | None"
) -> dict[str, Any]:
    """Entries of a model's record. `flags` are all of `train`'s, and `chosen` its settings."""
    from keras_sam.tables import ReadOptions
    from keras_sam.tables.examples.keys import split_columns

    kept = {name: flags[name] for name in (*_ROLES, *(field.name for field in fields(ReadOptions)))}
    # With the columns named, only one that holds rows out still has to be ignored.
    used = set(table.columns).difference(table.resolve(flags["ignore"]))
    kept["ignore"] = tuple(split_columns(table, used)) if flags["ignore"] else ()
    return {
        "command": shlex.join(
            ["keras-sam", "train", *_arguments(flags, chosen), "--out", _name(out)]
        ),
        "data": [file for each in (table, *others) if each for file in _files(each)],
        "flags": {name: value for name, value in kept.items() if value not in (None, ())},
        "also_learnt_from": [name for name in _FILES[2:] if flags[name]],
    }


def _arguments(flags: Flags, chosen: Mapping[str, Any]) -> Iterator[str]:
    """As if typed beside the files, and with no need of the model that `--like` named."""
    context, settings = click.get_current_context(), dict(chosen)
    yield from map(_name, flags["data"])
    for option in context.command.params:
        name = str(option.name)
        value = flags.get(name)
        if name in ("data", "assignments", *_OF_THE_RUN) or value is None or value == ():
            continue
        assert isinstance(option, click.Option)
        if option.is_flag:
            yield from (option.opts if value else option.secondary_opts)[:1]
        elif value != option.default:
            for each in value if option.multiple else [value]:
                is_file = name in _FILES or (name in _FILES_OR_NAMES and _is_path(each))
                yield from (option.opts[0], _name(each) if is_file else str(each))
        if value is not False:
            settings.pop(name, None)
    for name, value in settings.items():
        yield from ("--set", f"{name}={_setting(value)}")


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_path(name: str) -> bool:
    return Path(name).expanduser().exists()


def _name(path: str | Path) -> str:
    return Path(path).name or "."


def _files(table: "Table") -> Iterator[dict[str, Any]]:
    for source in table.sources:
        path, rows = Path(source.name), sum(map(len, source.read([])))
        yield {"name": _name(path), "rows": rows, "checksum": _checksum(path)}


def _checksum(path: Path) -> str | None:
    """SHA-256: of a file's bytes, or of a folder's names and checksums. A pipe has none."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if not path.is_dir():
        return None
    files = sorted(each for each in path.rglob("*") if each.is_file())
    listing = [[each.relative_to(path).as_posix(), _checksum(each)] for each in files]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
