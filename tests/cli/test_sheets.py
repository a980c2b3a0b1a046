import os

import pandas as pd

from cotopic.cli._sheets import Sheet


def test_answers_in_both_the_csv_file_and_the_workbook_are_kept(tmp_path):
    (file := tmp_path / "questions.csv").write_text("row,answer\n1,old\n2,tea\n3,jam\n")
    os.utime(file, (0, 0))
    pd.DataFrame({"Row": [1, 2], "Answer": ["new", None]}).to_excel(tmp_path / "questions.xlsx", index=False)
    assert {row: cell for row, (cell, _) in Sheet.read(file).answers.items()} == {
        0: "new",
        1: "tea",
        2: "jam",
    }
