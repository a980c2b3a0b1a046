"""Dense vectors as one more table of counts: each element "contains" the landmarks that are nearest to it.

Two elements then share columns as far as they lie close together. Landmarks are a sample of the elements, so
the search is linear in their number.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse

from cotopic.corpus import neighbours, unit
from cotopic.mdc._objective import memberships
from cotopic.runtime import saved

VECTORS = "vectors"  # the landmarks' name, as a variable of the graph
PER_CLUSTER, MOST_LANDMARKS = 100, 2**14
NEAREST, REACH = 40, 0.6  # An element has that many landmarks, but at most that share of a cluster's.
ROWS_AT_ONCE = 2**15


@saved("Landmarks")
class Landmarks(NamedTuple):
    centre: Float[np.ndarray, " dimensions"]  # what all the vectors have in common, which tells none apart
    points: Float[np.ndarray, "landmarks dimensions"]
    n_nearest: int

    @classmethod
    def fit(cls, rng: np.random.Generator, vectors: np.ndarray, n_clusters: int) -> Self:
        """The fewer the clusters, the fewer the landmarks, so that the table is of the clusters' scale."""
        usable = rng.permutation(np.flatnonzero(vectors.any(axis=1)))[:MOST_LANDMARKS]
        directions = unit(vectors[usable])
        centre = directions.mean(axis=0)
        points = unit(directions[: PER_CLUSTER * n_clusters] - centre)
        return cls(centre, points, int(np.clip(REACH * len(points) / n_clusters, 3, NEAREST)))

    def table(self, vectors: np.ndarray) -> sparse.csr_array:
        """Elements x landmarks, of zeros and ones. A vector of zeros has an empty row."""
        parts = []
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            some = unit(vectors[start : start + ROWS_AT_ONCE])
            centred = (some - self.centre) * some.any(axis=1, keepdims=True)
            parts.append(neighbours(centred, self.n_nearest, self.points).sign().sorted_indices())
        return sparse.vstack(parts, format="csr")


def like_noise(vectors: np.ndarray, n_clusters: int) -> bool:
    """Whether no direction varies more than among independent numbers (Johnstone, 2001).

    Clusters can fill few dimensions evenly, so there the test says nothing.
    """
    some = vectors[:: -(-len(vectors) // MOST_LANDMARKS)].astype(np.float64)
    if some.shape[1] <= 2 * n_clusters or len(some) < 2:
        return False
    variances = np.linalg.eigvalsh(np.cov(some.T))
    roots = np.sqrt(some.shape)
    edge, spread = roots.sum() ** 2, roots.sum() * np.cbrt(np.sum(1 / roots))
    return bool(variances[-1] / variances.mean() * (len(some) - 1) < edge + 5 * spread)


def silhouette(vectors: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette (Rousseeuw, 1987) by the cosine of centred vectors, in linear time."""
    rows = np.flatnonzero(vectors.any(axis=1))
    rows = rows[:: -(-len(rows) // MOST_LANDMARKS)]
    _, labels, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    directions = unit(vectors[rows])
    directions = unit(directions - directions.mean(axis=0))
    sums, own = directions @ (memberships(labels).T @ directions).T, np.eye(len(sizes), dtype=bool)[labels]
    within = 1 - (sums[own] - 1) / np.maximum(sizes[labels] - 1, 1)
    between = 1 - np.where(own, -1, sums / sizes).max(axis=1)
    return float(np.mean((sizes[labels] > 1) * (between - within) / np.maximum(between, within).clip(1e-6)))
