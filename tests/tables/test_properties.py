import csv
import gzip
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError
from keras_sam.tables import Roles, describe, load_examples, open_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
EFFORTS = [60, pytest.param(1000, marks=pytest.mark.full)]
AWKWARD = "ab 1,;\t|\"'\n\\#é€"
FRAME = pd.DataFrame({"text": ["a b", "c", "d"], "label": ["x", "y", "x"], "n": [1.5, 2, None]})


def rows_of(alphabet):
    return st.lists(st.tuples(st.text(alphabet, max_size=12), st.sampled_from("xy")), min_size=1)


def as_columns(rows):
    return {"text": [text for text, _ in rows], "label": [label for _, label in rows]}


@pytest.mark.parametrize("effort", EFFORTS)
def test_any_dialect_reads_back_the_same(effort, table, cells):
    @settings(max_examples=effort * 3)
    @given(
        st.data(),
        st.sampled_from(",;\t|"),
        st.sampled_from(["\n", "\r\n", "\r"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        st.booleans(),
    )
    def check(data, delimiter, end, encoding, quoting, compress):
        rows = data.draw(rows_of(AWKWARD if encoding == "cp1252" else AWKWARD + "я字🙂\r"))
        lines = []
        for row in [("text", "label"), *rows]:
            line = io.StringIO()
            csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
            lines.append(line.getvalue().removesuffix("\r\n") + end)
        content = "".join(lines).encode(encoding)
        named = encoding if encoding == "cp1252" else None
        found = table(
            gzip.compress(content) if compress else content,
            "a.csv" + ".gz" * compress,
            encoding=named,
        )
        assert cells(found) == as_columns(rows)

    check()


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_what_is_written_reads_back_the_same(suffix, effort, tmp_path, cells):
    @settings(max_examples=effort // 3)
    @given(rows_of(AWKWARD + "я字🙂\r\x01"))
    def check(rows):
        path = tmp_path / f"a.{suffix}"
        write_table([pd.DataFrame(as_columns(rows))], path, overwrite=True)
        found = cells(open_table([path]))
        assert found | {"text": [text or "" for text in found["text"]]} == as_columns(rows)

    check()


@settings(max_examples=40)
@given(st.lists(st.text("'=+-@ 1a", max_size=4), min_size=1, max_size=8))
def test_predictions_in_csv_are_safe_and_read_back_unchanged(tmp_path_factory, cells, texts):
    path = tmp_path_factory.getbasetemp() / "predictions.csv"
    write_table([pd.DataFrame({"text": texts, "predicted_label": "a"})], path, overwrite=True)
    assert cells(open_table([path]))["text"] == texts
    assert not any(line.lstrip().startswith(("=", "@")) for line in path.read_text().splitlines())


def use(table, content, name):
    """Any other exception fails the test."""
    with suppress(KerasSamError):
        found = table(content, name)
        first, last = ([*found.columns, "text"][i] for i in (0, min(1, len(found.columns))))
        describe(load_examples(found, Roles([first], last, "auto")))


@pytest.mark.parametrize("effort", EFFORTS)
def test_arbitrary_bytes_give_a_result_or_a_message(effort, table):
    pieces = [
        *AWKWARD,
        *"{}[]:\r\0",
        '"text"',
        "null",
        "__label__",
        "sep=",
        "PAR1",
        "1e9",
        "\\ud800",
    ]
    soup = st.lists(st.sampled_from(pieces)).map(lambda parts: "".join(parts).encode())
    values = st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from(["a", "a.b", "b", ""]), inner)
        ),
        max_leaves=8,
    )
    records = st.lists(st.fixed_dictionaries({"a": values, "b": values, "c": values}), max_size=3)

    @settings(max_examples=effort * 4)
    @given(
        st.binary() | soup | records.map(json.dumps),
        st.sampled_from(["a.csv", "a.tsv", "a.json", "a.txt"]),
    )
    def check(content, name):
        use(table, content, name)

    check()


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("suffix", ["csv.gz", "csv.zip", "csv.xz", "jsonl", "parquet", "xlsx"])
def test_a_damaged_file_gives_a_result_or_a_message(suffix, effort, table, tmp_path):
    path = tmp_path / f"whole.{suffix}"
    if suffix.startswith("csv"):
        FRAME.to_csv(path, index=False)
    else:
        write_table([FRAME], path, overwrite=False)
    whole = path.read_bytes()

    @settings(max_examples=effort // 2)
    @given(st.integers(0, len(whole)), st.binary(max_size=4), st.booleans())
    def check(start, damage, cut):
        rest = b"" if cut else whole[start + len(damage) :]
        use(table, whole[:start] + damage + rest, f"a.{suffix}")

    check()
