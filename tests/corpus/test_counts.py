import numpy as np
import pytest
from scipy import sparse

from cotopic.corpus import Corpus, as_counts

DENSE = np.array([[3, 0, 200], [0, 0, 0], [0, 1, 0]])


def untidy(dtype):
    """DENSE with unsorted and repeated int64 indices, and a stored zero."""
    matrix = sparse.csr_array((np.array([100, 3, 100, 0, 1], dtype), [2, 0, 2, 1, 1], [0, 3, 4, 5]))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize(
    "X",
    [
        DENSE,
        DENSE.tolist(),
        DENSE.astype(np.float16),
        Corpus(DENSE),
        untidy(np.float32),
        untidy(np.int8),
        untidy(np.int8).tocoo(),
        *(sparse.csr_matrix(DENSE).asformat(form) for form in ("csc", "bsr", "dia", "dok", "lil")),
    ],
    ids=lambda X: type(X).__name__,
)
def test_every_form_gives_the_canonical_matrix(X):
    counts = as_counts(X)
    assert isinstance(counts, sparse.csr_array)
    assert (counts.dtype, counts.indices.dtype, counts.indptr.dtype) == (np.float32, np.int32, np.int32)
    assert (list(counts.data), list(counts.indices), list(counts.indptr)) == (
        [3, 200, 1],
        [0, 2, 1],
        [0, 2, 2, 3],
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_the_callers_matrix_is_unchanged(dtype):
    X, before = untidy(dtype), untidy(dtype)
    as_counts(X).data[:] = 7
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(X, part), getattr(before, part), strict=True)


def test_real_weights_are_kept():
    assert list(as_counts([[0.25, 1.5]]).data) == [0.25, 1.5]


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    ("value", "shown"), [(-2, "-2"), (np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf"), (1e300, r"1e\+300")]
)
def test_a_bad_value_is_named_and_placed(form, value, shown):
    X = DENSE.astype(float)
    X[2, 0] = value
    with pytest.raises(ValueError, match=f"table holds {shown} at row 2, column 0"):
        as_counts(form(X), "table")


@pytest.mark.parametrize(
    ("X", "message"), [([1, 2], "2-D"), ([["a"]], "real numbers"), ([[1j]], "real numbers")]
)
def test_what_is_not_a_table_of_numbers_is_refused(X, message):
    with pytest.raises(ValueError, match=f"X must .*{message}"):
        as_counts(X)
