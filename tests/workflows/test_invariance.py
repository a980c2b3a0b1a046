"""A command gives what Python gives. Neither a bound argument nor useless vectors change a result."""

from functools import partial

import numpy as np
import pytest

import cotopic
from cotopic.corpus import with_vectors
from cotopic.labelling import has_informative_vectors
from tests.cli.survey import CLASSES, KINDS, SCORES, assert_splits_the_kinds, run, survey as survey


def test_clusters(survey, tmp_path):
    result = run("cluster", survey, "-k", 2, "--view", "desk", "--seed", 3, "--hold-out", 0, out=tmp_path)
    model = cotopic.MDC(2, random_state=3).fit(corpus := cotopic.read_corpus(survey, views=["desk"]))
    assert list(map(int, result.column("cluster"))) == model.labels_.tolist()
    confidence = np.float64(result.column("confidence"))
    np.testing.assert_allclose(confidence, model.predict_proba(corpus).max(axis=1), atol=1e-3)


def test_questions(survey, tmp_path):
    result = run("label", survey, "--budget", 4, "--seed", 3, out=tmp_path)
    labeller = cotopic.ClusterLabeller(4, random_state=3).fit(cotopic.read_corpus(survey))
    assert sorted(map(int, result.column("row", "questions.csv"))) == sorted(labeller.queries_ + 1)


def test_quantities_even_with_a_bound_argument(survey, tmp_path):
    result = run(*SCORES.split(), survey, "--hold-out", 0, out=tmp_path)
    corpus, predicted = cotopic.read_corpus(survey), np.float64(result.column("prediction"))
    model = cotopic.SLDARegressor(2, model=cotopic.models.lexical_slda, random_state=0)
    model.fit(corpus, scores := np.where(np.arange(60) < 40, predicted, np.nan))
    np.testing.assert_allclose(predicted[40:], model.predict(corpus)[40:], atol=1e-3)

    program = partial(cotopic.models.lexical_slda, idf=model.posterior_.model.keywords["idf"])
    bound = cotopic.SLDARegressor(2, model=program, random_state=0).fit(corpus, scores)
    np.testing.assert_array_equal(bound.predict(corpus), model.predict(corpus))


@pytest.mark.parametrize("is_noise", [pytest.param(False, marks=pytest.mark.exhaustive), True])
def test_the_saved_classifier_is_calibrated_as_the_command_was(survey, tmp_path, is_noise):
    text = survey.read_text("utf-8")
    if is_noise:  # Half of the rows of each kind take the other's label.
        text = "".join(
            line.replace(";NA;", ";@;").replace(";=post;", ";NA;").replace(";@;", ";=post;")
            if row % 4 < 2
            else line
            for row, line in enumerate(text.splitlines(keepends=True))
        )
    (file := tmp_path / "in.csv").write_text(text, "utf-8")
    first = run(*CLASSES.split(), file, out=tmp_path / "a")
    confidence = np.float64(first.column("confidence")[40:59])
    assert confidence.mean() == (
        pytest.approx(0.5, abs=0.08) if is_noise else pytest.approx(41 / 42, abs=0.02)
    )

    applied = run("predict", file, "--model", saved := first.out / "model.safetensors", out=tmp_path / "b")
    assert applied.column("confidence")[40:] == first.column("confidence")[40:]
    model, corpus = cotopic.load(saved), cotopic.read_corpus(file)
    np.testing.assert_allclose(model.predict_proba(corpus)[40:59].max(axis=1), confidence, atol=1e-4)

    labels = [*model.predict(corpus)[:45], *["unseen"] * 13, None, None]
    assert model.calibrate(corpus, labels).predict_proba(corpus)[:58].max(axis=1).mean() == pytest.approx(
        46 / 60
    )


def useless_vectors(kind):
    rng = np.random.default_rng(0)
    other_groups = np.eye(2, 16)[np.arange(60) // 30] + rng.normal(0, 0.01, (60, 16))
    return {"other groups": other_groups, "noise": rng.normal(size=(60, 16)), "zeros": np.zeros((60, 16))}[
        kind
    ]


@pytest.mark.parametrize("kind", ["other groups", "noise", "zeros"])
def test_vectors_are_informative_only_if_they_tell_of_the_words(survey, kind):
    corpus, rng = cotopic.read_corpus(survey), np.random.default_rng(0)
    assert not has_informative_vectors(rng, with_vectors(corpus, useless_vectors(kind)))
    telling = np.eye(2, 16)[np.unique(KINDS, return_inverse=True)[1]] + rng.normal(0, 0.1, (60, 16))
    assert has_informative_vectors(rng, with_vectors(corpus, telling))


def test_topics_pass_over_vectors_that_say_nothing(survey, tmp_path):
    np.save(file := tmp_path / "v.npy", useless_vectors("other groups"))
    words = "topics", survey, "-k", 2, "--hold-out", 0
    result = run(*words, "--embed", file, out=tmp_path / "a")
    assert_splits_the_kinds(result.column("topic"))
    assert result.column("share") == run(*words, out=tmp_path / "b").column("share")
    assert "The vectors say little" in result.printed


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["other groups", "noise", "zeros"])
def test_clusters_and_labels_follow_the_words_where_vectors_say_nothing(survey, tmp_path, kind):
    np.save(file := tmp_path / "v.npy", useless_vectors(kind))
    clusters = run("cluster", survey, "-k", 2, "--hold-out", 0, "--embed", file, out=tmp_path / "a")
    assert_splits_the_kinds(clusters.column("cluster"))
    labels = run("label", survey, "--budget", 4, "--label", "kind", "--embed", file, out=tmp_path / "b")
    assert_splits_the_kinds(labels.column("prediction"))
