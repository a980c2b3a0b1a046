"""`cotopic label` over weeks: answers that are slips, saves at any moment, and an input that changes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic import _labeller
from cotopic.datasets import load_texts
from cotopic.labelling import _answers
from cotopic.workflows import _run, _vectors
from cotopic.workflows.folder._files import VECTORS
from cotopic.workflows.folder._sheet import Sheet
from tests.cli.survey import run
from tests.cli.test_embed import encoded as encoded
from tests.corpus.test_vectors import tiny_model
from tests.saving import released

pytestmark = pytest.mark.usefixtures("without_mdc")

WORDS = {
    "billing": "invoice refund charge payment receipt credit price bank",
    "shipping": "parcel courier depot driver tracking delivery late box",
    "login": "password token browser session locked reset username error",
    "garden": "spade compost tulip hedge lawn shed rake seed",
}


def tickets(kinds, first=0):
    rng = np.random.default_rng(first)
    texts = [" ".join(rng.choice(WORDS[kind].split(), 9)) for kind in kinds]
    return pd.DataFrame(
        {"id": [f"t{first + row}" for row in range(len(kinds))], "text": texts, "kind": kinds}
    )


TICKETS, LATER = tickets(["billing", "shipping", "login"] * 30), tickets(["garden", "login"] * 12, 90)


def table(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


class Desk:
    """A folder, its input, and a person who knows each text's kind."""

    def __init__(self, folder, frame):
        self.input, self.out, self.sheet = folder / "in.csv", folder / "out", folder / "out/questions.csv"
        self.hand_in(frame)

    def hand_in(self, frame):
        self.frame = frame
        frame.to_csv(self.input, index=False)

    def run(self, budget, *more, status=0):
        return run("label", self.input, "--budget", budget, *more, out=self.out, status=status)

    def answer(self, *first):
        sheet, kinds = (
            table(self.sheet),
            dict(zip(self.frame.text.str.split().str.join(" "), self.frame.kind, strict=True)),
        )
        sheet["answer"] = [*first, *sheet.text.map(kinds).fillna(sheet.answer)[len(first) :]]
        sheet.to_csv(self.sheet, index=False)
        return sheet

    @property
    def results(self):
        return table(self.out / "documents.csv")

    @property
    def given(self):
        return dict(self.results.query("source == 'given'")[["text", "prediction"]].values)


@pytest.fixture(scope="module")
def without_mdc():
    """Which would be compiled for each size of input."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_labeller, "mdc_ensemble", lambda _, corpus: [np.ones((len(corpus), 1))])
        yield


@pytest.fixture(scope="module")
def _asked(tmp_path_factory):
    (desk := Desk(tmp_path_factory.mktemp("desk"), TICKETS)).run(9)
    return desk.out


@pytest.fixture
def desk(_asked, tmp_path):
    shutil.copytree(_asked, tmp_path / "out")
    return Desk(tmp_path, TICKETS)


def test_doubtful_answers_are_queried_and_a_cleared_one_is_withdrawn(desk):
    rows = desk.answer("?", "n/a", "billing; login", "shiping", "shipping", "shipping").row
    printed = desk.run(0).printed
    assert set(desk.results.prediction) <= set(WORDS) and len(desk.given) == 5
    assert (
        f"'shiping' in row {rows[3]} (line 5) may be a slip for 'shipping'" in printed
        and printed.count("left out") == 4
    )

    sheet = desk.answer("", "n/a")
    desk.run(0, "--accept", "N/A")
    assert desk.given == dict(sheet[1:][["text", "answer"]].values)
    sheet = desk.answer("", "n/a", "")
    printed = desk.run(0).printed
    assert (
        f"Withdrew 1 answer ({TICKETS.kind[int(sheet.row[2]) - 1]!r} for the id {sheet.id[2]!r})" in printed
    )
    assert len(desk.given) == 7 and "left out" not in printed

    desk.answer(*[""] * 9)
    assert "Withdrew 7 answers" in desk.run(0).printed and set(desk.results.prediction) == {""}


def test_one_and_one_point_nought_are_one_class(desk):
    codes = {"billing": 1, "shipping": 2, "login": 3}
    desk.hand_in(TICKETS.assign(code=TICKETS.kind.map(codes)[:9]))
    desk.answer(*desk.answer().answer.map(codes))
    desk.run(0, "--label", "code")
    assert set(desk.results.prediction) == {"1", "2", "3"}


def test_answers_that_are_saved_during_a_round_survive_it(desk, monkeypatch):
    desk.answer(*desk.answer().answer[:5], *[""] * 4)
    spread = cotopic.ClusterLabeller.spread

    def while_saving(*args, **more):
        desk.answer().assign(note="mine").to_csv(desk.sheet, index=False)
        return spread(*args, **more)

    with monkeypatch.context() as patch:
        patch.setattr(cotopic.ClusterLabeller, "spread", while_saving)
        assert "saved during this run" in desk.run(3).printed
    assert [list(map(bool, table(desk.sheet)[name])) for name in ("answer", "note")] == [
        [1] * 9 + [0] * 3
    ] * 2
    desk.run(3)
    assert len(desk.given) == 9 and len(table(desk.sheet)) == 12


def test_a_sheet_that_is_locked_overwritten_or_deleted_gets_its_lines_back(desk, monkeypatch):
    def locked(self):
        raise PermissionError(13, "Permission denied")

    stale = desk.answer()
    with monkeypatch.context() as patch:
        patch.setattr(Sheet, "save", locked)
        assert "If it is open, close it" in desk.run(3).printed
    desk.run(3)
    whole = table(desk.sheet).sort_values("id", ignore_index=True)
    assert len(whole) == 12
    for spoil in (lambda: stale[1:].to_csv(desk.sheet, index=False), desk.sheet.unlink):
        spoil(), (desk.out / "questions.xlsx").unlink()
        assert "To withdraw an answer, clear its cell" in desk.run(3).printed
        assert table(desk.sheet).sort_values("id", ignore_index=True).equals(whole)


def test_force_keeps_a_sheet_that_has_only_notes(desk):
    table(desk.sheet).assign(note="mine").to_csv(desk.sheet, index=False)
    desk.run(4, "--force")
    assert list(table(desk.sheet).note) == ["mine"] * 9


@pytest.mark.parametrize(
    "columns", [pytest.param(["id", "text", "kind"], marks=pytest.mark.exhaustive), ["text", "kind"]]
)
def test_answers_carry_over_and_a_new_theme_is_asked_about_first(tmp_path, columns):
    (desk := Desk(tmp_path, TICKETS[columns])).run(9, "--audit", 6)
    given = dict(desk.answer()[["text", "answer"]].values)
    desk.hand_in(pd.concat([TICKETS, LATER]).sample(frac=1, random_state=0)[columns])
    result, results = desk.run(3), desk.results
    assert desk.given == given and "24 new rows" in result.printed and "from 6 random" in result.printed
    is_garden = results.kind == "garden"
    assert list(results.novel == "yes") == list(is_garden) == list(results.candidate_theme == "0")
    assert results.confidence[is_garden].astype(float).max() < 0.5 and "candidate theme" in result.page
    sheet = desk.answer()
    assert sheet.answer[15] == "garden" and list(results.text[sheet.row.astype(int) - 1]) == list(sheet.text)

    desk.hand_in(desk.frame[desk.frame.text != sheet.text[0]])
    assert "lacks the document of 1 answer" in desk.run(0).printed
    assert list(desk.results.prediction) == list(desk.frame.kind) and table(desk.sheet).answer[0]
    shares = pd.read_csv(desk.out / "classes.csv").set_index("name").sort_index()
    truth = desk.frame.kind.value_counts(normalize=True).sort_index()
    assert ((shares.low <= truth) & (truth <= shares.high)).all()


def test_a_saved_model_says_which_rows_are_novel(desk, tmp_path):
    desk.answer(), desk.run(0), LATER.to_csv(later := tmp_path / "later.csv", index=False)
    result = run("label", later, "--model", desk.out / "model.safetensors", out=tmp_path / "later")
    assert result.column("novel") == ["yes", ""] * 12 and "12 (new rows unlike" in result.printed
    assert max(map(float, result.column("confidence")[::2])) < 0.5


def test_only_new_rows_are_embedded_even_after_a_kill(tmp_path, monkeypatch, encoded):
    desk, embed = Desk(tmp_path, TICKETS), ("--embed", tiny_model(tmp_path / "encoder"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(_vectors, "WORTH_KEEPING", -1)
        patch.setattr(cotopic.ClusterLabeller, "fit", lambda *args, **more: 1 / 0)
        desk.run(9, *embed)
    desk.run(9, *embed), desk.answer(), desk.hand_in(pd.concat([LATER, TICKETS[::-1]]))
    desk.run(0, *embed)
    assert encoded == [90, 24] and not list(desk.out.glob("*checkpoint*"))
    expected = cotopic.read_corpus(desk.input, embed=embed[1]).vectors
    np.testing.assert_allclose(np.load(desk.out / VECTORS), expected, atol=1e-6)


def test_a_file_of_vectors_must_follow_the_input(tmp_path):
    desk, vectors = Desk(tmp_path, TICKETS), np.random.default_rng(0).normal(size=(114, 4))
    np.save(file := tmp_path / "v.npy", vectors[:90])
    desk.run(9, "--embed", file), desk.hand_in(TICKETS[::-1])
    assert "each document keeps the vector" in desk.run(9, "--embed", file).printed
    np.testing.assert_allclose(np.load(desk.out / VECTORS), vectors[:90][::-1], rtol=1e-6)
    np.save(file, vectors)
    desk.hand_in(pd.concat([TICKETS[::-1], LATER]))
    assert "in the order that the input has now" in desk.run(9, "--embed", file, status=1).printed
    desk.hand_in(pd.concat([TICKETS, LATER]))
    assert "a vector for every row" in desk.run(9, status=1).printed
    desk.hand_in(TICKETS[::-1]), (desk.out / VECTORS).unlink()
    assert "lost its copy of the vectors" in desk.run(9, status=1).printed


@pytest.mark.parametrize("has_ids", [True, False])
def test_an_answer_follows_a_corrected_text_only_by_the_users_own_id(desk, has_ids):
    frame = TICKETS.copy() if has_ids else TICKETS.drop(columns="id")
    desk.hand_in(frame)
    row = int(desk.answer().row[0]) - 1
    desk.run(0)
    frame.loc[row, "text"] += " again"
    desk.hand_in(frame)
    for _ in range(2):
        assert ("lacks the document" in desk.run(0).printed) != has_ids
        assert (desk.results.source[row] == "given") == has_ids


def test_an_answer_does_not_follow_an_id_that_is_dealt_out_again(desk):
    desk.hand_in(TICKETS)
    row = int(desk.answer().row[0]) - 1
    desk.run(0)
    frame = TICKETS.copy()
    frame.loc[row, "text"] = LATER.text.iloc[0]
    others = frame.index != row
    frame.loc[others, "id"] = np.roll(frame.id[others], 1)
    desk.hand_in(frame)
    assert "lacks the document" in desk.run(0).printed and desk.results.source[row] == "predicted"


def test_the_task_is_guessed_from_all_the_answers_unless_it_was_stated(desk):
    prices = [str(100 + 37 * number) for number in range(30)]
    desk.answer(*prices[:2], *[""] * 7)
    assert "Task: classification" in desk.run(21).printed
    desk.answer(*prices)
    printed = desk.run(0).printed
    assert "Task: regression" in printed and "Replaced" not in printed
    assert not (desk.out / "classes.csv").exists()
    desk.answer(*["cheap"] * 15, *prices[15:])
    assert "(line 2) is not a number" in desk.run(0, status=1).printed
    desk.answer(*prices)
    desk.run(0, "--task", "classification")
    assert "Task: classification." in desk.run(0).printed


def test_a_round_that_is_stopped_before_its_questions_draws_one_audit(desk, monkeypatch):
    def stop(self):
        raise KeyboardInterrupt

    desk.answer()
    with monkeypatch.context() as patch:
        patch.setattr(Sheet, "save", stop)
        desk.run(3, "--audit", 5, status=130)
    desk.run(3, "--audit", 5)
    assert len(table(desk.sheet)) == 9 + 3 + 5


def test_too_many_labels_are_refused_before_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(cotopic.ClusterLabeller, "fit", None)
    monkeypatch.setattr(_answers, "MOST_ANSWERS", 89)
    monkeypatch.setattr(_run, "MOST_GROUPS", 2)
    desk = Desk(tmp_path, TICKETS.assign(code=TICKETS.kind[:9]))
    assert "90 answers, over the limit" in desk.run(5, "--label", "kind", status=1).printed
    assert "3 classes, over the limit" in desk.run(5, "--label", "code", status=1).printed


def test_a_half_answered_folder_of_the_release_takes_a_changed_input(tmp_path):
    old = Path(released.__file__).parent / "format-1"
    shutil.copytree(old / "label", tmp_path / "out")
    earlier = table(old / "tickets.csv")
    desk = Desk(tmp_path, pd.concat([LATER[["text"]], earlier[["text"]][::-1]]))
    answered = table(desk.sheet).query("answer != ''")
    desk.run(5)
    assert desk.given == dict(answered[["text", "answer"]].values)


@pytest.mark.exhaustive
def test_a_month_on_banking77(dataset, tmp_path):
    corpus = dataset(load_texts, "banking77")
    frame = pd.DataFrame({"text": list(corpus.texts), "kind": corpus.labels}).sample(frac=1, random_state=0)
    is_unseen = frame.kind.isin(["apple_pay_or_google_pay", "age_limit"])
    (desk := Desk(tmp_path, frame[~is_unseen][:4000])).run(225)
    desk.answer(), desk.run(0, "--audit", 30), desk.answer()
    desk.run(0)
    given = desk.given
    desk.hand_in(pd.concat([frame[~is_unseen][:4500], frame[is_unseen][:150]]).sort_values("text"))
    desk.run(20)
    results = desk.results
    unseen = results.kind.isin(frame.kind[is_unseen])
    assert desk.given == given and (results.novel == "yes")[~unseen].mean() < 0.01
    assert (
        (results.novel == "yes")[unseen].mean()
        > 0.8
        > 0.15
        > (results.confidence[unseen].astype(float) > 0.5).mean()
    )
    assert set(desk.answer().answer[255:265]) >= set(frame.kind[is_unseen])
    desk.run(0)
    assert (desk.results.prediction == results.kind)[unseen].mean() > 0.8
