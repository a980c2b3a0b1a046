from copy import copy
from functools import partial
from types import SimpleNamespace

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.special import expit
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from cotopic import Corpus, SLDAClassifier, SLDARegressor, inference, models
from cotopic._slda import Intervals
from cotopic.datasets import load_poliblog
from tests.planted import N_TOPICS, planted

TRUTH, HELD = planted(), planted(seed=1)
WEIGHTS = np.array([-2.0, -0.5, 1.0, 2.0])


def response(truth, seed=0):
    return np.random.default_rng(seed).normal(truth.proportions @ WEIGHTS, 0.3)


def regressor(**settings):
    return SLDARegressor(N_TOPICS, random_state=0, **settings)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(TRUTH.counts, response(TRUTH))


@pytest.mark.parametrize("algorithm", ["predictive", pytest.param("textbook", marks=pytest.mark.exhaustive)])
def test_the_planted_weights_are_found_with_half_of_the_responses_missing(algorithm):
    y = np.where(np.arange(600) % 2, response(TRUTH), np.nan)
    model = regressor(algorithm=algorithm).fit(TRUTH.counts, y)
    assert model.coef_[TRUTH.order(model.components_)] == pytest.approx(WEIGHTS, abs=0.4)
    best = r2_score(response(HELD, 1), HELD.proportions @ WEIGHTS)  # from the true proportions
    assert 0.8 < model.score(HELD.counts, response(HELD, 1)) < best
    assert model.predict(HELD.counts) == pytest.approx(model.transform(HELD.counts) @ model.coef_, abs=1e-4)


def test_unlabelled_documents_teach_a_topic_that_no_labelled_one_has():
    y = np.where(TRUTH.proportions[:, 0] < 0.02, response(TRUTH), None)
    assert TRUTH.worst_cosine(regressor().fit(TRUTH.counts, y).components_) > 0.95


def test_the_scale_of_the_response_changes_nothing():
    """The responses and their mean are binary fractions, so the shift rounds nothing, and the draws agree."""
    counts, y = TRUTH.counts[:512], np.round(1024 * response(TRUTH)[:512]) / 1024
    expected = regressor().fit(counts, y).predict(HELD.counts)
    for scale, shift in (100, 0), (1, 1e6), (1e-9, 0):
        predicted = regressor().fit(counts, scale * y + shift).predict(HELD.counts)
        assert (predicted - shift) / scale == pytest.approx(expected, abs=1e-6)


@pytest.mark.exhaustive
def test_a_constant_response_or_one_class_is_predicted_as_it_is():
    assert regressor().fit(TRUTH.counts, np.full(600, 0.1)).predict(HELD.counts) == pytest.approx(0.1)
    model = SLDAClassifier(N_TOPICS).fit(TRUTH.counts, ["only", None] * 300)
    assert set(model.predict(HELD.counts)) == {"only"}
    assert model.predict_proba(HELD.counts) == pytest.approx(1)


def test_a_classifier_may_be_told_of_classes_that_its_labels_lack(monkeypatch):
    monkeypatch.setattr(inference, "fit", lambda key, program, data, **settings: data["response"])
    labels = np.resize(np.array(["c", "a", None]), 600)
    model = SLDAClassifier(N_TOPICS, algorithm="textbook", classes={"c", "b", "a"}).fit(TRUTH.counts, labels)
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(model.posterior_[:3], [2, 0, np.nan])
    with pytest.raises(ValueError, match="'c', which is not among the model's classes"):
        model.set_params(classes=["a", "b"]).fit(TRUTH.counts, labels)


IDF = np.ones(TRUTH.counts.shape[1], np.float32)


@pytest.mark.parametrize(
    ("program", "share"),
    [
        (models.slda, 1),
        (lambda batch, n_topics, idf: models.slda(batch, n_topics), 1),
        (models.lexical_slda, 0.05),
        (partial(models.lexical_slda, idf=IDF), 0.05),
        (lambda batch, n_topics: models.lexical_slda(batch, n_topics, IDF), 0.05),
    ],
)
def test_the_responses_weight_follows_the_program_and_not_its_arguments(monkeypatch, program, share):
    monkeypatch.setattr(inference, "fit", lambda *data, objective, **settings: objective)
    model = regressor(model=program, response_weight=2.0).fit(TRUTH.counts, response(TRUTH))
    assert model.posterior_.weight == 2 * share


def test_intervals_read_the_vectors_that_predictions_read(fitted):
    corpus, given = Corpus(HELD.counts, vectors=HELD.proportions), []

    def predictive(key, data):
        given.append(data)
        return {"response": np.zeros((2, len(corpus)))}

    model = copy(fitted)
    model._columns = corpus[:0]  # as after a fit on vectors
    Intervals(model, SimpleNamespace(predictive=predictive), 0.9).predict(corpus)
    np.testing.assert_array_equal(given[0]["vectors"], corpus.vectors)


def robust(n_topics):
    weights = numpyro.sample("weights", dist.Normal(0.0, 3.0).expand([n_topics]).to_event())
    return lambda proportions: dist.StudentT(3.0, proportions @ weights, 0.3)


@pytest.mark.exhaustive
def test_four_families_at_once_and_one_is_a_users_own():
    rng, linear = np.random.default_rng(0), TRUTH.proportions @ WEIGHTS
    wild = np.where(rng.random(600) < 0.1, 50.0, response(TRUTH))
    y = np.column_stack([response(TRUTH), rng.random(600) < expit(linear), rng.poisson(np.exp(linear)), wild])
    y[rng.random(y.shape) < 0.1] = np.nan
    model = regressor(family=["gaussian", "bernoulli", "poisson", robust]).fit(TRUTH.counts, y)

    new = HELD.proportions @ WEIGHTS
    expected = np.column_stack([new, expit(new), np.exp(new), new])
    assert np.all(np.abs(model.predict(HELD.counts) - expected).mean(0) < 0.35 * expected.std(0))
    assert model.coef_.shape == (4, N_TOPICS)


@pytest.mark.parametrize("algorithm", ["predictive", pytest.param("textbook", marks=pytest.mark.exhaustive)])
@pytest.mark.exhaustive
def test_three_classes_with_disjoint_words_are_all_predicted(algorithm):
    classes = np.arange(300) % 3
    counts = np.random.default_rng(0).poisson(np.repeat(np.eye(3), 40, axis=1)[classes])
    labels = np.array(["a", "b", "c"])[classes]
    model = SLDAClassifier(3, algorithm=algorithm, random_state=0).fit(counts[:200], labels[:200])
    assert np.array_equal(model.predict(counts[200:]), labels[200:])
    assert sorted(model.coef_.argmax(axis=1)) == [0, 1, 2]
    assert np.ptp(model.coef_, axis=0).min() > 3


@pytest.mark.exhaustive
def test_a_classifier_is_not_sure_of_labels_that_are_noise():
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 600).astype(object)
    labels[160:] = None
    model = SLDAClassifier(N_TOPICS, classes={"a", "b", "c"}, random_state=0).fit(TRUTH.counts, labels)
    assert model.predict_proba(HELD.counts).max(axis=1).mean() == pytest.approx(1 / 3, abs=0.1)
    assert model.temperature_ > 1


def test_intervals_cover_what_they_claim(fitted):
    fresh, new = planted(400, seed=2), planted(2000, seed=3)
    intervals = fitted.intervals(fresh.counts, response(fresh, 2), level=0.8)
    low, high = intervals.predict(new.counts).T
    assert np.mean((low < response(new, 3)) & (response(new, 3) < high)) == pytest.approx(0.8, abs=0.04)

    # With a flat prior, the weights' intervals are those of least squares.
    inputs = fitted.transform(fresh.counts)
    weights, [squares], *_ = np.linalg.lstsq(inputs, response(fresh, 2))
    margins = 1.2816 * np.sqrt(squares / 396 * np.linalg.inv(inputs.T @ inputs).diagonal())
    assert intervals.weights == pytest.approx(
        np.column_stack([weights - margins, weights + margins]), abs=0.012
    )


def test_intervals_refuse_the_responses_of_the_fit(fitted):
    with pytest.raises(ValueError, match="responses of 300 of these 300 distinct documents"):
        fitted.intervals(TRUTH.counts[::-2], response(TRUTH)[::-2])


@pytest.mark.exhaustive
def test_a_classifiers_sets_cover_what_they_claim():
    def labels(truth, seed):
        return (
            6 * truth.proportions + np.random.default_rng(seed).gumbel(size=truth.proportions.shape)
        ).argmax(1)

    model = SLDAClassifier(N_TOPICS, random_state=0).fit(TRUTH.counts, labels(TRUTH, 0))
    intervals, new = model.intervals(HELD.counts, labels(HELD, 1)), planted(seed=2)
    sets = intervals.predict(new.counts)
    assert sets[np.arange(600), labels(new, 2)].mean() > 0.88
    assert sets.sum(1).mean() < 2.5
    assert np.array_equal((intervals.weights[..., 0] > 0).argmax(1), TRUTH.order(model.components_))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (regressor(), ["left", "right"] * 300, "SLDAClassifier"),
        (regressor(), [None] * 600, "no label"),
        (regressor(), [1.0] * 599, "each of 600 documents"),
        (regressor(), [1.0] * 599 + [np.inf], "infinity at row 599"),
        (regressor(family="bernoulli"), [1, -1] * 300, "0 or 1, but y holds -1 at row 1"),
        (regressor(family="poisson"), [1, 0.5] * 300, "whole numbers"),
        (regressor(family="gamma"), [1, 2] * 300, "family must be"),
        (regressor(algorithm="gibbs"), [1, 2] * 300, "algorithm must be"),
        (regressor(response_weight=-1), [1, 2] * 300, "weight must be"),
        (SLDAClassifier(), [0.5, 0.25] * 300, "continuous"),
        (SLDAClassifier(), ["a", 1] * 300, "mixes text and numbers"),
    ],
)
def test_bad_responses_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(TRUTH.counts, y)


@pytest.mark.exhaustive
def test_poliblog_is_predicted_far_better_than_by_its_larger_class(dataset):
    posts = dataset(load_poliblog)
    train, test = train_test_split(posts, test_size=0.2, stratify=posts.labels, random_state=0)
    predicted = SLDARegressor(25, random_state=0).fit(train, train.labels).predict(test)
    assert 0.1 < np.mean(np.sign(predicted) != test.labels) < 0.3
