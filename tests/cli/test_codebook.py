"""`cotopic label` with a codebook, with several labels, and with edits in classes.csv and in the workbook."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import cotopic
from cotopic.workflows._codebook import read_codebook
from tests.cli.test_rounds import (
    TICKETS,
    WORDS,
    Desk,
    _asked as _asked,
    desk as desk,
    table,
    without_mdc as without_mdc,
)

pytestmark = pytest.mark.usefixtures("without_mdc")

CODEBOOK = {"billing": ["invoice, refund"], "shipping": ["parcel", "a late courier"], "login": ["password"]}
TABLE = """name,description,example
billing,"invoice, refund",
shipping,parcel,
Shipping,,a late courier
login,password,
"""


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (TABLE, CODEBOOK),
        (
            "Our classes\n\n" + TABLE.replace(",", ";").replace("; r", ", r").replace("name", " Name"),
            CODEBOOK,
        ),
        ("billing\r\nname\r\n\r\nlate, or lost\r\n", {"billing": [], "name": [], "late, or lost": []}),
        ('Class\n"late, or lost"\nlogin,\n', {"late, or lost": [], "login": []}),
        ("```\nbilling\nlogin\n```\n", {"billing": [], "login": []}),
        ("class,meaning\nbilling,money\n", "no column 'name'"),
        ("name,example\nbilling,a\n,b\n", "row 3 has no name"),
        ("name\nnone\n", "names no class"),
    ],
)
def test_a_codebook_as_people_save_it(tmp_path, content, expected):
    (file := tmp_path / "classes.csv").write_text(content, encoding="utf-8-sig", newline="")
    if isinstance(expected, dict):
        assert read_codebook(file, None) == expected
    else:
        with pytest.raises(ValueError, match=rf"classes\.csv.*{expected}"):
            read_codebook(file, None)


def test_a_codebook_labels_at_once_and_its_workbook_offers_the_classes(tmp_path):
    (file := tmp_path / "codebook.csv").write_text(TABLE)
    (desk := Desk(tmp_path, TICKETS)).run(0, "--classes", file)
    assert list(desk.results.prediction) == list(TICKETS.kind)
    desk.run(3, "--audit", 4)
    sheet, book = table(desk.sheet), load_workbook(workbook := desk.out / "questions.xlsx")
    truth = list(TICKETS.kind[sheet.row.astype(int) - 1])
    assert list(sheet.suggestion) == [*truth[:3], *[""] * 4] and sheet.alternatives[0].endswith("| none")
    [validation] = book.worksheets[0].data_validations.dataValidation
    assert "C2" in validation.sqref and [a for [a] in book.worksheets[1].values] == [
        *sorted(CODEBOOK),
        "none",
    ]

    for line, answer in enumerate([truth[0].upper(), *truth[1:6]], 2):
        book.worksheets[0].cell(line, 3, answer)
    book.save(workbook)
    printed = desk.run(2).printed
    assert "from 3 random questions; 1 skipped" in printed and set(desk.results.prediction) == set(CODEBOOK)
    assert load_workbook(workbook).worksheets[0].max_row == 1 + 9
    desk.answer("none")  # A correction in the CSV file holds, though the workbook has the earlier answer.
    assert "newer" not in desk.run(0).printed and list(desk.given.values()).count("none") == 1


def test_classes_are_renamed_merged_and_restored_in_their_sheet(desk):
    def edit(**columns):
        table(desk.out / "classes.csv").assign(**columns).to_csv(desk.out / "classes.csv", index=False)

    answers = list(desk.answer().answer)
    desk.run(3)
    edit(name=["Money", "login", "shipping"], merge_into=["", "", "money"], note="mine")
    desk.run(3)
    assert list(desk.results.prediction) == list(TICKETS.kind.replace(["billing", "shipping"], "Money"))
    sheet = table(desk.out / "classes.csv")
    assert list(sheet.documents) == ["60", "30", ""] and set(sheet.note) == {"mine"}
    assert list(table(desk.sheet).answer[:9]) == answers
    edit(merge_into=["login", "Money", ""])
    assert "go in a circle" in desk.run(0, status=1).printed
    edit(merge_into="", **{"class": ["bills", "login", "shipping"]})
    assert "leave that column as it was" in desk.run(0, status=1).printed
    edit(**{"class": ["billing", "login", "shipping"]})
    desk.run(0)
    assert list(desk.results.prediction) == list(TICKETS.kind.replace("billing", "Money"))


def mixed(n_docs=90):
    rng, kinds = np.random.default_rng(0), np.array(sorted(CODEBOOK))
    lists = [kinds[rng.random(3) < 0.45].tolist() for _ in range(n_docs)]
    words = (
        [word for kind in each or ["garden"] for word in rng.choice(WORDS[kind].split(), 7)] for each in lists
    )
    labels = ["; ".join(each) or "none" for each in lists]
    return pd.DataFrame(
        {"text": list(map(" ".join, words)), "kind": labels, "desk": ["a", "b"] * (n_docs // 2)}
    )


def test_several_labels_need_their_flag_and_then_go_into_every_table(tmp_path):
    (desk := Desk(tmp_path, mixed())).run(20, "--audit", 8)
    desk.answer()
    assert "pass --multilabel" in desk.run(0, status=1).printed
    result, results = desk.run(2, "--multilabel", "--by", "desk"), desk.results
    assert np.mean(results.prediction == results.kind) > 0.93 and "right only if all" in result.printed
    has = results.kind.str.contains("login")
    assert (
        results.probability_login.astype(float)[has].min()
        > results.probability_login.astype(float)[~has].max()
    )
    shares = pd.read_csv(desk.out / "classes.csv").set_index("name")
    assert shares.low.login <= has.mean() <= shares.high.login
    assert result.column("name", "effects.csv") == list(shares.index) == sorted(CODEBOOK)
    applied = cotopic.label(desk.frame, model=desk.out / "model.safetensors")
    assert np.mean(applied.documents.prediction == desk.frame.kind) > 0.93


@pytest.mark.exhaustive
def test_the_functions_take_lists():
    frame = mixed()
    lists = frame.kind.str.split("; ")
    result = cotopic.label(frame[["text"]], 15, classes=CODEBOOK, multilabel=True)
    result.answer(lists[result.questions.index], budget=0)
    filled = cotopic.predict(frame.assign(kind=lists[:60]), "kind", k=2, multilabel=True)
    for found in (result, filled):
        assert np.mean(found.documents.prediction == frame.kind) > 0.9 and "login" in found.report()
    assert filled.checks.value["Held-out F1"] > 0.9
    assert list(filled.merge("login", into="none").rename({"billing": "money"}).model.classes_) == [
        "money",
        "shipping",
    ]
    assert (
        np.mean(filled.documents.prediction.str.contains("money") == frame.kind.str.contains("billing")) > 0.9
    )


def test_a_result_renames_and_merges_classes_and_its_folder_goes_on_with_them(tmp_path):
    def with_edits(changes):
        return list(TICKETS.kind.replace(changes))

    result = cotopic.label(TICKETS[["text"]], 9, out=(out := tmp_path / "out"))
    result.answer(TICKETS.kind[result.questions.index], budget=2).write(out)
    result.rename({"billing": "Money"}).answer({int(np.argmax(TICKETS.kind == "billing")): "money"}, budget=0)
    result.rename({"Money": "Cash"}).merge("login", into="shipping").write(out)
    expected = with_edits({"billing": "Cash", "login": "shipping"})
    assert list(result.documents.prediction) == expected and len(result.questions) == 2
    assert list(cotopic.label(TICKETS[["text"]], 0, out=out, force=True).documents.prediction) == expected

    result = cotopic.label(TICKETS[["text"]], 0, out=out, force=True)
    table(sheet := out / "classes.csv").assign(merge_into="").to_csv(sheet, index=False)
    result.write(out)
    assert list(result.documents.prediction) == with_edits({"billing": "Cash"})
    table(sheet).assign(name=["Cash", "Access", "shipping"]).to_csv(sheet, index=False)
    with pytest.raises(ValueError, match="have both renamed or merged"):
        result.rename({"shipping": "Post"}).write(out)
    for edit, message in [({"refunds": "a"}, "There is no class 'refunds'"), ({"Cash": "post"}, "use merge")]:
        with pytest.raises(ValueError, match=message):
            result.rename(edit)
