import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier, is_regressor
from sklearn.cluster import DBSCAN, KMeans
from sklearn.decomposition import NMF
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from cotopic import ClusteredPredictor, Corpus

THEMES = {
    "fruit": ["apple", "pear", "plum", "cherry"],
    "metal": ["iron", "zinc", "copper", "tin"],
    "river": ["nile", "rhine", "volga", "seine"],
}


def themed(n_docs, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.resize(list(THEMES), n_docs))
    return Corpus.from_texts([" ".join(rng.choice(THEMES[label], 30)) for label in labels], labels=labels)


TRAIN, TEST = themed(30, seed=0), themed(45, seed=1)


def kmeans(n_clusters=3):
    return KMeans(n_clusters, n_init=3, random_state=0)


class Partition(BaseEstimator):
    """A clusterer with `labels_` and nothing else."""

    def fit(self, X, y=None):
        self.labels_ = X.argmax(axis=1) % 12
        return self


@pytest.mark.parametrize(
    "clusterer",
    [
        kmeans(),
        NMF(3, init="nndsvda", solver="mu", tol=0.01, random_state=0),
        DBSCAN(eps=0.1, metric="cosine"),
        Partition(),
        make_pipeline(Normalizer(), kmeans()),
        FrozenEstimator(kmeans().fit(TRAIN.counts)),
        FrozenEstimator(NMF(3, init="nndsvda", solver="mu", tol=0.01, random_state=0).fit(TRAIN.counts)),
        make_pipeline("passthrough", FrozenEstimator(kmeans().fit(TRAIN.counts))),
    ],
    ids=lambda clusterer: type(clusterer).__name__,
)
def test_any_clusterer_recovers_planted_themes(clusterer):
    model = ClusteredPredictor(clusterer, MultinomialNB()).fit(TRAIN, TRAIN.labels)
    assert list(model.predict(TEST)) == list(TEST.labels)


def test_a_frozen_clusterer_must_be_able_to_place_new_documents():
    clusterer = FrozenEstimator(Partition().fit(TRAIN.counts))
    with pytest.raises(TypeError, match="cannot assign new documents"):
        ClusteredPredictor(clusterer, MultinomialNB()).fit(TRAIN, TRAIN.labels).predict(TRAIN)


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_on_, self.asked_ = (X, y), []
        return self

    def predict(self, X):
        self.asked_.append(X)
        return X @ np.arange(X.shape[1])


def test_the_predictor_sees_the_labelled_rows_and_then_only_the_representatives():
    y = [-1, None, np.nan] * 10
    model = ClusteredPredictor(kmeans(), Spy()).fit(TRAIN, y)
    X_seen, y_seen = model.predictor_.fitted_on_
    assert (X_seen != TRAIN.counts[::3]).nnz == 0
    assert y_seen.tolist() == [-1] * 10 and y_seen.dtype.kind == "i"

    clusters, predicted = model.cluster(TEST), model.predict(TEST)
    [asked] = model.predictor_.asked_
    assert sparse.issparse(asked)
    assert (asked != TEST.counts[np.sort(clusters.representatives)]).nnz == 0
    own = TEST.counts @ np.arange(TEST.shape[1])
    np.testing.assert_array_equal(predicted, own[clusters.representatives[clusters.labels]])


def test_nan_among_text_labels_is_not_a_class():
    y = [np.nan if row % 5 == 0 else label for row, label in enumerate(TRAIN.labels)]
    model = ClusteredPredictor(kmeans(), MultinomialNB()).fit(TRAIN, y)
    assert list(model.classes_) == list(THEMES)
    assert model.score(TRAIN, y) == 1


def test_predicting_changes_nothing():
    model = ClusteredPredictor(kmeans(), MultinomialNB()).fit(TRAIN, TRAIN.labels)
    before = pickle.dumps(model)
    model.predict(TEST), model.cluster(TEST)
    assert pickle.dumps(model) == before


def test_clusters_can_be_reused():
    model = ClusteredPredictor(kmeans(), MultinomialNB()).fit(TRAIN, TRAIN.labels)
    one = ClusteredPredictor(kmeans(1), MultinomialNB()).fit(TRAIN, TRAIN.labels).cluster(TEST)
    assert len(set(model.predict(TEST, clusters=one))) == 1
    with pytest.raises(ValueError, match="covers 45 documents"):
        model.predict(TRAIN, clusters=one)


def test_a_frozen_predictor_needs_no_labels():
    fitted = MultinomialNB().fit(TRAIN.counts, TRAIN.labels)
    model = ClusteredPredictor(kmeans(), FrozenEstimator(fitted)).fit(TEST)
    assert model.score(TEST, TEST.labels) == 1


def test_new_text_goes_straight_in():
    model = ClusteredPredictor(kmeans(2), MultinomialNB()).fit(TRAIN, TRAIN.labels)
    assert list(model.predict(["Zinc and tin", "tin, zinc", "The Nile"])) == ["metal", "metal", "river"]


def test_it_is_the_kind_of_estimator_that_its_predictor_is():
    classifier, regressor = (ClusteredPredictor(kmeans(), part) for part in (MultinomialNB(), Ridge()))
    assert is_classifier(classifier) and is_regressor(regressor)
    assert not hasattr(regressor, "predict_proba")
    probabilities = classifier.fit(TRAIN, TRAIN.labels).predict_proba(TEST)
    assert list(classifier.classes_[probabilities.argmax(axis=1)]) == list(TEST.labels)
    assert len(np.unique(probabilities, axis=0)) == 3


def test_a_grid_search_over_a_corpus_finds_the_number_of_themes():
    model = ClusteredPredictor(kmeans(), MultinomialNB())
    search = GridSearchCV(model, {"clusterer__n_clusters": [1, 2, 3]}, cv=3).fit(TEST, TEST.labels)
    assert search.best_params_ == {"clusterer__n_clusters": 3}


@pytest.mark.parametrize(
    ("y", "message"), [(None, "requires y"), ([None] * 30, "no label"), ([1, 2], "each of 30 documents")]
)
def test_bad_labels_are_named_and_leave_the_model_unfitted(y, message):
    model = ClusteredPredictor(kmeans(), Ridge())
    with pytest.raises(ValueError, match=message):
        model.fit(TRAIN, y)
    with pytest.raises(NotFittedError):
        model.predict(TEST)


@parametrize_with_checks(
    [ClusteredPredictor(DBSCAN(eps=0.05), part) for part in (Ridge(), LogisticRegression())],
    expected_failed_checks=lambda _: {"check_regressor_multioutput": "it wants float64 from float32 counts"},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
