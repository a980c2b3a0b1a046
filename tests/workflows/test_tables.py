import csv
import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings, strategies

from cotopic.workflows._tables import as_csv, as_workbook, unguarded


def rows(columns, written=",", read=",", decimal="."):
    text = b"".join(as_csv(columns, written, decimal)).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=read))[1:]


def cells(values):
    return [row[0] for row in rows({"a": values})]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\uff1d1"])
def test_no_cell_is_a_live_formula(text):
    assert cells([text]) == [f"'{text}"]
    assert unguarded(f"'{text}") == text


@settings(deadline=None, derandomize=True, database=None)
@given(strategies.text('a=+@ ,;\t\n"', max_size=8) | strategies.just("ok;=1+1;"))
def test_nor_is_one_under_another_separator(text):
    for written in ",;\t":
        table = {"row": [1], "text": [text], "more": ["x"]}
        assert unguarded(rows(table, written, written)[0][1]) == text
        for read in ",;\t":
            assert not [
                cell for row in rows(table, written, read) for cell in row if cell.startswith((*"=+@",))
            ]


def test_other_cells_stay_as_they_are():
    texts = ["007", "-1", "+2.5", "a=b", "'tis", "café; -5, @ann", 'a "b"\nc']
    assert cells(texts) == texts
    assert cells([-0.25, 3.0, np.nan, None, datetime(2024, 3, 1)]) == ["-0.25", "3", "", "", "2024-03-01"]
    assert rows({"a": [0.5], "b": ["1.5"]}, ";", ";", decimal=",") == [["0,5", "1.5"]]


def test_no_cell_steers_a_terminal():
    texts = ["\x1b[31mred\x1b[0m", "\x1b]0;title\x07x", "a\rb\x08\x9b2J", "\x1b[0m=1"]
    assert cells(texts) == ["red", "x", "a\nb", "'=1"]


def test_a_workbook_keeps_types_and_runs_nothing():
    values = ["=1+1", "#N/A", "007", "\x1b[1mbold", np.float64(0.5), 7, datetime(2024, 3, 1), "x" * 40_000]
    with pytest.warns(UserWarning, match="cuts texts"):
        book = openpyxl.load_workbook(io.BytesIO(as_workbook({"a": values}, "documents")))
    found = [(cell.value, cell.data_type) for cell in book["documents"]["A"][1:]]
    expected = [*values[:3], "bold", *values[4:7], "x" * 32_767]
    assert found == list(zip(expected, "ssssnnds", strict=True))


def test_a_number_keeps_its_digits_and_gains_none():
    numbers = [1700000000.123456, 0.1 + 0.2, np.float32(4.3), 12.0]
    assert cells(numbers) == ["1700000000.123456", "0.30000000000000004", "4.3", "12"]
