"""What the default learns: the worth of vectors, the clusters' sizes, and how far to trust them."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import cotopic
from cotopic import MDC, Corpus
from cotopic.datasets import load_texts
from cotopic.mdc import _prepared
from experiments._harness import shuffled
from tests.mdc.planted import matrix

VECTORS = "documents", "vectors"


class Initials:
    """An encoder to which words with one initial mean the same."""

    def encode(self, texts):
        return np.array(
            [[sum(word[0] == initial for word in text.split()) for initial in "abc"] for text in texts]
        )


def weak_words(seed=0):
    """Words that place about three documents in four, vectors that place all, and the true blocks."""
    X, truth = matrix(3, 240, 60, inside=0.13, outside=0.03, seed=seed)
    return X, np.eye(3, 8)[truth] + np.random.default_rng(seed).normal(0, 0.15, (240, 8)), truth


def of_sizes(sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).poisson(
        np.where(truth[:, None] == np.arange(60) % len(sizes), 0.8, 0.1)
    ), truth


@pytest.fixture(scope="module")
def fitted():
    X, vectors, truth = weak_words()
    corpus = Corpus(X, vectors=vectors)
    return MDC(3, random_state=0).fit(corpus[:200]), corpus, truth


def test_vectors_place_what_words_cannot_in_new_documents_too(fitted):
    model, corpus, truth = fitted
    assert adjusted_rand_score(truth[:200], MDC(3, random_state=0).fit(corpus.counts[:200]).labels_) < 0.7
    assert adjusted_rand_score(truth, [*model.labels_, *model.predict(corpus[200:])]) > 0.95
    assert model.weights_[VECTORS] > 0 and list(model.clusters_) == list(model.describe()[0])


@pytest.mark.parametrize("n_misread", [3, 24])
def test_vectors_do_not_overrule_clear_words(n_misread):
    X, truth = matrix(3, 240, 60, inside=0.6, outside=0.01)
    read = (truth + (np.arange(240) < n_misread)) % 3
    corpus = Corpus(X, vectors=np.eye(3, 8)[read] + np.random.default_rng(0).normal(0, 0.15, (240, 8)))
    model = MDC(3, random_state=0).fit(corpus)
    assert model.weights_[VECTORS] > 0 and adjusted_rand_score(truth, model.labels_) == 1
    assert np.array_equal(model.predict(corpus), model.labels_)


def test_what_was_chosen_repeats_a_fit_with_vectors(fitted):
    model, corpus, _ = fitted
    again = MDC(schedule=model.schedule_, weights=model.weights_, random_state=0).fit(corpus[:200])
    assert np.array_equal(again.labels_, model.labels_)


@pytest.mark.parametrize("inside", [0.1, 0.6], ids=["words too thin to judge by", "plain words"])
def test_random_vectors_get_no_weight_and_change_nothing(inside):
    X, _ = matrix(3, 240, 60, inside=inside, outside=0.03)
    alone = MDC(3, random_state=0).fit(X)
    model = MDC(3, random_state=0).fit(Corpus(X, vectors=np.random.default_rng(1).normal(size=(240, 32))))
    assert model.weights_[VECTORS] == 0 and np.array_equal(model.labels_, alone.labels_)


def test_a_saved_model_places_new_documents_by_their_vectors(fitted, tmp_path):
    model, corpus, _ = fitted
    cotopic.save(model, tmp_path / "model")
    np.testing.assert_equal(
        cotopic.load(tmp_path / "model").predict_proba(corpus), model.predict_proba(corpus)
    )
    with pytest.raises(ValueError, match="need vectors of 8 numbers"):
        model.predict(corpus.counts)


def test_the_encoder_places_a_text_of_unseen_words():
    rng = np.random.default_rng(0)
    texts = [
        " ".join("abc"[row % 3] + "xyz"[i] + "uvw"[j] for i, j in rng.integers(3, size=(4, 2)))
        for row in range(90)
    ]
    model = MDC(3, random_state=0).fit(Corpus.from_texts(texts, embed=Initials()))
    assert model.predict(["apple", "banana", "cherry"]).tolist() == model.labels_[:3].tolist()


def test_a_large_collection_is_fitted_on_a_sample_and_all_are_placed(fitted, monkeypatch):
    _, corpus, truth = fitted
    monkeypatch.setattr(_prepared, "ENOUGH", 150)
    monkeypatch.setattr(_prepared, "ENOUGH_FOR_EACH", 1)
    model = MDC(3, random_state=0).fit(corpus, known_labels=np.where(np.arange(240) < 12, truth, np.nan))
    assert 150 <= model._centroids.sizes.sum() <= 162 and np.mean(model.labels_ == truth) > 0.97
    assert len(set(zip(model.cut(2), model.labels_, strict=True))) == 3 and len(model.outlier_scores_) == 240
    assert model.tables_["documents", "words"].sum() == corpus.counts.sum()


def test_too_many_clusters_are_refused_before_any_work(monkeypatch):
    monkeypatch.delattr(_prepared.Landmarks, "fit")
    with pytest.raises(ValueError, match="20,000 clusters of 'documents' x 40,000; the limit is"):
        MDC(20_000).fit(Corpus(np.ones((40_000, 1)), vectors=np.ones((40_000, 1))))


def test_uneven_groups_stay_whole_where_mutual_information_cuts_the_largest():
    X, truth = of_sizes([160, 40, 20, 12])
    learned, even = (MDC(4, algorithm=name, random_state=0).fit(X) for name in ("adaptive", "annealed"))
    assert adjusted_rand_score(truth, learned.labels_) > 0.85 > 0.6 > adjusted_rand_score(truth, even.labels_)


@pytest.mark.exhaustive
def test_vectors_do_not_hide_that_one_group_is_large():
    X, truth = of_sizes([160, 40, 20, 12])
    rng = np.random.default_rng(0)
    patches = np.where(truth == 0, rng.integers(4, 7, len(truth)), truth)
    corpus = Corpus(X, vectors=np.eye(8)[patches] + rng.normal(0, 0.15, (len(truth), 8)))
    model = MDC(4, weights={VECTORS: 0.8}, random_state=0).fit(corpus)
    assert max(step.balance for step in model.schedule_ if step.move == "link") < 1


def test_even_groups_are_not_linked():
    X, truth = of_sizes([60] * 4)
    model = MDC(4, random_state=0).fit(X)
    assert {step.balance for step in model.schedule_} == {1}
    assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_faint_even_groups_are_never_lumped_beside_a_few_outliers():
    X, _ = matrix(3, 240, 60, inside=0.35, outside=0.15)
    assert min(np.bincount(MDC(3, random_state=seed).fit(X).labels_).min() for seed in range(4)) > 40


@pytest.mark.exhaustive
def test_even_intents_with_few_words_are_not_lumped(dataset):
    requests = shuffled(dataset(load_texts, "banking77"), 0)[:8000].prune(min_count=4)
    assert {step.balance for step in MDC(77, random_state=0).fit(requests).schedule_} == {1}


def test_auto_counts_the_groups_that_only_vectors_set_apart():
    rng, truth = np.random.default_rng(0), np.arange(240) % 12
    vectors = np.eye(32)[truth] + rng.normal(0, 0.1, (240, 32))
    words = rng.poisson(0.5 * np.eye(2)[truth % 2].repeat(10, axis=1))
    model = MDC("auto", random_state=0).fit(Corpus(words, vectors=vectors))
    assert adjusted_rand_score(truth, model.labels_) > 0.85


@pytest.mark.parametrize(
    ("inside", "counts"),
    [(0.15, 3), (0.35, 3), pytest.param(0.35, {"documents": 3, "words": 6}, marks=pytest.mark.exhaustive)],
)
def test_confidence_is_about_the_share_that_other_fits_keep_together(inside, counts):
    X, _ = matrix(3, 240, 60, inside=inside, outside=0.15)
    model, kept = MDC(counts, random_state=0).fit(X), []
    for seed in range(1, 4):
        rows = np.unique(np.random.default_rng(seed).integers(240, size=240))
        shared = contingency_matrix(model.labels_[rows], MDC(counts, random_state=seed).fit(X[rows]).labels_)
        kept.append(shared[linear_sum_assignment(shared, maximize=True)].sum() / len(rows))
    models = model, MDC(counts, random_state=4).fit(X)
    confidence = np.mean([each.predict_proba(X, rows=np.arange(240)).max(axis=1) for each in models])
    assert confidence == pytest.approx(np.mean(kept), abs=0.1)


def test_a_fitted_document_does_not_vouch_for_itself(fitted):
    model, corpus, _ = fitted
    some, rows = corpus[100:], np.r_[100:200, np.full(40, -1)]
    left_out, as_new = (model.predict_proba(some, rows=each).max(axis=1) for each in (rows, None))
    assert left_out[:100].mean() < as_new[:100].mean() and np.array_equal(left_out[100:], as_new[100:])
    with pytest.raises(ValueError, match="rows needs 140 whole numbers, each from -1 to 199"):
        model.predict_proba(some, rows=rows + 1)
