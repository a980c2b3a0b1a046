"""All that a labeller knows about a collection before the first answer: a unit vector for each document.

Documents of one class tend to lie close together. A vector joins two accounts that err in different ways,
the document's clusters and its latent semantic coordinates, and then moves halfway to the vectors around it
in the graph of nearest neighbours.
"""

from collections.abc import Callable, Sequence
from math import isqrt
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from cotopic.corpus import Corpus
from cotopic.labelling._features import NeighbourSearch, Weighting
from cotopic.mdc import InteractionGraph, cluster, pilot_step
from cotopic.runtime import saved

MOST_LANDMARKS = 30_000  # Their neighbours take quadratic time to find.
SEARCH = NeighbourSearch(n=10, n_terms=32)  # Common words cost the most to look up, and decide the least.
LINK_POWER = 2
CLUSTER_COUNTS = (24, 24, 32, 32)  # Clusters mark out broad regions; neighbours and words give the grain.
DIMENSIONS = 64


@saved("Points")
class Points(NamedTuple):
    """Documents at two scales: what they say, and where they lie. An empty document has zeros for both."""

    features: sparse.csr_array
    vectors: Float[np.ndarray, "docs dimensions"]

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.features[rows], self.vectors[rows])


@saved("Embedding")
class Embedding(NamedTuple):
    """The documents' features, and their vectors under each of some candidate clusterers.

    Only the landmarks are clustered. The rest of a large collection is interpolated, as new documents are.
    """

    weighting: Weighting
    search: NeighbourSearch
    link_power: float  # In interpolation, a landmark counts by this power of its similarity.
    features: sparse.csr_array
    landmarks: Int[np.ndarray, " landmarks"]
    vectors: list[Float[np.ndarray, "docs dimensions"]]

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        tables: Sequence[sparse.csr_array],
        memberships: Callable[[np.ndarray], Sequence[Sequence[np.ndarray]]],
    ) -> Self:
        """`memberships(rows)` gives, for each candidate, one or more rows x clusters memberships."""
        weighting = Weighting.fit(tables)
        features = weighting.apply(tables)
        order = rng.permutation(features.shape[0])
        landmarks, others = np.sort(order[:MOST_LANDMARKS]), order[MOST_LANDMARKS:]
        vectors = _embed(rng, features[landmarks], memberships(landmarks))
        if len(others):
            links = SEARCH(features[others], features[landmarks]).power(LINK_POWER)
            back = np.argsort([*landmarks, *others])
            vectors = [np.vstack([known, _unit(links @ known)])[back] for known in vectors]
        return cls(weighting, SEARCH, LINK_POWER, features, landmarks, vectors)

    def points(self, candidate: int | None = None) -> Points:
        """The collection under one candidate, or under all of them at once."""
        if candidate is not None or len(self.vectors) == 1:
            return Points(self.features, self.vectors[candidate or 0])
        return Points(self.features, np.hstack(self.vectors) / np.float32(np.sqrt(len(self.vectors))))

    def take(self, rows: np.ndarray) -> Self:
        """The embedding of some of these documents."""
        vectors = [each[rows] for each in self.vectors]
        return self._replace(features=self.features[rows], landmarks=rows[:0], vectors=vectors)

    def transform(self, tables: Sequence[sparse.csr_array]) -> Self:
        """The embedding of some new documents."""
        features = self.weighting.apply(tables)
        links = self.search(features, self.features[self.landmarks]).power(self.link_power)
        vectors = [_unit(links @ known[self.landmarks]) for known in self.vectors]
        return self._replace(features=features, landmarks=self.landmarks[:0], vectors=vectors)


def mdc_ensemble(rng: np.random.Generator, corpus: Corpus) -> list[np.ndarray]:
    """Memberships from a few quick runs of MDC, whose errors differ. The first weighs the views for all."""
    graph, memberships, weights = InteractionGraph.from_corpus(corpus), [], None
    for count in CLUSTER_COUNTS:
        key = jax.random.key(np.random.RandomState(rng.integers(2**31)).randint(2**31 - 1))
        step = pilot_step(graph.variables[0], min(count, isqrt(len(corpus))))
        solution = cluster(key, graph, schedule=[step], weights=weights)
        memberships.append(solution.probabilities(graph))
        weights = solution.graph.weights
    return memberships


def _embed(
    rng: np.random.Generator, features: sparse.csr_array, ensembles: Sequence[Sequence[np.ndarray]]
) -> list[Float[np.ndarray, "docs dimensions"]]:
    """Memberships enter by their square roots, so that an inner product is two distributions' overlap."""
    links = SEARCH(features, features, but_self=True)
    links = links + links.T
    walk = sparse.diags_array(1 / np.maximum(links.sum(axis=1), np.float32(1e-12))) @ links
    latent, informed = _unit(_latent(rng, features)), np.diff(features.indptr)[:, None] > 0

    def vectors(ensemble: Sequence[np.ndarray]) -> np.ndarray:
        clusters = _unit(np.hstack([_unit(np.sqrt(memberships)) for memberships in ensemble]))
        own = _unit(np.hstack([latent, clusters]) * informed)
        return _unit(own + _unit(walk @ (walk @ own)))

    return [vectors(ensemble) for ensemble in ensembles]


def _latent(rng: np.random.Generator, features: sparse.csr_array) -> Float[np.ndarray, "docs dimensions"]:
    """Latent semantic analysis."""
    axes, lengths, _ = randomized_svd(features, DIMENSIONS, n_iter=4, random_state=rng.integers(2**31))
    return axes * lengths


def _unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)
