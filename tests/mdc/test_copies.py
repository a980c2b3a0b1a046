"""Copies of a document must not vouch for each other, and rows that are equal by chance are no copies."""

import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from cotopic import MDC, Corpus, mdc
from cotopic.mdc._copies import find_originals


def texts(n, seed=0):
    """Of five themes, which are faint beside each document's own rare words."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=n)
    themes = rng.multinomial(20, rng.dirichlet(np.full(300, 0.2), 5)[truth])
    return sparse.csr_array(np.hstack([themes, rng.multinomial(30, np.full(3000, 1 / 3000), n)])), truth


def edited(counts, share):
    kept = np.random.default_rng(0).random(counts.shape) >= share
    return sparse.csr_array(counts.toarray() * kept)


COUNTS, TRUTH = texts(400)
ROWS = np.tile(np.arange(400), 4)


def originals(table):
    return find_originals(np.random.default_rng(0), sparse.csr_array(table))


def test_exact_copies_have_the_first_as_their_original():
    assert np.array_equal(originals(COUNTS[ROWS]), ROWS)


def test_near_copies_are_found_and_texts_that_share_half_their_words_are_not():
    assert np.mean(originals(sparse.vstack([COUNTS, edited(COUNTS, 0.05)]))[400:] == np.arange(400)) > 0.97
    assert np.array_equal(originals(sparse.vstack([COUNTS, edited(COUNTS, 0.5)])), np.arange(800))


@pytest.mark.parametrize(("size", "fitted"), [(19, 1), (20, 2), (1000, 100)])
def test_a_tenth_of_a_large_group_is_fitted(size, fitted):
    found = originals(COUNTS[np.append(np.zeros(size, int), np.arange(1, 400))])
    assert len(set(found[:size])) == fitted and np.array_equal(found[found], found)


def test_equal_rows_of_a_few_categories_are_all_fitted():
    rng = np.random.default_rng(0)
    usual = rng.integers(3, size=(4, 6))[rng.integers(4, size=3000)]
    values = np.where(rng.random(usual.shape) < 0.2, rng.integers(3, size=usual.shape), usual)
    assert np.array_equal(originals(np.eye(3)[values].reshape(3000, -1)), np.arange(3000))


@pytest.mark.parametrize("share_edited", [0, 0.02])
def test_copies_change_neither_the_count_nor_the_clusters(share_edited):
    model = MDC("auto", random_state=0).fit(edited(COUNTS[ROWS], share_edited))
    assert model.n_clusters_["documents"] == 5 and adjusted_rand_score(TRUTH[ROWS], model.labels_) > 0.9


def test_a_copy_shares_all_that_is_said_of_its_original_and_counts_in_the_sizes():
    rows = np.append(np.arange(400), np.flatnonzero(np.bincount(TRUTH).argmin() == TRUTH).repeat(3))
    model = MDC(5, random_state=0).fit(COUNTS[rows])
    for column in model.labels_, model.cut(2), model.cut(9), model.outlier_scores_, *model.levels_.values():
        assert np.array_equal(column, column[rows])
    assert np.all(np.diff(np.bincount(model.labels_)) <= 0)
    assert model.tables_["documents", "words"].sum() == COUNTS[rows].sum()


def test_a_copy_with_a_known_label_keeps_it():
    known = np.full(1600, np.nan)
    known[[*range(400, 420), 800]] = *TRUTH[:20], (TRUTH[0] + 1) % 5
    model = MDC(5, random_state=0).fit(COUNTS[ROWS], known_labels=known)
    assert np.array_equal(model.labels_[~np.isnan(known)], known[~np.isnan(known)])


def test_a_solution_without_the_copies_still_knows_the_names_of_the_words():
    words = np.array([f"w{number}" for number in range(COUNTS.shape[1])])
    graph, new = (
        mdc.InteractionGraph.from_corpus(each)
        for each in (Corpus(COUNTS[ROWS], words), Corpus(COUNTS[:, ::-1], words[::-1]))
    )
    solution = mdc.cluster(jax.random.key(0), graph, 5, resamples=0)
    assert np.mean(solution.probabilities(new).argmax(axis=1) == solution.labels["documents"][:400]) > 0.97
