import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.tables import Schema, as_table, read_cells, read_features, with_readers

NAN = math.nan


def numbers(X):
    return read_features(X, Schema((), ("n",)))["n"]


def column(*cells, delimiter=";"):
    return f"text{delimiter}n\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        **{"1,234.5": 1234.5, "1.234,5": 1234.5, "3,5": 3.5, "$4.99": 4.99, "12%": 0.12},
        **{"1e3": 1000, "1,234E+03": 1234, "TRUE": 1, "false": 0, "4,99 €": 4.99, "-$5": -5},
        **{"1\xa0234,5": 1234.5, "1'234": 1234, "1,234,567": 1234567, "12,34,567": 1234567},
        **{"(5)": -5, "−2": -2, "0,123": 0.123, ".5": 0.5, " 7 ": 7, "１２": 12, "007": 7},
        **{"": NAN, "NA": NAN, "N/A": NAN, "inf": NAN, "-Infinity": NAN, "#DIV/0!": NAN},
        **{"1e999": NAN, "1e300": 1e19, "-1e300": -1e19},
    }.items(),
)
def test_a_number_as_written(cell, value, table):
    np.testing.assert_array_equal(numbers(table(column(cell))), np.float32([value]))


@pytest.mark.parametrize(
    "cell", ["call us", "1,2,3", "2024-01-02", "1_000", "0x10", "--5", "1 2", "1O0", "5 kg"]
)
def test_anything_else_is_refused_by_row(cell, table):
    with pytest.raises(KerasSamError, match=f'data.csv, row 3: column "n" holds "{cell}".*--categ'):
        numbers(table(column("1", cell)))


@pytest.mark.parametrize(("evidence", "value"), [("3,5", 1.25), ("3.5", 1250)])
def test_a_later_chunk_settles_the_convention(evidence, value, table):
    assert numbers(table(column("1,250", *["1"] * 5000, evidence)))[0] == value


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,250", 1250, 1.25), ("1.250", 1.25, 1250)])
def test_a_thousandfold_guess_is_left_to_the_user(cell, point, comma, table):
    with pytest.raises(KerasSamError, match=r"row 2.*could be.*--decimal"):
        numbers(table(column(cell, "7")))
    assert numbers(table(column(cell), decimal="."))[0] == point
    assert numbers(table(column(cell), decimal=","))[0] == comma


def test_commas_between_cells_suggest_a_decimal_point(table):
    with pytest.warns(KerasSamWarning, match=r"read as 1\.25"):
        assert numbers(table(column("1.250", delimiter=",")))[0] == 1.25


def test_a_column_of_both_conventions_is_refused(table):
    with pytest.raises(KerasSamError, match=r'row 5003.*decimal mark is "\."'):
        numbers(table(column("2.5", *["1"] * 5000, "3,5")))


def test_typed_cells():
    cells = [1, 2.5, True, None, "3", math.inf, 10**400, np.float32(0.5)]
    np.testing.assert_array_equal(numbers({"n": cells}), [1, 2.5, 1, NAN, 3, NAN, NAN, 0.5])
    nullable = pd.DataFrame({"n": pd.array([True, None], "boolean")})
    np.testing.assert_array_equal(numbers(nullable), [1, NAN])
    big = pd.DataFrame({"n": pd.array([2**60 + 1, None], "int64[pyarrow]")})
    np.testing.assert_array_equal(numbers(big), [2.0**60, NAN])


def test_a_category_has_one_spelling():
    cells = [5, 5.0, " 5", "5.0", "05", "1.10", None, "NA"]
    found = read_features({"c": cells}, Schema((), (), ("c",)))["c"]
    assert found.tolist() == ["5", "5", "5", "5", "05", "1.10", "", "NA"]


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amount_in_any_convention(cents, marks):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    np.testing.assert_array_equal(numbers({"n": cells}), np.float32(np.array(cents) / 100))


def trained_on(*cells):
    return with_readers(as_table({"n": cells}), Schema((), ("n",)))


def later(schema, *cells):
    return read_cells({"n": cells}, schema, "The request")["n"].tolist()


def test_later_rows_take_trainings_mark_unless_they_prove_another(table):
    schema = trained_on("1.250.000", "140.000")
    assert schema.readers == {"n": {"decimal": ","}}
    assert later(schema, "385.000") == [385_000]
    assert read_features(table(column("385.000", delimiter=",")), schema)["n"] == [385_000]
    assert later(schema, "385.000", "2.5") == [385, 2.5]
    assert read_features(table(column("385.000"), decimal="."), schema)["n"] == [385]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$85,000", "$9,500"], [85_000, 9_500]),
        (["£1,250"], [1250]),
        (["1.500 €", "85.000 €"], [1500, 85_000]),
        (["Rp 25.000", "Rp 7.000"], [25_000, 7_000]),
        (["$3.125", "$2.875"], [3.125, 2.875]),
        (["998 CC", "1,197.5 cc", "", "1500"], [998, 1197.5, NAN, 1500]),
        (["1 minute", "30 minutes", "N/A"], [1, 30, NAN]),
        (["1 Stunde", "2,5 Stunden"], [1, 2.5]),
        (["45 m²", "120m2"], [45, 120]),
        (["1200 sq ft", "850 sq ft"], [1200, 850]),
        (["-3°C", "12 °C"], [-3, 12]),
        (["1500円", "80円"], [1500, 80]),
        (["27:31:07", "0:00:05", "3:45"], [99_067, 5, 225]),
        ([pd.Timedelta(hours=26), "1 day, 2:00:01", "2 days 00:00:00"], [93_600, 93_601, 172_800]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*read as 3.125")
def test_money_units_and_durations(cells, values):
    np.testing.assert_array_equal(later(trained_on(*cells), *cells), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "7 kg", "300 g"],
        ["5 kmpl", "7 kmpl", "3 km/kg"],
        ["2 days", "4 days", "3 hours"],
        ["500", "2k", "12k"],
        ["10", "11", "12a"],
    ],
)
def test_a_column_has_one_unit(cells):
    with pytest.raises(KerasSamError, match="which is not a number"):
        trained_on(*cells)


@pytest.mark.parametrize(("unit", "same", "other"), [("kg", "kgs", "lb"), ("USD", "$", "€")])
def test_a_later_row_in_another_unit_is_refused(unit, same, other):
    schema = trained_on(f"5 {unit}", f"7 {unit}")
    assert later(schema, f"3 {same}", "4", 6) == [3, 4, 6]
    with pytest.raises(KerasSamError, match=r"The request, row 2.*not a number in"):
        later(schema, "4", f"3 {other}")
