"""One table of counts about the documents, such as their words or their authors."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cotopic.corpus._alignment import rows_in_step
from cotopic.corpus._given import given_texts
from cotopic.corpus._rows import blocks, canonical, column_sums, indicator, stack, take_columns, take_rows
from cotopic.corpus._spool import Texts, as_texts
from cotopic.corpus._text import Tokenise, Tokeniser, count_tokens, resolved
from cotopic.runtime import saved


@saved("View")
class View:
    """A documents x items table, with a name for each column.

    Attributes:
        counts: A canonical CSR array.
        vocabulary: The item of each column; the columns' numbers if no names were given.
        texts: A sequence of what each row was counted from, or None.
        tokeniser: The function that turns a text into items, or None.
    """

    @rows_in_step
    def __init__(
        self,
        counts: Any,
        vocabulary: ArrayLike | None = None,
        *,
        texts: Iterable[str] | None = None,
        tokeniser: Tokenise | None = None,
    ) -> None:
        self.counts = canonical(counts, "counts")
        n_docs, n_items = self.counts.shape
        self.vocabulary = names(vocabulary, n_items, "vocabulary", "columns")
        if len(set(self.vocabulary)) < n_items:
            [(item, times)] = Counter(self.vocabulary).most_common(1)
            raise ValueError(f"vocabulary must name each column once, but has {item!r} {times} times.")
        self.texts = None if texts is None else as_texts(texts)
        if self.texts is not None:
            one_each(self.texts.ends, n_docs, "texts")
        self.tokeniser = tokeniser and resolved(tokeniser)

    @classmethod
    def _of(
        cls, counts: sparse.csr_array, vocabulary: np.ndarray, texts: Texts | None, tokeniser: Tokenise | None
    ) -> Self:
        """Return a view of parts that need no check and no copy."""
        view = object.__new__(cls)
        view.counts, view.vocabulary, view.texts, view.tokeniser = counts, vocabulary, texts, tokeniser
        return view

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], *, tokeniser: Tokenise | None = None, min_count: int = 1
    ) -> Self:
        """Return the counts of the tokens that occur at least `min_count` times, in alphabetical order."""
        texts, tokeniser = given_texts(texts, tokeniser)
        texts = as_texts(texts)
        tokeniser = resolved(tokeniser or Tokeniser(), texts)
        counts, tokens = count_tokens(texts, tokeniser)
        kept = np.flatnonzero(column_sums(counts) >= min_count)
        kept = kept[np.argsort(tokens[kept])]
        vocabulary = np.fromiter(map(str, tokens[kept]), object)
        return cls._of(take_columns(counts, kept), vocabulary, texts, tokeniser)

    def __repr__(self) -> str:
        return "View({:,} documents x {:,} items)".format(*self.counts.shape)

    def _take(self, rows: np.ndarray) -> "View":
        texts = None if self.texts is None else self.texts[rows]
        return View._of(take_rows(self.counts, rows), self.vocabulary, texts, self.tokeniser)

    def _keep(self, columns: np.ndarray) -> "View":
        if len(columns) == len(self.vocabulary):
            return self
        counts = take_columns(self.counts, columns)
        return View._of(counts, self.vocabulary[columns], self.texts, self.tokeniser)

    def _like(self, other: "View") -> "View":
        """Return these documents in the columns of `other`."""
        if self.tokeniser == other.tokeniser and np.array_equal(self.vocabulary, other.vocabulary):
            return self
        if self.texts is None or other.tokeniser is None:
            counts, items = self.counts, self.vocabulary
        else:  # Count again: our own frequency cut may have dropped items that `other` has.
            counts, items = count_tokens(self.texts, other.tokeniser)
        matches = matching(items, other.vocabulary)
        counts = stack(block @ matches for block in blocks(counts))
        return View._of(counts, other.vocabulary, self.texts, other.tokeniser)


def matching(items: np.ndarray, vocabulary: np.ndarray) -> sparse.csr_array:
    """Return the items x vocabulary matrix with a 1 wherever the two have the same name."""
    column_of = {str(item): column for column, item in enumerate(vocabulary)}
    columns = np.fromiter((column_of.get(str(item), -1) for item in items), np.int32)
    return indicator(columns, len(vocabulary)).astype(np.float32)


def one_each(values: np.ndarray, size: int, name: str, things: str = "documents") -> np.ndarray:
    if values.shape != (size,):
        raise ValueError(f"{name} needs one entry for each of {size} {things}, but has shape {values.shape}.")
    return values


def names(given: ArrayLike | None, size: int, name: str, things: str = "documents") -> np.ndarray:
    """Return `size` names as strings: those given, or else "0", "1", ..."""
    values = range(size) if given is None else one_each(np.asarray(given, dtype=object), size, name, things)
    return np.fromiter(map(str, values), dtype=object)
