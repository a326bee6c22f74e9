"""The Yelp Open Dataset and McAuley's Amazon files, as they are downloaded."""

import ast
import json
import re
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from keras_sam.cells import counted, text_of
from keras_sam.cells.numbers import readings
from keras_sam.errors import KerasSamError
from keras_sam.progress import Progress, note
from keras_sam.tables import limits
from keras_sam.tables.readers.records import Located, Record, Records, flattened, json_records
from keras_sam.tables.readers.rows import Row, Spool
from keras_sam.tables.readers.streams import TextFile
from keras_sam.tables.source import Source

# The keys that tell the files apart, in the order in which they are tried.
_KINDS = {
    "yelp review": {"review_id", "user_id", "business_id", "stars", "text"},
    "yelp business": {"business_id", "categories", "review_count"},
    "yelp user": {"user_id", "yelping_since"},
    "yelp tip": {"user_id", "business_id", "text", "date"},
    "yelp checkin": {"business_id"},
    "amazon review": {"reviewerID", "asin", "overall"},
    "amazon product": {"asin"},
}
_LONGEST_LITERAL = 500_000


def dump_kind(file: TextFile) -> str | None:
    if file.start(100).startswith("{'asin'"):
        return "amazon product"
    if not re.search(r'"(asin|business_id|user_id)"', file.start()):
        return None
    _, _, record = next(json_records(file), (0, 0, {}))
    keys = {key.partition(".")[0] for key in record}
    return next((kind for kind, needed in _KINDS.items() if needed <= keys), None)


def join_dumps(files: dict[TextFile, str], spool: Spool) -> list[Source] | None:
    """A table for each review file, with the other files joined on. None if none holds reviews."""
    site = next((kind.split()[0] for kind in files.values() if kind.endswith("review")), None)
    if site is None:
        return None
    joins = [
        _Lookup(members, join)
        for kind, join in _JOINS.items()
        if kind.startswith(site) and (members := [f for f in files if files[f] == kind])
    ]
    sources: list[Source] = []
    for file, kind in files.items():
        if kind == f"{site} review":
            convert = _amazon_review if site == "amazon" else _plain
            records = ((row, size, convert(record)) for row, size, record in json_records(file))
            sources.append(_Reviews(str(file.path), records, joins, spool))
        elif kind not in _JOINS or not kind.startswith(site):
            note(f"{file.path} is not joined to the reviews, and is left out.")
    return sources


@lru_cache(maxsize=4096)
def _snake_case(key: str) -> str:
    return re.sub(r"\W+", "_", key).strip("_")


def _plain(record: Record) -> Record:
    return {_snake_case(key): value for key, value in record.items()}


def _names(value: Any) -> list[str]:
    """A list of names, from the old schema's list or the new one's "a, b, c"."""
    items = value if isinstance(value, list) else text_of(value).split(",")
    return [name for item in items if (name := text_of(item).strip()) not in ("", "None")]


@lru_cache(maxsize=4096)
def _attribute(text: str) -> Any:
    """Yelp's newer attributes are Python's own notation in a string: "True", "u'free'"."""
    value = _literal(text)
    return value if isinstance(value, dict | str | int | float) or text == "None" else text


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text) if len(text) < _LONGEST_LITERAL else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _yelp_business(record: Record) -> Record:
    categories = _names(record.pop("categories", None))
    for key, value in record.items():
        if key.startswith("attributes.") and isinstance(value, str):
            record[key] = _attribute(value)
    cells = _plain(flattened(record, "A business", "business."))
    return {name: cell for name, cell in cells.items() if cell is not None} | {
        "categories": categories
    }


def _yelp_user(record: Record) -> Record:
    record["friends"] = len(_names(record.get("friends")))
    # The newer files write the year 2020 as "20,20".
    years = re.sub(r"\b20,20\b", "2020", ",".join(_names(record.get("elite"))))
    record["elite"] = len(_names(years))
    return _plain({f"user_{key}": value for key, value in record.items()})


def _amazon_review(record: Record) -> Record:
    if isinstance(helpful := record.get("helpful"), list) and len(helpful) == 2:
        record["helpful_votes"], record["total_votes"] = record.pop("helpful")
    if "verified" in record:  # The 2018 files write 1,234 votes so, and leave out zero.
        vote = record.get("vote", 0)
        record["vote"] = int(digits) if (digits := str(vote).replace(",", "")).isdecimal() else vote
    return _plain({"reviewText": "", "summary": ""} | record)


def _amazon_product(record: Record) -> Record:
    paths = record.get("categories") or record.get("category") or []
    names = [name for path in paths for name in (path if isinstance(path, list) else [path])]
    ranks = [value for key, value in record.items() if key.startswith("salesRank.")]
    return {
        "categories": list(dict.fromkeys(_names(names))),
        "product_title": record.get("title"),
        "product_brand": record.get("brand"),
        "product_price": readings(record.get("price")).get("."),
        "product_sales_rank": ranks[0] if ranks else None,
    }


@dataclass(frozen=True)
class _Join:
    key: str
    convert: Callable[[Record], Record]


_JOINS = {
    "yelp business": _Join("business_id", _yelp_business),
    "yelp user": _Join("user_id", _yelp_user),
    "amazon product": _Join("asin", _amazon_product),
}


def _records(file: TextFile) -> Iterable[Record]:
    if not file.start(2).startswith("{'"):
        yield from (record for _, _, record in json_records(file))
        return
    for number, line in enumerate(file.lines(), 1):  # Amazon's 2014 products are not JSON.
        where = f"{file.path}, line {number}"
        if isinstance(record := _literal(line), dict):
            yield flattened(record, where)
        elif line.strip():
            raise KerasSamError(f"{where} is not a product record. Fix or remove it.")


class _Lookup:
    """Businesses, users or products by key, in a temporary database: there are millions."""

    def __init__(self, files: list[TextFile], join: _Join) -> None:
        self.key, self.name = join.key, str(files[0].path)
        self.columns: Record = {}
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        try:
            self._database.execute("CREATE TABLE records (key TEXT, cells TEXT)")
            self._database.executemany("INSERT INTO records VALUES (?, ?)", self._rows(files, join))
            self._database.execute("CREATE INDEX keys ON records (key)")
            self._database.commit()
        except sqlite3.OperationalError as error:
            raise KerasSamError(
                f"Cannot index {self.name} ({error}). Free some space in the temporary folder."
            ) from error

    def _rows(self, files: list[TextFile], join: _Join) -> Iterator[tuple[str, str]]:
        with Progress(f"Indexing {self.name}") as progress:
            for record in (record for file in files for record in _records(file)):
                key = text_of(record.pop(self.key, None))
                cells = join.convert(record)
                self.columns.update(dict.fromkeys(cells))
                limits.check_columns(self.name, len(self.columns))
                progress.advance()
                yield key, json.dumps(cells, default=text_of)

    def get(self, key: Any) -> Record | None:
        query = "SELECT cells FROM records WHERE key = ?"
        found = self._database.execute(query, [text_of(key)]).fetchone()
        return json.loads(found[0]) if found else None


class _Reviews(Records):
    def __init__(
        self, name: str, records: Iterable[Located], lookups: list[_Lookup], spool: Spool
    ) -> None:
        super().__init__(name, records, spool)
        self._lookups = lookups
        joined = [name for lookup in lookups for name in lookup.columns]
        self.set_columns(list(dict.fromkeys(self.columns + joined)))

    def picked(self, rows: Iterable[Row], columns: Sequence[str]) -> Iterator[Row]:
        unmatched = {each: 0 for each in self._lookups if each.columns.keys() & set(columns)}
        for row, size, record in rows:
            for lookup in unmatched:
                cells = lookup.get(record.get(lookup.key))
                unmatched[lookup] += cells is None
                record = (cells or {}) | record
            yield row, size, list(map(record.get, columns))
        for lookup, count in unmatched.items():
            if count:
                self.warn_once(
                    f"{self.name}: the {lookup.key} of {counted(count, 'review')} is not in "
                    f"{lookup.name}, so the columns from that file are missing there."
                )
