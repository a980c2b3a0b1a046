"""What only Excel's workbooks have."""

import io

import numpy as np
import openpyxl
import pytest

from cotopic.corpus import Column
from tests.corpus.tables import (
    workbook,
)


def test_merged_cells_give_every_row_their_value(read_file):
    rows = [["text", "Both"], [None, "y", "z"], ["tea", "a"], ["jam"], ["fig"], ["pear", "b"], ["plum"]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=rows)))
    for cells in ("A1:A2", "B1:C1", "B3:B5"):
        book["a"].merge_cells(cells)
    book.save(file := io.BytesIO())
    assert list(read_file("a.xlsx", file.getvalue(), label="y").labels) == ["a", "a", "a", "b", None]
    assert len(read_file("a.xlsx", file.getvalue())) == 5


def test_formulas_with_no_saved_value_are_named(read_file):
    with pytest.warns(UserWarning, match=r"2 formula\(s\) have no saved value, first the one in B2"):
        read_file("a.xlsx", workbook(a=[["text", "y"], ["tea", "=1+1"], ['=A2&"s"', 2]]))


def test_a_workbook_shows_numbers_as_its_cells_do(read_file):
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=[["id", "text"], [7, 12.0], [8.0, "tea_x000D_jam"]])))
    book["a"]["A2"].number_format = "000"
    book.save(file := io.BytesIO())
    corpus = read_file("a.xlsx", file.getvalue())
    assert (list(corpus.ids), list(corpus.texts)) == (["007", "8"], ["12", "tea\rjam"])


def test_two_sheets_with_the_columns_need_a_choice(read_file):
    book = workbook(May=[["text"], ["tea"]], June=[["text"], ["jam"]])
    with pytest.raises(ValueError, match=r"'May', 'June' all have the columns.*sheet="):
        read_file("a.xlsx", book)
    assert list(read_file("a.xlsx", book, sheet="june").texts) == ["jam"]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_a_formulas_error_is_an_empty_cell(read_file, error):
    book = workbook(
        a=[["text", "kind", "score"], ["tea", "hot", 1.5], ["jam", error, error], ["ice", "cold", 2]]
    )
    assert list(read_file("a.xlsx", book, label="kind").labels) == ["hot", None, "cold"]
    np.testing.assert_array_equal(read_file("a.xlsx", book, label="score").labels, [1.5, np.nan, 2])
    assert Column.from_cells("store", ["north", error, "south"]).levels() == ["north", "south"]
    assert not Column.from_cells("store", [error, error]).levels()
