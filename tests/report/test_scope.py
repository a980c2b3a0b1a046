"""Pages, tables and the terminal name only what occurs in their own documents."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from cotopic import Corpus
from cotopic.report import Grouping, own_rows
from tests.cli.survey import CLASSES, CLUSTER, TOPICS, WORDS, run, survey as survey

PRIVATE = [*WORDS["NA"].split(), "kitchen"]  # the words of the rows about tea, and their desk


def assert_holds_only_the_post(result, folder):
    files = [file for file in result.out.iterdir() if file.suffix in (".csv", ".html")]
    shown = {file.name: file.read_text("utf-8") for file in files}
    shown["report.html"] = re.sub(r"(?s)<(style|script)>.*?</\1>", "", shown["report.html"])
    for name, text in (shown | {"terminal": result.printed}).items():
        assert not re.findall(rf"\b({'|'.join(PRIVATE)})\b", text), name
        assert str(folder) not in text or name == "terminal"
    assert "parcel" in shown["report.html"] and "· 6 different words" in shown["report.html"]


def without_tea(survey, file):
    lines = survey.read_text("utf-8").splitlines(keepends=True)
    file.write_text("".join(line for line in lines if "kitchen" not in line), "utf-8")
    return file


@pytest.mark.parametrize(
    "line",
    [
        TOPICS,
        CLUSTER,
        pytest.param(CLASSES, marks=pytest.mark.exhaustive),
        "label --budget 4 --label kind --view desk",
    ],
)
def test_a_saved_model_brings_none_of_its_own_words(survey, tmp_path, line):
    command, *flags = line.split()
    fitted = run(command, survey, *flags, *["--hold-out", 0] * (command != "label"), out=tmp_path / "a")
    assert "kettle" in fitted.page
    public = without_tea(survey, tmp_path / "public.csv")
    applied = run(command, public, "--model", fitted.out / "model.safetensors", out=tmp_path / "b")
    assert_holds_only_the_post(applied, tmp_path)


@pytest.mark.parametrize("line", [pytest.param(TOPICS, marks=pytest.mark.exhaustive), CLUSTER])
def test_words_leave_with_their_rows_and_the_sheet_goes_on_working(survey, tmp_path, line):
    (file := tmp_path / "in.csv").write_bytes(survey.read_bytes())
    words, noun = [*line.split(), file, "--hold-out", 0], line.split()[0].rstrip("s")
    first = run(*words, out=tmp_path / "out")
    without_tea(survey, file)
    assert_holds_only_the_post(run(*words, out=first.out), tmp_path)

    sheet, post = first.out / f"{noun}s.csv", first.column("name")[0]
    sheet.write_text(sheet.read_text("utf-8").replace(f'"{post}"', "Post", 1), "utf-8")
    assert_holds_only_the_post(renamed := run(*words, out=first.out), tmp_path)
    assert renamed.column("name")[0] == "Post"

    file.write_bytes(survey.read_bytes())  # A name that was only suggested is not taken for the user's.
    assert set(run(*words, out=first.out).column("name")[0].split(", ")) < set(PRIVATE)


def test_a_persons_name_stays_and_a_suggested_one_is_made_again():
    corpus = Corpus(np.array([[0, 1, 1, 1]]), ["secret", "box", "stamp", "late"])
    rows = [
        {"topic": 0, "name": "secret, box", "words": ["secret", "box"]},
        {"topic": 1, "name": "secret", "words": ["stamp", "secret"]},
        {"topic": 2, "name": "secret", "words": ["secret"]},
    ]
    found = [(row["name"], row["words"]) for row in own_rows(rows, "topic", corpus, named={1})]
    assert found == [("box", ["box"]), ("secret", ["stamp"]), ("topic 2", [])]


@pytest.mark.parametrize("drops", [set(), {2}])
def test_a_topics_counts_are_of_the_documents_at_hand(drops):
    corpus = Corpus(np.array([[0, 6, 2, 9]]), ["secret", "box", "stamp", "regards"])
    topics = np.array([[0.5, 0.375, 0.125, 1e-6], [0.5, 0.125, 0.375, 1e-6]])
    model = SimpleNamespace(components_=topics, word_counts_=np.ones(4), edits_=SimpleNamespace(drops=drops))
    grouping = Grouping.of_topics(corpus, model, np.array([[0.5, 0.5]]))
    assert grouping.word_counts[0] == pytest.approx([0, 4.5, 0.5, 0 if drops else 4.5], abs=1e-3)
