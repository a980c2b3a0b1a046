"""Where to look for a document's neighbours, when a million documents cannot each meet every landmark."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from cotopic.corpus import indicator
from cotopic.labelling._features import latent_axes, unit
from cotopic.labelling._kernels import COSINE, Points, blocks, closest
from cotopic.labelling._sentences import Projection
from cotopic.runtime import saved

REGIONS = 256
NEAR = 4096  # landmarks in a region: some thirty times as many as lie nearest to its centre
STEPS = 8


@saved("Regions")
class Regions(NamedTuple):
    """Overlapping sets of landmarks, each around a centre of k-means: an inverted file.

    A document finds its region by a rough vector that is linear in what it says, and so needs no neighbours.
    """

    axes: Float[np.ndarray, "features axes"]
    projection: Projection | None
    centres: Float[np.ndarray, "regions dimensions"]
    landmarks: Int[np.ndarray, "regions near"]

    @classmethod
    def fit(cls, rng: np.random.Generator, landmarks: Points, projection: Projection | None) -> Self:
        vectors = _rough(landmarks, axes := latent_axes(rng, landmarks.features), projection)
        centres = vectors[rng.permutation(len(vectors))[:REGIONS]]
        for _ in range(STEPS):
            centres = unit(indicator(closest(vectors, centres), len(centres)).T @ vectors)
        near, _ = COSINE.nearest(Points.of_vectors(centres), Points.of_vectors(vectors), NEAR)
        return cls(axes, projection, centres, np.sort(near).astype(np.int32))

    def of(self, documents: Points, rows: np.ndarray) -> Int[np.ndarray, " rows"]:
        some = (documents.take(rows[run]) for run in blocks(len(rows), self.centres.shape[1]))
        return np.concatenate(
            [closest(_rough(each, self.axes, self.projection), self.centres) for each in some]
        )


def _rough(documents: Points, axes: np.ndarray, projection: Projection | None) -> np.ndarray:
    words = unit(documents.features @ axes)
    if projection is None or documents.sentences is None:
        return words
    return projection.join(documents.sentences, words)
