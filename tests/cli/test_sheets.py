import csv
import io

import numpy as np
import pytest

from cotopic.cli._sheets import as_csv, unguarded


def cells(values):
    return [row[0] for row in csv.reader(io.StringIO(as_csv({"a": values}).decode("utf-8-sig"), newline=""))][
        1:
    ]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "\n=1", "\uff1d1"])
def test_no_cell_is_a_live_formula(text):
    assert cells([text]) == [f"'{text}"]
    assert unguarded(f"'{text}") == text


def test_other_cells_stay_as_they_are():
    values = ["007", "-1", "+2.5", "a=b", "'tis", "café", -0.25, 3.0, np.nan, None]
    assert cells(values) == ["007", "-1", "+2.5", "a=b", "'tis", "café", "-0.25", "3", "", ""]
