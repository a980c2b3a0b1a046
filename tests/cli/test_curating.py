"""An analyst's month with `topics` and `cluster`: edit the sheet, add rows, and run the same command."""

import csv
import os
import re
import shutil
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.workflows import _run
from tests.cli.survey import run
from tests.saving.test_folder import Killed, failing, snapshot

THEMES = ["tea leaves kettle green brew cup", "parcel late courier box delivery stamp"]
THEMES += ["card bank fee charge refund account", "dear sir madam regards thanks sincerely"]
ROWS = 80


def table(rows):
    texts = [" ".join(np.random.default_rng(row).choice(THEMES[row % 4].split(), 12)) for row in rows]
    return pd.DataFrame({"text": texts, "theme": [row % 4 for row in rows], "odd": [row % 2 for row in rows]})


def read(file):
    return pd.read_csv(
        file, sep=None, engine="python", encoding="utf-8-sig", dtype=str, keep_default_na=False
    )


class Month:
    """A folder after the first run. `of` gives each theme's number."""

    def __init__(self, folder, command):
        self.folder, self.command, self.noun = folder, command, command.rstrip("s")
        self.input, self.out = folder / "in.csv", folder / "out"
        self.sheet = self.out / f"{self.noun}s.csv"

    def run(self, *more, status=0):
        return run(self.command, self.input, "-k", 4, "--hold-out", 0, *more, out=self.out, status=status)

    @property
    def documents(self):
        return read(self.out / "documents.csv")

    def edit(self, save=None, **cells):
        sheet = read(self.sheet)
        for column, by_theme in cells.items():
            for theme, cell in by_theme.items():
                sheet.loc[sheet[self.noun] == self.of[theme], column] = cell
        (save or (lambda sheet: sheet.to_csv(self.sheet, index=False)))(sheet)

    def names(self):
        return self.documents.groupby("theme")["name"].agg(lambda names: "|".join(set(names))).tolist()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    @cache
    def first(command):
        month = Month(tmp_path_factory.mktemp(command), command)
        table(range(ROWS)).to_csv(month.input, index=False)
        month.run()
        return month.folder

    return first


@pytest.fixture
def month(request, first_run, tmp_path, monkeypatch):
    """No test may fit again, unless it undoes the patch."""
    command = getattr(request, "param", "cluster")
    month = Month(shutil.copytree(first_run(command), tmp_path / "month"), command)
    month.of = month.documents[month.noun][:4].tolist()
    assert len(set(month.of)) == 4
    monkeypatch.setattr(_run.Run, "fit", None)
    return month


TOPICS = pytest.param("topics", marks=pytest.mark.exhaustive)
both = pytest.mark.parametrize("month", [TOPICS, "cluster"], indirect=True)


@both
def test_the_first_run_suggests_names(month):
    sheet = read(month.sheet)
    assert list(sheet) == [month.noun, "name", "merge_into", "drop", "share", "words", "typical_text"]
    of_text = dict(zip(month.documents.text, month.documents[month.noun], strict=True))
    assert sheet.typical_text.map(of_text).tolist() == sheet[month.noun].tolist()
    assert sheet.share.astype(float).tolist() == pytest.approx([0.25] * 4, abs=0.01)
    assert all(
        set(name.split(", ")) < set(words.split()) for name, words in zip(month.names(), THEMES, strict=True)
    )
    assert type(cotopic.load(month.out / "model.safetensors")) in (cotopic.LDA, cotopic.MDC)
    assert "nothing is new" in month.run(status=1).printed


@both
def test_everything_follows_the_sheet_and_an_edit_can_be_undone(month):
    before = month.documents
    month.edit(name={0: "=Thé", 1: "Service"}, merge_into={2: " service"}, drop={3: "WAHR"})
    result = month.run("--by", "odd", "--label", "theme")
    assert month.names() == ["'=Thé", "Service", "Service", ""]
    assert month.documents[month.noun][:4].tolist() == [month.of[0], month.of[1], month.of[1], ""]
    assert set(result.groups) == set(month.of[:2]) == set(result.column(month.noun, "effects.csv"))
    assert set(result.column("name", "effects.csv")) == {"'=Thé", "Service"}
    assert "Service" in result.page and "20 documents in none" in result.page
    if (
        month.command == "cluster"
    ):  # Of the documents that are left, half of the even ones and all of the odd.
        assert sorted(map(float, result.column("effect", "effects.csv"))) == [-0.5, 0.5]

    file, texts = (
        month.out / "model.safetensors",
        ["green tea", "a bank fee", "dear sir, dear madam, regards"],
    )
    assert cotopic.load(file).predict(texts).tolist() == [int(month.of[0]), int(month.of[1]), -1]
    (new := month.folder / "new.txt").write_text("\n".join(texts))
    assert run(month.command, new, "--model", file, out=month.folder / "new").column("name") == [
        "'=Thé",
        "Service",
        "",
    ]

    month.edit(name={0: "", 1: ""}, merge_into={2: ""}, drop={3: ""})
    month.run()
    pd.testing.assert_frame_equal(month.documents, before)


@both
def test_names_carry_over_to_next_month(month):
    month.edit(name=dict(enumerate("ABCD")))
    table(np.random.default_rng(0).permutation(ROWS + 12)).to_csv(month.input, index=False)
    result = month.run()
    assert result.figure("New documents") == "12" and month.names() == list("ABCD")
    assert "No new fit" in result.printed and "No new fit" in result.page and "Novel" not in result.printed

    table(range(1000, 1000 + ROWS)).to_csv(month.input, index=False)
    assert "has only 0 of its 92 documents" in month.run(status=1).printed


@both
def test_a_new_theme_is_flagged_until_force_fits_again(month, monkeypatch):
    rng, words = np.random.default_rng(0), ["apple", "pay", "google", "watch", "wallet", "card"]
    theme = pd.DataFrame({"text": [" ".join(rng.choice(words, 12)) for _ in range(16)], "theme": 4, "odd": 0})
    pd.concat([table(range(ROWS + 12)), theme]).to_csv(month.input, index=False)
    for names in ("abcd", "ABCD"):  # The second run has no row that the first lacked.
        month.edit(name=dict(enumerate(names)))
        result = month.run()
        assert result.column("novel") == [""] * (ROWS + 12) + ["yes"] * 16 and result.figure("Novel") == "16"
        assert all("false trend" in text and "--force" in text for text in (result.printed, result.page))
        assert set(re.search(r"theme: (.*)\)", result.printed)[1].split()) < set(words) - {"card"}
    if month.command == "cluster":
        assert max(map(float, result.column("confidence")[-16:])) < 0.5

    monkeypatch.undo()
    assert "No new fit" not in month.run("--force").printed and "novel" not in month.documents
    assert "google" in cotopic.load(month.out / "model.safetensors").vocabulary_
    assert len(set(month.names()[:4]) & set("ABCD")) >= 2  # Five themes now share four groups.


def test_the_users_own_columns_order_and_separator_stay(month):
    def save(sheet):
        sheet = sheet.assign(**{"Who": "Ann", "": ["no header", "", "", ""]}).rename(
            columns={"merge_into": "Merge into"}
        )
        rows = [list(sheet)[::-1], *sheet.values[::-1, ::-1], ["a remark", *[""] * 8]]
        with month.sheet.open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)

    month.edit(save, merge_into={0: f"{month.of[1]},0"})
    month.run()
    sheet = read(month.sheet)
    assert sheet.cluster.tolist() == ["3", "2", "1", "0", ""] and sheet.Who.tolist() == ["Ann"] * 4 + [""]
    assert sheet.iloc[3:, 0].tolist() == ["no header", "a remark"] and ";" in month.sheet.read_text("utf-8")
    assert sorted(sheet.share[:4].astype(float)) == pytest.approx([0, 0.25, 0.25, 0.5], abs=0.01)

    month.sheet.write_text(titled := "My topics\n" + month.sheet.read_text("utf-8-sig"))
    month.run("--by", "odd")
    assert month.sheet.read_text() == titled


def test_a_workbook_beside_the_sheet_counts_where_it_was_edited(month):
    def as_workbook(sheet):
        sheet.astype({"cluster": float}).to_excel(month.sheet.with_suffix(".xlsx"), index=False)

    month.edit(as_workbook, name={0: "A", 1: "B"})
    month.edit(name={1: "b"})
    os.utime(month.sheet.with_suffix(".xlsx"), (0, 0))
    printed = month.run().printed
    assert "has 'b' for 'name'" in printed and "has 'B'. The newer clusters.csv holds" in printed
    assert month.names()[:2] == ["A", "b"]
    month.edit(name={0: "a"})  # The workbook still has "A".
    assert "warning" not in month.run().printed and month.names()[:2] == ["a", "b"]
    month.edit(as_workbook, name={2: "C"})
    month.run()
    assert month.names()[:3] == ["a", "b", "C"] and "C" in set(read(month.sheet).name)


@pytest.mark.parametrize("hindrance", ["saved", "locked"])
def test_an_edit_is_kept_whenever_it_is_saved(month, monkeypatch, hindrance):
    def locked(file, mode="r", *more, opened=Path.open, **how):
        if file == month.sheet and "+" in mode:
            raise PermissionError
        return opened(file, mode, *more, **how)

    def and_then_saving(*args):
        prepare(*args)
        month.edit(name={1: "B"})

    month.edit(name={0: "A"})
    prepare = _run.Run.__init__
    with monkeypatch.context() as patch:
        if hindrance == "saved":
            patch.setattr(_run.Run, "__init__", and_then_saving)
        else:
            patch.setattr(Path, "open", locked)
        assert "warning: clusters.csv" in month.run().printed and month.names()[0] == "A"
    if hindrance == "locked":
        month.edit(name={1: "B"})
    month.run()
    assert month.names()[:2] == ["A", "B"]


def test_a_newer_workbook_stands_in_for_a_sheet_that_cannot_be_read(month):
    month.edit(lambda sheet: sheet.to_excel(month.sheet.with_suffix(".xlsx"), index=False), name={0: "Thé"})
    month.sheet.write_bytes(typed := "cluster,name,merge_into,drop\n0,Thé,,\n".encode("cp1252"))
    os.utime(month.sheet, (0, 0))
    month.run()
    assert month.names()[0] == "Thé" and "Thé" in set(read(month.sheet).name)
    assert (month.out / "clusters-earlier-1.csv").read_bytes() == typed


def test_a_note_in_the_sheet_outlasts_a_rerun_and_then_a_new_fit(month, monkeypatch):
    month.edit(lambda sheet: sheet.assign(note="ask Legal").to_csv(month.sheet, index=False))
    month.run("--by", "odd")
    monkeypatch.undo()
    month.run("--force")
    assert set(read(month.out / "clusters-earlier-1.csv").note) == {"ask Legal"}


def test_any_change_to_the_input_or_a_missing_result_is_reason_to_run(month):
    table(range(ROWS)).assign(odd=7).to_csv(month.input, index=False)
    assert "New documents" not in month.run().printed and set(month.documents.odd) == {"7"}
    (month.out / "report.html").unlink()
    assert month.run().page


def test_a_folder_that_was_copied_without_its_hidden_files_goes_on(month):
    month.run("--by", "odd")
    for file in month.out.glob(".*"):
        file.unlink()
    month.edit(name={0: "A"})
    month.run("--by", "odd")
    assert month.names()[0] == "A" and (month.out / "effects-earlier-1.csv").exists()


def test_a_run_that_fails_at_any_step_is_finished_by_the_same_command(month, monkeypatch):
    month.edit(name={0: "A"})
    month.documents.assign(note="mine").to_csv(month.out / "documents.csv", index=False)
    before = shutil.copytree(month.out, month.folder / "before")
    month.run()
    expected = snapshot(month.out)
    assert expected["documents-earlier-1.csv"] == snapshot(before)["documents.csv"]
    for step in count(step=4):  # The folder's own tests take every step.
        shutil.rmtree(month.out), shutil.copytree(before, month.out)
        try:
            with failing(step, Killed, for_good=True):
                month.run()
            break
        except Killed:
            month.run()
            assert snapshot(month.out) == expected
    assert step > 20


def test_a_new_fit_takes_over_the_names_and_keeps_the_old_sheet(month, monkeypatch):
    monkeypatch.undo()
    month.edit(name=dict(enumerate("ABCD")))
    typed = month.sheet.read_bytes()
    assert "another --seed" in month.run("--seed", 1, status=1).printed
    month.run("--seed", 1, "--force")
    assert month.names() == list("ABCD") and (month.out / "clusters-earlier-1.csv").read_bytes() == typed


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("0,,9,", "row 2, in the column 'merge_into': There is no cluster 9"),
        ("0,,tea,", "no cluster 'tea'"),
        ("0,,1,\n1,,0,", "in a circle: 0 into 1 into 0"),
        ("0,,,maybe", "row 2 has 'maybe' in the column 'drop'"),
        ("0,,,x\n1,,0,\n2,,0,\n3,,2,", "Every cluster would be dropped"),
        ("7,a,,", "row 2 has '7' in the column 'cluster'"),
        (",a,,", "row 2 has '' in the column 'cluster'"),
        ("0,a,,\n0,b,,", "row 3 is a second line for cluster 0"),
        ("0,café,,", "save it as 'CSV UTF-8'"),
        (None, "Was one column sorted alone?"),
    ],
)
def test_a_spoiled_sheet_is_named_and_left_as_it_is(month, lines, cause):
    if lines:
        month.sheet.write_text(f"cluster,name,merge_into,drop\n{lines}\n", encoding="cp1252")
    else:
        read(month.sheet).assign(cluster=[3, 2, 1, 0]).to_csv(month.sheet, index=False)
    before = list(map(Path.read_bytes, sorted(month.out.iterdir())))
    printed = month.run("--force", status=1).printed
    assert "clusters.csv" in printed and cause in printed
    assert list(map(Path.read_bytes, sorted(month.out.iterdir()))) == before


@pytest.mark.exhaustive
@both
def test_in_python_one_splits_and_asks_a_function_for_names(month):
    corpus, model = cotopic.read_corpus(month.input), cotopic.load(month.out / "model.safetensors")
    a, b, c, d = map(int, month.of)
    curated = cotopic.curate(model).rename({c: "Bank"}).merge(a, into=b).split(b, corpus).drop(d)
    found = curated.predict(corpus).reshape(-1, 4)
    assert (found == found[0]).all() and {*found[0, :2]} == {4, 5} and found[0, 2:].tolist() == [c, -1]

    def namer(words, texts):
        [theme] = [
            theme for theme in THEMES if set(" ".join([*words[:3], *texts]).split()) <= set(theme.split())
        ]
        return theme.split()[0].upper()

    cotopic.save(curated.suggest_names(namer, corpus), file := month.folder / "mine.safetensors")
    assert cotopic.load(file).names_ == {found[0, 0]: "TEA", found[0, 1]: "PARCEL", c: "Bank"}
    result = run(month.command, month.input, "--model", file, out=month.folder / "mine")
    assert result.column("name") == ["TEA", "PARCEL", "Bank", ""] * (ROWS // 4)
    with pytest.raises(ValueError, match="restore it first"):
        curated.split(d, corpus)
    assert d in curated.restore(d).numbers_


@pytest.mark.parametrize("month", [TOPICS], indirect=True)
def test_merged_topics_are_sums_and_outlast_more_training(month):
    corpus, model = cotopic.read_corpus(month.input), cotopic.load(month.out / "model.safetensors")
    curated, before = cotopic.curate(model).merge(0, into=3).rename({3: "Both"}), model.components_
    more = corpus[np.arange(ROWS) % 4 * (np.arange(ROWS) < 60)]  # Half of them have one theme.
    curated.partial_fit(more)
    assert model.components_ is before and not np.allclose(curated.fitted.components_, before)
    proportions = curated.fitted.transform(corpus)
    assert curated.names_[3] == "Both"
    np.testing.assert_allclose(curated.transform(corpus)[:, 2], proportions[:, [0, 3]].sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(
        cotopic.curate(model).merge(0, into=3).components_[2], before[[0, 3]].mean(axis=0), atol=0.003
    )
