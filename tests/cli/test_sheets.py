import csv
import io
import os

import numpy as np
import pandas as pd
import pytest

from cotopic.cli._sheets import Sheet, as_csv, unguarded


def cells(values):
    return [
        row[0]
        for row in csv.reader(io.StringIO(b"".join(as_csv({"a": values})).decode("utf-8-sig"), newline=""))
    ][1:]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "\n=1", "\uff1d1"])
def test_no_cell_is_a_live_formula(text):
    assert cells([text]) == [f"'{text}"]
    assert unguarded(f"'{text}") == text


def test_other_cells_stay_as_they_are():
    values = ["007", "-1", "+2.5", "a=b", "'tis", "café", -0.25, 3.0, np.nan, None]
    assert cells(values) == ["007", "-1", "+2.5", "a=b", "'tis", "café", "-0.25", "3", "", ""]


def test_answers_in_both_the_csv_file_and_the_workbook_are_kept(tmp_path):
    (file := tmp_path / "questions.csv").write_text("row,answer\n1,old\n2,tea\n3,jam\n")
    os.utime(file, (0, 0))
    pd.DataFrame({"Row": [1, 2], "Answer": ["new", None]}).to_excel(tmp_path / "questions.xlsx", index=False)
    assert {row: cell for row, (cell, _) in Sheet.read(file).answers.items()} == {
        0: "new",
        1: "tea",
        2: "jam",
    }
