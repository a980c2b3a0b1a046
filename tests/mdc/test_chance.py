"""The automatic count takes no level that shuffled tables give as well."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from cotopic import MDC, report
from cotopic.datasets import load_texts
from cotopic.mdc._cooccurrence import _rectangles, have_groups
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._shuffling import shuffled
from tests.mdc.planted import matrix


def automatic_count(X, seed=0):
    return MDC("auto", random_state=seed).fit(X).n_clusters_["documents"]


@pytest.mark.parametrize(("rows", "columns", "rate"), [(2000, 1000, 0.02), (1000, 300, 0.01), (300, 30, 3)])
def test_random_words_make_one_cluster(rows, columns, rate):
    assert automatic_count(matrix(1, rows, columns, inside=rate, outside=rate)[0]) == 1


def zipfian(rng, rows, columns, length):
    """Return rows with no groups, whose lengths vary as documents' do."""
    shares = 1 / np.arange(1, columns + 1)
    return rng.poisson(length * rng.lognormal(0, 0.7, (rows, 1)) * shares / shares.sum())


def short_texts(rng):
    """Return 100 rows in 20 classes. A row has three of its class's six words, and three common ones."""
    own = np.array([rng.permutation(6) < 3 for _ in range(100)])
    classes = np.eye(20)[np.arange(100) % 20]
    return np.hstack([(classes[:, :, None] * own[:, None]).reshape(100, -1), zipfian(rng, 100, 50, 3)])


def test_zipfian_words_in_documents_of_uneven_length_make_one_cluster():
    assert automatic_count(zipfian(np.random.default_rng(0), 300, 2000, 30)) == 1


@pytest.mark.parametrize("shape", [(100, 300, 6), (60, 100, 60), (100, 20, 100)])
def test_the_test_of_groups_keeps_its_level(shape):
    rng = np.random.default_rng(0)
    assert sum(have_groups(rng, [sparse.csr_array(zipfian(rng, *shape))]) for _ in range(20)) <= 1


def test_the_test_finds_groups_in_a_hundred_short_texts():
    rng = np.random.default_rng(0)
    assert all(have_groups(rng, [sparse.csr_array(short_texts(rng))]) for _ in range(5))


def test_the_test_finds_groups_that_only_two_tables_together_show():
    rng, category = np.random.default_rng(0), sparse.csr_array(np.eye(5)[np.arange(100) % 5])
    assert have_groups(rng, [category, category]) and not have_groups(rng, [category])
    assert not have_groups(rng, [category, category[rng.permutation(100)]])


@pytest.mark.parametrize("shape", [(5, 8), (8, 5)])
def test_rectangles_are_counted_as_by_brute_force(shape):
    X = 1.0 * (np.random.default_rng(0).random(shape) < 0.6)
    weighted = X / np.sqrt(np.outer(X.sum(1) + X.sum(1).mean(), X.sum(0) + X.sum(0).mean()))
    pairs = [list(combinations(range(size), 2)) for size in shape]
    total = sum(weighted[np.ix_(rows, columns)].prod() for rows in pairs[0] for columns in pairs[1])
    assert _rectangles([sparse.coo_array(X)]) == pytest.approx(4 * total)


def test_groups_that_differ_in_length_are_found():
    X, truth = matrix(2, 200, 500, inside=0.4, outside=0.04)
    thinned = np.random.default_rng(0).binomial(X.astype(int), np.where(truth, 1, 1 / 8)[:, None])
    assert automatic_count(thinned) == 2


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.exhaustive
def test_a_hundred_real_queries_get_clusters(dataset, seed):
    corpus = dataset(load_texts, "banking77")
    some = corpus[np.random.default_rng(seed).permutation(len(corpus))[:100]]
    assert automatic_count(some.prune(min_count=2)) > 1


def test_the_report_says_why_there_is_one_cluster():
    [figure] = report.level_choice({1: 0.0, 2: 0.0}, 1, []).figures
    assert "shuffled" in str(figure) and "name a count" in str(figure)


def test_two_faint_groups_of_short_documents_are_found():
    assert automatic_count(matrix(2, 2000, 1000, inside=0.028, outside=0.012)[0]) == 2


def test_six_faint_groups_are_not_cut_further_by_chance():
    assert 5 <= automatic_count(matrix(6, 2000, 1000, inside=0.05, outside=0.015)[0]) <= 7


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", [11, 13])
def test_twenty_fainter_groups_are_not_cut_further_by_chance(seed):
    X, _ = matrix(20, 2000, 1000, inside=0.1, outside=0.015, seed=seed)
    assert 10 <= MDC("auto", random_state=seed).fit(X).n_clusters_["documents"] <= 40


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
