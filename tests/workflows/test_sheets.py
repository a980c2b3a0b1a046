"""The sheet of questions by itself: whose answer a line is, and what a round may do to the file."""

import os

import numpy as np
import pandas as pd
import pytest

from cotopic import Corpus
from cotopic.workflows.folder._matching import Matcher
from cotopic.workflows.folder._questions import LAYOUT, Questions
from cotopic.workflows.folder._sheet import Sheet

TEXTS = ["green tea", "late  parcel", "=1+1", "ok", "ok", "1/2", "café"]
CORPUS = Corpus.from_texts(TEXTS, ids=["007", *"bcdefg"], min_count=1)
SAME = Matcher(CORPUS, np.arange(7), {0, 1, 2, 4, 5}, ids_hold=True)
# The last round had them backwards, with their rows' numbers for ids.
REVERSED = Matcher(
    Corpus.from_texts(TEXTS, ids=range(1, 8), min_count=1), np.arange(7)[::-1], {0, 1, 4}, False
)
HEAD = "row,id,answer,text\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "questions.csv"


def questions(file, text=None, matcher=SAME):
    if text is not None:
        file.write_bytes(text.encode())
    return Questions(Sheet.read(file, LAYOUT), matcher)


def answers(*args, **more):
    return {row: answer.cell for row, answer in questions(*args, **more).answers.items() if answer}


@pytest.mark.parametrize(
    ("text", "matcher", "expected"),
    [
        (HEAD + "2,7,x,green tea\n1,b,y,late parcel\n", SAME, {0: "x", 1: "y"}),  # `row` was sorted alone
        (HEAD + "3,c,'=x,'=1+1\n1,e,y,ok\n", SAME, {2: "=x", 4: "y"}),
        (HEAD + "1,007,x,green tea\n6,f,y,02-Jan\n", SAME, {0: "x", 5: "y"}),  # taken for a date
        (HEAD + "7,,x,\n,b,y,\n,,z,green tea\n,,,\n", SAME, {6: "x", 1: "y", 0: "z"}),
        ("Title\n\nAnswer;ID\nx;b\n", SAME, {1: "x"}),
        (HEAD + "7,7,x,green tea\n3,3,y,ok\n1,,z,\n", REVERSED, {0: "x", 4: "y", 6: "z"}),
        (
            HEAD + "1,1,x,green tea\n2,2,y,late parcel\n1,1,,ok\n",
            REVERSED,
            {0: "x", 1: "y"},
        ),  # an older order
        ("row,id,answer\n7,7,x\n", REVERSED, {0: "x"}),
        (HEAD + "1,007,x,green tea\n4,z,y,a text that has gone\n", SAME, {0: "x"}),
    ],
)
def test_an_answer_goes_to_its_own_document(file, text, matcher, expected):
    assert answers(file, text, matcher=matcher) == expected


@pytest.mark.parametrize(
    ("text", "matcher", "cause"),
    [
        (HEAD + "2,b,x,green tea\n", SAME, "row 2 has the id of one document and the text of another"),
        (HEAD + "1,007,x,another\n2,b,y,collection\n", SAME, "row 2 has a text that is not in the input"),
        (HEAD + "1,1,x,green tea\n2,,y,\n", REVERSED, "row 3 has no text, in a sheet whose rows have moved"),
        (HEAD + ",,x,\n", SAME, "row 2 has an answer, but names no document"),
        (HEAD + '1,007,"x,green tea\n', SAME, "row 2 opens a quote"),
        ("row,answer,Answer\n", SAME, "several columns called 'answer'"),
    ],
)
def test_a_line_that_could_be_about_two_documents_is_refused(file, text, matcher, cause):
    with pytest.raises(ValueError, match=rf"questions\.csv.*{cause}"):
        questions(file, text, matcher)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_new_questions_are_appended_and_every_byte_of_the_users_stays(file, ending):
    lines = [
        "mine",
        "text;row;answer;id;;Sum",
        '"green tea";1; x;7;"two\nlines";=A1+1;beyond',
        "",
        ";;;;a note",
    ]
    typed = ending.join(lines)
    found = questions(file, typed)
    with file.open("rb") as still_open:
        assert found.save([0, 6, 2], {6: "lost"})
        assert still_open.read().decode() == ending.join([typed, "café;7;lost;g;;", "'=1+1;3;;c;;", ""])
    assert list(file.parent.iterdir()) == [file]


def test_a_change_within_the_sheet_touches_only_its_lines_and_keeps_a_copy(file):
    typed = 'row,answer,id,text\n7,x,7,green tea,"a\nnote"\n6,"y",6,late parcel,\n2,z\n'
    assert questions(file, typed, REVERSED).save([], {})
    assert (
        file.read_text() == 'row,answer,id,text\n1,x,1,green tea,"a\nnote"\n2,y,2,late parcel,\n6,z,6,1/2\n'
    )
    assert [copy.read_text() for copy in file.parent.glob(".cotopic-questions-*")] == [typed]


@pytest.mark.parametrize("typed", [None, HEAD + "1,007,,green tea\n", "row,answer\n1,\n"])
def test_nothing_is_written_over_a_later_save(file, typed):
    found = questions(file, typed)
    file.write_text(later := HEAD + "1,007,mine,green tea\n")
    assert not found.save([1], {}) and file.read_text() == later


@pytest.mark.filterwarnings("ignore:questions.csv has .* where")
def test_the_csv_file_and_the_workbook_each_have_the_say_on_what_was_changed_there(file):
    def save_book(*typed):
        frame = pd.DataFrame({"Row": [1, 2, 7], "Answer": typed, "": ["a note", None, None]})
        frame.to_excel(file.with_suffix(".xlsx"), index=False)

    file.write_text("row,answer\n1,old\n2,tea\n3,jam\n")
    os.utime(file, (0, 0))
    save_book("new", None, 4.5)
    assert answers(file) == {0: "new", 1: "tea", 2: "jam", 6: 4.5}
    assert questions(file).save([], {}) and "1,new,a note,007,green tea" in file.read_text()

    file.write_text(file.read_text().replace("1,new", "1,"))
    os.utime(file, (0, 0))
    save_book("new", "cup", None)
    assert answers(file) == {1: "cup", 2: "jam"}


def test_a_file_in_another_encoding_is_made_again_from_the_workbook(file):
    file.write_bytes(b"row,answer\n1,caf\xe9\n")
    os.utime(file, (0, 0))
    pd.DataFrame({"row": [1], "answer": ["café"]}).to_excel(file.with_suffix(".xlsx"), index=False)
    assert questions(file).save([], {})
    file.with_suffix(".xlsx").unlink()
    assert answers(file) == {0: "café"}
