"""`--embed`, on the survey of the other tests and with an encoder of a few words."""

import numpy as np
import pytest

import cotopic
from cotopic.corpus import Encoder, _encoder
from cotopic.workflows.folder._files import VECTORS
from tests.cli.survey import KINDS, answer, assert_splits_the_kinds, run, survey as survey
from tests.corpus.test_vectors import tiny_model


@pytest.fixture
def encoded(monkeypatch):
    """The number of texts in each call of an encoder."""
    calls, encode = [], Encoder.encode
    monkeypatch.setattr(
        Encoder, "encode", lambda self, texts: calls.append(len(texts)) or encode(self, texts)
    )
    return calls


def test_rounds_embed_once_and_the_model_embeds_new_text(survey, tmp_path, encoded):
    folder, out = tiny_model(tmp_path / "encoder"), tmp_path / "out"
    first = run("label", survey, "--budget", 6, "--embed", folder, out=out)
    assert "--embed" not in first.printed and "No word is left" not in first.printed
    assert str(tmp_path) not in first.page
    answer(first, scores := [4.1 if kind == "NA" else 1.2 + row / 1000 for row, kind in enumerate(KINDS)])
    second = run("label", survey, "--budget", 2, "--embed", folder, out=out)  # Another task, so another fit.
    assert "Task: regression" in second.printed
    answer_again = run("label", survey, "--budget", 2, "--force", out=out)
    np.testing.assert_allclose(np.float64(answer_again.column("prediction")[:59]), scores[:59], atol=1)
    assert encoded == [60] and "vectors" in cotopic.load(out / "model.safetensors").weights_

    (new := tmp_path / "new.txt").write_text("red wine\napple pie\n")  # words that only the encoder knows
    run("label", new, "--model", out / "model.safetensors", out=tmp_path / "new")
    assert encoded == [60, 2]
    other = run("label", survey, "--budget", 2, "--embed", "v.npy", out=out, status=1)
    assert f"The fit took its vectors from {str(folder)!r}" in other.printed


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("cluster", "encoder"),
        ("cluster", "file"),
        pytest.param("topics", "file", marks=pytest.mark.exhaustive),
        pytest.param("topics", "encoder", marks=pytest.mark.exhaustive),
    ],
)
def test_a_fit_with_vectors_is_checked_and_applied(survey, tmp_path, command, source):
    np.save(file := tmp_path / "v.npy", np.eye(4)[np.arange(60) % 2])
    embed = "--embed", file if source == "file" else tiny_model(tmp_path / "encoder")
    first = run(command, survey, "-k", 2, *embed, "--by", "desk", out=tmp_path / "a")
    assert 5.5 < float(first.figure("Held-out perplexity")) < 8  # Six words are equally likely.
    assert_splits_the_kinds(groups := first.column(command.rstrip("s")))
    applied = run(command, survey, "--model", first.out / "model.safetensors", *embed, out=tmp_path / "b")
    assert applied.column(command.rstrip("s"))[:59] == groups[:59]


def test_a_document_with_a_vector_and_no_word_counts_in_the_effects(survey, tmp_path):
    np.save(file := tmp_path / "v.npy", np.eye(4)[np.arange(60) % 2])
    result = run("cluster", survey, "-k", 2, "--hold-out", 0, "--embed", file, "--time", "sent", out=tmp_path)
    assert np.float64(result.column("count", "trends.csv")).sum() == pytest.approx(60, abs=0.5)
    corpus, model = cotopic.read_corpus(survey, vectors=file), cotopic.load(tmp_path / "model.safetensors")
    trends = cotopic.effects(model, corpus, "row", columns={"row": np.arange(60) // 6}, trend=True)
    assert trends["count"].sum() == pytest.approx(60)


@pytest.mark.parametrize("embeds", [False, True])
def test_a_blank_document_is_counted_unsure_and_never_asked_about(survey, tmp_path, embeds):
    (file := tmp_path / "in.csv").write_text(survey.read_text("utf-8").replace(";?;", "; ;"), "utf-8")
    embed = ["--embed", tiny_model(tmp_path / "encoder")] * embeds
    clusters = run("cluster", file, "-k", 2, "--hold-out", 0, *embed, out=tmp_path / "a")
    first = run("label", file, "--budget", 50, "--audit", 10, *embed, out=tmp_path / "b")
    assert sorted(map(int, answer(first, KINDS))) == list(range(1, 60))
    labels = run("label", file, "--budget", 5, out=first.out)
    assert len(labels.column("row", "questions.csv")) == 59
    applied = run("label", file, "--model", first.out / "model.safetensors", out=tmp_path / "c")
    for result in (clusters, labels, applied):
        *others, blank = map(float, result.column("confidence"))
        assert blank == 0 and min(others) > 0.5 and "No word is left in 1 document" in result.printed


def test_a_model_of_a_files_vectors_asks_for_a_file(survey, tmp_path):
    np.save(file := tmp_path / "v.npy", np.eye(2)[np.arange(60) % 2])
    run("label", survey, "--budget", 4, "--label", "kind", "--embed", file, out=tmp_path / "a")
    apply = "label", survey, "--model", tmp_path / "a/model.safetensors"
    assert "pass --embed FILE.npy" in run(*apply, out=tmp_path / "b", status=1).printed
    assert run(*apply, "--embed", file, out=tmp_path / "b").column("prediction")[-2:] == ["NA", "'=post"]


def test_a_file_of_vectors_stays_with_its_documents_when_the_input_is_sorted(survey, tmp_path):
    lines = survey.read_text("utf-8").splitlines(keepends=True)
    (table := tmp_path / "in.csv").write_text("".join(lines), "utf-8")
    np.save(file := tmp_path / "v.npy", vectors := np.eye(4)[np.arange(60) % 2])
    command, out = ("cluster", table, "-k", 2, "--embed", file), tmp_path / "a"
    run(*command, out=out)
    table.write_text("".join(lines[:3] + lines[:2:-1]), "utf-8")
    run("cluster", table, "--model", out / "model.safetensors", "--embed", file, out=tmp_path / "b")
    run(*command, out=out), run(*command, "--force", out=out)
    for folder in (out, tmp_path / "b"):
        np.testing.assert_array_equal(np.load(folder / VECTORS), vectors[::-1])

    np.save(file, vectors[::-1][[1, 0, *range(2, 60)]])
    assert "other vectors than in the last run" in run(*command, out=out, status=1).printed
    np.save(file, vectors[::-1] * 1.001)
    assert "keeps the vector" not in run(*command, out=out).printed


def test_short_texts_get_a_hint_and_a_later_round_cannot_add_vectors(survey, tmp_path):
    assert run("label", survey, "--budget", 4, out=tmp_path).printed.count("--embed") == 1
    later = run("label", survey, "--budget", 4, "--embed", out=tmp_path, status=1)
    assert "The first round had no vectors" in later.printed


@pytest.mark.parametrize("command", ["topics", "cluster"])
@pytest.mark.parametrize(
    ("vectors", "cause"),
    [
        (np.ones((3, 2)), "one row for each of 60 documents"),
        (np.full((60, 2), np.nan), "NaN"),
        (None, "No such"),
    ],
)
def test_bad_vectors_are_refused_by_name(survey, tmp_path, command, vectors, cause):
    if vectors is not None:
        np.save(tmp_path / "v.npy", vectors)
    [line] = run(
        command, survey, "-k", 2, "--embed", tmp_path / "v.npy", out=tmp_path, status=1
    ).printed.splitlines()
    assert cause in line and "v.npy" in line


def test_a_missing_extra_is_named(survey, tmp_path, monkeypatch):
    monkeypatch.setattr(_encoder, "find_spec", lambda name: None)
    assert "cotopic[embeddings]" in run("cluster", survey, "-k", 2, "--embed", out=tmp_path, status=1).printed
