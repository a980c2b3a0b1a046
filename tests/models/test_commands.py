"""What the commands do with the programs: --keywords, --embed, and the reasons and interval of `predict`."""

import numpy as np
import pytest

import cotopic
from cotopic.analysis import conformal_margin
from tests.cli.survey import KINDS, assert_splits_the_kinds, run, survey as survey


@pytest.mark.exhaustive
def test_keywords_steer_and_name_the_topics(survey, tmp_path):
    (file := tmp_path / "keywords.txt").write_text("Post: Parcel, stamp, pigeon\n\nkettle\n")
    result = run("topics", survey, "-k", 2, "--hold-out", 0, "--keywords", file, out=tmp_path / "out")
    assert result.column("topic")[:59] == [str(int(kind == "NA")) for kind in KINDS[:59]]
    assert (
        result.column("name")[1] == "Post"
        and "line 1: not among the counted words: 'pigeon'" in result.printed
    )
    applied = run("topics", survey, "--model", result.out / "model.safetensors", out=tmp_path / "applied")
    assert applied.column("name") == result.column("name")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("tea\npigeon, dove", "line 2 has no word that is counted"),
        ("\n", "it has no keywords"),
        ("tea\nbox\ncup", "has lines for 3 topics, but -k is 2"),
    ],
)
def test_a_bad_file_of_keywords_is_named(survey, tmp_path, lines, cause):
    (file := tmp_path / "keywords.txt").write_text(lines)
    printed = run("topics", survey, "-k", 2, "--keywords", file, out=tmp_path / "out", status=1).printed
    assert cause in printed and "keywords.txt" in printed


@pytest.mark.exhaustive
@pytest.mark.parametrize("keywords", [False, True])
def test_a_document_with_no_word_gets_its_topic_from_its_vector(survey, tmp_path, keywords):
    np.save(file := tmp_path / "v.npy", np.random.default_rng(0).normal(np.eye(2, 8)[np.arange(60) % 2], 0.1))
    (tmp_path / "keywords.txt").write_text("kettle")
    more = ["--keywords", tmp_path / "keywords.txt"] * keywords
    result = run("topics", survey, "-k", 2, "--embed", file, *more, out=tmp_path / "out")
    assert_splits_the_kinds(topics := result.column("topic"))
    assert topics[59] == topics[1] and float(result.column("share")[59]) > 0.8
    assert "centres" in cotopic.curate(cotopic.load(result.out / "model.safetensors")).fitted.posterior_.means


@pytest.mark.exhaustive
def test_a_quantitys_interval_holds_the_truth_and_is_kept_with_the_model(tmp_path):
    rng = np.random.default_rng(0)
    texts = rng.choice(["good", "bad", "film", "plot", "actor", "scene"], (1200, 12))
    truth = (texts == "good").sum(1) - (texts == "bad").sum(1) + rng.normal(size=1200)
    rows = (
        f"{' '.join(text)},{y if row < 700 else ''}"
        for row, (text, y) in enumerate(zip(texts, truth, strict=True))
    )
    (file := tmp_path / "reviews.csv").write_text("\n".join(["text,stars", *rows]))
    result = run("predict", file, "--label", "stars", "-k", 2, out=tmp_path / "out")
    low, high = (np.float64(result.column(end)[700:]) for end in ("low", "high"))
    assert 0.84 < np.mean((low < truth[700:]) & (truth[700:] < high)) < 0.96 and (high - low).max() < 4.5
    applied = run("predict", file, "--model", result.out / "model.safetensors", out=tmp_path / "applied")
    assert applied.column("low")[700:] == result.column("low")[700:]


def test_the_conformal_margin_covers_as_it_says():
    errors = np.random.default_rng(0).standard_cauchy((4000, 20))
    covered = [abs(row[0]) <= conformal_margin(row[1:], 0.9) for row in errors]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)
    assert conformal_margin(errors[0, :8], 0.9) is None
