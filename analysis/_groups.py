"""What each topic or cluster holds of a corpus, and how alike they are."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from cotopic.corpus import blocks, indicator, overlaps, row_sums, spans


def token_shares(counts: sparse.csr_array, proportions: np.ndarray) -> np.ndarray:
    tokens = np.einsum("d,dt->t", row_sums(counts), proportions)  # `@` would copy them as doubles
    return tokens / max(tokens.sum(), np.finfo(float).tiny)


def unused_topics(shares: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    return np.setdiff1d(np.flatnonzero(shares < 0.5 / len(shares)), proportions.argmax(axis=1))


def totals(members: np.ndarray, n_groups: int, counts: sparse.csr_array) -> sparse.csr_array:
    """The rows of `counts`, summed within each group."""
    total = sparse.csr_array((n_groups, counts.shape[1]))
    for (start, stop), block in zip(spans(counts.indptr), blocks(counts), strict=True):
        total += indicator(members[start:stop], n_groups).T @ block
    return total


def typicality(counts: sparse.csr_array, members: np.ndarray, word_counts: np.ndarray) -> np.ndarray:
    """The Bhattacharyya overlap of each document's words with its group's, as a share of the group's best."""
    overlap = overlaps(counts, members, word_counts)
    best = np.full(len(word_counts), np.finfo(float).tiny)
    np.maximum.at(best, members, overlap)
    return overlap / best[members]


def lifts(table: np.ndarray) -> np.ndarray:
    """Each cell over what it would be if rows and columns were independent."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return table / np.where(expected > 0, expected, 1)


def matched_cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each row of `a`'s cosine with its partner in `b`, in the best one-to-one pairing; 0 if it gets none."""
    cosines = (a @ b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    rows, columns = linear_sum_assignment(cosines, maximize=True)
    return np.bincount(rows, cosines[rows, columns], minlength=len(a))


def classical_scaling(word_counts: np.ndarray) -> np.ndarray:
    """A point in the plane for each row, which keeps the Hellinger distances as well as a projection can."""
    roots = np.sqrt(word_counts / np.maximum(word_counts.sum(axis=1, keepdims=True), np.finfo(float).tiny))
    roots -= roots.mean(axis=0)
    spreads, axes = np.linalg.eigh(roots @ roots.T)
    return np.pad((axes * np.sqrt(spreads.clip(0)))[:, :-3:-1], [(0, 0), (0, max(2 - len(roots), 0))])
