"""Clusters of any size: fine clusters are linked by likeness, and corrected without being evened out.

Mutual information gains more from halving a large cluster than from keeping a small one apart, however alike
the halves are. Linkage looks at likeness, so the sizes that it ends with are the data's own.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse, special

from cotopic.mdc._layout import ABSENT, TINY
from cotopic.mdc._objective import count_clusters, memberships
from cotopic.mdc._scores import predictive_scores, pseudo_counts

SIZE_POWER = 0.15  # 1 would be Ward's rule, which evens the sizes; 0 would spend clusters on stray specks

Tables = Sequence[sparse.csr_array]
Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


def average_distance(alike: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return -alike


def centroid_distance(alike: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.diag(alike))
    pooled = np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
    return (1 - alike / (np.outer(lengths, lengths) + TINY)) * pooled**SIZE_POWER


def link(
    tables: Tables,
    weights: Sequence[float],
    labels: np.ndarray,
    known: np.ndarray,
    n_clusters: int,
    passes: int,
    distance: Distance = centroid_distance,
) -> np.ndarray:
    """Merge down to `n_clusters`, never two known classes. Then move elements to their likeliest cluster."""
    rows = np.flatnonzero(labels != ABSENT)
    tables, found, pinned = [table[rows] for table in tables], labels[rows], known[rows] != ABSENT
    alike, anchored = similarities(tables, weights, found), np.bincount(found, pinned) > 0
    merges = linkage(alike, np.bincount(found), np.outer(anchored, anchored), distance)
    found = groups(merges, len(alike), n_clusters)[found]
    # Against a cluster's size, each non-zero of the first table counts as one observation.
    scale = tables[0].nnz / (weights[0] * tables[0].sum() + TINY)
    for _ in range(passes):
        members, fits = memberships(found), np.log(np.bincount(found))
        for table, weight in zip(tables, weights, strict=True):
            clustered = (table.T @ members).toarray()
            fits = fits + scale * weight * predictive_scores(table, clustered, pseudo_counts(table), found)
        found = _moved(fits, found, pinned)
    result = labels.copy()
    result[rows] = found
    return result


def linked_evenness(
    tables: Tables, weights: Sequence[float], labels: np.ndarray, known: np.ndarray, n_clusters: int
) -> float:
    """The evenness of the sizes that fine clusters link into, by whichever rule finds them more even.

    Either rule can fake uneven sizes: average linkage strands specks, and a broad centroid draws in all.
    """
    rules = average_distance, centroid_distance
    return max(evenness(link(tables, weights, labels, known, n_clusters, 0, rule)) for rule in rules)


def similarities(tables: Tables, weights: Sequence[float], labels: np.ndarray) -> np.ndarray:
    """Clusters x clusters: the geometric mean of two measures that err in opposite ways.

    The overlap of two distributions draws broad clusters together, and the mean cosine of their members
    draws tight ones.
    """
    members = memberships(labels).T.tocsr()
    overlap, cosine = np.zeros((2, members.shape[0], members.shape[0]))
    for table, weight in zip(tables, weights, strict=True):
        sums = (members @ table).toarray()
        roots = np.sqrt(sums / (sums.sum(axis=1, keepdims=True) + TINY))
        inverse_lengths = sparse.diags_array(1 / np.sqrt(table.power(2).sum(axis=1) + TINY))
        means = (members @ inverse_lengths @ table).toarray() / members.sum(axis=1)[:, None]
        overlap += weight * roots @ roots.T
        cosine += weight * means @ means.T
    return np.sqrt(overlap * cosine)


def linkage(alike: np.ndarray, sizes: np.ndarray, barred: np.ndarray, distance: Distance) -> np.ndarray:
    """The merges (kept, absorbed), the nearest pair first. A `barred` pair never ends in one cluster."""
    alike, sizes, merges = alike.astype(np.float64), sizes.astype(np.float64), []
    barred = barred | np.eye(len(sizes), dtype=bool)
    while not barred.all():
        nearest = np.where(barred, np.inf, distance(alike, sizes)).argmin()
        kept, absorbed = pair = list(np.unravel_index(nearest, alike.shape))
        alike[kept] = np.average(alike[pair], axis=0, weights=sizes[pair])
        alike[:, kept] = np.average(alike[:, pair], axis=1, weights=sizes[pair])
        barred[kept] = barred[:, kept] = barred[kept] | barred[absorbed]
        barred[absorbed] = barred[:, absorbed] = True
        sizes[kept] += sizes[absorbed]
        merges.append(pair)
    return np.array(merges, int).reshape(-1, 2)


def groups(merges: np.ndarray, n_before: int, n_after: int) -> np.ndarray:
    """The group, from zero, of each of `n_before` clusters once `merges` have left `n_after`."""
    parents = np.arange(n_before)
    for kept, absorbed in merges[: max(n_before - n_after, 0)]:
        parents[parents == absorbed] = kept
    return np.unique(parents, return_inverse=True)[1]


def evenness(labels: np.ndarray) -> float:
    """The perplexity of the clusters' sizes over their count: 1 if all are of one size."""
    sizes = np.bincount(labels[labels != ABSENT])
    return float(np.exp(special.entr(sizes / sizes.sum()).sum()) / count_clusters(labels))


def _moved(fits: np.ndarray, labels: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Each cluster keeps the member with the least reason to leave."""
    gains = np.where(pinned, 0, fits.max(axis=1) - fits[np.arange(len(labels)), labels])
    order = np.lexsort([gains, labels])
    gains[order[np.unique(labels[order], return_index=True)[1]]] = 0
    return np.where(gains > 0, fits.argmax(axis=1), labels)
