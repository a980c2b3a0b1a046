"""Self-training: a prototype for each class, estimated from the whole collection.

A few answers say where a class is, and the unanswered documents say what it is like. A document's score for
a class is what the answers give it, plus its similarity to the class's prototype. Expectation-maximisation
alternates between the documents' classes and the prototypes, which are their centroids.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse, special
from sklearn.preprocessing import normalize

from cotopic.corpus import indicator, unit
from cotopic.runtime import Kernel, Points, saved

# As shares of a typical document's similarity to its class. Below the first, a document fits no class. Only
# below the second is it left out of the prototypes, which must be able to move toward what fits poorly.
BACKGROUND, OUTLIER = 0.6, 0.45
INVERSE_TEMPERATURE = 10.0  # of the memberships. At 20, accuracy is the same.

Scores = Float[np.ndarray, "docs classes"]


class Similarity(NamedTuple):
    """How a document is compared with a prototype.

    Attributes:
        weight: The similarity of a typical document to its prototype, where an answer's own score is 1.
        embedding_share: How much of that is by the embedding. The rest is by the document's own words and
            sentence vector, which are noisier, but do not follow its neighbours across a class's edge.
    """

    weight: float
    embedding_share: float

    def kernel(self, vector_share: float) -> Kernel:
        """Return the kernel. Words get more than their share, since a class's terms are few but telling."""
        own = 1 - self.embedding_share
        return Kernel(
            words=own * (1 - vector_share) ** 0.5, sentences=own * vector_share, region=self.embedding_share
        )

    def scale(self, similarities: Scores) -> float:
        """Return the factor that brings the mean of the documents' best similarities to `weight`."""
        best = float(similarities.max(axis=1).mean())
        return self.weight / best if best > 0 else 1.0


@saved("Prototypes")
class Prototypes(NamedTuple):
    """The classes' centroids. A class without one, such as "none", has only its `offsets` for a score."""

    centroids: Points
    kernel: Kernel
    offsets: Float[np.ndarray, " classes"]

    @classmethod
    def fit(
        cls,
        collection: Points,
        vector_share: float,
        similarity: Similarity,
        *,
        start: Scores,
        regression: Scores | float,
        prior: Float[np.ndarray, " classes"],
        answers: Int[np.ndarray, " docs"],
        names: Points | None,
        background: int,
        n_iterations: int,
    ) -> Self:
        """Return the prototypes after some iterations of expectation-maximisation.

        Args:
            start: The scores that stand in for the similarities until there are prototypes.
            regression: The part of the scores that does not depend on the prototypes.
            prior: What each class's memberships are multiplied by. At zero, the class is never predicted.
            answers: Each document's class, or -1 if it has no answer.
            names: Where each class's name lies. The longer it is, the nearer the prototype stays to it.
            background: The class that gets no prototype.
        """
        kernel, answered, similarities = similarity.kernel(vector_share), np.flatnonzero(answers >= 0), start
        offsets = np.log(prior + np.finfo(np.float32).tiny, dtype=np.float32) / INVERSE_TEMPERATURE
        offsets[background] = OUTLIER * similarity.weight
        for iteration in range(n_iterations):
            scores = regression + similarity.scale(similarities) * similarities + offsets
            memberships = special.softmax(INVERSE_TEMPERATURE * scores.astype(np.float32), axis=1)
            memberships[answered] = np.arange(len(offsets)) == answers[answered, None]
            memberships[:, background] = 0
            centroids = _centroids(collection, memberships)
            centroids = centroids if names is None else _directions(_sum(centroids, names))
            # The last similarities only set the scale, for which a sample will do.
            some = collection.take(slice(None, None, 8)) if iteration == n_iterations - 1 else collection
            similarities = kernel.table(some, centroids)
        offsets[background] = BACKGROUND * similarity.weight
        scaled = Kernel(*(similarity.scale(similarities) * weight for weight in kernel))
        return cls(centroids, scaled, offsets)

    def scores(self, documents: Points) -> Scores:
        """Return each document's similarity to each prototype, plus the offsets."""
        return self.kernel.table(documents, self.centroids) + self.offsets


def _centroids(collection: Points, memberships: Scores) -> Points:
    """Return each class's mean direction. Words go to a document's likeliest class alone, to stay sparse."""
    likeliest = indicator(memberships.argmax(axis=1), memberships.shape[1]).T * memberships.max(axis=1)
    features = likeliest.astype(np.float32) @ collection.features
    sentences = None if collection.sentences is None else memberships.T @ collection.sentences
    return _directions(Points(features, memberships.T @ collection.vectors, sentences))


def _sum(one: Points, other: Points) -> Points:
    sentences = None if one.sentences is None or other.sentences is None else one.sentences + other.sentences
    return Points(one.features + other.features, one.vectors + other.vectors, sentences)


def _directions(points: Points) -> Points:
    sentences = None if points.sentences is None else unit(points.sentences)
    return Points(sparse.csr_array(normalize(points.features)), unit(points.vectors), sentences)
