"""Copies of a document must not vouch for each other."""

import jax
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cotopic import MDC, Corpus, mdc
from tests.copies import COUNTS, ROWS, TRUTH, edited


@pytest.mark.parametrize("share_edited", [0, 0.01])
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
