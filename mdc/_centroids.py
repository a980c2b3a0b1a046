"""The first variable's finished clusters: enough to place new rows, and to describe the clusters."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from cotopic.corpus import matching
from cotopic.mdc._confidence import Confidence
from cotopic.mdc._features import TINY, Features
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._landmarks import VECTORS, Landmarks, with_vectors
from cotopic.mdc._profiles import Profiles
from cotopic.mdc._scaling import Scaling
from cotopic.runtime import blocks, saved

Tables = Mapping[str, sparse.csr_array]  # rows of raw counts, by the name of the neighbour


@saved("Neighbour")
class Neighbour(NamedTuple):
    """One edge of the first variable."""

    scaling: Scaling
    total: float  # of the fitted table, after scaling
    weight: float  # its share of the edges' weights


@saved("Centroids")
class Centroids(NamedTuple):
    neighbours: dict[str, Neighbour]
    profiles: Profiles
    sizes: np.ndarray  # how many members each cluster has
    confidence: Confidence
    landmarks: Landmarks | None = None

    def probabilities(
        self, tables: Tables, vectors: np.ndarray | None = None, assignments: np.ndarray | None = None
    ) -> np.ndarray:
        """Return rows x clusters. A row with no evidence gets the clusters' sizes.

        `assignments` has the cluster that already holds each row, or -1. The row is left out of it.
        """
        parts, start = [], 0
        for some in self.features(tables, vectors):
            scores = self.profiles.scores(some)
            if assignments is not None:
                own = assignments[start : start + len(scores)]
                if len(members := np.flatnonzero(own >= 0)):
                    scores[members] = self.profiles.scores(some.take(members), own[members])
            found = self.confidence.probabilities(scores)
            parts.append(np.where(some.mass()[:, None] > 0, found, self.sizes / self.sizes.sum()))
            start += len(scores)
        return np.vstack(parts)

    def features(self, tables: Tables, vectors: np.ndarray | None = None) -> Iterator[Features]:
        """Yield the rows in blocks, rescaled as the fitted ones were. Some tables may be missing."""
        size = next(iter(tables.values())).shape[0]
        scalings, totals, weights = zip(*self.neighbours.values(), strict=True)
        for rows in blocks(max(size, 1), max(len(self.sizes), len(self.profiles.directions))):
            some, height = {name: table[rows] for name, table in tables.items()}, len(range(size)[rows])
            centred = np.zeros((height, len(self.profiles.directions)), np.float32)
            if self.landmarks is not None and vectors is not None:
                some[VECTORS] = self.landmarks.table(centred := self.landmarks.centred(vectors[rows]))
            scaled = [
                scaling.apply(some.get(name, sparse.csr_array((height, len(scaling.specificity)))))
                for name, scaling in zip(self.neighbours, scalings, strict=True)
            ]
            yield with_vectors(Features.of(scaled, weights, totals), list(self.neighbours), centred)

    def matched(self, new: InteractionGraph, elements: Mapping[str, np.ndarray]) -> Tables:
        """Return the tables of `new`, with the columns that the fitted graph's `elements` name."""
        variable = next(iter(elements))
        tables = {
            name: table @ matching(new.elements[name], elements[name])
            for _, name, table, _ in new.edges_of(variable)
            if name in self.neighbours
        }
        if not tables:
            raise ValueError(f"The graph links {variable!r} to none of {list(self.neighbours)}.")
        return tables

    def table(self, neighbour: str) -> np.ndarray:
        """Return clusters x the elements of `neighbour`: their rescaled counts."""
        widths = [len(each.scaling.specificity) for each in self.neighbours.values()]
        tables = np.split(self.profiles.table[len(widths) :], np.cumsum(widths)[:-1])
        return tables[list(self.neighbours).index(neighbour)].T

    def telling(self, neighbour: str, n: int) -> list[np.ndarray]:
        """Return for each cluster at most `n` elements of `neighbour` that add most mutual information."""
        table = self.table(neighbour).astype(np.float64)
        worth = special.rel_entr(table, np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() or 1))
        ranked = np.argsort(-worth, kind="stable")[:, :n]
        return [top[row[top] > 0] for row, top in zip(worth, ranked, strict=True)]

    def typicality(self, features: Features, labels: np.ndarray, are_members: bool = False) -> np.ndarray:
        """Return how close each row is to its cluster, up to 1. Members are compared with the other members.

        That is the overlap of their distributions (the Bhattacharyya coefficient). A vector measures it
        better: half by its cosine with the cluster's, and half by those with its nearest landmarks.
        """
        owners, columns, values = features.owners, features.rows.indices, features.rows.data
        profiles, mass = self.profiles, features.mass()
        rest = np.maximum(profiles.table[columns, labels[owners]] - are_members * values, 0)
        sizes = np.maximum(profiles.sizes[labels] - are_members * mass, profiles.unit)
        roots = np.maximum(features.weights, 0)[columns] * np.sqrt(values * rest)
        overlaps = np.bincount(owners, roots, len(labels)) / np.sqrt(mass * sizes + TINY)
        if self.landmarks is None or not (features.vector_weight and profiles.directions.size):
            return overlaps
        others = profiles.directions.T[labels] - are_members * features.vectors
        cosines = np.sum(features.vectors * others, axis=1) / np.sqrt(np.sum(others**2, axis=1) + 1)
        closeness = (cosines + self.landmarks.density(features.vectors)) / 2
        return np.where(features.vectors.any(axis=1), closeness, overlaps)
