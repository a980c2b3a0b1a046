"""Documents and labels that are given in memory: in a frame, a dict, a list or a generator.

A missing label is None or NaN, and -1 is an ordinary label.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from cotopic.corpus._spool import Texts
from cotopic.corpus._text import Tokenise, Tokeniser

_AS_CUT = Tokeniser(r"(?<=\t)[^\t]+|\S+", stop_words=())  # A tab leads each token; plain text has spaces.
_LONGEST_PHRASE = 5  # words. A longer "token" is a sentence, so its list is not one of tokens.


def holds_texts(X: Any) -> bool:
    """Return whether `X` is meant as texts or as lists of tokens, and not as counts."""
    if isinstance(X, Iterator | Mapping):
        return True
    if is_frame(X):
        return any(
            isinstance(cell, str) or _is_tokens(cell) for row in X.iloc[:100].to_numpy() for cell in row
        )
    if getattr(X, "ndim", 1) != 1 or not isinstance(X, Iterable):
        return False
    return any(isinstance(row, str) or _is_tokens(row) for row in X)


def given_texts(given: Any, tokeniser: Tokenise | None) -> tuple[Iterable[str], Tokenise | None]:
    """Return the texts and their tokeniser. Lists of tokens are kept as cut, unless one is given."""
    if isinstance(given, Texts | str | bytes):
        return given, tokeniser  # type: ignore[return-value]
    if is_frame(given) and len(given.columns) == 1:
        given = given.iloc[:, 0]
    elif isinstance(given, Mapping) and all(isinstance(text, str) for text in given.values()):
        given = given.values()
    elif isinstance(given, Mapping) or hasattr(given, "columns"):
        raise TypeError(
            f"Expected texts, got a {type(given).__name__} that may have several columns. "
            "Pass the one with the texts, or use read_corpus(table, text=...)."
        )
    rows = iter(given)
    top = list(islice(rows, 1))
    if not any(isinstance(row, list | tuple | np.ndarray) for row in top):
        return chain(top, rows), tokeniser
    return (_joined(tokens, row) for row, tokens in enumerate(chain(top, rows))), tokeniser or _AS_CUT


def _joined(tokens: Any, row: int) -> str:
    """Return a list of tokens as one text that `_AS_CUT` splits into the same tokens."""
    is_list = isinstance(tokens, list | np.ndarray)  # A tuple is a record, such as a text and its label.
    if not is_list or not all(isinstance(t, str) and t.count(" ") < _LONGEST_PHRASE for t in tokens):
        raise TypeError(
            f"Expected texts or lists of tokens, but row {row} is {tokens!r:.60}. "
            "For gensim's bags of words, pass gensim.matutils.corpus2csc(bags).T."
        )
    return "".join(f"\t{token}" for token in tokens)


def _is_tokens(row: Any) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and isinstance(next(iter(row), None), str | tuple)


def is_frame(given: Any) -> bool:
    return hasattr(given, "columns") and hasattr(given, "iloc")


def as_labels(labels: Any) -> np.ndarray:
    """Return labels as an array. A NaN among strings stays NaN, which NumPy would turn into "nan"."""
    array = np.asarray(labels)
    return np.asarray(labels, dtype=object) if array.dtype.kind == "U" else array


def unlabelled(labels: Any) -> np.ndarray:
    """Return whether each entry is None or NaN."""
    labels = as_labels(labels)
    if labels.dtype != object:
        return labels != labels
    return np.fromiter(map(is_missing, labels.flat), bool, labels.size).reshape(labels.shape)


def checked_labels(labels: Any, n_documents: int, name: str = "y") -> np.ndarray:
    """Return the labels as an array, after checking that each document has one, or one row of them."""
    if labels is None:  # scikit-learn's checks look for these words.
        raise ValueError(f"This estimator requires {name} to be passed, but the target {name} is None.")
    labels = as_labels(labels)
    if labels.shape[:1] != (n_documents,) or labels.ndim > 2:
        raise ValueError(
            f"{name} needs one entry for each of {n_documents} documents, but has shape {labels.shape}."
        )
    return labels


def labelled(
    labels: Any, n_documents: int, name: str = "y", *, required: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a label, and their labels in the dtype that those alone would have."""
    labels = checked_labels(labels, n_documents, name)
    rows = np.flatnonzero(~unlabelled(labels).reshape(n_documents, -1).any(axis=1))
    if required and not len(rows):
        raise ValueError(f"{name} has no label: every entry is None or NaN.")
    if labels.dtype != object:
        return rows, labels[rows]
    if len({isinstance(label, str) for label in labels[rows].flat}) > 1:
        raise ValueError(f"{name} mixes text and numbers. Use None or NaN for a missing label.")
    return rows, np.array(labels[rows].tolist())


def is_missing(label: Any) -> bool:
    # NaN does not equal itself, and pandas' NA answers with neither True nor False.
    equal = label == label
    return label is None or not (isinstance(equal, bool | np.bool_) and equal)
