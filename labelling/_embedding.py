"""All that a labeller knows about a collection before the first answer: a unit vector for each document.

Documents of one class tend to lie close together. A vector joins two accounts that err in different ways,
the document's clusters and its latent semantic coordinates, and then moves halfway to the vectors around it
in the graph of nearest neighbours. Sentence vectors, if the corpus has any, are a third account: they join
the result by their share, and it moves again among its neighbours by that joint similarity.
"""

from collections.abc import Callable, Sequence
from math import isqrt
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from cotopic.corpus import Corpus, neighbours, with_vectors
from cotopic.labelling._features import SEARCH, NeighbourSearch, Weighting, unit
from cotopic.labelling._sentences import Projection
from cotopic.mdc import InteractionGraph, cluster, pilot_step
from cotopic.runtime import saved

MOST_LANDMARKS = 30_000  # Their neighbours take quadratic time to find.
LINK_POWER = 2
CLUSTER_COUNTS = (24, 24, 32, 32)  # Clusters mark out broad regions; neighbours and words give the grain.
DIMENSIONS = 64
JOINT_STEPS = 4
LEADING = 0.5  # the share above which the sentence vectors count for more than the words


@saved("Points")
class Points(NamedTuple):
    """Documents at two scales: what they say, and where they lie. An empty document has zeros for both."""

    features: sparse.csr_array
    vectors: Float[np.ndarray, "docs dimensions"]
    sentences: Float[np.ndarray, "docs components"] | None = None  # what they say, by their sentence vectors

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.features[rows], self.vectors[rows], _rows_of(self.sentences, rows))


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
    projection: Projection | None = None
    sentences: Float[np.ndarray, "docs components"] | None = None

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        tables: Sequence[sparse.csr_array],
        dense: np.ndarray | None,
        memberships: Callable[[np.ndarray], Sequence[Sequence[np.ndarray]]],
    ) -> Self:
        """`memberships(rows)` gives, for each candidate, one or more rows x clusters memberships."""
        weighting = Weighting.fit(tables)
        features = weighting.apply(tables)
        order = rng.permutation(features.shape[0])
        landmarks, others = np.sort(order[:MOST_LANDMARKS]), order[MOST_LANDMARKS:]
        vectors = _embed(rng, features[landmarks], memberships(landmarks))
        core = cls(weighting, SEARCH, LINK_POWER, features[landmarks], np.arange(len(landmarks)), vectors)
        if dense is not None and (projection := Projection.fit(rng, dense[landmarks], core.features)):
            core = core._joined(projection, projection.apply(dense[landmarks]))
        sentences = core._sentences_of(dense)
        vectors = core.vectors
        if len(others):
            placed = core._interpolate(features[others], _rows_of(sentences, others))
            back = np.argsort([*landmarks, *others])
            vectors = [np.vstack(both)[back] for both in zip(vectors, placed, strict=True)]
        return core._replace(features=features, landmarks=landmarks, vectors=vectors, sentences=sentences)

    @property
    def share(self) -> float:
        """That of the sentence vectors in the similarity between documents."""
        return self.projection.share if self.projection else 0.0

    @property
    def sentences_lead(self) -> bool:
        return self.share > LEADING

    def points(self, candidate: int | None = None) -> Points:
        """The collection under one candidate, or under all of them at once."""
        if candidate is not None or len(self.vectors) == 1:
            return Points(self.features, self.vectors[candidate or 0], self.sentences)
        vectors = np.hstack(self.vectors) / np.float32(np.sqrt(len(self.vectors)))
        return Points(self.features, vectors, self.sentences)

    def take(self, rows: np.ndarray) -> Self:
        """The embedding of some of these documents."""
        return self._of(
            self.features[rows], [each[rows] for each in self.vectors], _rows_of(self.sentences, rows)
        )

    def transform(self, tables: Sequence[sparse.csr_array], dense: np.ndarray | None) -> Self:
        """The embedding of some new documents."""
        features, sentences = self.weighting.apply(tables), self._sentences_of(dense)
        return self._of(features, self._interpolate(features, sentences), sentences)

    def _of(
        self, features: sparse.csr_array, vectors: list[np.ndarray], sentences: np.ndarray | None
    ) -> Self:
        return self._replace(
            features=features, landmarks=self.landmarks[:0], vectors=vectors, sentences=sentences
        )

    def _sentences_of(self, dense: np.ndarray | None) -> np.ndarray | None:
        return None if dense is None or self.projection is None else self.projection.apply(dense)

    def _joined(self, projection: Projection, sentences: np.ndarray) -> Self:
        def joined(words: np.ndarray) -> np.ndarray:
            around = own = projection.join(sentences, words)
            walk = _walk(neighbours(own, self.search.n))
            for _ in range(JOINT_STEPS):
                around = walk @ around
            return projection.move(own, around)

        vectors = list(map(joined, self.vectors)) if projection.share else self.vectors
        return self._replace(vectors=vectors, projection=projection, sentences=sentences)

    def _interpolate(self, features: sparse.csr_array, sentences: np.ndarray | None) -> list[np.ndarray]:
        links = self.search(features, self.features[self.landmarks]).power(self.link_power)

        def placed(known: np.ndarray) -> np.ndarray:
            if sentences is None or not (self.projection and self.share):
                return unit(links @ known)
            own = self.projection.join(sentences, unit(links @ known[:, sentences.shape[1] :]))
            return self.projection.move(own, neighbours(own, self.search.n, among=known) @ known)

        return [placed(known[self.landmarks]) for known in self.vectors]


def mdc_ensemble(rng: np.random.Generator, corpus: Corpus) -> list[np.ndarray]:
    """Memberships from a few quick runs of MDC, whose errors differ. The first weighs the views for all."""
    graph, memberships, weights = InteractionGraph.from_corpus(with_vectors(corpus, None)), [], None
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
    walk = _walk(SEARCH(features, features, but_self=True))
    latent, informed = unit(_latent(rng, features)), np.diff(features.indptr)[:, None] > 0

    def vectors(ensemble: Sequence[np.ndarray]) -> np.ndarray:
        clusters = unit(np.hstack([unit(np.sqrt(memberships)) for memberships in ensemble]))
        own = unit(np.hstack([latent, clusters]) * informed)
        return unit(own + unit(walk @ (walk @ own)))

    return [vectors(ensemble) for ensemble in ensembles]


def _latent(rng: np.random.Generator, features: sparse.csr_array) -> Float[np.ndarray, "docs dimensions"]:
    """Latent semantic analysis."""
    axes, lengths, _ = randomized_svd(features, DIMENSIONS, n_iter=4, random_state=rng.integers(2**31))
    return axes * lengths


def _walk(links: sparse.csr_array) -> sparse.csr_array:
    """The steps of a random walk that follows the links both ways."""
    links = links + links.T
    return sparse.diags_array(1 / np.maximum(links.sum(axis=1), np.float32(1e-12))) @ links


def _rows_of(sentences: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if sentences is None else sentences[rows]
