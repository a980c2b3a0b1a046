"""Documents as Python programs hold them: in a frame, a dict or a generator, and as texts or as tokens."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from cotopic.corpus._spool import Texts
from cotopic.corpus._text import Tokenise, Tokeniser

_AS_CUT = Tokeniser(r"(?<=\t)[^\t]+|\S+", stop_words=())  # A tab leads each token; plain text has spaces.
_LONGEST_PHRASE = 5  # words


def holds_texts(X: Any) -> bool:
    """Whether `X` is meant as texts or as lists of tokens, and not as counts."""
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
    """The texts, and what is to count them. Lists of tokens are not cut again, unless by `tokeniser`."""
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
