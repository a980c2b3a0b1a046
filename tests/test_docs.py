"""The manual's code runs, and its links lead somewhere."""

import csv
import mailbox
import re
import shlex
from pathlib import Path

import jax
import pytest

from cotopic.cli import main
from tests.saving.shop import corpus

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
RUN = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/tutorials/*.md"))]
LONG = ["docs/topic-models.md", "docs/own-models.md"]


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


def answer(sheet):
    """What the reader does in a spreadsheet program."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"answer": corpus().labels[(int(row["row"]) - 1) // 3]} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.slow
@pytest.mark.parametrize("page", [*RUN, *(pytest.param(page, marks=pytest.mark.exhaustive) for page in LONG)])
def test_the_code_of_a_page_runs(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax.distributed, "initialize", lambda: None)  # tests/scale starts real hosts
    write_mail("Inbox.mbox")
    names = {}
    for language, code in re.findall(
        r"(?s)```(python|sh)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8")
    ):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"(?m)^cotopic (.*)", code):
            for sheet in tmp_path.glob("*/questions.csv"):
                answer(sheet)
            assert main(shlex.split(command, comments=True)) == 0
    printed = capsys.readouterr().out
    assert printed and not re.search(r"\bnan\b", printed)
