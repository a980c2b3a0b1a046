"""How the estimators check their input, and turn it into a `Corpus`."""

import inspect
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cotopic.corpus import Corpus, as_counts, as_text, holds_texts, rows_in_step, with_vectors


class Estimator(BaseEstimator):
    """The base of cotopic's estimators. A subclass is a dataclass whose fields are its arguments."""

    vocabulary_: np.ndarray | None
    _result: str  # the attribute that only a finished fit has

    def __init_subclass__(cls, **options: Any) -> None:
        """Make each public method that takes `X` and more refuse pandas objects with misaligned indexes."""
        super().__init_subclass__(**options)
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                parameters = inspect.signature(method).parameters
                if "X" in parameters and len(parameters) > 2:
                    setattr(cls, name, rows_in_step(method))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._result)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def fit_input(estimator: Any, X: Any, *, vectors: bool = True) -> Corpus:
    """Return counts, a `Corpus` or texts as a `Corpus`, and record its columns on the estimator.

    This sets `n_features_in_` and `vocabulary_`, which is None after a bare matrix. With `vectors=False` the
    corpus's vectors are dropped, so that new documents need none.
    """
    if is_texts(X):
        X = Corpus.from_texts(X)
    if not isinstance(X, Corpus):
        corpus = _from_matrix(estimator, X, reset=True)
        is_named = _column_names(X) is not None
        estimator.vocabulary_ = corpus.vocabulary if is_named else None
        estimator._columns = corpus[:0] if is_named else None
        return corpus
    if 0 in X.shape:
        raise ValueError(f"X is an empty {X!r}. To keep rare words, build the corpus with min_count=1.")
    if not vectors:
        X = with_vectors(X, None)
    validate_data(estimator, X.counts, skip_check_array=True)
    estimator.vocabulary_, estimator._columns = X.vocabulary, X[:0]
    return X


def fitted_columns(estimator: Any) -> Corpus | None:
    """Return an empty corpus with the fit's vocabularies and tokeniser, or None after a bare matrix."""
    check_is_fitted(estimator)
    return estimator._columns


def new_input(estimator: Any, X: Any, *, vectors: bool = True) -> Corpus:
    """Return new documents as a `Corpus` in the fit's columns. With `vectors=False` it has no vectors."""
    columns = fitted_columns(estimator)
    if columns is not None and not vectors:
        columns = with_vectors(columns, None)
    if is_texts(X):
        if columns is None or columns.tokeniser is None:
            raise ValueError("X is text, but the model was fitted on counts with no tokeniser: pass counts.")
        X = Corpus.from_texts(X, tokeniser=columns.tokeniser, min_count=1)
    elif columns is not None and (words := _column_names(X, columns.vocabulary)) is not None:
        X = Corpus(as_counts(_checked(X)), words)
    elif columns is None and hasattr(X, "iloc") and set(getattr(X, "columns", ())) == set(range(X.shape[-1])):
        X = X[sorted(X.columns)]  # The columns of a bare matrix are named by their places.
    if columns is None or not isinstance(X, Corpus):
        corpus = _from_matrix(estimator, X.counts if isinstance(X, Corpus) else X, reset=False)
        if columns is None:
            return X if isinstance(X, Corpus) else corpus
        X = Corpus(corpus.counts, columns.vocabulary, tokeniser=columns.tokeniser)
    if len(X) == 0:
        raise ValueError("X has no documents. A generator can be read only once.")
    if X.texts is None and set(X.vocabulary).isdisjoint(columns.vocabulary):
        raise ValueError("X has no word in common with the model. To match by place, pass a bare matrix.")
    return X.like(columns)


def reusable(X: Any) -> Any:
    """Return `X` in a form that can be read twice, which a generator cannot."""
    return list(X) if isinstance(X, Iterator) else X


def is_texts(X: Any) -> bool:
    return not isinstance(X, Corpus) and not sparse.issparse(X) and holds_texts(X)


def _column_names(X: Any, vocabulary: Any = ()) -> list[str] | None:
    """Return the column names of a frame of counts, or None if they are just pandas' 0, 1, 2, ..."""
    keys = list(getattr(X, "columns", ()))
    names = list(map(as_text, keys))
    is_bare = keys == list(range(len(keys))) and not (keys and set(names) <= set(vocabulary))
    return None if is_bare else names


def _from_matrix(estimator: Any, X: Any, *, reset: bool) -> Corpus:
    counts, names = _checked(X, estimator), _column_names(X)
    has_words = names is not None and names == list(X.columns)  # scikit-learn records no other names.
    validate_data(estimator, X if has_words else counts, reset=reset, skip_check_array=True)
    return Corpus(as_counts(counts), names)


def _checked(X: Any, estimator: Any = None) -> Any:
    """Return `X` as a matrix. Its values are checked by `as_counts`, whose errors give the position."""
    formats = ["csr", "csc", "coo"]
    return check_array(X, formats, ensure_all_finite=False, estimator=estimator, input_name="X")


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    """Return a 31-bit seed that is drawn from scikit-learn's `random_state`."""
    return check_random_state(random_state).randint(2**31 - 1)


def as_key(random_state: int | np.random.RandomState | None) -> jax.Array:
    """Return a JAX key for scikit-learn's `random_state`."""
    return jax.random.key(draw_seed(random_state))
