"""The manual's code prints what its pages show, and its links lead somewhere.

A ```text block directly below a ```python or ```sh block is that code's output, and may leave lines out. A
page that mentions examples/sample_files.py runs on that script's real tables, and any other on made-up ones.
"""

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
from examples import sample_files
from tests.cli.test_rounds import WORDS as TICKET_WORDS, tickets
from tests.saving.shop import WORDS, corpus

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# A block of code, and the output that the page shows directly below it, if any.
BLOCK = re.compile(r"(?s)```(python|sh)\n(.*?)```(?:\s*```text\n(.*?)```)?")
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")
# The pages that `make test` runs. `make test-all` runs the others too.
QUICK = "README data labelling reading"
# What some pages must print on the made-up inputs below, whose output they do not show.
PATTERNS = {
    "few-answers.md": [r"Accuracy: 100%", r"prediction\nage_limit +20\n"],
    "mailbox.md": [r"8 clusters in Inbox.mbox", r"Accuracy: (9[5-9]|100)%", r"2 mbox files"],
}
WITH_CODE = [
    pytest.param(
        page, id=page.name, marks=pytest.mark.slow if page.stem in QUICK.split() else pytest.mark.exhaustive
    )
    for page in PAGES
    if re.search(r"(?m)^(```python|cotopic \w+ .*--out)", page.read_text(encoding="utf-8"))
]


def is_like(shown, printed):
    """Whether a printed line has most of a shown line's words, and all of its numbers in their order.

    Another machine rounds otherwise, which a fit turns into another seed's result. So a number may be off by
    a tenth of its size plus 5 in its last digit: a page sets the tolerance by the digits that it shows.
    """
    wanted, found = (set(re.findall(r"[^\W\d]\w*", line)) for line in (shown, printed))
    numbers = (float(number.replace(",", "")) for number in NUMBER.findall(printed))

    def comes_next(number):
        value, last_digit = float(number.replace(",", "")), 10.0 ** -len(number.partition(".")[2])
        return any(abs(other - value) <= abs(value) / 10 + 5 * last_digit for other in numbers)

    return (not wanted or len(wanted & found) > len(wanted) / 2) and all(
        map(comes_next, NUMBER.findall(shown))
    )


def unprinted(shown, printed):
    """The lines of `shown` that are like no line of `printed`. Their order is free, as that of topics is."""
    return [
        line for line in shown.splitlines() if not any(is_like(line, own) for own in printed.splitlines())
    ]


def test_shown_output_allows_for_another_seed_but_not_for_another_result():
    shown = "topic 0  34%  tea green cup\n...\nR2 0.31, perplexity 1,204"
    assert not unprinted(shown, "R2 0.35, perplexity 1,290\ntopic 2  31%  green tea kettle")
    assert unprinted(shown, "topic 0  34%  parcel late box\nR2 0.31, perplexity 1,204") == [shown[:27]]
    for wrong in ("R2 -0.31, perplexity 1,204", "R2 nan, perplexity 1,204", "R2 0.31, perplexity 1,404"):
        assert len(unprinted(shown, f"topic 0  34%  tea green cup\n{wrong}")) == 1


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


def use_a_small_bank(monkeypatch):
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
    text = page.read_text(encoding="utf-8")
    if is_real := "examples/sample_files.py" in text:
        sample_files.main()
    else:
        write_mail("Inbox.mbox")
        write_tables()
    if page.name == "cells.md":
        write_cells()
    if page.name == "few-answers.md":
        use_a_small_bank(monkeypatch)
    names, everything = {}, ""
    for language, code, shown in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"(?m)^cotopic (.*)", code):
            for sheet in [] if "answer" in names else tmp_path.glob("*/questions.csv"):
                answer(sheet)
            assert main(shlex.split(command, comments=True)) == 0
        everything += (printed := capsys.readouterr().out)
        assert not unprinted(shown, printed), f"The page shows\n{shown}\nbut its code prints\n{printed}"
    assert everything and not re.search(r"\bnan\b", everything)
    assert all(re.search(pattern, everything) for pattern in PATTERNS.get(page.name, ())), everything
    for file in () if is_real else tmp_path.glob("*/documents.csv"):
        assert_keeps_the_subjects_apart(pd.read_csv(file))
