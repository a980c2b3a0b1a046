"""What a column is taken for, judged by all of its cells."""

import numpy as np
import pandas as pd
import pytest

from cotopic.corpus import Column, Labels, as_date, naming_options, read_corpus

DAYS = pd.date_range("2023-06-01", periods=120, freq="4D")


def column(cells, stated=None, **known):
    return Column.from_cells("x", cells.split() if isinstance(cells, str) else cells, stated, **known)


def days(column):
    return [str(as_date(years)) for years in column.quantities()]


@pytest.mark.parametrize(
    "cells",
    [
        "001 002 003",
        "02134 10115 94110 60601 30301 73301 20001",
        "101 102 103 101 102",
        "1 2 3 NA",
        "3.9.0 3.10.12 3.11.14 3.12.10",
        "1.2.3 1.2.4 2.0.1",
        "2010-11 2011-12",
        "4G 5G 3G",
        "200 404 500 timeout",
        ["Yes", "Yes, often", "Yes, rarely", "No"],
        ["Roe, Ann", "Poe, Ann", "Roe, Bo", "Poe, Bo"],
        pd.Series([1.5, 2.5, 3.5], dtype="category"),
    ],
    ids=str,
)
def test_categories(cells):
    assert column(cells).reading.kind == "category"


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("12% 7.5% 0", [12, 7.5, 0]),
        ("$12.00 -$1,250 ($3.50) 4", [12, -1250, -3.5, 4]),
        (["12,50 €", "1.200,00 €", "n/a"], [12.5, 1200, np.nan]),
        ("1 1,5 2 2,5 5", [1, 1.5, 2, 2.5, 5]),
        ("1 1,3 3 3,3", [1, 1.3, 3, 3.3]),
        ("1.250.000 3.500 12 40 7 9", [1250000, 3500, 12, 40, 7, 9]),
        ("0 1 1", [0, 1, 1]),
        ([1, 2, 3], [1, 2, 3]),
        ([1.234, "2,5"], [1.234, 2.5]),
    ],
    ids=str,
)
def test_numbers(cells, numbers):
    assert column(cells).reading.kind == "number"
    np.testing.assert_array_equal(column(cells).quantities(), numbers)


@pytest.mark.parametrize(
    "pattern",
    [
        *("%y-%m-%d", "%d-%m-%y", "%y/%m/%d", "%m/%d/%y", "%d.%m.%y", "%y.%m.%d", "%Y.%m.%d", "%d/%m/%Y"),
        *("%Y%m%d", "%d%m%Y", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日", "%d. %m. %Y"),
        *("%m/%d/%Y 3:05 PM", "%Y-%m-%dT10:00:00+02:00"),
    ],
)
def test_a_whole_column_settles_the_order_of_a_date(pattern):
    assert days(column(DAYS.strftime(pattern))) == list(DAYS.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("pattern", ["%m.%Y", "%m/%Y", "%Y-%m", "%Y%m", "%b %Y"])
def test_months(pattern):
    assert days(column(DAYS.strftime(pattern)).as_quantities()) == list(DAYS.strftime("%Y-%m-01"))


def test_a_time_is_never_a_code():
    np.testing.assert_array_equal(column("01 02 12").as_quantities().quantities(), [1, 2, 12])
    with pytest.raises(ValueError, match=r"'Jun/23' in row 1 is neither.*2024-03-31.*'x': '%d/%m/%Y'"):
        column("Jun/23 Jul/23").as_quantities().quantities()
    assert days(column("Jun/23 Jul/23", "%b/%y")) == ["2023-06-01", "2023-07-01"]


@pytest.mark.parametrize(
    ("cells", "stated", "expected"),
    [
        ("23-06-17 23-07-02", "year-first", ["2023-06-17", "2023-07-02"]),
        ("23-06-17 23-07-02", "day-first", ["2017-06-23", "2002-07-23"]),
        ("1/2/2020 1/3/2020", "month-first", ["2020-01-02", "2020-01-03"]),
        (
            [f"01/06/{year:02}" for year in range(1, 27)],
            "day-first",
            [f"{y}-06-01" for y in range(2001, 2027)],
        ),
        ([6.2023, 10.202], "date", ["2023-06-01", "2020-10-01"]),
        ("2023.06 2023.1", "date", ["2023-06-01", "2023-10-01"]),
        ("06.23 12.23 01.24", "date", ["2023-06-01", "2023-12-01", "2024-01-01"]),
        ("23.06 24.01", "date", ["2023-06-01", "2024-01-01"]),
        ("1 2 4 1,3", "several", ["1", "2", "3", "4"]),
        ("230617 230702 240131", "%y%m%d", ["2023-06-17", "2023-07-02", "2024-01-31"]),
        ("3.9.18 3.10.12", "category", ["3.10.12", "3.9.18"]),
        ("3.9 3.10 3.11", "category", ["3.10", "3.11", "3.9"]),
        ("1 2 3 1,2 1,3 2,3", "several", ["1", "2", "3"]),
        ("1 2 3 1,2 1,3", "number", [1, 2, 3, 1.2, 1.3]),
        ("3 1,250", "decimal-comma", [3, 1.25]),
        ("3 1,250", "decimal-point", [3, 1250]),
        ([f"{n} kg" for n in range(30)], "number", list(range(30))),
    ],
    ids=str,
)
def test_what_the_cells_leave_open_is_refused_until_it_is_stated(cells, stated, expected):
    if stated == "%y%m%d":
        assert column(cells).reading.kind == "category"  # As groups they are right either way.
    with pytest.raises(ValueError, match=rf"may be .* no other cell tells.*types=\{{'x': '{stated}'\}}"):
        _ = (column(cells).as_quantities() if stated == "%y%m%d" else column(cells)).reading
    read = column(cells, stated)
    kind, notation = read.reading
    if kind in ("category", "several"):
        assert read.levels(notation) == expected
    else:
        assert (days(read) if kind == "date" else read.quantities().tolist()) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["mail, phone", "mail", "Phone,chat", "chat"],
        ["mail; phone", "chat|Mail", "phone;chat"],
        [["mail", "phone"], ["chat"], []],
        ["['mail', 'phone']", "['chat']"],
    ],
)
def test_several_values(cells):
    read = column(cells)
    assert [item.lower() for item in read.levels(read.reading.notation)] == ["chat", "mail", "phone"]
    assert read.reading.kind == "several" and read.has("mail", read.reading.notation)[0] == 1


def test_three_ticks_in_a_cell_are_no_decimal():
    assert column("1 1,3 1,2,3 2").description().startswith("Read 'x' as several values a row, of 3")


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ("1.5 2.5 3.5 l.5", "l.5"),
        ("$5 $6 $7 €8", "€8"),
        ("12% 30% 45% 0.5", "0.5"),
        ("2024-01-02 2024-02-30 2024-03-01", "2024-02-30"),
    ],
)
def test_a_stray_cell_among_quantities_is_named(cells, stray):
    with pytest.raises(ValueError, match=r"in row \d is not a \w+ like the others.*'category'") as error:
        _ = column(cells).reading
    assert repr(stray) in str(error.value)


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        ("001 002 001", "categories, 2 in all: '001', '002'."),
        ("7 8 9", "categories, 3 in all: '7', '8', '9'. If they are quantities, pass types={'x': 'number'}."),
        ("1.0 1.1 2.0 " * 2, "numbers from 1 to 2. If they are codes, pass types={'x': 'category'}."),
        ("12% 7.5%", "numbers from 7.5 to 12, in %."),
        ("13/02/2020 01/03/2020", "dates from 2020-02-13 to 2020-03-01."),
    ],
)
def test_one_line_says_how_a_column_is_read(cells, line):
    assert column(cells).description() == f"Read 'x' as {line}"


def test_some_rows_are_read_as_the_whole_column_is():
    assert days(column("01/02/2020 13/02/2020")[np.array([0])]) == ["2020-02-01"]


def test_the_way_out_is_in_the_words_of_the_interface():
    with naming_options(lambda name: f"--{name.removesuffix('s')}"):
        with pytest.raises(ValueError, match="--type 'the day=month-first' or --type 'the day=day-first'"):
            _ = Column.from_cells("the day", ["1/2/2020"]).reading
        with pytest.raises(ValueError, match="--task regression or --task classification"):
            Labels(["1", "2", "3", "1,2", "1,3"]).likely_task()


def test_labels_are_judged_and_stated_as_any_column():
    table = {"text": ["tea"] * 3, "My Label": ["3.9", "3.10", "3.9"]}
    with pytest.raises(ValueError, match=r"3\.1 or a name|3\.9 or a name"):
        read_corpus(table, label="my label")
    for stated, labels in {"category": ["3.9", "3.10", "3.9"], "number": [3.9, 3.1, 3.9]}.items():
        assert list(read_corpus(table, label="my label", types={"MY_LABEL": stated}).labels) == labels
    assert Labels(["1/2/2020", "1/3/2020"]).likely_task() == "classification"
    with pytest.raises(ValueError, match="no column 'lable'"):
        read_corpus(table, types={"lable": "number"})
    with pytest.raises(ValueError, match="must be one of category, number"):
        read_corpus(table, types={"My Label": "float"})
