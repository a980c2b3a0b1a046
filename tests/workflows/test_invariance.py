"""A command gives what Python gives. Neither a bound argument nor useless vectors change a result."""

import inspect
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.cli._arguments import parse
from cotopic.corpus import with_vectors
from cotopic.labelling import has_informative_vectors
from cotopic.runtime import Manifest
from tests.cli.survey import (
    CLASSES,
    CLUSTER,
    KINDS,
    SCORES,
    TOPICS,
    answer,
    assert_splits_the_kinds,
    on_survey as on_survey,
    run,
    survey as survey,
)

pytestmark = pytest.mark.filterwarnings("ignore:No word is left", "ignore:Read 'NA'")


@pytest.fixture(scope="module")
def frame(survey):
    return pd.read_csv(
        survey, sep=";", skiprows=2, decimal=",", dtype={"ID": str}, keep_default_na=False, na_values=""
    )


@pytest.mark.parametrize("line", ["topics -k 2", "cluster -k 2", "predict --label a", "label --budget 2"])
def test_a_functions_keywords_are_its_commands_flags_with_the_same_defaults(line):
    command, flag, value = line.split()
    _, options = parse([command, "a.csv", flag, value, "--out", "o"])
    _, first, *others = inspect.signature(getattr(cotopic, command)).parameters.values()
    assert first.name == flag.strip("-") and set(options.given) == {first.name, "out"}
    assert all(vars(options)[each.name] == each.default for each in others if each.name != "out")


@pytest.mark.filterwarnings("ignore:The sampler had not converged")
def test_max_sweeps_reaches_the_sampler(survey):
    assert cotopic.topics(survey, k=2, hold_out=0, max_sweeps=64).model.posterior_.n_sweeps == 64


def test_a_function_writes_what_its_command_does_and_force_keeps_what_was_there(on_survey, survey, tmp_path):
    (tmp_path / "documents.csv").write_text("earlier")
    result = cotopic.topics(survey, k=2, seed=1, label="score")
    with pytest.raises(FileExistsError, match="Pass force=True"):
        result.write(tmp_path)
    with pytest.warns(UserWarning, match="Kept the earlier documents.csv"):
        result.write(tmp_path, force=True)
    assert (tmp_path / "documents-earlier-1.csv").read_text() == "earlier"
    for name in Manifest.read(first := on_survey(TOPICS).out).written:
        if name != "report.html":  # Its warnings name keywords.
            assert (tmp_path / name).read_bytes() == (first / name).read_bytes()
    assert (
        repr(result).splitlines()[:5]
        == [line for line in on_survey(TOPICS).printed.partition("results...\n")[2].splitlines()][:5]
    )
    assert result.documents.ID.tolist()[:2] == ["000", "001"] and result.documents.Team.sum() == 174


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        (CLUSTER, {"k": 2, "view": "desk", "label": "kind"}),
        pytest.param(TOPICS, {"k": 2, "seed": 1, "label": "score"}, marks=pytest.mark.exhaustive),
        pytest.param(CLASSES, {"k": 2, "label": "kind"}, marks=pytest.mark.exhaustive),
        pytest.param(SCORES, {"k": 2, "label": "score"}, marks=pytest.mark.exhaustive),
    ],
)
def test_a_frame_gives_what_its_file_gives(on_survey, frame, tmp_path, line, keywords):
    result, command = getattr(cotopic, line.split()[0])(frame, **keywords), on_survey(line)
    result.write(tmp_path)
    read = partial(pd.read_csv, keep_default_na=False, na_values="", dtype={"id": str, "ID": str})
    expected = read(command.out / "documents.csv", sep=";").drop(columns="Score")
    pd.testing.assert_frame_equal(read(tmp_path / "documents.csv").drop(columns="Score"), expected)
    numbers = [name for name in result.documents.select_dtypes("number") if name != "Score"]
    np.testing.assert_allclose(result.documents[numbers], expected[numbers], atol=1e-4)
    assert all(f"{name}: {shown} (" in command.printed for name, shown in result.checks.shown.items())


def test_the_command_clusters_as_the_estimator_does(on_survey, survey):
    model = cotopic.MDC(2, random_state=0).fit(corpus := cotopic.read_corpus(survey, views=["desk"]))
    assert list(map(int, on_survey(CLUSTER).column("cluster"))) == model.labels_.tolist()
    confidence = np.float64(on_survey(CLUSTER).column("confidence"))
    np.testing.assert_allclose(confidence, model.predict_proba(corpus).max(axis=1), atol=1e-3)


def test_rounds_in_python_are_those_of_the_sheet(on_survey, survey, frame, tmp_path):
    result, first = cotopic.label(frame, budget=4), on_survey("label --budget 4")
    assert result.questions.row.tolist() == list(map(int, first.column("row", "questions.csv")))
    answer(first._replace(out=shutil.copytree(first.out, tmp_path / "out")), kinds := ["tea", "post"] * 30)
    second = run("label", survey, "--budget", 3, "--audit", 5, out=tmp_path / "out")
    result.answer([kinds[row] for row in result.questions.index], budget=3, audit=5)
    assert result.questions.row.tolist() == list(map(int, second.column("row", "questions.csv")[4:]))
    assert result.documents.prediction.tolist() == second.column("prediction")
    np.testing.assert_allclose(
        result.documents.confidence, np.float64(second.column("confidence")), atol=1e-4
    )


@pytest.mark.exhaustive
def test_quantities_even_with_a_bound_argument(survey, tmp_path):
    result = run(*SCORES.split(), survey, "--hold-out", 0, out=tmp_path)
    corpus, predicted = cotopic.read_corpus(survey), np.float64(result.column("prediction"))
    model = cotopic.SLDARegressor(2, model=cotopic.models.lexical_slda, random_state=0)
    model.fit(corpus, scores := np.where(np.arange(60) < 40, predicted, np.nan))
    np.testing.assert_allclose(predicted[40:], model.predict(corpus)[40:], atol=1e-3)

    program = partial(cotopic.models.lexical_slda, idf=model.posterior_.model.keywords["idf"])
    bound = cotopic.SLDARegressor(2, model=program, random_state=0).fit(corpus, scores)
    np.testing.assert_array_equal(bound.predict(corpus), model.predict(corpus))


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_noise", [False, True])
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

    assert "95% interval" in first.printed

    applied = run("predict", file, "--model", saved := first.out / "model.safetensors", out=tmp_path / "b")
    assert applied.column("confidence")[40:] == first.column("confidence")[40:]
    model, corpus = cotopic.load(saved), cotopic.read_corpus(file)
    np.testing.assert_allclose(model.predict_proba(corpus)[40:59].max(axis=1), confidence, atol=1e-4)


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


def test_the_estimator_passes_over_vectors_that_say_nothing(survey, monkeypatch):
    monkeypatch.setattr(cotopic.inference, "fit", lambda key, program, data, **how: program)
    corpus = with_vectors(cotopic.read_corpus(survey), useless_vectors("other groups"))
    with pytest.warns(UserWarning, match="The vectors say little"):
        model = cotopic.LDA(2, model=cotopic.models.vector_lda).fit(corpus)
    assert model.posterior_.keywords["use_vectors"] is False and cotopic.fitted_columns(model).vectors is None


@pytest.mark.exhaustive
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
