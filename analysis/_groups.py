"""Sizes and word counts of topics and clusters, and the similarity between two sets of them."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from cotopic.corpus import blocks, indicator, overlaps, row_sums, spans


def token_shares(counts: sparse.csr_array, proportions: np.ndarray) -> np.ndarray:
    """Return each topic's share of the corpus's tokens."""
    tokens = np.einsum("d,dt->t", row_sums(counts), proportions)  # `@` would copy them as doubles
    return tokens / max(tokens.sum(), np.finfo(float).tiny)


def unused_topics(shares: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Return the topics that are the largest in no document, and have under half an even share."""
    return np.setdiff1d(np.flatnonzero(shares < 0.5 / len(shares)), proportions.argmax(axis=1))


def totals(members: np.ndarray, n_groups: int, counts: sparse.csr_array) -> sparse.csr_array:
    """Return the rows of `counts`, summed within each group."""
    total = sparse.csr_array((n_groups, counts.shape[1]))
    for (start, stop), block in zip(spans(counts.indptr), blocks(counts), strict=True):
        total += indicator(members[start:stop], n_groups).T @ block
    return total


def typicality(counts: sparse.csr_array, members: np.ndarray, word_counts: np.ndarray) -> np.ndarray:
    """Return each document's Bhattacharyya coefficient with its group, divided by the group's highest."""
    overlap = overlaps(counts, members, word_counts)
    best = np.full(len(word_counts), np.finfo(float).tiny)
    np.maximum.at(best, members, overlap)
    return overlap / best[members]


def lifts(table: np.ndarray) -> np.ndarray:
    """Return each cell divided by its expected value under independent rows and columns."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() or 1)
    return table / np.where(expected > 0, expected, 1)


def matched_cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return each row of `a`'s cosine with its row of `b` in the best one-to-one matching, or else 0."""
    cosines = (a @ b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    rows, columns = linear_sum_assignment(cosines, maximize=True)
    return np.bincount(rows, cosines[rows, columns], minlength=len(a))
