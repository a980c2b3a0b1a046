"""Explaining why some documents have no word left, and which option would change that."""

from collections import Counter

import numpy as np

from cotopic.corpus._text import Tokenise, Tokeniser
from cotopic.corpus._view import View
from cotopic.corpus.readers._files import option
from cotopic.runtime import warn

# Any real corpus has a few empty documents, so a warning takes more than this share and this number.
_MANY, _FEW = 0.1, 5
_EXAMINED = 200  # documents, which give each reason's share to within about 7 points

_REASONS = {
    "blank": "are blank (check {text})",
    "wordless": "have nothing that counts as a word, such as numbers alone (see {token_pattern})",
    "stopped": "have only stop words (see {stop_words} and {language})",
    "pruned": "have only words that were cut as rare or common (lower {min_count}, or see {max_share} and "
    "{max_words})",
    "unknown": "have only words that the model does not know (fit one on texts like these)",
}
_OPTIONS = "text", "token_pattern", "stop_words", "language", "min_count", "max_share", "max_words"


def empty_rows(words: View) -> np.ndarray:
    return np.flatnonzero(np.diff(words.counts.indptr) == 0)


def reasons(words: View, *, is_new: bool = False) -> str:
    """Return a sentence on why the empty documents are empty, or "" if there are no texts to examine.

    `is_new` says that the words were counted in a model's vocabulary.
    """
    if words.texts is None or words.tokeniser is None or not len(rows := empty_rows(words)):
        return ""
    rows = np.random.default_rng(0).permutation(rows)[:_EXAMINED].tolist()
    found = Counter(_reason(words.texts[row], words.tokeniser, is_new) for row in rows)
    options = {name: option(name) for name in _OPTIONS}
    clauses = (f"{n / len(rows):.0%} {_REASONS[why].format(**options)}" for why, n in found.most_common())
    return f"Of these, {'; '.join(clauses)}."


def warn_if_many(words: View) -> None:
    n_empty, n_docs = len(empty_rows(words)), words.counts.shape[0]
    if n_empty > max(_FEW, _MANY * n_docs) and (why := reasons(words)):
        warn(f"No word is left in {n_empty:,} of {n_docs:,} documents. {why}")


def _reason(text: str, tokenise: Tokenise, is_new: bool) -> str:
    if not text.strip():
        return "blank"
    if any(True for _ in tokenise(text)):
        return "unknown" if is_new else "pruned"
    return "stopped" if isinstance(tokenise, Tokeniser) and tokenise._tokens(text) else "wordless"
