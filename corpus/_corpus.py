"""A collection of documents as counts."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cotopic.corpus import _empty
from cotopic.corpus._alignment import rows_in_step
from cotopic.corpus._given import as_labels
from cotopic.corpus._identity import content_digests
from cotopic.corpus._rows import canonical, column_sums
from cotopic.corpus._spool import Texts
from cotopic.corpus._text import Tokenise
from cotopic.corpus._vectors import Vectors, asked_for, checked_vectors, matching
from cotopic.corpus._view import View, names, one_each
from cotopic.runtime import saved

MIN_COUNT = 4  # A rarer word says little about any topic. The benchmarks' preparation has the same cut.


@saved("Corpus")
class Corpus:
    """Documents x words counts, with whatever else is known about each document.

    `corpus[rows]` selects documents by a slice, a mask or indices, so scikit-learn's splitters and
    searches take a corpus as they take a matrix. The counts and texts of a large one are on the disk.

    Args:
        counts: A sparse or dense documents x words matrix.
        vocabulary: The word of each column. By default, the columns' numbers.
        ids: A name for each document. By default, the rows' numbers.
        labels: A class or a response for each document. No fit reads them unless they are passed as `y`.
        views: Further tables about the same documents, by name.
        texts: What each row was counted from.
        tokeniser: How it was counted, which lets a fitted model read new text.
        vectors: A dense vector for each document, as an array or a .npy file.
    """

    _ids: np.ndarray
    _vectors: Vectors | None = None
    _digests: np.ndarray | None = None  # Without texts, documents are known by their counts before `prune`.
    _former_texts: Texts | None = None  # See `as_formerly_read`. It has "" for a text that is the same.

    @rows_in_step
    def __init__(
        self,
        counts: Any,
        vocabulary: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
        labels: Any = None,
        views: Mapping[str, View] | None = None,
        texts: Iterable[str] | None = None,
        tokeniser: Tokenise | None = None,
        vectors: Any = None,
    ) -> None:
        self._fill(View(counts, vocabulary, texts=texts, tokeniser=tokeniser), ids, labels, views)
        self._vectors = asked_for(len(self), None, None, vectors)

    def _fill(self, words: View, ids: Any, labels: Any, views: Mapping[str, View] | None) -> None:
        self._words = words
        self.ids = np.arange(len(self)) if ids is None else ids
        self.labels = None if labels is None else one_each(as_labels(labels), len(self), "labels")
        self.views = dict(views or {})
        for name, view in self.views.items():
            if not isinstance(view, View):
                raise TypeError(f"views[{name!r}] must be a cotopic.corpus.View, got {type(view).__name__}.")
            if view.counts.shape[0] != len(self):
                raise ValueError(
                    f"views[{name!r}] has {view.counts.shape[0]} rows for {len(self)} documents."
                )

    @classmethod
    @rows_in_step
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
        ids: ArrayLike | None = None,
        labels: Any = None,
        views: Mapping[str, View] | None = None,
        tokeniser: Tokenise | None = None,
        min_count: int = MIN_COUNT,
        embed: Any = None,
        vectors: Any = None,
    ) -> Self:
        """Return the corpus of these texts, with the words that occur at least `min_count` times in all.

        A text may be a list of its tokens. The keys of a dict of texts are the default `ids`.
        `embed` and `vectors` give each text a dense vector, as in `read_corpus`.
        """
        words = View.from_texts(texts, tokeniser=tokeniser, min_count=min_count)
        corpus = cls._of(
            words, list(texts) if ids is None and isinstance(texts, Mapping) else ids, labels, views
        )
        corpus._vectors = asked_for(len(corpus), corpus.texts, embed, vectors)
        if corpus._vectors is None:
            _empty.warn_if_many(words)
        return corpus

    @classmethod
    def _of(
        cls,
        words: View,
        ids: Any,
        labels: Any,
        views: Mapping[str, View] | None,
        vectors: Vectors | None = None,
    ) -> Self:
        corpus = object.__new__(cls)
        corpus._fill(words, ids, labels, views)
        corpus._vectors = vectors
        return corpus

    def _remember(self, former_texts: Texts | None) -> None:
        """Keep the texts as earlier versions read them, if any differs. See `as_formerly_read`."""
        if former_texts is not None and len(former_texts.utf8):
            self._former_texts = former_texts

    def _with(self, words: View, vectors: Vectors | None) -> Self:
        """Return the same documents with other columns or vectors."""
        corpus = copy(self)
        corpus._words, corpus._vectors, corpus.views = words, vectors, dict(self.views)
        return corpus

    @property
    def ids(self) -> np.ndarray:
        if self._ids.dtype != object:
            self._ids = names(self._ids, len(self), "ids")
        return self._ids

    @ids.setter
    def ids(self, ids: ArrayLike) -> None:
        # Numbers become strings only when they are read, since a string takes seven times the memory.
        if isinstance(ids, np.ndarray) and ids.dtype == np.int64:
            self._ids = one_each(ids, len(self), "ids")
        else:
            self._ids = names(ids, len(self), "ids")

    @property
    def counts(self) -> sparse.csr_array:
        return self._words.counts

    @property
    def vocabulary(self) -> np.ndarray:
        return self._words.vocabulary

    @property
    def texts(self) -> Texts | None:
        return self._words.texts

    @property
    def tokeniser(self) -> Tokenise | None:
        return self._words.tokeniser

    @property
    def vectors(self) -> np.ndarray | None:
        """Documents x dimensions, in float32. A named model's have unit length; a blank text gets zeros."""
        return None if self._vectors is None else self._vectors.values

    @property
    def encoder(self) -> Any:
        """What made the vectors, or None if they were given as an array."""
        return None if self._vectors is None else self._vectors.encoder

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        rows = np.arange(len(self))[rows]
        if rows.ndim != 1:
            raise TypeError("Select documents by a slice, a mask or a list of rows, such as corpus[[0]].")
        labels = None if self.labels is None else self.labels[rows]
        views = {name: view._take(rows) for name, view in self.views.items()}
        vectors = None if self._vectors is None else self._vectors.take(rows)
        some = self._of(self._words._take(rows), self._ids[rows], labels, views, vectors)
        if self._digests is not None:
            some._digests = self._digests[rows]
        some._remember(self._former_texts and self._former_texts[rows])
        return some

    def prune(self, *, min_count: float = 0, max_share: float = 1.0, max_words: int | None = None) -> Self:
        """Return these documents with fewer words. Every document keeps its row, and the views stay whole.

        Args:
            min_count: Drop the words that occur less often than this in all.
            max_share: Drop the words that are in a larger share of the documents.
            max_words: Of the others, keep only this many of the most frequent.
        """
        if not 0 < max_share <= 1:
            raise ValueError(f"max_share must be above 0 and at most 1, got {max_share!r}.")
        if max_words is not None and max_words < 1:
            raise ValueError(f"max_words must be at least 1, got {max_words!r}.")
        if min_count <= 0 and max_share == 1 and max_words is None:
            return self._with(self._words, self._vectors)
        totals, spread = column_sums(self.counts), column_sums(self.counts, binary=True)
        kept = np.flatnonzero((totals >= min_count) & (spread <= max_share * len(self)))
        kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:max_words]])
        pruned = self._with(self._words._keep(kept), self._vectors)
        if self.texts is None and self._digests is None and len(kept) < self.shape[1]:
            pruned._digests = content_digests(self._words)
        return pruned

    def like(self, other: "Corpus") -> Self:
        """Return these documents in the vocabulary of `other`, and in that of each of its views.

        Texts are counted again with the tokeniser of `other`; without them, columns are matched by name.
        What `other` does not know is dropped, and a view that these documents lack is empty.
        If `other` has an encoder, it embeds the texts, unless it already made their vectors.
        """
        absent = View(sparse.csr_array((len(self), 0)))
        views = {name: self.views.get(name, absent)._like(view) for name, view in other.views.items()}
        vectors = matching(self._vectors, self.texts, other._vectors)
        corpus = self._with(self._words._like(other._words), vectors)
        corpus.views = views
        return corpus

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A Corpus is not an array: pass corpus.counts to estimators of other libraries.")

    def __repr__(self) -> str:
        views = f", views: {', '.join(self.views)}" if self.views else ""
        vectors = "" if self.vectors is None else f", vectors of {self.vectors.shape[1]:,}"
        return f"Corpus({len(self):,} documents x {self.shape[1]:,} words{vectors}{views})"


def embedded(corpus: Corpus, embed: Any, vectors: Any = None) -> Corpus:
    """Return the corpus with the vectors that `embed` or `vectors` asks for, as in `read_corpus`."""
    found = asked_for(len(corpus), corpus.texts, embed, vectors, corpus._vectors)
    return corpus._with(corpus._words, found)


def with_vectors(corpus: Corpus, vectors: Any, encoder: Any = None) -> Corpus:
    """Return the corpus with these vectors, which `encoder` made. With None it has no vectors."""
    found = None if vectors is None else Vectors(checked_vectors(vectors, len(corpus), "vectors"), encoder)
    return corpus._with(corpus._words, found)


def is_blank(corpus: Corpus) -> np.ndarray:
    """Return whether each document is blank: it has no word, no item in a view, and no vector."""
    blank = sum(np.diff(table.counts.indptr) for table in (corpus._words, *corpus.views.values())) == 0
    return np.asarray(blank if corpus.vectors is None else blank & ~corpus.vectors.any(axis=1))


def why_empty(corpus: Corpus, *, is_new: bool) -> str:
    """Return a sentence on why some documents have no word, and on which options would change that."""
    return _empty.reasons(corpus._words, is_new=is_new)


def like_vectors(corpus: Corpus, other: Corpus) -> Corpus:
    """Return the corpus with vectors that can be compared with those of `other`. Its words stay."""
    found = matching(corpus._vectors, corpus.texts, other._vectors)
    return corpus._with(corpus._words, found)


def as_counts(X: Any, name: str = "X") -> sparse.csr_array:
    """Return a sparse matrix, a dense array or a `Corpus` as a canonical CSR array.

    The values are float32, and may be fractional weights. The indices are int32, sorted and unique. The
    caller's matrix is never changed. A negative or non-finite value raises a `ValueError` that cites `name`.
    """
    return X.counts if isinstance(X, Corpus) else canonical(X, name)
