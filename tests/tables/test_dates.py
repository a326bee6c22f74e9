import json
from datetime import datetime

import pandas as pd
import pytest
from babel.dates import format_date, format_datetime
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_sam.errors import KerasSamError
from keras_sam.tables import Schema, as_table, read_cells, read_features, with_readers

DATES = Schema((), dates=("d",))


def trained_on(*cells):
    schema = with_readers(as_table({"d": cells}), DATES)
    return Schema(**schema.roles, readers=json.loads(json.dumps(schema.readers)))


def later(schema, *cells):
    return read_cells({"d": cells}, schema, "The request")["d"].tolist()


def read(*cells):
    return later(trained_on(*cells), *cells)


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-14 15:05",
            "2024-03-14T16:05:00.25+01:00",
            "20240314T150500Z",
            "2024-03-14T1505",
        ),
        *("202403141505", "20240314150500", "20240314_1505", "1710428700", "1710428700123"),
        *(
            "2024/03/14 8:35:00 PM GMT+5:30",
            "3/14/2024 11:05 UTC-4",
            "2024-03-14 16:05:00 +0100 CET",
        ),
        *("Thu Mar 14 08:05:00 PDT 2024", "14.03.2024 16:05 CET", "14 Mar 2024 20:35 IST"),
        *(
            "3/14/24 11:05 am ET",
            "3/14/24 8:05 (PDT)",
            "2024-03-15 00:05 Asia/Tokyo",
            "14/Mar/2024:08:05:00 -0700",
        ),
        "Thu Mar 14 2024 20:35:00 GMT+0530 (India Standard Time)",
        *("Thu 14/03/2024 15:05", "15:05 14/03/2024", "3:05 PM - 14 Mar 2024", "14-03-2024 15.05"),
        *("March 14th, 2024 at 3:05pm", "14.3.2024 15.05.00", "14 Mar 2024 3.05 p.m."),
        *("14/mar/24 3:05 p. m.", "jeudi 14 mars 2024 à 15h05", "14. März 2024, 15:05 Uhr"),
        *("14 de março de 2024 15:05", "14 марта 2024 г., 15:05", "14 Μαρτίου 2024 3:05 μ.μ."),
        *("2024年3月14日 下午3:05", "2024年3月14日(木) 15時05分", "24. 3. 14. 오후 3:05"),
        *("15:05 14 tháng 3, 2024", "١٤ مارس ٢٠٢٤ ٣:٠٥ م", "2024. március 14. 15:05"),
        *(datetime(2024, 3, 14, 15, 5), pd.Timestamp("2024-03-14 16:05", tz="Europe/Paris")),
    ],
)
def test_one_moment_in_many_spellings(cell):
    assert read(cell) == ["2024-03-14T15:05:00"]


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        *[(c, "2024-03-01") for c in ("March 2024", "03/2024", "2024-03", "1-Mar-24", 20240301)],
        ("2024", "2024-01-01"),
        (45292, "2024-01-01"),
        ("07 21, 2014", "2014-07-21"),
        ("mar., 2 abr. 2024", "2024-04-02"),
        ("Mar 5, 2024 12 AM", "2024-03-05"),
    ],
)
def test_days_months_and_years(cell, day):
    assert read(cell) == [f"{day}T00:00:00"]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "14/03 10:05",
            "March 14",
            "10:05",
            "Jul-18",
            "31/02/2024",
            "14/14/2024",
            "1.6.1",
            "453",
        ),
        *(
            "2024-03-14 25:00",
            "2024-03-14 10:00 XYZ",
            "14 Smarch 2024",
            "3/14/24 8:05 (Pacific)",
            "1 2 3 2024",
        ),
    ],
)
def test_nothing_is_filled_in_or_passed_over(cell):
    with pytest.raises(KerasSamError, match=r'row 2: column "d".*not a whole date with its year'):
        trained_on("2024-03-14", cell)


@pytest.mark.parametrize("layout", ["{}", "Mon {} 00:00", "00:00 {}"])
def test_a_column_has_one_order(layout):
    cells = [layout.format(day) for day in ("05/02/2024", "26/02/2024")]
    assert read(*cells) == ["2024-02-05T00:00:00", "2024-02-26T00:00:00"]
    with pytest.raises(KerasSamError, match=r"row 3.*the day comes first"):
        read(*cells, layout.format("02/27/2024"))


def test_later_rows_take_trainings_order_unless_told_or_shown_another(table):
    schema, text = trained_on("22/08/2024", "05/03/2024"), "d\n02/11/2024\n"
    assert later(schema, "02/11/2024") == ["2024-11-02T00:00:00"]
    assert later(schema, "02/11/2024", "02/13/2024")[0] == "2024-02-11T00:00:00"
    assert read_features(table(text, day_first=False), schema)["d"] == ["2024-02-11T00:00:00"]
    with pytest.raises(KerasSamError, match="--day-first or --month-first"):
        trained_on("02/11/2024")
    told = with_readers(table(text, day_first=True), DATES)
    assert later(told, "03/04/2024") == ["2024-04-03T00:00:00"]


def test_a_new_training_may_start_from_an_earlier_ones_order():
    earlier = trained_on("22/08/2024")
    for cell, first in ("02/11/2024", "day"), ("02/13/2024", "month"):
        assert with_readers(as_table({"d": [cell]}), earlier).readers["d"]["first"] == first


def test_a_month_with_two_meanings_is_read_in_the_columns_language():
    assert later(trained_on("3 lis 2024", "5 paź 2024"), "9 lis 2024") == ["2024-11-09T00:00:00"]
    assert later(trained_on("3 lis 2024", "5 ožu 2024"), "9 lis 2024") == ["2024-10-09T00:00:00"]
    with pytest.raises(KerasSamError, match="not a whole date"):
        trained_on("3 lis 2024")


@pytest.mark.parametrize(
    "years", [[1958], [1958, 2024], [1931, 1975, 2006], [2029, 2033], [2024, 2035, 2052]]
)
def test_two_digits_take_the_century_that_suits_the_column(years):
    assert read(*(f"3/14/{year % 100:02}" for year in years)) == [
        f"{year}-03-14T00:00:00" for year in years
    ]


def test_a_column_may_begin_with_a_short_year():
    schema = trained_on(*(f"24/03/{day:02}" for day in range(1, 31, 3)))
    assert later(schema, "25/01/02") == ["2025-01-02T00:00:00"]


@pytest.mark.parametrize("placeholder", ["9999-12-31", "0001-01-01", "1900-01-01", "1970-01-01"])
def test_a_placeholder_is_missing(placeholder):
    cells = [placeholder, "1998-05-06", *(f"2024-01-{day:02}" for day in range(1, 9))]
    assert read(*cells)[:3] == ["", "1998-05-06T00:00:00", "2024-01-01T00:00:00"]


LOCALES = "en_US en_GB de fr es es_MX pt it nl sv da nb fi pl cs hu ro tr ru uk el he ar hi th vi"
LOCALES += " id ja zh zh_Hant ca"


@settings(max_examples=40, deadline=None)
@given(
    st.sampled_from(LOCALES.split()),
    st.sampled_from(["short", "medium", "long", "full"]),
    st.lists(st.datetimes(datetime(2015, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=3),
)
def test_any_moment_as_any_locale_writes_it(locale, width, moments):
    def spelt(moment):
        time = format_datetime(moment, "HH:mm", locale=locale)
        return f"{format_date(moment, width, locale)} {time}"

    year = [datetime(2024, month, 2 + 26 * month // 12) for month in range(1, 13)]
    schema = trained_on(*map(spelt, year))
    for moment in moments:
        assert later(schema, spelt(moment)) == [f"{moment:%Y-%m-%dT%H:%M}:00"]
