"""A made-up survey, and a way to run commands on it. They share its shape, and so their compiled code."""

import csv
import json
import re
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from cotopic.cli import main

WORDS = {"NA": "tea leaves kettle green brew cup", "=post": "parcel late courier box delivery stamp"}
KINDS = list(WORDS) * 30
IDS = [f"{row:03}" for row in range(len(KINDS))]
UNLABELLED = range(40, 60)


class Result(NamedTuple):
    out: Path
    printed: str

    def column(self, name, file="documents.csv"):
        with (self.out / file).open(encoding="utf-8-sig", newline="") as rows:
            separator = ";" if ";" in rows.readline() else ","
            rows.seek(0)
            return [row[name] for row in csv.DictReader(rows, delimiter=separator)]

    def figure(self, name):
        return re.search(rf"^{name}: (.*?) \(", self.printed, re.MULTILINE)[1]

    @property
    def page(self):
        return (self.out / "report.html").read_text(encoding="utf-8")

    @property
    def groups(self):
        return self.groups_of_tab(0)

    def groups_of_tab(self, place):
        data = json.loads(re.search(r'application/json">(.*?)</script>', self.page)[1])
        return {group["name"]: group for group in data["groupings"][place]["groups"]}


def run(*words, out, status=0):
    with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
        assert main([*map(str, words), "--out", str(out)]) == status, printed.getvalue()
    return Result(out, printed.getvalue())


@cache
def _survey(base):
    """As a spreadsheet program with a decimal comma saves it. The last answer has no word."""
    rng, path = np.random.default_rng(0), Path(mkdtemp(dir=base)) / "survey.csv"
    rows = [["Survey, spring"], [], ["ID", " Text", "Kind", "Score", "Desk", "Sent", "Team"]]
    for row, kind in enumerate(KINDS):
        labels = ["", ""] if row in UNLABELLED else [kind, f"{4 if kind == 'NA' else 1},{row % 5 + 3}"]
        text = " ".join(rng.choice(WORDS[kind].split(), 12)) if row < 59 else "?"
        sent = f"{row // 2 + 1}/{3 if kind == 'NA' else 9}/2024"
        rows.append([IDS[row], text, *labels, "kitchen" if kind == "NA" else "post room", sent, row % 7])
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


@cache
def _on_survey(base, line):
    with warnings.catch_warnings(action="default", category=UserWarning):  # whichever test asks first
        return run(*line.split(), _survey(base), out=Path(mkdtemp(dir=base)) / "results")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return _survey(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def on_survey(tmp_path_factory):
    """`on_survey(line)` runs a command once for all the tests that read its results."""
    return partial(_on_survey, tmp_path_factory.getbasetemp())


TOPICS = "topics -k 2 --seed 1 --label score"
CLUSTER = "cluster -k 2 --view desk --label kind"
CLASSES = "predict -k 2 --label kind"
SCORES = "predict -k 2 --label score"


def assert_splits_the_kinds(groups):
    assert len(set(zip(groups[:59], KINDS, strict=False))) == len(set(groups[:59])) == 2


def answer(result, answers, *, save_as="questions.csv"):
    """Fill in the sheet as a user might: sorted another way, and with a column of notes."""
    sheet = pd.read_csv(result.out / "questions.csv", sep=";", dtype=str, keep_default_na=False)[::-1]
    sheet = sheet.assign(answer=[answers[int(row) - 1] for row in sheet.row], Notes="mine")
    if save_as.endswith(".xlsx"):
        sheet.to_excel(result.out / save_as, index=False)
    else:
        sheet.to_csv(result.out / save_as, index=False, lineterminator="\r\n")
    return list(sheet.row)
