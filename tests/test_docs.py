"""The manual's code gives the right results, and its links lead somewhere."""

import csv
import mailbox
import os
import re
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cotopic import Corpus, datasets
from cotopic.cli import main
from tests.cli.test_rounds import WORDS as TICKET_WORDS, tickets
from tests.saving.shop import WORDS, corpus

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?s)```(python|sh)\n(.*?)```")
# The pages that `make test` runs, and what each must print on the inputs below.
QUICK = {
    "README.md": [
        r"8 clusters in the data",
        r"'tea'",
        r"'parcel'",
        r"rating",
        r"8 clusters in tickets.csv",
        r"30 questions",
    ],
    "cells.md": [r"Purity: (8[5-9]|9[0-8])%", "CD79A", "GNLY"],
    "survey.md": [
        r"3 topics in the data",
        r"Costs +0\.(1[5-9]|2\d|3[0-5]) +0\.[0-2]\d +0\.\d",
        "The border",
        "People",
    ],
    "data.md": [r"\(10, \d\d\) \['box'"],
    "few-answers.md": [r"Accuracy: 100%", r"prediction\nage_limit +20\n"],
    "labelling.md": [r"value=0\.[6-9]", r"\['signal'\]"],
    "mailbox.md": [r"8 clusters in Inbox.mbox", r"Accuracy: (9[5-9]|100)%", r"2 mbox files"],
    "reading.md": [r"120 documents x 12 words, views: Branch", r"120 documents x \d+ words, views: people"],
}
WITH_CODE = [
    pytest.param(page, id=page.name, marks=pytest.mark.slow if page.name in QUICK else pytest.mark.exhaustive)
    for page in PAGES
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists() and (not heading or heading in anchors(file)), (target, heading)


def write_mail(path):
    box = mailbox.mbox(path)
    for text, kind in zip(corpus().texts, corpus().labels, strict=True):
        for _ in range(3):
            box.add(f"From: {kind}@example.org\nSubject: {text[:20]}\n\n{text}\n")
    box.close()


def write_tables():
    texts, kinds = np.repeat(list(corpus().texts), 3), np.repeat(corpus().labels, 3)
    scores, rows = np.where(kinds == "tea", 4.5, 1.5), np.arange(len(texts))
    pd.DataFrame({"text": texts}).to_csv("tickets.csv", index=False)
    pd.DataFrame({"text": texts, "rating": np.where(rows % 5, scores, np.nan)}).to_csv(
        "reviews.csv", index=False
    )
    dates = pd.date_range("2024-01-01", periods=len(texts))
    survey = {
        "Comments": texts,
        "Score": scores,
        "Branch": np.where(rows % 7, "north", "south"),
        "Date": dates,
    }
    pd.DataFrame(survey).to_excel("survey.xlsx", index=False)


def write_cells():
    """Every third cell."""
    if not (source := Path(os.environ.get("COTOPIC_DATA", "none"), "pbmc")).is_dir():
        pytest.skip("pbmc is not in the folder that COTOPIC_DATA names")
    Path("pbmc").mkdir()
    sparse.save_npz("pbmc/pbmc.npz", sparse.load_npz(source / "pbmc.npz").tocsr()[::3], compressed=False)
    pd.read_csv(source / "pbmc.labels.csv")[::3].to_csv("pbmc/pbmc.labels.csv", index=False)
    shutil.copy(source / "pbmc.columns.txt", "pbmc")


@pytest.fixture(autouse=True)
def _a_small_bank(monkeypatch):
    """In place of banking77, on which tests/cli/test_rounds.py runs the same month."""
    intents = {"billing": "billing", "shipping": "shipping", "login": "login", "garden": "age_limit"}
    rows = tickets(["billing", "shipping", "login"] * 100 + ["garden"] * 20)
    bank = Corpus.from_texts(rows.text, labels=rows.kind.map(intents))
    monkeypatch.setattr(datasets, "load_texts", lambda name: bank)


def answer(sheet):
    """What the reader does in a spreadsheet program."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"answer": corpus().labels[(int(row["row"]) - 1) // 3]} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def assert_keeps_the_subjects_apart(documents):
    """The subjects of these inputs share no word, so no class or cluster may hold two."""
    subjects = {word: name for name, words in (WORDS | TICKET_WORDS).items() for word in words.split()}
    subjects |= dict.fromkeys(WORDS["post"].split(), "shipping")  # These two are one subject.
    of_rows = documents.excerpt.map(lambda text: subjects[text.split()[0]]).rename("subject")
    column = next(name for name in ("prediction", "cluster", "topic") if name in documents)
    if documents[column].notna().any() and documents[column].dtype.kind != "f":
        assert of_rows.groupby(documents[column]).nunique().max() == 1


@pytest.mark.parametrize("page", WITH_CODE)
def test_the_code_of_a_page_runs(page, capsys, tmp_path, monkeypatch):
    if folder := os.environ.get("COTOPIC_DATA"):
        monkeypatch.setenv("COTOPIC_DATA", str(Path(folder).resolve()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax.distributed, "initialize", lambda: None)  # tests/scale starts real hosts
    write_mail("Inbox.mbox")
    write_tables()
    if page.name == "cells.md":
        write_cells()
    names = {}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"(?m)^cotopic (.*)", code):
            for sheet in [] if "answer" in names else tmp_path.glob("*/questions.csv"):
                answer(sheet)
            assert main(shlex.split(command, comments=True)) == 0
    printed = capsys.readouterr().out
    assert printed and not re.search(r"\bnan\b", printed)
    assert all(re.search(pattern, printed) for pattern in QUICK.get(page.name, ())), printed
    for file in tmp_path.glob("*/documents.csv") if page.name != "survey.md" else ():  # That one is real.
        assert_keeps_the_subjects_apart(pd.read_csv(file))
