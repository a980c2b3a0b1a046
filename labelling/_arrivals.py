"""Candidate themes among the documents that came after a fit of any kind."""

from typing import Any

import numpy as np
from scipy import sparse, stats

from cotopic.corpus import MIN_COUNT, Corpus, View, row_sums
from cotopic.labelling._embedding import MOST_LANDMARKS
from cotopic.labelling._features import Weighting
from cotopic.labelling._novelty import NEIGHBOURS, Themes, by_size, find_themes
from cotopic.labelling._sentences import Projection
from cotopic.runtime import Points


def themes_of_arrivals(
    rng: np.random.Generator, corpus: Corpus, whole: Corpus, is_new: np.ndarray, known: Corpus | None = None
) -> Themes:
    """Return the themes of the new rows that are unlike the `known` documents, with an entry for every row.

    Those are by default the other rows. `corpus` and `known` are in the fit's columns, and `whole` is
    `corpus` with all of its words.
    """
    themes, rows = Themes.none(len(corpus)), np.flatnonzero(is_new)
    if known is None and not is_new.all():
        known = corpus[np.sort(rng.permutation(np.flatnonzero(~is_new))[:MOST_LANDMARKS])]
    if known is not None and len(rows):
        return themes.including(rows, _compared(rng, corpus[rows], whole[rows], known))
    return themes


def themes_by_vocabulary(rng: np.random.Generator, corpus: Corpus, whole: Corpus, n_fitted: int) -> Themes:
    """Return the themes of documents with new words, for a fit whose `n_fitted` documents are not at hand.

    A word is new if it is too common here to have been too rare for the fit's vocabulary, by a binomial test
    with Bonferroni's correction. The documents without such a word stand in for those of the fit.
    """
    lost = unknown_words(whole, corpus)
    uses, here = np.bincount(lost.indices, minlength=lost.shape[1]), len(corpus) / (len(corpus) + n_fitted)
    is_new = stats.binom.sf(uses - 1, uses + MIN_COUNT - 1, here) * np.sum(uses > 1) < 1
    known, unknown = row_sums(corpus.counts), row_sums(lost)
    is_strange = (unknown > known) | (lost @ (is_new & (uses > 1)) > 0)
    if np.sum(~is_strange & (known > 0)) > NEIGHBOURS:
        return themes_of_arrivals(rng, corpus, whole, is_strange)
    is_strange = unknown > known
    strength = is_strange * unknown / np.maximum(known + unknown, 1)
    return Themes(is_strange, by_size(np.where(is_strange, 0, -1)), strength)


def _compared(rng: np.random.Generator, new: Corpus, whole: Corpus, known: Corpus) -> Themes:
    """Return the themes of `new`, by its words and by whichever views and vectors `known` has."""

    def tables(corpus: Corpus) -> list[sparse.csr_array]:
        return [corpus.counts, *(corpus.views[name].counts for name in known.views)]

    weighting = Weighting.fit(tables(known))
    ours, theirs = weighting.apply(tables(known)), weighting.apply(tables(new), unknown_words(whole, new))
    projection = None if known.vectors is None else Projection.fit(rng, known.vectors, ours)
    ours.resize(len(known), theirs.shape[1])

    def points(features: sparse.csr_array, vectors: Any) -> Points:
        return Points.of_features(features, projection.apply(vectors) if projection else None)

    share = projection.share if projection else 0.0
    return find_themes(rng, points(theirs, new.vectors), points(ours, known.vectors), share)


def unknown_words(X: Any, fitted: Corpus) -> sparse.csr_array:
    """Return the counts of the words that were lost when `X` was put in the fit's columns."""
    if fitted.texts is not None and fitted.tokeniser is not None:
        X = View.from_texts(fitted.texts, tokeniser=fitted.tokeniser)
    elif not isinstance(X, Corpus):
        X = fitted
    known = set(fitted.vocabulary)
    return X.counts[:, [column for column, word in enumerate(X.vocabulary) if word not in known]]
