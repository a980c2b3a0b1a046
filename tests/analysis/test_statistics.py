import numpy as np
import pytest
from scipy import sparse

from cotopic import analysis


def test_typicality_is_the_overlap_with_the_group_over_its_best_members():
    counts, members = sparse.csr_array([[1.0, 0], [0, 3], [0, 2]]), np.array([0, 0, 1])
    table = analysis.totals(members, 2, counts).toarray()
    assert table.tolist() == [[1, 3], [0, 2]]
    assert analysis.typicality(counts, members, table) == pytest.approx([3**-0.5, 1, 1])
    assert analysis.lifts(table) == pytest.approx(np.array([[1.5, 0.9], [0, 1.2]]))


def test_clusters_of_one_word_each_have_the_perplexity_of_their_background_alone():
    counts = sparse.csr_array(40.0 * np.eye(2))
    model = analysis.WordModel.of_clusters(counts.toarray(), lambda seen: seen.toarray().argmax(axis=1))
    assert model.perplexity(counts) == pytest.approx(1 / (0.7 + 0.3 / 2))
    assert model.without_groups().perplexity(counts) == pytest.approx(2)


def test_a_prediction_set_has_the_fewest_classes_that_reach_the_level():
    draws = np.array([[2] * 6 + [0] * 3 + [1], [1] * 10]).T
    assert analysis.prediction_sets(draws, 3, 0.8).tolist() == [[True, False, True], [False, True, False]]
