"""What every estimator does with its arguments, once, before any kernel sees them."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cotopic.corpus import Corpus, as_counts, with_vectors


class Estimator(BaseEstimator):
    """An estimator of counts. Its arguments are a dataclass's fields; scikit-learn prints and compares it."""

    vocabulary_: np.ndarray | None
    _result: str  # the attribute that only a finished fit has

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._result)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def fit_input(estimator: Any, X: Any, *, vectors: bool = True) -> Corpus:
    """A matrix, a `Corpus` or a list of texts as a `Corpus`, whose columns the estimator then remembers.

    Sets `n_features_in_`, and `vocabulary_`, which is None after a bare matrix. An estimator that has no
    use for `vectors` forgets them, so that new documents need none.
    """
    if _is_texts(X):
        X = Corpus.from_texts(X)
    if not isinstance(X, Corpus):
        corpus = _from_matrix(estimator, X, reset=True)
        estimator.vocabulary_ = estimator._columns = None
        return corpus
    if 0 in X.shape:
        raise ValueError(f"X is an empty {X!r}. To keep rare words, build the corpus with min_count=1.")
    if not vectors:
        X = with_vectors(X, None)
    validate_data(estimator, X.counts, skip_check_array=True)
    estimator.vocabulary_, estimator._columns = X.vocabulary, X[:0]
    return X


def fitted_columns(estimator: Any) -> Corpus | None:
    """A corpus of no documents with the fit's vocabularies and tokeniser, or None after a bare matrix."""
    check_is_fitted(estimator)
    return estimator._columns


def new_input(estimator: Any, X: Any) -> Corpus:
    """New documents as a `Corpus` in the columns that the estimator was fitted on."""
    columns = fitted_columns(estimator)
    if _is_texts(X):
        if columns is None or columns.tokeniser is None:
            raise ValueError("X is text, but the model was fitted on counts with no tokeniser: pass counts.")
        X = Corpus.from_texts(X, tokeniser=columns.tokeniser, min_count=1)
    if columns is None or not isinstance(X, Corpus):
        corpus = _from_matrix(estimator, X.counts if isinstance(X, Corpus) else X, reset=False)
        if columns is None:
            return X if isinstance(X, Corpus) else corpus
        X = Corpus(corpus.counts, columns.vocabulary, tokeniser=columns.tokeniser)
    if len(X) == 0:
        raise ValueError("X has no documents.")
    if X.texts is None and set(X.vocabulary).isdisjoint(columns.vocabulary):
        raise ValueError("X has no word in common with the model. To match columns by place, pass X.counts.")
    return X.like(columns)


def _is_texts(X: Any) -> bool:
    if isinstance(X, Corpus) or sparse.issparse(X) or getattr(X, "ndim", 1) != 1:
        return False
    return isinstance(X, Iterable) and hasattr(X, "__len__") and any(isinstance(row, str) for row in X)


def _from_matrix(estimator: Any, X: Any, *, reset: bool) -> Corpus:
    # The values are left to as_counts, whose errors say where the bad one is.
    X = validate_data(estimator, X, reset=reset, accept_sparse=["csr", "csc", "coo"], ensure_all_finite=False)
    return Corpus(as_counts(X))


def as_key(random_state: int | np.random.RandomState | None) -> jax.Array:
    """scikit-learn's `random_state` as a JAX key."""
    return jax.random.key(check_random_state(random_state).randint(2**31 - 1))
