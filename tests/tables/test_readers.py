import bz2
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import (
    ReadOptions,
    Schema,
    as_table,
    feature_chunks,
    limits,
    open_table,
    read_features,
)

CLEAN = {"text": ["Café, très bon", 'Two\nlines "here"'], "label": ["pos", "neg"]}
CSV = 'text,label\n"Café, très bon",pos\n"Two\nlines ""here""",neg\n'
RECORDS = pd.DataFrame(CLEAN).to_dict("records")


def separated(delimiter, end="\n"):
    return pd.DataFrame(CLEAN).to_csv(index=False, sep=delimiter, lineterminator=end)


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


SHEET = [list(CLEAN), *zip(*CLEAN.values(), strict=True)]
SAME_AS_CLEAN = {
    "semicolon.csv": separated(";"),
    "tab.tsv": separated("\t"),
    "tab.txt": separated("\t"),
    "bar.csv": separated("|"),
    "crlf.csv": separated(",", "\r\n"),
    "cr.csv": CSV.replace("l\n", "l\r").replace("s\n", "s\r"),
    "no-last-line-end.csv": CSV.rstrip(),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "data.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "data.csv.bz2": bz2.compress(CSV.encode()),
    "data.csv.xz": lzma.compress(CSV.encode()),
    "data.zip": zipped(**{"data.csv": CSV}),
    "title.csv": "Customer survey\n\n" + CSV,
    "padded-title.csv": "Customer survey;\n;\n" + separated(";"),
    "sep.csv": "sep=;\n" + separated(";"),
    "trailing-delimiter.csv": CSV.replace("l\n", "l,\n").replace("pos", "pos,") + ",,\n",
    "spaced-header.csv": CSV.replace("text,label", " text , label"),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 2, "data": RECORDS}),
    "pandas.json": pd.DataFrame(CLEAN).to_json(),
    "no-suffix": json.dumps(RECORDS),
    "indented.jsonl": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "data.parquet": pd.DataFrame(CLEAN).to_parquet(),
    "data.xlsx": workbook(data=SHEET),
    "title-and-notes.xlsx": workbook(notes=[["About"]], data=[["Survey"], [], *SHEET]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_reads_as_the_clean_file(name, table, cells):
    assert cells(table(SAME_AS_CLEAN[name], name)) == CLEAN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("déjà “vu”", "cp1252"), ("zażółć", "cp1250"), ("очень хорошо", "cp1251"), ("好吃", "gbk")],
)
def test_other_encodings_must_be_named(text, encoding, table, cells):
    content = ("text,label\n" + f"{'plain ' * 200},a\n" * 1000 + f"{text},a\n").encode(encoding)
    with pytest.raises(KerasSamError, match=r"line 1002 .*--encoding cp1252"):
        cells(table(content))
    assert cells(table(content, encoding=encoding))["text"][-1] == text


@pytest.mark.parametrize(
    ("odd_row", "report", "texts"),
    [
        ("\n,\n", r"2 rows blank, and skipped \(first: row 3", ["a", "c"]),
        ("text,label\n", "1 row a repeat of the header", ["a", "c"]),
        ("b\n", "1 row shorter than the header", ["a", "b", "c"]),
    ],
)
def test_odd_rows_are_reported(odd_row, report, texts, table, cells):
    with pytest.warns(KerasSamWarning, match=report):
        assert cells(table(f"text,label\na,x\n{odd_row}c,y\n"))["text"] == texts


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text,label\nNA,a\nnull,a\n123,a\n007,a\n,a\n", ["NA", "null", "123", "007", ""]),
        ('text\none\n""\n!!!\n', ["one", "", "!!!"]),
        ("text\n\none\n \ntwo\n\n", ["", "one", "", "two"]),
        ("text,label\n'=1,a\n", ["'=1"]),
        ("text\nGood, cheap\nBad, dear\n", ["Good, cheap", "Bad, dear"]),
        ('text\n"two\nlines"\nthree\n', ["two\nlines", "three"]),
        (
            'text\tlabel\n"Wow" she said\ta\n"open\tb\nshut"\tc\n',
            ['"Wow" she said', '"open', 'shut"'],
        ),
        ('label, text\na, "one, two"\n', ["one, two"]),
        ("text;price\nGood, cheap, quick;3,5\nBad;4,5\n", ["Good, cheap, quick", "Bad"]),
    ],
)
def test_text_is_kept_as_written(content, texts, table):
    assert read_features(table(content), Schema(("text",)))["text"].tolist() == texts


REFUSED = {
    "wide.csv": ("text,label\na,x\nb,y\nc, d,z\n", "row 4 has 3 cells but the header has 2"),
    "quote.csv": ('text,label\na,x\nb,y\n"c,z\nd,w\n', "row 4 has a quote that is not closed"),
    "either.csv": ("a,b;c\n1,2;3\n", "--delimiter"),
    "mixed.csv": ("text,label\ncafé thé,a\n".encode() + b"caf\xe9,b\n", "line 3 .*--encoding"),
    "empty.csv": ("", "is empty"),
    "cut.csv.gz": (gzip.compress(CSV.encode(), mtime=0)[:-12], "cut short"),
    "bad.jsonl": ('{"text": "a"}\n{"text": b}\n', "line 2: the record is not valid JSON"),
    "twice.jsonl": ('{"text": "a", "text": "b"}\n', '"text" appears twice'),
    "cut.json": ('[{"text": "a"},', "cut short"),
    "numbers.json": ("[1, 2]", "not a record"),
    "cut.parquet": (SAME_AS_CLEAN["data.parquet"][:-20], "cut short"),
    "text.xlsx": (CSV, "damaged"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as CSV"),
    "intents.yml": ("nlu:\n- intent: greet\n", "Save it as CSV"),
    "weka.arff": ("@relation mail\n@data\n", "Save it as CSV"),
    "utf16-without-bom.csv": (CSV.encode("utf-16-be"), "--encoding"),
    "several.zip": (zipped(a=CSV, b=CSV), "Unpack"),
    "sheets.xlsx": (workbook(first=SHEET, second=SHEET), '"first", "second". Pass --sheet'),
    "columns.csv": (",".join(f"c{i}" for i in range(10_001)), "limit of 10,000"),
    "deep.json": ('{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "nested deeper"),
    "deep-list.json": ('{"a":' + "[" * 60 + "]" * 60 + "}", "nested deeper"),
    "deep-object.json": ('{"a":' * 60 + "1" + "}" * 60, "nested deeper"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_names_the_file_and_the_cause(name, table, cells):
    content, message = REFUSED[name]
    with pytest.raises(KerasSamError, match=f"{name}.*{message}"):
        cells(table(content, name))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("text", ["x" * 3000, "x\n" * 1500], ids=["one line", "many lines"])
def test_an_oversized_cell_is_refused(name, text, tmp_path, cells, monkeypatch):
    monkeypatch.setattr(limits, "ROW_CHARACTERS", 2000)
    frame, path = pd.DataFrame({"text": ["short", text], "label": "a"}), tmp_path / name
    {
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".parquet": lambda: frame.to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }.get(path.suffix, lambda: frame.to_csv(path, index=False))()
    with pytest.raises(KerasSamError, match="limit of 2,000 characters"):
        cells(open_table([path]))


def test_quotes_that_may_be_text_are_reported(table, cells):
    with pytest.warns(KerasSamWarning, match="quotes join 2 lines"):
        assert cells(table('text\tlabel\n"a\tb\nc"\td\n')) == {"text": ["a\tb\nc"], "label": ["d"]}


def test_options_settle_what_is_ambiguous(table, cells):
    assert cells(table("a,b;c\n1,2;3\n", delimiter=";")) == {"a,b": ["1,2"], "c": ["3"]}
    book = workbook(First=[["a", "b"], [1, 2]], Second=SHEET)
    assert cells(table(book, "a.xlsx", sheet="second")) == CLEAN
    with pytest.raises(KerasSamError, match='no sheet "third"'):
        table(book, "a.xlsx", sheet="third")


@pytest.mark.parametrize(
    "option", [{"encoding": "zip"}, {"delimiter": ";;"}, {"decimal": "x"}, {"quote": ","}]
)
def test_bad_options_name_their_flag(option):
    with pytest.raises(KerasSamError, match=f"--{next(iter(option))}"):
        ReadOptions(**option)


def test_a_formula_without_a_result_is_not_lost(table, cells):
    with pytest.warns(KerasSamWarning, match="no saved result"):
        assert cells(table(workbook(a=[["text"], ["=SUM(A1)"]]), "a.xlsx")) == {
            "text": ["=SUM(A1)"]
        }


def test_nested_values_become_columns(table, cells, tmp_path):
    records = [{"text": "a", "votes": {"up": 1}}, {"text": "b", "votes": {"up": 2}, "late": 7}]
    expected = {"text": ["a", "b"], "votes.up": [1, 2]}
    assert cells(table(json.dumps(records), "a.json")) == expected | {"late": [None, 7]}
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    assert cells(open_table([tmp_path / "a.parquet"])) == expected


def test_one_json_document_has_a_limit_that_json_lines_lack(table, cells, monkeypatch):
    monkeypatch.setattr(limits, "JSON_CHARACTERS", 70)
    assert cells(table(SAME_AS_CLEAN["lines.jsonl"], "a.json")) == CLEAN
    with pytest.raises(KerasSamError, match=r"limit of 70.*JSON Lines"):
        table(SAME_AS_CLEAN["array.json"], "a.json")


def test_the_named_columns_choose_the_sheet_and_show_a_header(save, cells):
    others = {f"Report {i}": [["text", "total"], [1, 2]] for i in range(12)}
    book = save(workbook(**others, Cases=SHEET), "a.xlsx")
    assert cells(open_table([book], named=["Text", "label"])) == CLEAN
    with pytest.raises(KerasSamError, match='"Report 11", "Cases"'):
        open_table([book])
    tabbed = open_table([save("remark\tteam\nhello\tx\n", "a.txt")], named=["remark"])
    assert cells(tabbed) == {"remark": ["hello"], "team": ["x"]}


def test_hugging_faces_class_names_and_folders(cells, tmp_path):
    label = {"names": ["low", "high"], "_type": "ClassLabel"}
    features = {"label": label, "tags": {"feature": label, "_type": "Sequence"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    given = pa.table({"label": [1, -1, 0], "tags": [[0, 1], [], [1]]}, metadata=about)
    expected = {"label": ["high", None, "low"], "tags": [["low", "high"], [], ["high"]]}
    pq.write_table(given, tmp_path / "a.parquet")
    with pa.ipc.new_file(tmp_path / "a.feather", given.schema) as file:
        file.write_table(given)
    for part in ("test", "train"):
        (folder := tmp_path / "set" / part).mkdir(parents=True)
        (folder / "state.json").write_text("{}")
        with pa.ipc.new_stream(folder / "data-00000-of-00001.arrow", given.schema) as stream:
            stream.write_table(given)
    for name in ("a.parquet", "a.feather", "set/train", "set/test/data-00000-of-00001.arrow"):
        assert cells(open_table([tmp_path / name])) == expected
    assert cells(open_table([tmp_path / "set"]), ["split"]) == {
        "split": ["test"] * 3 + ["train"] * 3
    }


def test_json_of_many_escapes(table, cells):
    texts = [f"{i} " + 'é"\\' * 4000 for i in range(120)]
    content = json.dumps([{"text": text, "n": 1.5, "ok": True} for text in texts])
    assert cells(table(content, "a.json"))["text"] == texts


def test_several_files_globs_and_folders(save, cells, tmp_path):
    first = save("text,label\none,a\n", "parts/1.csv")
    second = save("Label;Text\nb;two\n", "parts/2.csv")
    for paths in ([first, second], [tmp_path / "parts" / "*.csv"], [tmp_path / "parts"]):
        assert cells(open_table(paths)) == {"text": ["one", "two"], "label": ["a", "b"]}
    with pytest.warns(KerasSamWarning, match='Only some .* "label"'):
        uneven = open_table([first, save('{"text": "three"}', "3.jsonl")])
    with pytest.raises(KerasSamError, match=r'3.jsonl has no column "label"'):
        uneven.resolve(["label"])
    with pytest.raises(KerasSamError, match=r'no file .*Did you mean "1.csv"'):
        open_table([tmp_path / "parts" / "1.cvs"])


def test_class_folders(save, cells, tmp_path):
    for name in ("train/neg/1.txt", "train/pos/1.txt", "train/pos/.DS_Store", "test/pos/2.txt"):
        save(f"é {name}", f"all/{name}")
    assert cells(open_table([tmp_path / "all" / "train"])) == {
        "text": ["é train/neg/1.txt", "é train/pos/1.txt"],
        "label": ["neg", "pos"],
        "file": ["neg/1.txt", "pos/1.txt"],
    }
    assert cells(open_table([tmp_path / "all"]), ["split", "label"]) == {
        "split": ["test", "train", "train"],
        "label": ["pos", "neg", "pos"],
    }


def test_fasttext_and_plain_lines(table, cells):
    assert cells(table("__label__a one, two\nthree __label__b\n", "a.train")) == {
        "text": ["one, two", "three"],
        "label": ["a", "b"],
    }
    several = table("__label__a one\n__label__a __label__b two\n", "b.txt")
    assert cells(several)["label"] == [["a"], ["a", "b"]]
    for first in ("Thanks,bye", "text, please", "a;b;c", "one\ttwo"):
        assert cells(table(f"{first}\n{first}\n", "c.txt")) == {"text": [first] * 2}
    assert cells(table("Good, cheap\n\nBad\n", "c.txt")) == {"text": ["Good, cheap", "", "Bad"]}


def test_column_names_are_matched(table):
    found = table('Review Text,"price, net",Größe,评分,a,A\n1,2,3,4,5,6\n')
    assert found.resolve([" review text ", "price, net", "GRÖSSE, 评分", "A"]) == [
        "Review Text",
        "price, net",
        "Größe",
        "评分",
        "A",
    ]
    with pytest.raises(KerasSamError, match='Did you mean "Review Text"'):
        found.resolve(["reviewtxt"])
    with pytest.raises(KerasSamError, match="could be any of"):
        found.resolve([" a"])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_chunks_line_up_whatever_the_columns(name, table):
    frame = pd.DataFrame({"text": [f"row {i}" for i in range(9000)], "n": range(9000)})
    is_csv = name == "a.csv"
    found = table(
        frame.to_csv(index=False) if is_csv else frame.to_parquet(row_group_size=5000), name
    )
    sizes = [4096, 4096, 808] if is_csv else [4096, 904, 4000]
    assert [len(chunk) for chunk in found.chunks(["n"])] == sizes
    assert [len(chunk) for chunk in found.chunks([])] == sizes
    assert [len(chunk["text"]) for chunk in feature_chunks(found, Schema(("text",)))] == sizes


@pytest.mark.parametrize(
    "X",
    [
        ["a", None, "b\ud800"],
        pd.Series(["a", float("nan"), "b\ud800"], index=[7, 7, 1], name="other", dtype=object),
        pd.DataFrame({"Body": ["a", pd.NA, "b\ud800"], 3: 0}, dtype=object),
        {"body": ["a", "", b"b\xff"]},
        pa.table({"body": ["a", None, "b\ufffd"]}),
        [{"body": "a"}, {}, {"body": "b\ud800"}],
    ],
)
def test_in_memory_forms(X):
    assert read_features(X, Schema(("body",)))["body"].tolist() == ["a", "", "b\ufffd"]


def test_no_rows_give_empty_columns():
    columns = read_features([], Schema(("text",), ("age",)))
    assert [(len(cells), cells.dtype) for cells in columns.values()] == [(0, object), (0, "f4")]


@pytest.mark.parametrize("X", ["one text", 5, None, {"a": ["x"], "b": []}, {"a": "x"}])
def test_what_is_no_table_is_refused(X):
    with pytest.raises(KerasSamError, match="X must be"):
        as_table(X)
