"""Coarser and finer clusters than a fit's own, nested, with no new fit."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster import hierarchy

from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._link import centroid_distance, groups, linkage, similarities
from cotopic.mdc._objective import memberships
from cotopic.mdc._scores import predictive_scores, pseudo_counts
from cotopic.runtime import saved

MOST_PIECES = 512


@saved("Pieces")
class Pieces(NamedTuple):
    """The first variable's clusters in pieces, and the merges that put them together again."""

    labels: np.ndarray
    merges: np.ndarray

    @classmethod
    def of(cls, graph: InteractionGraph, labels: np.ndarray, levels: Mapping[int, np.ndarray]) -> Self:
        """The pieces are the clusters of a finer level, each given to the cluster that holds most of it."""
        finer = [count for count in levels if labels.max() + 1 < count <= MOST_PIECES]
        edges = [edge for edge in graph.edges_of(graph.variables[0]) if edge.weight and edge.table.nnz]
        if not finer or not edges:
            return cls(labels, np.zeros((0, 2), int))
        tables, weights = [edge.table / edge.table.sum() for edge in edges], [edge.weight for edge in edges]
        found = levels[max(finer)]
        owners = (memberships(found).T @ memberships(labels)).toarray().argmax(axis=1)
        strays, members = np.flatnonzero(owners[found] != labels), memberships(found)
        fits = sum(
            weight * predictive_scores(table[strays], (table.T @ members).toarray(), pseudo_counts(table))
            for table, weight in zip(tables, weights, strict=True)
        )
        found = found.copy()
        found[strays] = np.where(owners == labels[strays, None], fits, -np.inf).argmax(axis=1)
        pairs, found = np.unique(labels * np.int64(len(owners)) + found, return_inverse=True)
        owners = pairs // len(owners)
        alike, apart = similarities(tables, weights, found), owners != owners[:, None]
        return cls(found, linkage(alike, np.bincount(found), apart, centroid_distance))

    def cut(self, tree: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        """Labels at `n_clusters`, the largest cluster first. `tree` is the linkage of the fit's `labels`."""
        n_fitted, n_pieces = len(tree) + 1, self.labels.max() + 1
        if n_clusters > n_pieces:
            raise ValueError(
                f"This fit can be cut into at most {n_pieces} clusters; for {n_clusters}, fit again."
            )
        if n_clusters == n_fitted:
            return labels.copy()
        if n_clusters < n_fitted:
            found = hierarchy.cut_tree(tree, n_clusters)[labels, 0]
        else:
            found = groups(self.merges, n_pieces, n_clusters)[self.labels]
        return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
