"""The ways of choosing representatives, and the choice among parts on held-out documents."""

from itertools import product

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import MultinomialNB

import cotopic
from cotopic import MDC, ClusteredPredictor
from cotopic.clustered import Representatives, choose_representatives, predict_by_cluster
from tests.clustered.test_predictor import TEST, TRAIN, kmeans


def nmf(n_topics):
    return NMF(n_topics, init="nndsvda", solver="mu", tol=0.01, random_state=0)


@pytest.mark.parametrize("space", ["words", "topics", "cluster topics"])
@pytest.mark.parametrize(("n", "threshold", "weighted"), list(product([1, 3, None], [0, 0.9], [False, True])))
def test_each_rule_is_section_3_3_written_out(space, n, threshold, weighted):
    rng = np.random.default_rng(0)
    counts, topics, responses = (
        rng.integers(999, size=(40, 9)),
        rng.dirichlet(np.ones(4), 40),
        rng.normal(size=40),
    )

    def refit(rows):
        return np.random.default_rng(rows).dirichlet(np.ones(3), len(rows))

    expected = np.zeros(40)
    for rows in (np.flatnonzero(topics.argmax(axis=1) == topic) for topic in range(4)):
        vectors = {"words": counts[rows], "topics": topics[rows], "cluster topics": refit(rows)}[space]
        scores = (vectors / vectors.sum(axis=1, keepdims=True)) @ (vectors.sum(axis=0) / vectors.sum())
        voices = [i for i in np.argsort(-scores)[:n] if scores[i] >= threshold * scores.max()]
        expected[rows] = np.average(responses[rows[voices]], weights=scores[voices] if weighted else None)

    clusters = choose_representatives(
        counts, topics, Representatives(n, threshold, weighted, space), refit=refit
    )
    np.testing.assert_allclose(predict_by_cluster(clusters, responses.__getitem__), expected)


@pytest.mark.parametrize(
    ("n", "weighted", "winner"), [(2, False, 9), (3, False, 1), (3, True, 9), (4, False, 9)]
)
def test_classes_are_put_to_the_vote_and_a_tie_goes_to_the_most_central(n, weighted, winner):
    topics, classes = np.array([[2.0], [7], [1], [3]]), np.array([1, 9, 9, 1])
    rule = Representatives(n, weighted=weighted, space="topics")
    clusters = choose_representatives(np.ones((4, 1)), topics, rule)
    assert list(predict_by_cluster(clusters, classes.__getitem__, vote=True)) == [winner] * 4
    assert list(predict_by_cluster(clusters, classes.astype(str).__getitem__)) == [str(winner)] * 4


def test_empty_documents_share_their_clusters_voice():
    clusters = choose_representatives(np.zeros((2, 3)), [0, 0], Representatives(None, weighted=True))
    assert list(predict_by_cluster(clusters, lambda rows: [1.0, 3.0])) == [2, 2]


@pytest.mark.parametrize("field", [{"n": 0}, {"n": 1.5}, {"threshold": 2}, {"space": "terms"}], ids=str)
def test_a_bad_rule_is_named(field):
    with pytest.raises(ValueError, match=f"^{next(iter(field))} must be"):
        Representatives(**field)


@pytest.mark.parametrize("space", ["topics", "cluster topics"])
def test_a_space_of_topics_needs_a_clusterer_that_has_them(space):
    model = ClusteredPredictor(nmf(3), RidgeClassifier(), representatives=Representatives(3, space=space))
    assert model.fit(TRAIN, TRAIN.labels).score(TEST, TEST.labels) == 1
    with pytest.raises(ValueError, match="needs topics"):
        model.set_params(clusterer=kmeans()).predict(TEST)


def test_several_voices_pool_their_probabilities():
    model = ClusteredPredictor(kmeans(1), MultinomialNB(), representatives=Representatives(None))
    model.fit(TRAIN, TRAIN.labels)
    mean = model.predictor_.predict_proba(TEST[:20].counts).mean(axis=0)
    np.testing.assert_allclose(model.predict_proba(TEST[:20]), np.tile(mean, (20, 1)), rtol=1e-5)
    assert set(model.predict(TEST[:20])) == {model.classes_[mean.argmax()]}


def test_the_choice_is_that_of_a_grid_search_with_fewer_fits(monkeypatch):
    lists = {
        "clusterer": [kmeans(1), nmf(2), kmeans(3)],
        "predictor": [DummyClassifier(), MultinomialNB()],
        "representatives": [Representatives(), Representatives(3)],
    }
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(ClusteredPredictor(kmeans(), MultinomialNB()), lists, cv=folds).fit(
        TEST, TEST.labels
    )

    fits, fit = [], KMeans.fit
    monkeypatch.setattr(
        KMeans, "fit", lambda self, *args, **more: fits.append(self) or fit(self, *args, **more)
    )
    model = ClusteredPredictor(**lists, cv=folds).fit(TEST, TEST.labels)
    np.testing.assert_allclose(model.scores_.ravel(), search.cv_results_["mean_test_score"])
    assert len(fits) == 2 * 3
    assert (model.clusterer_.n_clusters, model.representatives_.n) == (3, 1)
    assert model.score(TRAIN, TRAIN.labels) == 1


def test_the_folds_are_shuffled_and_unlabelled_rows_are_no_obstacle():
    posts = TEST[np.argsort(TEST.labels)]
    y = np.unique(posts.labels, return_inverse=True)[1] + np.resize([0, 0, np.nan], 45)
    model = ClusteredPredictor([kmeans(1), kmeans(3)], Ridge(), random_state=0).fit(posts, y)
    assert model.scores_[1, 0, 0] > 0.8 > model.scores_[0, 0, 0]


def test_classifiers_and_regressors_are_not_compared():
    with pytest.raises(ValueError, match="mixes classifiers and regressors"):
        ClusteredPredictor(kmeans(), [Ridge(), MultinomialNB()]).fit(TRAIN, TRAIN.labels)


@pytest.mark.exhaustive
def test_a_choice_among_our_own_parts_can_be_saved(tmp_path):
    slda = cotopic.SLDAClassifier(3, max_epochs=20, tol=None, random_state=0).fit(TRAIN, TRAIN.labels)
    clusterers, rule = (
        [MDC(n, algorithm="sib", random_state=0) for n in (1, 3)],
        Representatives(2, space="topics"),
    )
    model = ClusteredPredictor(clusterers, FrozenEstimator(slda), representatives=rule, random_state=0)
    cotopic.save(model.fit(TEST, TEST.labels), tmp_path / "model.safetensors")
    loaded = cotopic.load(tmp_path / "model.safetensors")
    assert (loaded.clusterer_.n_clusters, loaded.representatives_) == (3, rule)
    assert list(loaded.predict(TEST)) == list(TEST.labels)
