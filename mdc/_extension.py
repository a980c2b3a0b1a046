"""A very large collection is clustered by a sample. The rest join the clusters that fit them best."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from cotopic.mdc._centroids import Centroids
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._landmarks import ROWS_AT_ONCE, VECTORS
from cotopic.mdc._objective import memberships
from cotopic.mdc._scores import predictive_scores, pseudo_counts

ENOUGH, ENOUGH_FOR_EACH = 30_000, 200  # elements in all, and for each cluster


def fitted_rows(rng: np.random.Generator, known: np.ndarray, n_clusters: int) -> np.ndarray:
    """A random sample that is large enough, and every element whose class is `known`."""
    chosen = rng.permutation(len(known)) < max(ENOUGH, ENOUGH_FOR_EACH * n_clusters)
    return np.flatnonzero(chosen | ~np.isnan(known))


def restricted(graph: InteractionGraph, rows: np.ndarray) -> InteractionGraph:
    """A star, with only some `rows` of its first variable."""
    first = graph.variables[0]
    tables = {edge.pair: edge.table[rows] for edge in graph.edges_of(first)}
    return InteractionGraph(tables, weights=graph.stated_weights)


def scaled_like(
    graph: InteractionGraph, vectors: np.ndarray, centroids: Centroids
) -> dict[str, sparse.csr_array]:
    """The star's table for each neighbour, the landmarks included, as the sample's was rescaled."""
    assert centroids.landmarks is not None
    raw = {edge.columns: edge.table for edge in graph.edges_of(graph.variables[0])}
    parts: dict[str, list[sparse.csr_array]] = {name: [] for name in centroids.neighbours}
    for rows in _chunks(len(vectors)):
        for name, neighbour in centroids.neighbours.items():
            table = centroids.landmarks.table(vectors[rows]) if name == VECTORS else raw[name][rows]
            parts[name].append(neighbour.scaling.apply(table).astype(np.float32))
    return {name: sparse.vstack(tables, format="csr") for name, tables in parts.items()}


def extended(
    tables: Mapping[str, sparse.csr_array], weights: Mapping[str, float], rows: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Labels for every row of the `tables`, given those of some `rows`."""
    fitted = {name: table[rows] for name, table in tables.items() if weights[name] and table[rows].nnz}
    models = {name: ((t.T @ memberships(labels)).toarray(), pseudo_counts(t)) for name, t in fitted.items()}

    def best(chunk: slice) -> np.ndarray:
        fits = (
            weights[name] / clustered.sum() * predictive_scores(tables[name][chunk], clustered, prior)
            for name, (clustered, prior) in models.items()
        )
        return np.argmax(sum(fits), axis=1)

    result = np.concatenate([best(chunk) for chunk in _chunks(tables[VECTORS].shape[0])])
    result[rows] = labels
    return result


def _chunks(size: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, size, ROWS_AT_ONCE)]
