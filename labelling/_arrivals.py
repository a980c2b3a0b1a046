"""Candidate themes among the documents that came after a fit of any kind."""

from typing import Any

import numpy as np
from scipy import sparse

from cotopic.corpus import Corpus, View
from cotopic.labelling._embedding import MOST_LANDMARKS
from cotopic.labelling._features import Weighting
from cotopic.labelling._kernels import Points
from cotopic.labelling._sentences import Projection
from cotopic.labelling._themes import Themes, find_themes


def themes_of_arrivals(rng: np.random.Generator, corpus: Corpus, whole: Corpus, is_new: np.ndarray) -> Themes:
    """For every row. `corpus` is in the fit's columns, and `whole` is the same with all of its words."""
    themes, rows = Themes.none(len(corpus)), np.flatnonzero(is_new)
    if is_new.all() or not is_new.any():
        return themes
    new, known = corpus[rows], corpus[np.sort(rng.permutation(np.flatnonzero(~is_new))[:MOST_LANDMARKS])]
    weighting = Weighting.fit(_tables(known))
    ours = weighting.apply(_tables(known))
    theirs = weighting.apply(_tables(new), unknown_words(whole[rows], new))
    projection = None if known.vectors is None else Projection.fit(rng, known.vectors, ours)
    ours.resize(len(known), theirs.shape[1])

    def points(features: sparse.csr_array, vectors: Any) -> Points:
        return Points.of_features(features, projection.apply(vectors) if projection else None)

    share = projection.share if projection else 0.0
    themes.put(rows, find_themes(rng, points(theirs, new.vectors), points(ours, known.vectors), share))
    return themes


def unknown_words(X: Any, fitted: Corpus) -> sparse.csr_array:
    """The counts of those that were lost when `X` was put in the fit's columns."""
    if fitted.texts is not None and fitted.tokeniser is not None:
        X = View.from_texts(fitted.texts, tokeniser=fitted.tokeniser)
    elif not isinstance(X, Corpus):
        X = fitted
    known = set(fitted.vocabulary)
    return X.counts[:, [column for column, word in enumerate(X.vocabulary) if word not in known]]


def _tables(corpus: Corpus) -> list[sparse.csr_array]:
    return [corpus.counts, *(view.counts for view in corpus.views.values())]
