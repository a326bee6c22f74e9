"""Headers, quotes, JSON layouts and folders as other programs write them."""

import io
import json
from email.message import EmailMessage

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import (
    TEST,
    TRAIN,
    Roles,
    Schema,
    describe,
    load_examples,
    open_table,
    read_features,
)
from keras_sam.tables.labels.descriptions import read_descriptions

TEXTS, LABELS = ["Sharp knife, light", "Blunt after a week", "Cuts well"], ["good", "bad", "good"]
FRAME = pd.DataFrame({"text": TEXTS, "label": LABELS})
PAIRS = FRAME.to_numpy().tolist()
pytestmark = pytest.mark.filterwarnings("error")


def written(rows, name):
    frame = pd.DataFrame(rows)
    if name.endswith("xlsx"):
        frame.to_excel(buffer := io.BytesIO(), header=False, index=False)
        return buffer.getvalue()
    return frame.to_csv(header=False, index=False, sep="," if name.endswith("csv") else "\t")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt", "a.xlsx"])
def test_without_a_header_the_columns_are_numbered(name, table, cells):
    assert cells(table(written(PAIRS, name), name, no_header=True)) == {"1": TEXTS, "2": LABELS}
    with pytest.raises(KerasSamError, match=r'no column "2".*(--no-header|"text")'):
        table(written(PAIRS, name), name).resolve(["2"])


def test_without_a_header_a_row_with_too_many_cells_is_refused(table, cells):
    with pytest.raises(KerasSamError, match="row 2 has 3 cells but the first rows have 2"):
        cells(table("a,x\nb,y, z\nc,w\n", no_header=True, delimiter=","))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_header_of_several_rows(name, table, cells):
    rows = [["text", ""], ["Why?", "label"], ["Open answer", "Choice"], *PAIRS]
    assert cells(table(written(rows, name), name, header_rows=3)) == FRAME.to_dict("list")


def test_qualtrics_is_recognised(table, cells):
    ids = [json.dumps({"ImportId": name}) for name in ("QID4_TEXT", "QID2")]
    rows = [["text", "label"], ["Why?", "Is it good?"], ids, *PAIRS]
    assert cells(table(written(rows, "a.csv"))) == FRAME.to_dict("list")


@pytest.mark.parametrize("more", [[["Why?", "Verdict"]], [["Why?", "Verdict"], ["Open", "Choice"]]])
def test_a_lone_class_in_the_first_rows_suggests_header_rows(more, table):
    found = table(written([["text", "label"], *more, *PAIRS * 2], "a.csv"))
    with pytest.warns(KerasSamWarning, match=f"pass --header-rows {len(more) + 1}"):
        describe(load_examples(found, Roles(["text"], "label")))


def test_a_repeated_name_is_refused_only_if_it_is_used(table, cells):
    content = pa.BufferOutputStream()
    pq.write_table(pa.table([["a"], ["x"], ["y"]], ["text", "Tag", "Tag"]), content)
    csv = table("text,Tag,Tag\na,x,y\n")
    assert cells(csv) == {"text": ["a"], "Tag (1)": ["x"], "Tag (2)": ["y"]}
    for found in (csv, table(content.getvalue().to_pybytes(), "a.parquet")):
        assert cells(found, ["text"]) == {"text": ["a"]}
        with pytest.raises(KerasSamError, match='2 columns named "Tag"'):
            found.resolve(["tag"])


def test_a_label_column_that_is_repeated_gives_several_labels(table):
    found = table("text,Tag,key,Tag\none,b,1,a\ntwo,,2,b\nthree,,3,\n")
    examples = load_examples(found, Roles(["text"], "tag"))
    assert (examples.label_column, examples.task.texts(examples.targets)) == (
        "Tag",
        ["a;b", "b", ""],
    )


@pytest.mark.parametrize(
    ("first", "is_a_class"),
    [
        ("refund,money back", True),
        ("name,change it", True),
        ("label,description", False),
        ("Klasse,Beschreibung", False),
        ("label,what this class is all about", False),
        ("verdict,what is meant by it", False),
    ],
)
def test_class_descriptions_need_no_header(first, is_a_class, save, table):
    path = save(f"{first}\nlate,it has not come\n", "classes.csv")
    found = read_descriptions(path, lambda: table("text,verdict\na,name\nb,late\n"))
    assert list(found) == [first.partition(",")[0]] * is_a_class + ["late"]


def test_a_late_cell_in_a_last_column_without_a_name(table, cells):
    content = "label,text,,\n" + "good,fine,,\n" * 300 + "bad,poor,very,\n"
    with pytest.warns(KerasSamWarning, match=r"1 row with cells .* no name.*first: row 302"):
        assert cells(table(content))["text"] == ["fine"] * 300 + ["poor"]


def test_quotes_that_pair_across_lines(table, cells):
    content = 'text\tlabel\none\ta\n"two\tb\nthree\ta\nfour"\tb\n'
    with pytest.warns(KerasSamWarning, match=r"3 lines into 1 row \(first: row 3.*--quote none"):
        assert cells(table(content))["label"] == ["a", "b"]
    assert cells(table(content, quote="none"))["text"] == ["one", '"two', "three", 'four"']


def test_another_quote(table, cells):
    content = "text,label\n'it''s \"big\", too',a\n"
    assert cells(table(content, quote="'"))["text"] == ['it\'s "big", too']


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"__label__{label},{text}\n" for text, label in PAIRS),
        "".join(f'"__label__{label}";"{text}"\n' for text, label in PAIRS),
        "".join(f'"{text}",__label__{label}\n' for text, label in PAIRS),
    ],
)
def test_fasttext_labels_in_a_csv_file(content, table, cells):
    assert cells(table(content)) == FRAME.to_dict("list")


@pytest.mark.parametrize("layout", ["lists", "split", "index", "table", "columns"])
def test_json_that_is_one_object(layout, table, cells):
    content = (
        json.dumps(FRAME.to_dict("list")) if layout == "lists" else FRAME.to_json(orient=layout)
    )
    assert cells(table(content, "a.json"), ["text", "label"]) == FRAME.to_dict("list")


@pytest.mark.parametrize(
    "content", [json.dumps(PAIRS, indent=1), "\n".join(map(json.dumps, PAIRS))]
)
def test_rows_that_are_json_arrays(content, table, cells):
    assert cells(table(content, "a.json")) == {"1": TEXTS, "2": LABELS}


def test_json_with_a_list_for_each_part(table, cells):
    found = table(
        json.dumps({"val": PAIRS[:1], "other_test": PAIRS[1:2], "train": PAIRS}), "a.json"
    )
    assert cells(found)["split"] == ["valid", "test", "train", "train", "train"]
    assert cells(found)["1"] == TEXTS[:2] + TEXTS
    with pytest.raises(KerasSamError, match='--split "split"'):
        load_examples(found, Roles(["1"], "2"))


def test_folders_for_the_parts_hold_folders_for_the_classes(save, cells, tmp_path):
    for name in ("shop-test/bad/1.txt", "shop-train/bad/2.txt", "shop-train/good/3.txt"):
        save(name, f"all/{name}")
    assert cells(open_table([tmp_path / "all"]), ["split", "label"]) == {
        "split": ["test", "train", "train"],
        "label": ["bad", "bad", "good"],
    }


def test_folders_that_only_sound_like_parts_are_classes(save, cells, tmp_path):
    for name in ("test-tubes/1.txt", "train-sets/2.txt"):
        save(name, f"all/{name}")
    assert cells(open_table([tmp_path / "all"]))["label"] == ["test-tubes", "train-sets"]


def test_the_layout_of_the_imdb_reviews(save, tmp_path):
    for name in ("test/bad/1", "train/bad/2", "train/good/3", "train/unsup/4", "train/addresses"):
        save(name, f"all/{name}.txt")
    with pytest.warns(KerasSamWarning):
        found = open_table([tmp_path / "all"])
        examples = load_examples(found, Roles(["text"], "label", split="split"))
    assert (examples.task.names, len(examples.unlabeled)) == (("bad", "good"), 1)
    assert examples.part.tolist() == [TEST, TRAIN, TRAIN]


def test_documents_without_a_suffix_with_padding_and_as_mail(save, cells, tmp_path):
    mail = EmailMessage()
    mail["Subject"] = "Größe"
    mail.set_content("Très petit", charset="latin-1", cte="base64")
    mail.add_attachment(b"\0\1", "image", "png")
    save("plain", "all/a/10234")
    save("padded".ljust(64, "\0"), "all/a/10235")
    save(mail.as_bytes(), "all/b/one.eml")
    texts = cells(open_table([tmp_path / "all"]))["text"]
    assert texts == ["plain", "padded", "Größe\n\nTrès petit"]


@pytest.mark.parametrize("lines", [["one", "two\tand a tab", "three"], ["a\ttab", "two", "three"]])
def test_lines_are_documents_for_any_one_text_column(lines, save):
    schema = Schema(("remark",))
    found = open_table([save("\n".join(lines), "a.txt")], once_for=schema)
    assert read_features(found, schema)["remark"].tolist() == lines
    headed = open_table([save("Remark\none\n", "b.txt")], once_for=schema)
    assert read_features(headed, schema)["remark"].tolist() == ["one"]


def test_an_error_in_a_late_row_is_met_by_every_pass(table, cells):
    found = table("text,label\n" + "a,b\n" * 5000 + "a,b,c\n")
    for _ in range(2):
        with pytest.raises(KerasSamError, match="row 5002"):
            cells(found)
