"""What each command writes about the survey."""

import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest

import cotopic
from tests.cli.survey import (
    CLASSES,
    CLUSTER,
    IDS,
    KINDS,
    SCORES,
    TOPICS,
    WORDS,
    assert_splits_the_kinds,
    on_survey as on_survey,
    run,
    survey as survey,
)


@pytest.mark.parametrize(
    "line", [TOPICS, CLUSTER, CLASSES, pytest.param(SCORES, marks=pytest.mark.exhaustive)]
)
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
    assert set(result.groups) == set(KINDS[:59]) and "  class NA " in result.printed
    assert result.groups_of_tab(1)[result.column("topic")[0]]["remark"].startswith("Points to NA")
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


@pytest.mark.exhaustive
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
