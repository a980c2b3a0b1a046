"""What a column is taken for, judged by its name and all of its cells."""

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
        ([1, 2, 3, 5, 8, 13], [1, 2, 3, 5, 8, 13]),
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


def test_quarters_and_weeks():
    assert column(["Q1 2024", "2024-Q3", "2025Q4"]).quantities().tolist() == [2024, 2024.5, 2025.75]
    assert days(column("2024-W01 2024W10")) == ["2024-01-01", "2024-03-04"]


@pytest.mark.parametrize("pattern", ["%m.%Y", "%m/%Y", "%Y-%m", "%Y%m", "%b %Y"])
def test_months(pattern):
    assert days(column(DAYS.strftime(pattern)).as_quantities()) == list(DAYS.strftime("%Y-%m-01"))


ONE_TO_FORTY = np.arange(400) % 40 + 1


@pytest.mark.parametrize("typed", [np.asarray, lambda cells: cells.astype(str), pd.Series, np.float64])
@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "category",
            "store|StoreID|Store No.|store #|id_tienda|age group|Country of birth|Which shop was it?",
        ),
        (
            "number",
            "age|Age (years)|Año|store_size|n_stores|Number of stores|visits|week no|How old are you?",
        ),
    ],
)
def test_a_name_tells_codes_from_a_measure_however_the_cells_are_typed(typed, kind, names):
    for name in names.split("|"):
        for cells in (ONE_TO_FORTY, ONE_TO_FORTY % 5):
            assert Column.from_cells(name, typed(cells)).reading.kind == kind, name


@pytest.mark.parametrize("name", ["Q7", "stores", "How did you hear of us?"])
def test_many_whole_numbers_that_nothing_explains_are_refused(name):
    with pytest.raises(ValueError, match=r"may be \d+ or the code of a category.*'number'.*'category'"):
        _ = Column.from_cells(name, ONE_TO_FORTY).reading
    assert Column.from_cells(name, ONE_TO_FORTY % 20).reading.kind == "category"


def test_without_a_name_the_shape_of_the_frequencies_tells_a_measure():
    rng = np.random.default_rng(0)
    ages, counts = rng.normal(45, 12, 500).round(), rng.geometric(0.1, 500)
    for cells in (ages, counts, ONE_TO_FORTY + 1980, rng.integers(10**6, size=500)):
        assert [reading.kind for reading in column(cells).readings] == ["number"]
    for _ in range(50):  # Shops differ in size, but not by their numbers.
        assert len(column(rng.choice(40, 500, p=rng.dirichlet(np.full(40, 2)))).readings) == 2


def test_labels_that_are_whole_numbers():
    def task(name, cells):
        return Labels(list(map(str, cells)), name=name).likely_task()

    assert task("rating", ONE_TO_FORTY % 5) == task("intent", ONE_TO_FORTY) == "classification"
    assert task("age", ONE_TO_FORTY) == "regression"
    with pytest.raises(ValueError, match="code of a category"):
        task("y", ONE_TO_FORTY)
    np.testing.assert_array_equal(Labels(list(map(str, ONE_TO_FORTY)), name="y").values(None), ONE_TO_FORTY)


@pytest.mark.parametrize(
    "cells",
    [
        "45123 45292",
        "45123,75 45292",
        [45123.5, 45292],
        "1689465600 1704067200",
        [1689465600000, 1704067200000],
    ],
)
def test_dates_that_are_counted_in_days_or_seconds(cells):
    cells, expected = cells.split() if isinstance(cells, str) else cells, ["2023-07-16", "2024-01-01"]
    assert days(Column.from_cells("Order Date", cells)) == days(column(cells, "date")) == expected
    with pytest.raises(ValueError, match=r"or 202.-0.-..,.*'x': 'number'.*'x': 'date'"):
        _ = column(cells).as_times().reading
    assert column(cells).as_quantities().reading.kind == "number"  # as in log(x)
    assert column(cells, "number").as_times().reading.kind == "number"


def test_days_that_may_be_counted_from_another_year_are_refused():
    with pytest.raises(ValueError, match="or 1953-"):
        _ = Column.from_cells("date", [19554, 19560]).reading  # July 2023, as R counts
    assert days(column("367 45123", "excel-date")) == ["1901-01-01", "2023-07-16"]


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
