"""The automatic count takes no level that shuffled tables give as well."""

import numpy as np
import pytest
from scipy import sparse

from cotopic import MDC, report
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._shuffling import shuffled
from tests.mdc.planted import matrix


def automatic_count(X, seed=0):
    return MDC("auto", random_state=seed).fit(X).n_clusters_["documents"]


@pytest.mark.parametrize(("rows", "columns", "rate"), [(2000, 1000, 0.02), (1000, 300, 0.01), (300, 30, 3)])
def test_random_words_make_one_cluster(rows, columns, rate):
    assert automatic_count(matrix(1, rows, columns, inside=rate, outside=rate)[0]) == 1


def test_the_report_says_why_there_is_one_cluster():
    [figure] = report.level_choice({1: 0.0, 2: 0.0}, 1, []).figures
    assert "shuffled" in str(figure) and "name a count" in str(figure)


def test_two_faint_groups_of_short_documents_are_found():
    assert automatic_count(matrix(2, 2000, 1000, inside=0.028, outside=0.012)[0]) == 2


def test_groups_are_found_in_a_table_with_no_zeros():
    assert automatic_count(matrix(3, 300, 30, inside=20, outside=10)[0]) == 3


@pytest.mark.parametrize(("inside", "outside"), [(0.1, 0.002), (2, 0.2), (20, 10)])
def test_a_shuffled_table_keeps_its_margins_and_loses_its_groups(inside, outside):
    X, truth = matrix(2, 400, 100, inside=inside, outside=outside)
    table = sparse.csr_array(X.astype(np.float32))
    found = shuffled(np.random.default_rng(0), table).toarray()
    for axis in 0, 1:
        np.testing.assert_array_equal(np.count_nonzero(found, axis), np.count_nonzero(X, axis))
    np.testing.assert_allclose(found.sum(1), X.sum(1), rtol=1e-5)

    def contrast(X):
        return np.abs(X[truth == 0].mean(0) - X[truth == 1].mean(0)).mean()

    assert contrast(found) < contrast(X) / 3


def test_shuffled_rows_are_as_uneven_as_those_of_a_table_that_never_had_groups():
    table = sparse.csr_array(matrix(1, 2000, 200, inside=0.03, outside=0.03)[0].astype(np.float32))
    table = Scaling.fit(table).apply(table)
    assert np.sum(shuffled(np.random.default_rng(0), table).data ** 2) == pytest.approx(
        np.sum(table.data**2), rel=0.01
    )
