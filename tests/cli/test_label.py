"""`cotopic label` on the survey."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.cli.survey import IDS, KINDS, UNLABELLED, answer, on_survey as on_survey, run, survey as survey


def test_label_asks_spreads_and_asks_again(survey, tmp_path):
    first = run("label", survey, "--budget", 4, "--audit", 8, out=tmp_path)
    assert first.column("id") == IDS and set(first.column("prediction")) == {""}
    assert "has no new answer" in run("label", survey, "--budget", 4, out=tmp_path, status=1).printed

    kinds = [kind.replace("=", "'=") for kind in KINDS]
    asked = answer(first, kinds)
    second = run("label", survey, "--budget", 4, "--force", out=tmp_path)
    assert "Task: classification" in second.printed and second.column("prediction")[:59] == kinds[:59]
    assert second.column("source").count("given") == 12 and "from 8 random questions" in second.printed
    rows, answers, notes = (second.column(name, "questions.csv") for name in ("row", "answer", "Notes"))
    assert rows[:12] == asked and len(set(rows)) == 16
    assert answers == [kinds[int(row) - 1] for row in asked] + [""] * 4 and notes == ["mine"] * 12 + [""] * 4

    (new := tmp_path / "new.txt").write_text("A late parcel, at last\nGreen tea in a cup\n")
    applied = run("label", new, "--model", tmp_path / "model.safetensors", out=tmp_path / "new")
    assert applied.column("prediction") == ["'=post", "NA"]
    assert "are not those that" in run("label", new, "--budget", 4, out=tmp_path, status=1).printed


def test_label_takes_quantities_from_a_workbook(survey, tmp_path):
    first = run("label", survey, "--budget", 6, out=tmp_path)
    scores = [(4 if kind == "NA" else 1) + row / 1000 for row, kind in enumerate(KINDS)]
    answer(first, scores, save_as="questions.xlsx")
    second = run("label", survey, "--budget", 0, out=tmp_path)
    assert "Task: regression" in second.printed and len(pd.read_csv(tmp_path / "questions.csv", sep=";")) == 6
    np.testing.assert_allclose(np.float64(second.column("prediction")[:59]), scores[:59], atol=1)


def test_label_starts_from_the_labels_that_exist(survey, tmp_path):
    result = run("label", survey, "--budget", 4, "--label", "kind", "--by", "desk", out=tmp_path)
    assert result.column("name", "effects.csv") == result.column("name", "classes.csv") == ["'=post", "NA"]
    assert result.column("effect", "effects.csv") == ["1", "-1"]
    assert result.column("prediction")[40:58] == ["NA", "'=post"] * 9
    sheet = pd.read_csv(tmp_path / "questions.csv", sep=";")
    assert len(sheet) == 4 and set(sheet.row - 1) <= set(UNLABELLED)


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (b"row,answer\n1,a\n1,b\n", r"row 1 \(line 2\) gets another answer in line 3"),
        (b"row,answer\nx,a\n", "row 2 has 'x' in the column 'row'"),
        (b"row,answer\n61,a\n", "asks about row 61, but there are 60"),
        (b"row,answer\n1,caf\xe9\n", "save it as 'CSV UTF-8'"),
        (b"row,label\n1,a\n", "no column 'answer'"),
    ],
)
def test_a_spoiled_sheet_is_named_and_left_as_it_is(on_survey, survey, tmp_path, sheet, cause):
    shutil.copytree(on_survey("label --budget 4").out, tmp_path, dirs_exist_ok=True)
    (tmp_path / "questions.csv").write_bytes(sheet)
    printed = run("label", survey, "--budget", 4, "--force", out=tmp_path, status=1).printed
    assert re.search(rf"questions\.csv.*{cause}", printed)
    assert (tmp_path / "questions.csv").read_bytes() == sheet
