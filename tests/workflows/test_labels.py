"""The results of `label` and of `predict`."""

import pandas as pd
import pytest

import cotopic
from tests.cli.survey import SCORES, on_survey as on_survey, survey as survey
from tests.cli.test_rounds import TICKETS, Desk, table, without_mdc as without_mdc

pytestmark = pytest.mark.usefixtures("without_mdc")

FRAME = TICKETS.drop(columns="id").set_axis(range(1000, 910, -1))
CODES = FRAME.kind.map({"billing": 1, "shipping": 2, "login": 3})


@pytest.fixture
def result():
    return cotopic.label(FRAME, budget=9)


@pytest.mark.parametrize("form", ["list", "series", "dict", "frame"])
def test_answers_in_any_form_reach_their_documents_and_numbers_stay_numbers(result, form):
    questions = result.questions
    assert questions.text.equals(FRAME.text[questions.index]) and result.documents.prediction.isna().all()
    given = CODES[questions.index]
    forms = {"list": given.tolist(), "series": given[::-1], "dict": given.to_dict()}
    result.answer(forms.get(form, questions.assign(answer=given)[::-1]), budget=3)
    assert result.documents.prediction.equals(CODES) and result.groups.name.tolist() == [1, 2, 3]
    assert set(result.documents.query("source == 'given'").index) == set(questions.index)
    assert len(result.questions) == 3 and not set(result.questions.index) & set(questions.index)


def test_an_answer_can_be_left_for_later_corrected_and_withdrawn(result):
    first, *others = asked = result.questions.index.tolist()
    result.answer(FRAME.kind[others].to_dict(), budget=0)
    assert result.questions.index.tolist() == [first]
    with pytest.warns(
        UserWarning, match=f"'loginn' in the row with the index {first} may be a slip.*accept="
    ):
        result.answer({first: "loginn"}, budget=0)
    assert result.answer(accept="loginn", budget=0).documents.prediction[first] == "loginn"
    with pytest.warns(UserWarning, match="Withdrew 1 answer"):
        result.answer({first: None}, budget=0, audit=6)
    assert result.documents.source[asked].tolist() == ["predicted"] + ["given"] * 8
    assert result.answer(FRAME.kind[result.questions.index]).checks.value["Accuracy"] > 0.8

    refusals = [
        (["a"], "1 entries, but there are 9 questions"),
        ({5: "a"}, "key 5, which is not in the input's index"),
        (pd.Series(["a"] * 9), "index 0, 1, 2"),
    ]
    for answers, cause in refusals:
        with pytest.raises(ValueError, match=cause):
            result.answer(answers)


def test_python_and_the_sheet_take_turns_and_no_answer_is_lost(result, tmp_path):
    desk, asked = Desk(tmp_path, FRAME), result.questions.index
    result.answer(FRAME.kind[asked[:4]], budget=0).write(desk.out)
    assert table(desk.sheet).answer.tolist() == [*FRAME.kind[asked[:4]], *[""] * 5]
    desk.answer(*FRAME.kind[asked[:4]], "garden", "", "", "", FRAME.kind[asked[8]])
    with pytest.raises(ValueError, match=r"disagree on row \d+ \(line 6\)"):
        result.answer(FRAME.kind[asked[4:8]], budget=0).write(desk.out)
    desk.answer(*FRAME.kind[asked[:4]], "", "", "", "")
    with pytest.warns(UserWarning, match="next run will use them"):
        result.write(desk.out)
    assert table(desk.sheet).answer.tolist() == FRAME.kind[asked].tolist()

    desk.run(3)
    assert len(desk.given) == 9 and desk.results.prediction.tolist() == FRAME.kind.tolist()
    with pytest.raises(FileExistsError, match="holds other rounds"):
        result.write(desk.out, force=True)
    again = cotopic.label(desk.input, budget=3, out=desk.out)  # Nothing is new, so it only opens the folder.
    assert again.questions.row.tolist() == table(desk.sheet).row[9:].astype(int).tolist()


@pytest.mark.filterwarnings("ignore:No word is left")
def test_a_result_brings_its_interval_to_new_documents(on_survey, survey):
    result = cotopic.predict(survey, model=on_survey(SCORES).out / "model.safetensors")
    result.margin = 0.25  # The survey has too few labels to measure one.
    new = cotopic.predict(["green tea", "late parcel"], model=result).documents
    assert (new.high - new.low).tolist() == pytest.approx([0.5] * 2) and new.low[0] > new.high[1]
    assert list(result.groups)[:2] == ["topic", "name"]
