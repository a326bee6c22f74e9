import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_sam.errors import KerasSamError
from keras_sam.tables import open_table, prediction_frame, write_table
from keras_sam.tasks import SingleLabel

LABELS = SingleLabel(("-1", "+1"), ("-1", "+1"))
PROBABILITIES = np.float32([[0.25, 0.75], [1 - 1e-6, 1e-6]])


def predictions(kept=None, top_k=None):
    named = {"probabilities": PROBABILITIES, "decisions": np.array([1, 0])}
    named["confidence"] = PROBABILITIES.max(1)
    return prediction_frame(kept, LABELS, named, top_k)


def test_csv_on_standard_output(capsys):
    kept = pd.DataFrame({"n": [0.123456789, None], "é": ["=SUM(A1)", "a,\rb"]}, index=[8, 9])
    write_table([predictions(kept)], None, overwrite=False)
    printed = capsys.readouterr()
    assert printed.err.startswith("1 cell that a spreadsheet would run")
    assert ".jsonl" in printed.err
    assert printed.out == (
        "n,é,predicted_label,confidence,p_-1,p_+1\n"
        "0.123456789,'=SUM(A1),+1,0.750000,0.250000,0.750000\n"
        ',"a,\rb",-1,0.999999,0.999999,0.000001\n'
    )


def test_top_k_replaces_the_class_columns():
    frame = predictions(top_k=9)
    assert list(frame)[2:] == ["label_1", "probability_1", "label_2", "probability_2"]
    assert frame.iloc[0].tolist() == ["+1", 0.75, "+1", 0.75, "-1", 0.25]


def test_a_collision_is_named():
    with pytest.raises(KerasSamError, match='kept column "confidence"'):
        predictions(pd.DataFrame({"confidence": [1, 2]}))


def test_xlsx_holds_no_formula(tmp_path):
    kept = pd.DataFrame({"=head": ["=SUM(A1)", "#N/A"], "id": [2**60, 7]})
    write_table([predictions(kept)], tmp_path / "a.xlsx", overwrite=False)
    header, first, second = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    assert [cell.value for cell in first[:4]] == ["=SUM(A1)", str(2**60), "+1", 0.75]
    assert [cell.data_type for cell in (header[0], first[0], *second[:2])] == ["s", "s", "s", "n"]


def test_xlsx_refuses_text_that_it_would_cut(tmp_path):
    with pytest.raises(KerasSamError, match="32,767"):
        write_table([pd.DataFrame({"a": ["x" * 40_000]})], tmp_path / "a.xlsx", overwrite=False)
    assert not list(tmp_path.iterdir())


def test_parquet_types_may_show_late(tmp_path):
    chunks = [
        pd.DataFrame({"late": [None], "number": [1], "mixed": [1]}, dtype=object),
        pd.DataFrame({"late": [["a"]], "number": [2.5], "mixed": ["b"]}, dtype=object),
    ]
    write_table(chunks, tmp_path / "a.parquet", overwrite=False)
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "late": [None, ["a"]],
        "number": [1.0, 2.5],
        "mixed": ["1", "b"],
    }


def test_json_lines_hold_no_nan(tmp_path):
    cells = pd.arrays.ArrowExtensionArray(pa.array([np.nan, np.inf]))
    write_table([pd.DataFrame({"x": cells})], tmp_path / "a.jsonl", overwrite=False)
    assert (tmp_path / "a.jsonl").read_text() == '{"x": null}\n{"x": "inf"}\n'


def test_kept_cells_stay_exact(tmp_path):
    given = pa.table({"id": [2**60 + 1, None], "x": pa.array([0.1, None], pa.float32())})
    pq.write_table(given, tmp_path / "in.parquet")
    frames = [predictions(chunk) for chunk in open_table([tmp_path / "in.parquet"]).chunks()]
    for name in ("out.parquet", "out.jsonl"):
        write_table(frames, tmp_path / name, overwrite=False)
    assert pq.read_table(tmp_path / "out.parquet", columns=["id", "x"]).equals(given)
    records = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(record["id"], record["x"]) for record in records] == [(2**60 + 1, 0.1), (None, None)]


@pytest.mark.parametrize(("name", "message"), [("a.csv", "--overwrite"), ("a.doc", r"\.parquet")])
def test_output_problems_come_before_any_work(name, message, tmp_path):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(KerasSamError, match=message):
        write_table(map(pytest.fail, ["a chunk was pulled"]), tmp_path / name, overwrite=False)
    assert (tmp_path / name).read_text() == "earlier"
