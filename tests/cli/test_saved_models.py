"""--model."""

import shutil

import numpy as np
import pytest

import cotopic
from cotopic.labelling import _novelty
from tests.cli.survey import CLASSES, CLUSTER, TOPICS, WORDS, on_survey as on_survey, run, survey as survey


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
    monkeypatch.setattr(_novelty, "FALSE_DISCOVERIES", 1)  # Any row that is compared is then novel.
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
