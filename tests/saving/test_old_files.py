"""What an earlier release saved must open whole, and go on as it would have.

When a format is raised, `python -m tests.saving.released tests/saving/format-N` writes its files.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cotopic
from cotopic.corpus import Reader
from tests.saving import released
from tests.saving.shop import outputs

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("format-*"))
FIRST_OUTPUTS = json.loads((HERE / "format-1/outputs.json").read_text())
NEXT_STEPS = {folder.name: json.loads((folder / "next-steps.json").read_text()) for folder in FOLDERS}


def assert_alike(found, expected, what, tolerance=2e-3):
    if (expected := np.asarray(expected)).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=tolerance, err_msg=what)
    else:
        assert np.asarray(found).tolist() == expected.tolist(), what


@pytest.mark.parametrize("name", FIRST_OUTPUTS)
def test_an_old_file_predicts_what_it_did(name):
    found = outputs(cotopic.load(HERE / f"format-1/{name}.safetensors"))
    for method, expected in FIRST_OUTPUTS[name].items():
        assert_alike(found[method], expected, method)


@pytest.mark.parametrize(("folder", "name"), [(f, name) for f, names in NEXT_STEPS.items() for name in names])
def test_an_old_model_goes_on_as_it_would_have_even_when_saved_again(tmp_path, folder, name):
    parts = released.PARTS.get(name, {})
    old = cotopic.load(HERE / folder / f"{name.replace(' ', '-')}.safetensors", **parts)
    cotopic.save(old, tmp_path / "again.safetensors")
    found = dict(released.next_steps(name, cotopic.load(tmp_path / "again.safetensors", **parts)))
    assert found.keys() == NEXT_STEPS[folder][name].keys()
    for step, expected in NEXT_STEPS[folder][name].items():
        # Learning, and the search for a document's mode, follow today's engine.
        assert_alike(
            found[step], expected, step, 0.03 if step == "partial_fit" or name == "own program" else 2e-3
        )


@pytest.mark.parametrize("folder", NEXT_STEPS)
def test_an_old_corpus_is_whole_and_counts_new_text_as_it_did(folder):
    old, source = cotopic.read_corpus(HERE / folder / "tickets.corpus"), released.documents(9)
    assert (list(old.texts), old.ids.tolist()) == (list(source.texts), source.ids.tolist())
    assert old.labels.tolist() == source.labels.tolist()
    assert (old.views["desk"].counts != source.views["desk"].counts).nnz == 0
    assert (source.like(old).counts != old.counts).nnz == 0
    assert list(old.views["plain"].tokeniser("The tea's top")) == ["the", "s", "top"]


@pytest.mark.parametrize("command", ["topics", "cluster"])
def test_a_folder_of_groups_keeps_its_names_and_knows_its_documents(tmp_path, capsys, command):
    out, noun = shutil.copytree(HERE / "format-2" / command, tmp_path / command), command.rstrip("s")
    texts = [*released.documents().texts, *released.documents(12, seed=9).texts]
    released.write_rows(tmp_path / "tickets.csv", [{"text": text} for text in texts])
    (tmp_path / "shop.mbox").write_text(released.mailbox(72))
    before = released.rows_of(out / "documents.csv")
    released.groups(tmp_path, command)
    after = released.rows_of(out / "documents.csv")
    assert "New documents: 12 " in capsys.readouterr().out
    assert [row[noun] for row in after[:60]] == [row[noun] for row in before]
    assert {row[noun]: row["name"] for row in after}.items() > {("0", "Applied"), ("1", "Typed")}
    assert released.rows_of(out / "documents-earlier-1.csv") == before
    if command == "cluster":
        assert sorted(file.stem for file in out.glob("folders/*")) == ["0 Applied", "1 Typed", "2"]


@pytest.mark.parametrize("folder", NEXT_STEPS)
def test_a_half_answered_folder_takes_its_next_round(tmp_path, folder):
    shutil.copytree(HERE / folder / "label", tmp_path / "label")
    shutil.copy(HERE / folder / "tickets.csv", tmp_path)
    before = released.rows_of(tmp_path / "label/questions.csv")
    released.label(tmp_path, "--budget", "5")
    after, results = (released.rows_of(tmp_path / f"label/{name}.csv") for name in ("questions", "documents"))
    assert after[:12] == before and len(after) == 12 + 5
    assert sum(row["source"] == "given" for row in results) == 9
    assert [row["prediction"] for row in results] == released.documents().labels.tolist()


@pytest.fixture
def read_otherwise(monkeypatch):
    """Every cell gives another text than it did in 0.2, as one with HTML does."""

    def read(reader, path, read=Reader.read):
        source = read(reader, path)
        texts = [text.upper() for text in source.corpus.texts]
        return source._replace(corpus=cotopic.Corpus.from_texts(texts, ids=source.corpus.ids, min_count=1))

    monkeypatch.setattr(Reader, "read", read)


def test_answers_stay_with_documents_whose_texts_are_read_otherwise_today(tmp_path, read_otherwise):
    shutil.copytree(HERE / "format-2/label", tmp_path / "label")
    rows = released.rows_of(HERE / "format-2/tickets.csv")
    given = {row["text"]: row["answer"] for row in released.rows_of(tmp_path / "label/questions.csv")}
    for order in (rows, rows[::-1], rows):
        released.write_rows(tmp_path / "tickets.csv", order)
        released.label(tmp_path, "--budget", "0")
        results = released.rows_of(tmp_path / "label/documents.csv")
        found = {row["text"]: row["prediction"] for row in results if row["source"] == "given"}
        assert len(found) == 9 and found.items() <= given.items()


def test_topics_go_on_with_texts_that_are_read_otherwise_today(tmp_path, capsys, read_otherwise):
    shutil.copytree(HERE / "format-2/topics", tmp_path / "topics")
    shutil.copy(HERE / "format-2/tickets.csv", tmp_path)
    released.groups(tmp_path, "topics")
    printed = capsys.readouterr().out
    assert "No new fit" in printed and "Typed" in printed and "New documents" not in printed
