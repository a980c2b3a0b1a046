"""How typical a document is of its cluster."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from cotopic.corpus import indicator


def centrality(counts: sparse.csr_array, labels: Int[np.ndarray, " docs"]) -> Float[np.ndarray, " docs"]:
    """The inner product of each document's word frequencies with those of its whole cluster.

    This is the paper's `topicDocScore` (equation 4): the chance that a token drawn from the document and
    one drawn from the cluster are the same word. An empty document scores 0. Memory follows the non-zeros.
    """
    n_docs = len(labels)
    if counts.nnz == 0:
        return np.zeros(n_docs)
    pooled = indicator(labels).T.tocsr() @ counts
    pooled.sort_indices()  # Each look-up below is then a binary search.

    tokens = counts.tocoo()
    matches = np.bincount(tokens.row, tokens.data * pooled[labels[tokens.row], tokens.col], minlength=n_docs)
    pairs = np.bincount(tokens.row, tokens.data, minlength=n_docs) * pooled.sum(axis=1)[labels]
    return np.divide(matches, pairs, out=np.zeros(n_docs), where=pairs > 0)


def topic_centrality(
    topics: Float[np.ndarray, "docs topics"], labels: Int[np.ndarray, " docs"]
) -> Float[np.ndarray, " docs"]:
    """The inner product of each document's topic vector with the mean of its cluster's (equation 4)."""
    centres = (indicator(labels).T @ topics)[labels] / np.bincount(labels)[labels, None]
    return np.sum(topics * centres, axis=1)
