"""The labeller with a dense vector for each document, and what it knows that it does not know."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import cotopic
from cotopic import Corpus
from cotopic.labelling import _embedding, _selection
from cotopic.runtime import Points
from experiments.few_labels_scale import tickets
from tests.labelling.test_labeller import HARD, HARD_Y, NAMES, NEW, NEW_Y, X, Y, planted, quick, spread

MEANS = np.random.default_rng(0).normal(size=(6, 24))


def vectors_of(classes, seed=0):
    noise = np.random.default_rng([1, seed]).normal(size=(len(classes), 24))
    return MEANS[np.searchsorted(NAMES, classes)] + 0.8 * noise


def brief(n_docs, seed, share=0.6):
    """Documents of four words, which often mislead."""
    counts, classes = planted(n_docs, seed, length=4, share=share)
    return Corpus(counts, vectors=vectors_of(classes, seed)), classes


(BRIEF, BRIEF_Y), (LATER, LATER_Y) = brief(900, 3), brief(200, 4)


@pytest.mark.parametrize("landmarks", [900, 500])
def test_vectors_label_what_words_cannot_and_are_saved(monkeypatch, tmp_path, landmarks):
    monkeypatch.setattr(_embedding, "MOST_LANDMARKS", landmarks)
    words, both = quick(18, BRIEF.counts), quick(18, BRIEF)
    assert words.vector_share_ == 0 and both.vector_share_ > 0.5
    assert np.mean(spread(words, BRIEF_Y) == BRIEF_Y) < 0.8 < 0.97 < np.mean(spread(both, BRIEF_Y) == BRIEF_Y)
    assert np.mean(both.predict(LATER) == LATER_Y) > 0.97
    both.ask(12)
    assert len(set(both.queries_)) == 30
    cotopic.save(both.set_params(clusterer=None), tmp_path / "model")
    np.testing.assert_equal(cotopic.load(tmp_path / "model").predict_proba(LATER), both.predict_proba(LATER))


@pytest.mark.parametrize("width", [1, 3, 400])
def test_random_vectors_change_nothing(width):
    noise = np.random.default_rng(0).normal(size=(900, width))
    words, both = quick(18, HARD), quick(18, Corpus(HARD, vectors=noise))
    assert list(spread(both, HARD_Y)) == list(spread(words, HARD_Y))
    assert both.vector_share_ == 0 and both.weights_ == words.weights_


def test_vectors_that_the_words_contradict_count_only_if_the_answers_follow_them():
    other = np.random.default_rng(0).permutation(Y)
    for truth in (Y, other):
        labeller = quick(60, Corpus(X, vectors=vectors_of(other)))
        assert labeller.vector_share_ == 0 and np.mean(spread(labeller, truth) == truth) > 0.95
        assert (max(labeller.weights_, key=labeller.weights_.get) == "vectors") == (truth is other)


def test_vectors_lead_where_the_words_are_noise():
    corpus, classes = brief(300, 5, share=0)
    assert np.mean(spread(quick(12, corpus), classes) == classes) > 0.95


def test_lengths_do_not_matter_and_a_zero_row_is_left_to_the_words():
    lengths = 2.0 ** np.random.default_rng(0).integers(-9, 9, size=(900, 1))
    assert list(quick(18, Corpus(BRIEF.counts, vectors=lengths * BRIEF.vectors)).queries_) == list(
        quick(18, BRIEF).queries_
    )
    labeller = quick(18, Corpus(BRIEF.counts, vectors=BRIEF.vectors * (np.arange(900) >= 90)[:, None]))
    right = spread(labeller, BRIEF_Y) == BRIEF_Y
    assert right[:90].mean() > 0.55 and right[90:].mean() > 0.97


def test_labels_that_follow_nothing_stay_unsure():
    labeller = quick(80, BRIEF)
    spread(labeller, np.random.default_rng(0).integers(2, size=900))
    assert np.delete(labeller.confidence_, labeller.queries_).mean() < 0.62


def test_regression_on_vectors():
    labeller = quick(30, BRIEF, task="regression")
    spread(labeller, np.searchsorted(NAMES, BRIEF_Y))
    assert np.abs(labeller.predict(LATER) - np.searchsorted(NAMES, LATER_Y)).mean() < 0.3


def test_a_question_moves_to_the_middle_of_its_group():
    angles = np.array([0.0, 0.1, 0.2, 0.3, 0.4, 2.0, 2.1, 2.2])
    documents = Points.of_vectors(np.column_stack([np.cos(angles), np.sin(angles)]))
    for barred, expected in (([5], 2), ([5, 2, 1], 3)):
        pool = _selection.Pool(documents, np.ones(8), np.array([5]), np.array(barred), 1.0)
        assert list(_selection._centred(np.random.default_rng(0), pool, np.array([4]))) == [expected]


@pytest.mark.parametrize(
    ("known", "classes", "new", "theirs"), [(X, Y, NEW, NEW_Y), (BRIEF, BRIEF_Y, LATER, LATER_Y)]
)
def test_novelty_tells_an_unseen_theme_in_a_batch_or_alone(known, classes, new, theirs):
    labeller = quick(5, known[np.flatnonzero(classes != "film")])
    assert roc_auc_score(theirs == "film", labeller.novelty(new)) > 0.97
    alone = [labeller.novelty(new[[row]])[0] for row in range(40)]
    assert roc_auc_score(theirs[:40] == "film", alone) > 0.9


def test_a_copy_is_not_novel_and_a_document_with_no_known_word_is():
    copy, fresh, empty = quick().novelty(sparse.vstack([X[:1], NEW[[np.argmax(Y[0] != NEW_Y)]], 0 * X[:1]]))
    assert copy < fresh < empty


@pytest.mark.exhaustive
def test_a_new_document_is_placed_by_words_that_its_vector_does_not_know():
    documents, truth, *_ = tickets(12_000, 0)
    labeller = cotopic.ClusterLabeller(400, random_state=0).fit(documents[:10_000])
    known = np.delete(labeller.spread(truth[labeller.queries_]) == truth[:10_000], labeller.queries_).mean()
    assert np.mean(labeller.predict(documents[10_000:]) == truth[10_000:]) > known - 0.03
