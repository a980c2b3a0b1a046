"""Inputs that break other co-clustering tools."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer

from cotopic import MDC
from tests.mdc.planted import ALGORITHMS, document_labels, matrix, same_partition

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
DIAGONAL = np.kron(np.eye(4), np.ones((10, 6)))


def fit(X, n_clusters=3, algorithm="adaptive", seed=0):
    return MDC(
        n_clusters, algorithm=algorithm, tries=3 if algorithm == "bekkerman" else None, random_state=seed
    ).fit(X)


@pytest.mark.exhaustive
def test_a_seed_gives_one_result_in_any_process_and_two_seeds_differ():
    code = "MDC(5, algorithm='sib', random_state=0).fit(np.random.default_rng(0).poisson(1, (60, 40)))"
    script = f"import numpy as np; from cotopic import MDC; print({code}.labels_.tolist())"
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    X = np.random.default_rng(0).poisson(1, (60, 40))
    assert elsewhere.stdout.strip() == str(fit(X, 5, "sib").labels_.tolist())
    first, again, other = (fit(X, 5, seed=seed).labels_ for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not same_partition(first, other)


@pytest.mark.parametrize("use", [lambda m: m.predict(DIAGONAL), MDC.describe, MDC.linkage, MDC.plot_tables])
def test_an_unfitted_model_says_so(use):
    with pytest.raises(NotFittedError):
        use(MDC())


@every_algorithm
def test_empty_rows_and_columns_are_clustered_and_reported(algorithm):
    X, truth = matrix()
    X[[3, 7]] = X[:, 5] = 0
    model = fit(X, 3, algorithm)
    assert {name: np.flatnonzero(x).tolist() for name, x in model.uninformed_.items()} == {
        "documents": [3, 7],
        "words": [5],
    }
    informed = ~model.uninformed_["documents"]
    assert same_partition(model.labels_[informed], truth[informed])
    assert model.labels_[[3, 7]].tolist() == [0, 0] and np.bincount(model.labels_).argmax() == 0


def test_a_one_word_an_empty_and_an_unseen_document_keep_their_places():
    texts = ["apple pear plum"] * 6 + ["nut bolt screw"] * 4
    model = fit(texts, 2)
    chances = model.predict_proba(["bolt", "", "zebra", "pear"])
    np.testing.assert_allclose(chances[1:3], [[0.6, 0.4]] * 2)
    assert chances.argmax(axis=1).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "algorithm", ["adaptive", "bekkerman", "sib"]
)  # ITCC has one start, and can get stuck.
def test_an_exactly_block_diagonal_table(algorithm):
    model = fit(DIAGONAL, 4, algorithm)
    assert same_partition(model.labels_, np.arange(40) // 10)
    assert model.objective_ == pytest.approx(np.log(4))


@every_algorithm
@pytest.mark.parametrize(
    ("X", "n_clusters"),
    [
        (DIAGONAL, 5),
        (DIAGONAL, 40),
        (DIAGONAL, 1),
        (np.ones((9, 4)), 3),
        (np.zeros((6, 4)), 3),
        (np.eye(7, 2), 5),
        (np.ones((1, 1)), 1),
    ],
    ids=[
        "one more than blocks",
        "one each",
        "one",
        "identical rows",
        "no counts",
        "few informed",
        "one cell",
    ],
)
def test_no_cluster_is_empty(algorithm, X, n_clusters):
    model = fit(X, n_clusters, algorithm)
    assert set(model.labels_) == set(range(n_clusters)) and np.isfinite(model.objective_)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert len(model.describe()) == n_clusters


def test_more_clusters_than_elements():
    with pytest.raises(ValueError, match="n_clusters is 41 for 'documents', which has only 40"):
        fit(DIAGONAL, 41)
    with pytest.raises(ValueError, match="n_clusters is 25 for 'words', which has only 24"):
        fit(DIAGONAL, {"documents": 4, "words": 25})


@pytest.mark.parametrize(("value", "spelled"), [(-2, "-2"), (np.nan, "NaN"), (np.inf, "inf")])
def test_a_bad_count_is_named(value, spelled):
    X = DIAGONAL.copy()
    X[2, 3] = value
    with pytest.raises(ValueError, match=f"X holds {spelled} at row 2, column 3"):
        fit(X)


@every_algorithm
def test_real_weights_of_any_scale(algorithm):
    X, truth = matrix()
    for scale in (1, 1e-20, 1e20):
        weights = scale * TfidfTransformer().fit_transform(X)
        model = fit(weights, 3, algorithm)
        assert same_partition(model.labels_, truth) and np.array_equal(model.predict(weights), model.labels_)


def test_a_messy_sparse_matrix_gives_the_canonical_result_and_is_left_alone():
    X, _ = matrix(inside=0.4)
    columns = np.tile(np.arange(40, dtype=np.int64)[::-1], 120)
    messy = sparse.csr_array(
        (np.tile(X[:, ::-1] / 2, 2).ravel(), columns, np.arange(0, 4801, 80)), shape=X.shape
    )
    before = messy.data.copy(), messy.indices.copy()
    assert np.array_equal(fit(messy).labels_, fit(X).labels_)
    assert np.array_equal(messy.data, before[0]) and np.array_equal(messy.indices, before[1])


@pytest.mark.exhaustive
def test_a_huge_document_among_tiny_ones():
    X, truth = matrix(n_columns=3000, inside=0.03, outside=0.001)
    X[0] = 100 * (X[truth == truth[0]].sum(axis=0) + 0.1)
    X[1] = np.arange(3000) == X[2:][truth[2:] == truth[1]].sum(axis=0).argmax()
    assert X[0].sum() > 90_000 and same_partition(document_labels(X, 3), truth)


def test_compilations_and_arrays_do_not_grow_with_the_fits(caplog):
    fit(matrix()[0])
    n_arrays = len(jax.live_arrays())
    with jax.log_compiles():
        for seed, n_rows in enumerate(range(60, 200, 45)):
            fit(matrix(n_rows=n_rows, seed=seed)[0], seed=seed)
    assert not [record for record in caplog.records if "Compiling" in record.message]
    assert len(jax.live_arrays()) <= n_arrays
