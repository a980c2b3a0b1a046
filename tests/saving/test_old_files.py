"""What an earlier release saved must open whole, and go on as it would have.

When a format is raised, `python -m tests.saving.released tests/saving/format-N` writes its files.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans

import cotopic
from cotopic.corpus import Reader
from cotopic.mdc import InteractionGraph
from cotopic.mdc._schedule import checked_schedule
from tests.saving import released, reread
from tests.saving.shop import outputs

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("format-*"))
FIRST_OUTPUTS = json.loads((HERE / "format-1/outputs.json").read_text())
NEXT_STEPS = {folder.name: json.loads((folder / "next-steps.json").read_text()) for folder in FOLDERS}
# Files of today's format need no migration, so they are the least likely to break.
MODELS = [
    pytest.param(folder, name, marks=[pytest.mark.exhaustive] * (folder == FOLDERS[-1].name))
    for folder, names in NEXT_STEPS.items()
    for name in names
]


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


@pytest.mark.parametrize(("folder", "name"), MODELS)
def test_an_old_model_goes_on_as_it_would_have_even_when_saved_again(tmp_path, folder, name):
    parts = released.PARTS.get(name, {})
    old = cotopic.load(HERE / folder / f"{name.replace(' ', '-')}.safetensors", **parts)
    cotopic.save(old, tmp_path / "again.safetensors")
    found = dict(released.next_steps(name, cotopic.load(tmp_path / "again.safetensors", **parts)))
    recorded = dict(NEXT_STEPS[folder][name])
    if "linkage" in recorded:  # The two sides of a merge are in no order.
        for steps in (found, recorded):
            steps["linkage"] = [[*sorted(row[:2]), *row[2:]] for row in steps["linkage"]]
    if "moves" in recorded:
        recorded["moves"] = [move.replace("deal", "restart") for move in recorded["moves"]]
    if "estimate" in recorded:  # A labeller predicts as it did. It audits, asks and learns as today's does.
        (value, *_, n), (_, low, high, its_n) = found["estimate"], recorded.pop("estimate")
        assert low <= value <= high and n == its_n
        for step in ("ask", "audit", "confidence_", *["spread"] * ("regression" in name)):
            assert len(found[step]) == len(recorded.pop(step))
    for step, expected in recorded.items():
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
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=False))
    assert len(after) == 12 + 5
    assert sum(row["source"] == "given" for row in results) == 9
    assert [row["prediction"] for row in results] == released.documents().labels.tolist()


@pytest.fixture
def read_otherwise(monkeypatch):
    """Every cell gives another text than it did in 0.2, as one with HTML does."""

    def read(reader, path, read=Reader.read):
        source = read(reader, path)
        texts = [text.upper() for text in source.corpus.texts]
        corpus = cotopic.Corpus.from_texts(texts, ids=source.corpus.ids, min_count=1)
        corpus._remember(source.corpus.texts)
        return source._replace(corpus=corpus)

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


@pytest.mark.parametrize("folder", NEXT_STEPS)
def test_the_settings_of_an_old_mdc_are_spelled_as_today(folder):
    published, known = (
        clone(cotopic.load(HERE / folder / f"{name}-clusters.safetensors")) for name in ("published", "known")
    )
    assert published.algorithm == "bekkerman"
    steps = checked_schedule(known.schedule, InteractionGraph.from_corpus(released.documents()))
    assert [step.move for step in steps] == ["restart", "agglomerate"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("source", reread.SOURCES)
@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_update_keeps_the_answers_about_texts_that_are_read_otherwise_today(tmp_path, folder, source, stored):
    labeller = cotopic.load(HERE / folder / f"reread-{source}.safetensors")
    given = dict(zip(labeller.queries_.tolist(), labeller.answers_, strict=True))
    corpus = cotopic.read_corpus(reread.write_source(tmp_path / source, range(reread.N)[::-1]), min_count=1)
    assert corpus.texts[0].split()[-1] == "thé"
    if stored:
        cotopic.write_corpus(corpus, tmp_path / "all.corpus")
        corpus = cotopic.read_corpus(tmp_path / "all.corpus")[:]
    for _ in range(2):  # The second time, it knows today's texts.
        labeller.update(corpus)
        assert dict(zip((reread.N - 1 - labeller.queries_).tolist(), labeller.answers_, strict=True)) == given


def test_update_says_so_if_bare_texts_cost_an_old_labeller_answers(tmp_path):
    labeller = cotopic.load(HERE / "format-2/reread-a.csv.safetensors").set_params(clusterer=KMeans(3))
    corpus = cotopic.read_corpus(reread.write_source(tmp_path / "a.csv", range(reread.N)), min_count=1)
    n_changed = np.sum(labeller.queries_ % 3 > 0)
    with pytest.warns(UserWarning, match=rf"{n_changed} answer.s. are dropped.*read_corpus"):
        labeller.update(list(corpus.texts))
