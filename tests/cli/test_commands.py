"""The commands from end to end, on a made-up survey. They share its shape, and so their compiled code."""

import csv
import errno
import json
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.cli import _job, main
from cotopic.inference._driver import Driver
from cotopic.labelling import _themes
from cotopic.runtime import Manifest, ResultsFolder, _checkpoint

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
        data = json.loads(re.search(r'application/json">(.*?)</script>', self.page)[1])
        return {group["name"]: group for group in data["groupings"][0]["groups"]}


def run(*words, out, status=0):
    with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
        assert main([*map(str, words), "--out", str(out)]) == status, printed.getvalue()
    return Result(out, printed.getvalue())


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """As a spreadsheet program with a decimal comma saves it. The last answer has no word."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("input") / "survey.csv"
    rows = [["Survey, spring"], [], ["ID", " Text", "Kind", "Score", "Desk", "Sent", "Team"]]
    for row, kind in enumerate(KINDS):
        labels = ["", ""] if row in UNLABELLED else [kind, f"{4 if kind == 'NA' else 1},{row % 5 + 3}"]
        text = " ".join(rng.choice(WORDS[kind].split(), 12)) if row < 59 else "?"
        sent = f"{row // 2 + 1}/{3 if kind == 'NA' else 9}/2024"
        rows.append([IDS[row], text, *labels, "kitchen" if kind == "NA" else "post room", sent, row % 7])
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


@pytest.fixture(scope="module")
def on_survey(survey, tmp_path_factory):
    return cache(lambda line: run(*line.split(), survey, out=tmp_path_factory.mktemp("run") / "results"))


TOPICS = "topics -k 2 --seed 1 --label score"
CLUSTER = "cluster -k 2 --view desk --label kind"
CLASSES = "predict -k 2 --label kind"
SCORES = "predict -k 2 --label score"


def assert_splits_the_kinds(groups):
    assert len(set(zip(groups[:59], KINDS, strict=False))) == len(set(groups[:59])) == 2


@pytest.mark.parametrize("line", [TOPICS, CLUSTER, CLASSES, SCORES])
def test_every_document_keeps_its_row_and_its_id(on_survey, line):
    result = on_survey(line)
    assert {file.name for file in result.out.iterdir()} - {"topics.csv", "clusters.csv"} == {
        ".cotopic-manifest.json",
        ".cotopic-sample",
        "documents.csv",
        "model.safetensors",
        "report.html",
    }
    assert result.column("id") == IDS and result.column("words")[-2:] == ["12", "0"]
    assert "No word is left in 1 document" in result.printed and "No word is left" in result.page


@pytest.mark.parametrize("line", [TOPICS, CLUSTER, CLASSES, "label --budget 4"])
def test_the_inputs_own_columns_follow_the_results(on_survey, survey, line):
    read = partial(pd.read_csv, sep=";", dtype=str, keep_default_na=False)
    own, written = (
        read(survey, skiprows=2).rename(columns=str.strip),
        read(on_survey(line).out / "documents.csv"),
    )
    pd.testing.assert_frame_equal(written.iloc[:, -7:], own.replace("=post", "'=post"))
    assert list(written)[:2] == ["row", "id"]


def test_a_workbook_in_gives_a_workbook_out(on_survey, tmp_path):
    rows = {
        "text": ["green tea " * 40, "late parcel"],
        "topic": ["007", "-x"],
        "sent": pd.to_datetime(["2024-03-01"] * 2),
    }
    pd.DataFrame(rows).to_excel(tmp_path / "new.xlsx", index=False)
    model = "--model", on_survey(TOPICS).out / "model.safetensors"
    result = run("topics", tmp_path / "new.xlsx", *model, out=tmp_path)
    book = pd.read_excel(tmp_path / "documents.xlsx")
    assert list(book)[:8] == ["row", "id", "topic", "share", "topic_0", "topic_1", "words", "excerpt"]
    assert book[["text", "topic (input)", "sent"]].T.values.tolist() == list(map(list, rows.values()))
    assert list(map(float, result.column("share"))) == book.share.tolist()
    assert result.column("sent") == ["2024-03-01"] * 2

    (tmp_path / "new.jsonl").write_text('{"text": "tea"}\n{"tags": ["a"], "text": "box", "": 1}\n')
    result = run("topics", tmp_path / "new.jsonl", *model, "--force", out=tmp_path)
    assert result.column("tags") == ["", '["a"]'] and result.column("unnamed") == ["", "1"]
    assert not (tmp_path / "documents.xlsx").exists()


def test_topics(on_survey, survey):
    result = on_survey(TOPICS)
    assert_splits_the_kinds(result.column("topic"))
    assert set(result.groups[result.column("topic")[0]]["headline"]) == set(WORDS["NA"].split())
    assert 5.5 < float(result.figure("Held-out perplexity")) < 8  # Six words are equally likely.
    assert result.figure("Converged") == "yes"
    assert re.findall(r"<td>([+-].*?)</td>", result.page) == ["+1.5", "-1.5"]  # Each topic's mean score.

    corpus = cotopic.read_corpus(survey)
    in_python = cotopic.LDA(2, random_state=1).fit(corpus).transform(corpus)
    np.testing.assert_allclose(np.float64(result.column("topic_0")), in_python[:, 0], atol=1e-4)


def test_topics_follow_their_sheet(on_survey, survey, tmp_path):
    shutil.copytree((first := on_survey(TOPICS)).out, tmp_path, dirs_exist_ok=True)
    tea, post = first.column("topic")[:2]
    (tmp_path / "topics.csv").write_text(f"topic;name;merge_into;drop\n{tea};Tea;;\n{post};;;x\n")
    result = run(*TOPICS.split(), survey, out=tmp_path)
    assert "Fitting" not in result.printed and result.column("name")[:58] == ["Tea", ""] * 29
    assert result.column(f"topic_{tea}")[:2] == ["1", "0"]
    assert result.figure("Held-out perplexity") == first.figure("Held-out perplexity")


def test_cluster(on_survey):
    result = on_survey(CLUSTER)
    assert_splits_the_kinds(result.column("cluster"))
    assert result.groups[result.column("cluster")[0]]["views"] == [["desk", ["kitchen"]]]
    assert (result.figure("Purity"), result.figure("Stability")) == ("100%", "1.00")
    assert 5.5 < float(result.figure("Held-out perplexity")) < 8
    assert "Clusters of documents and of words" in result.page and "and of desk" in result.page


def test_predict_fills_in_classes(on_survey):
    result = on_survey(CLASSES)
    assert result.printed.count("Task: classification") == 1 and result.figure("Held-out accuracy") == "100%"
    assert result.column("prediction")[:59] == [kind.replace("=", "'=") for kind in KINDS[:59]]
    assert result.column("source") == ["given"] * 40 + ["predicted"] * 20
    assert float(result.column("confidence")[58]) > 0.5 and result.column("confidence")[59] == "0"
    assert result.groups[result.column("topic")[0]]["remark"].startswith("Points to NA")
    assert result.column("moved_by_words")[0] == "" and "low" not in pd.read_csv(
        result.out / "documents.csv", sep=";"
    )
    for kind, moves in zip(KINDS[40:59], result.column("moved_by_words")[40:], strict=False):
        word, move = moves.split("; ")[0].split()
        assert word in WORDS[kind] and float(move) > 0


def test_predict_fills_in_quantities(on_survey):
    result = on_survey(SCORES)
    assert "Task: regression" in result.printed and float(result.figure("Held-out R²")) > 0.9
    assert result.column("prediction")[:2] == ["4.3", "1.4"]
    np.testing.assert_allclose(np.float64(result.column("prediction")[40:58]), [4.5, 1.5] * 9, atol=0.2)
    assert result.groups[result.column("topic")[0]]["remark"].startswith("Effect on the prediction: +1.")


@pytest.mark.parametrize(
    ("line", "column"), [(TOPICS, "topic"), (CLUSTER, "cluster"), (CLASSES, "prediction")]
)
def test_a_saved_model_applies_to_new_input(on_survey, tmp_path, line, column):
    (new := tmp_path / "new.txt").write_text("A late parcel, at last\nGreen tea in a cup\n")
    first = on_survey(line)
    result = run(line.split()[0], new, "--model", first.out / "model.safetensors", out=tmp_path / "results")
    assert result.column(column) == first.column(column)[1::-1]


@pytest.mark.parametrize("source", ["command", "python"])
@pytest.mark.parametrize("line", [TOPICS, CLUSTER, CLASSES])
def test_a_saved_model_flags_the_rows_on_a_new_subject(on_survey, tmp_path, line, source):
    rng, subjects = np.random.default_rng(1), [*WORDS.values(), "goal referee pitch striker penalty cup"]
    (new := tmp_path / "new.txt").write_text(
        "\n".join(" ".join(rng.choice(words.split(), 12)) for words in subjects * 20)
    )
    file = on_survey(line).out / "model.safetensors"
    if source == "python":
        cotopic.save(cotopic.load(file), file := tmp_path / "own.safetensors")
    result = run(line.split()[0], new, "--model", file, out=tmp_path / "results")
    assert result.column("novel") == ["", "", "yes"] * 20 and "referee" in result.page
    assert ("none of its documents" in result.printed) == (source == "python")
    assert not (result.out / ".cotopic-sample").exists()
    if line != TOPICS:
        confidence = np.float64(result.column("confidence")).reshape(20, 3).mean(axis=0)
        assert confidence[2] < 0.4 and confidence[:2].min() > 0.6


def test_a_new_subject_in_known_words_is_found_by_the_models_own_sample_alone(on_survey, tmp_path):
    rng, subjects = np.random.default_rng(1), [*WORDS.values(), "tea parcel"]
    (new := tmp_path / "new.txt").write_text(
        "\n".join(" ".join(rng.choice(words.split(), 12)) for words in subjects * 20)
    )
    fit = shutil.copytree(on_survey(TOPICS).out, tmp_path / "fit")
    command = "topics", new, "--model", fit / "model.safetensors"
    assert run(*command, out=tmp_path / "a").column("novel") == ["", "", "yes"] * 20
    shutil.copy(on_survey(CLASSES).out / ".cotopic-sample", fit)
    assert "none of its documents" in run(*command, out=tmp_path / "b").printed


def test_no_document_of_the_fit_is_novel_to_its_model(on_survey, survey, tmp_path, monkeypatch):
    model = on_survey(TOPICS).out / "model.safetensors"
    monkeypatch.setattr(_themes, "LEAST_EXCESS", -100)  # Any row that is compared is then novel.
    (grown := tmp_path / "grown.csv").write_bytes(survey.read_bytes() + b"new;green tea;;;;;\r\n")
    assert run("topics", grown, "--model", model, out=tmp_path / "a").column("novel") == [""] * 60 + ["yes"]


def test_a_report_names_files_without_their_folders(on_survey, survey, tmp_path):
    (labels := tmp_path / "labels.txt").write_text("a\nb\n")
    (new := tmp_path / "new.txt").write_text("late parcel\ngreen tea\n")
    model = on_survey(TOPICS).out / "model.safetensors"
    page = run("topics", new, "--label", labels, "--model", model, out=tmp_path / "results").page
    assert "labels.txt" in page and tmp_path.name not in page and model.parent.parent.name not in page


def test_a_saved_model_that_does_not_suit_is_refused(on_survey, survey, tmp_path):
    model = on_survey(TOPICS).out / "model.safetensors"
    assert "use `cotopic topics`" in run("cluster", survey, "--model", model, out=tmp_path, status=1).printed
    (new := tmp_path / "new.txt").write_text("zebra\n")
    assert (
        "no word that the model knows" in run("topics", new, "--model", model, out=tmp_path, status=1).printed
    )


def test_a_seed_repeats_every_byte_and_force_replaces(on_survey, survey, tmp_path):
    (tmp_path / "documents.csv").write_text("earlier")
    run(*TOPICS.split(), survey, "--force", out=tmp_path)
    for name in Manifest.read(first := on_survey(TOPICS).out).written:
        assert (tmp_path / name).read_bytes() == (first / name).read_bytes()
    assert (tmp_path / "documents-earlier-1.csv").read_text() == "earlier"


def test_counts_with_word_settings(survey, tmp_path):
    corpus = cotopic.read_corpus(survey)
    cells = [
        [f"{word}:{count:.0f}" for word, count in enumerate(row) if count] for row in corpus.counts.toarray()
    ]
    (tmp_path / "a.ldac").write_text("\n".join(f"{len(row) + 1} {' '.join(row)} 12:1" for row in cells))
    (tmp_path / "a.vocab").write_text("\n".join([*corpus.vocabulary, "hello"]))
    (tmp_path / "stop.txt").write_text("Hello, goodbye\n")
    settings = "--stop-words", tmp_path / "stop.txt", "--hold-out", 0
    result = run("topics", tmp_path / "a.ldac", "-k", 2, *settings, out=tmp_path)
    assert_splits_the_kinds(result.column("topic"))
    assert "hello" not in result.page and set(result.column("excerpt")[0].split()) <= set(WORDS["NA"].split())
    assert result.figure("Held-out perplexity") == "not measured"


@pytest.mark.parametrize(
    ("line", "column"), [(TOPICS, "topic"), (CLUSTER, "cluster"), (CLASSES, "prediction"), (SCORES, None)]
)
def test_effects_by_a_column(on_survey, survey, tmp_path, line, column):
    model = "--model", on_survey(line).out / "model.safetensors"
    result = run(line.split()[0], survey, *model, "--by", "desk", "--group", "team", out=tmp_path)
    key = column if column in ("topic", "cluster") else "name"
    effects = pd.read_csv(tmp_path / "effects.csv", sep=";", dtype={key: str}, keep_default_na=False)
    assert list(effects) == [*{key: 0, "name": 0}, "term", "effect", "low", "high", "standard_error"]
    assert set(effects.term) == {"desk[post room]"} and (
        not column or set(effects.name) == set(result.column("name"))
    )
    assert f"{effects.name[effects.effect.argmin()]}, -" in result.printed.partition("Largest fall: ")[2]
    effects = effects.set_index(key)
    name, expected = (result.column(column)[1], 1) if column else ("prediction", -3)
    assert effects.loc[name, ["effect", "low", "high"]].tolist() == pytest.approx([expected] * 3, abs=0.2)
    assert result.page.count('<th scope="row">post room</th>') == len(effects)
    run(line.split()[0], survey, *model, "--force", out=tmp_path)
    assert not (tmp_path / "effects.csv").exists()


@pytest.mark.parametrize("command", ["predict", "label"])
def test_effects_count_the_given_labels_in_python_too(on_survey, survey, tmp_path, command):
    frame = pd.read_csv(survey, sep=";", skiprows=2, keep_default_na=False)[:58]
    frame.loc[:11, "Kind"] = "NA"  # For six of the post room's 29, against their words.
    frame.to_csv(file := tmp_path / "a.csv", index=False)
    how = ("--budget", 4) if command == "label" else ("--model", on_survey(CLASSES).out / "model.safetensors")
    result = run(command, file, *how, "--label", "kind", "--by", "desk", out=tmp_path / "out")
    model = cotopic.load(how[1] if command == "predict" else result.out / "model.safetensors")
    given = frame.Kind.replace("", None) if command == "predict" else None
    in_python = cotopic.effects(model, frame[" Text"], "Desk", columns=frame, y=given)
    assert in_python.effect.tolist() == pytest.approx([23 / 29, -23 / 29])
    assert np.float64(result.column("effect", "effects.csv")) == pytest.approx(in_python.effect, abs=1e-4)


def test_effects_count_a_clustered_document_where_it_was_put(on_survey, survey):
    model = cotopic.load(on_survey(CLUSTER).out / "model.safetensors")
    corpus = cotopic.read_corpus(survey, views="desk")[np.arange(58)]
    fitted = getattr(model, "fitted", model)
    fitted.labels_ = np.where(np.arange(60) < 12, fitted.labels_[0], fitted.labels_)
    for each in (fitted, cotopic.curate(fitted)):
        found = cotopic.effects(each, corpus[::-1], "kind", columns={"kind": KINDS[:58][::-1]})
        assert found.effect.abs().tolist() == pytest.approx([23 / 29] * 2)


def test_a_run_says_how_it_read_each_column_and_takes_their_types(on_survey, survey, tmp_path):
    line = "topics", survey, "--model", on_survey(TOPICS).out / "model.safetensors", "--by", "team"
    result = run(*line, "--time", "sent", "--label", "score", out=tmp_path / "codes")
    assert [said for said in result.printed.splitlines() if said.startswith("Read '")][-3:] == [
        "Read 'team' as categories, 7 in all: '0', '1', '2', '3' and 3 more. "
        "If they are quantities, pass --type team=number.",
        "Read 'sent' as dates from 2024-03-01 to 2024-09-30.",
        "Read 'score' as numbers from 1.3 to 4.7.",
    ]
    assert "team[6]" in result.column("term", "effects.csv")
    result = run(*line, "--type", "Team=Number", out=tmp_path / "numbers")
    assert result.column("term", "effects.csv") == ["team"] * 2


def test_effects_over_time_are_those_of_python(on_survey, survey, tmp_path):
    file = on_survey(TOPICS).out / "model.safetensors"
    result = run("topics", survey, "--model", file, "--time", "Sent", out=tmp_path)
    frame = pd.read_csv(survey, sep=";", skiprows=2)
    effects = partial(
        cotopic.effects, cotopic.curate(cotopic.load(file)), frame[" Text"], "Sent", columns=frame
    )
    in_python, trends = effects(), pd.read_csv(tmp_path / "trends.csv", sep=";")
    pd.testing.assert_frame_equal(trends, effects(trend=True), check_dtype=False, atol=0.05)
    assert set(in_python.term) == {"Sent (per year)"} and trends["count"].sum() == pytest.approx(59, abs=1)
    assert result.page.count("</title></circle>") == len(trends)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "effects.csv", sep=";"), in_python, rtol=1e-4)
    assert in_python.effect.abs().tolist() == pytest.approx([2, 2], abs=0.1)  # All of it, in half a year.
    assert result.page.count('<polygon class="band"') == 2 and "Jun 2024" in result.page


def answer(result, answers, *, save_as="questions.csv"):
    """Fill in the sheet as a user might: sorted another way, and with a column of notes."""
    sheet = pd.read_csv(result.out / "questions.csv", sep=";", dtype=str, keep_default_na=False)[::-1]
    sheet = sheet.assign(answer=[answers[int(row) - 1] for row in sheet.row], Notes="mine")
    if save_as.endswith(".xlsx"):
        sheet.to_excel(result.out / save_as, index=False)
    else:
        sheet.to_csv(result.out / save_as, index=False, lineterminator="\r\n")
    return list(sheet.row)


def test_label_asks_spreads_and_asks_again(survey, tmp_path):
    first = run("label", survey, "--budget", 4, "--audit", 8, out=tmp_path)
    assert first.column("id") == IDS and set(first.column("prediction")) == {""}
    assert "has no new answer" in run("label", survey, "--budget", 4, out=tmp_path, status=1).printed

    kinds = [kind.replace("=", "'=") for kind in KINDS]
    asked = answer(first, kinds)
    second = run("label", survey, "--budget", 4, "--force", out=tmp_path)
    assert "Task: classification" in second.printed and second.column("prediction")[:59] == kinds[:59]
    assert second.column("source").count("given") == 12 and "from 8 random questions" in second.printed
    rows, answers, notes = (second.column(name, "questions.csv") for name in ("row", "answer", "Notes"))
    assert rows[:12] == asked and len(set(rows)) == 16
    assert answers == [kinds[int(row) - 1] for row in asked] + [""] * 4 and notes == ["mine"] * 12 + [""] * 4

    (new := tmp_path / "new.txt").write_text("A late parcel, at last\nGreen tea in a cup\n")
    applied = run("label", new, "--model", tmp_path / "model.safetensors", out=tmp_path / "new")
    assert applied.column("prediction") == ["'=post", "NA"]
    assert "are not those that" in run("label", new, "--budget", 4, out=tmp_path, status=1).printed


def test_label_takes_quantities_from_a_workbook(survey, tmp_path):
    first = run("label", survey, "--budget", 6, out=tmp_path)
    scores = [(4 if kind == "NA" else 1) + row / 1000 for row, kind in enumerate(KINDS)]
    answer(first, scores, save_as="questions.xlsx")
    second = run("label", survey, "--budget", 0, out=tmp_path)
    assert "Task: regression" in second.printed and len(pd.read_csv(tmp_path / "questions.csv", sep=";")) == 6
    np.testing.assert_allclose(np.float64(second.column("prediction")[:59]), scores[:59], atol=1)


def test_label_starts_from_the_labels_that_exist(survey, tmp_path):
    result = run("label", survey, "--budget", 4, "--label", "kind", "--by", "desk", out=tmp_path)
    assert result.column("name", "effects.csv") == result.column("name", "classes.csv") == ["'=post", "NA"]
    assert result.column("effect", "effects.csv") == ["1", "-1"]
    assert result.column("prediction")[40:58] == ["NA", "'=post"] * 9
    sheet = pd.read_csv(tmp_path / "questions.csv", sep=";")
    assert len(sheet) == 4 and set(sheet.row - 1) <= set(UNLABELLED)


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (b"row,answer\n1,a\n1,b\n", "row 2 and row 3 give two answers"),
        (b"row,answer\nx,a\n", "row 2 has 'x' in the column 'row'"),
        (b"row,answer\n61,a\n", "asks about row 61, but there are 60"),
        (b"row,answer\n1,caf\xe9\n", "save it as 'CSV UTF-8'"),
        (b"row,label\n1,a\n", "no column 'answer'"),
    ],
)
def test_a_spoiled_sheet_is_named_and_left_as_it_is(on_survey, survey, tmp_path, sheet, cause):
    shutil.copytree(on_survey("label --budget 4").out, tmp_path, dirs_exist_ok=True)
    (tmp_path / "questions.csv").write_bytes(sheet)
    printed = run("label", survey, "--budget", 4, "--force", out=tmp_path, status=1).printed
    assert re.search(rf"questions\.csv.*{cause}", printed)
    assert (tmp_path / "questions.csv").read_bytes() == sheet


def test_a_long_fit_outlasts_a_full_disk(on_survey, survey, tmp_path, monkeypatch):
    def full(*args, **more):
        raise OSError(errno.ENOSPC, "No space left on device", "report.html")

    expected = on_survey(TOPICS)
    with monkeypatch.context() as patch:
        patch.setattr(_job, "WORTH_KEEPING", -1)
        patch.setattr(ResultsFolder, "commit", full)
        assert "Make room" in run(*TOPICS.split(), survey, out=tmp_path, status=1).printed
    result = run(*TOPICS.split(), survey, out=tmp_path)
    assert "Fitting" not in result.printed and result.page == expected.page
    assert not list(tmp_path.glob("*checkpoint*"))


def test_a_command_that_was_stopped_goes_on_from_its_checkpoint(on_survey, survey, tmp_path, monkeypatch):
    epoch, epochs = Driver.stage, []

    def stopping_once(*args):
        epochs.append(len(args[1].history))
        if len(epochs) == 6:
            raise KeyboardInterrupt
        return epoch(*args)

    expected = on_survey(TOPICS)
    monkeypatch.setattr(_checkpoint, "_EVERY", 0)
    monkeypatch.setattr(Driver, "stage", stopping_once)
    assert "Run the same command" in run(*TOPICS.split(), survey, out=tmp_path, status=130).printed
    run(*TOPICS.split(), survey, out=tmp_path)
    assert epochs[6] > 0
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        file.name: file.read_bytes() for file in expected.out.iterdir()
    }
