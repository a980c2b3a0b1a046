"""The first variable's clusters as distributions over its neighbours: enough to place and describe rows."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse, special

from cotopic.corpus import matching, overlaps
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._landmarks import VECTORS, Landmarks
from cotopic.mdc._layout import bucket
from cotopic.mdc._merge import merge
from cotopic.mdc._objective import memberships
from cotopic.mdc._resamples import Resamples
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._scores import (
    calibrate,
    calibrate_confidence,
    confident,
    predictive_scores,
    pseudo_counts,
    sample,
    scores,
)
from cotopic.runtime import jax_defaults, saved


@saved("Neighbour")
class Neighbour(NamedTuple):
    """One edge of the first variable."""

    scaling: Scaling
    table: np.ndarray  # the neighbour's elements x clusters, after scaling
    weight: float
    prior: np.ndarray | None = None  # pseudo-counts; without, a row is scored as if it had joined the cluster


@saved("Centroids")
class Centroids(NamedTuple):
    neighbours: dict[str, Neighbour]
    sizes: np.ndarray  # of the clusters
    sharpness: float
    firmness: np.ndarray | None = None  # how far other fits kept each cluster; None if there were none
    landmarks: Landmarks | None = None

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        graph: InteractionGraph,
        scalings: Mapping[str, Scaling],
        labels: np.ndarray,
        *,
        smoothed: bool,
    ) -> "Centroids":
        """`graph` is already scaled, by `scalings`.

        The sharpness is that at which a random half of a row's counts predicts its cluster. Whole rows would
        seem infallible, because they chose the clusters.
        """
        variable = graph.variables[0]
        edges, members = graph.edges_of(variable), memberships(labels)
        neighbours = {
            edge.columns: Neighbour(
                scalings[edge.columns],
                (edge.table.T @ members).astype(np.float32).toarray(),
                edge.weight,
                pseudo_counts(edge.table) if smoothed else None,
            )
            for edge in edges
        }
        centroids = cls(neighbours, np.bincount(labels), 0.0)
        rows = sample(rng, ~graph.uninformed(variable))
        if len(rows) == 0:
            return centroids
        halves = centroids._scores({edge.columns: edge.table[rows] for edge in edges}, labels[rows], rng)
        return centroids._replace(sharpness=calibrate(halves, labels[rows])[0])

    def compared(
        self, rng: np.random.Generator, graph: InteractionGraph, labels: np.ndarray, others: Resamples
    ) -> "Centroids":
        """These centroids, with probabilities that are the chance that one of the `others` would agree."""
        held, kept = others.agreement(labels)
        rows = sample(rng, held > 0)
        fits = self._scores({edge.columns: edge.table[rows] for edge in graph.edges_of(graph.variables[0])})
        sharpness, firmness = calibrate_confidence(fits, held[rows], kept[rows], self.sharpness)
        return self._replace(sharpness=sharpness, firmness=firmness)

    def probabilities(
        self, tables: Mapping[str, sparse.csr_array], vectors: np.ndarray | None = None
    ) -> np.ndarray:
        """Rows x clusters, for new rows that have raw counts in the `tables` of some neighbours."""
        if self.landmarks is not None and vectors is not None:
            tables = {**tables, VECTORS: self.landmarks.table(vectors)}
        scaled = {name: self.neighbours[name].scaling.apply(table) for name, table in tables.items()}
        fits = self._scores(scaled)
        firmness = np.ones(len(self.sizes)) if self.firmness is None else self.firmness
        # The sizes decide only for a row with no evidence.
        informed = fits.any(axis=1, keepdims=True)
        return np.where(informed, confident(fits, self.sharpness, firmness), self.sizes / self.sizes.sum())

    def matched(
        self, new: InteractionGraph, elements: Mapping[str, np.ndarray]
    ) -> dict[str, sparse.csr_array]:
        """The tables of `new`, with the columns that the fitted graph's `elements` name."""
        variable = next(iter(elements))
        tables = {
            name: table.astype(np.float64) @ matching(new.elements[name], elements[name])
            for _, name, table, _ in new.edges_of(variable)
            if name in self.neighbours
        }
        if not tables:
            raise ValueError(f"The graph links {variable!r} to none of {list(self.neighbours)}.")
        return tables

    def telling(self, neighbour: str, n: int) -> list[np.ndarray]:
        """For each cluster, at most `n` elements of `neighbour` that add most to the mutual information."""
        table = self.neighbours[neighbour].table.T.astype(np.float64)
        worth = special.rel_entr(table, np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() or 1))
        ranked = np.argsort(-worth, kind="stable")[:, :n]
        return [top[row[top] > 0] for row, top in zip(worth, ranked, strict=True)]

    def typicality(self, graph: InteractionGraph, labels: np.ndarray) -> np.ndarray:
        """For each row of the scaled `graph`, how much of its own cluster's distribution it covers."""
        result = np.zeros(len(labels))
        for edge in graph.edges_of(graph.variables[0]):
            result += edge.weight * overlaps(edge.table, labels, self.neighbours[edge.columns].table.T)
        return result

    @jax_defaults()
    def linkage(self) -> np.ndarray:
        """The cheapest merges down to one cluster, as a SciPy linkage. Heights are nats lost so far."""
        count = len(self.sizes)
        parts = [(n.table / n.table.sum(), n.weight) for n in self.neighbours.values() if n.table.any()]
        parts += [(table.sum(axis=0, keepdims=True), -weight) for table, weight in parts]
        parts += [(np.zeros((1, count), np.float32), 0.0)]
        capacity = bucket(count, 16, 16)
        table = np.pad(np.vstack([table for table, _ in parts]), ((0, 0), (0, capacity - count)))
        weights = np.concatenate([np.full(len(table), weight, np.float32) for table, weight in parts])
        ids = np.arange(capacity, dtype=np.int32)
        _, merges = merge(ids, weights, ids[:count], table, np.zeros(count, bool), 1, "agglomerate")

        nodes, members, lost, rows = list(range(count)), [1] * count, 0.0, []
        for kept, absorbed, loss in zip(*(part[: count - 1] for part in jax.device_get(merges)), strict=True):
            lost += max(float(loss), 0)
            members[kept] += members[absorbed]
            rows.append([nodes[kept], nodes[absorbed], lost, members[kept]])
            nodes[kept] = count + len(rows) - 1
        return np.array(rows, float).reshape(-1, 4)

    def _scores(
        self,
        tables: Mapping[str, sparse.csr_array],
        homes: np.ndarray | None = None,
        halving: np.random.Generator | None = None,
    ) -> np.ndarray:
        total = np.zeros((next(iter(tables.values())).shape[0], len(self.sizes)))
        for name, rows in tables.items():
            _, table, weight, prior = self.neighbours[name]
            if weight and table.any():
                score = (
                    partial(scores, rows, table)
                    if prior is None
                    else partial(predictive_scores, rows, table, prior)
                )
                total += weight / table.sum() * score(homes, halving=halving)
        return total
