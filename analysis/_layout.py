"""The two-dimensional map of the documents."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from cotopic.analysis._contributions import idf, tf_idf
from cotopic.corpus import neighbours

_LANDMARKS = 2_000  # documents that t-SNE places, which bounds its time on any corpus
_DIMENSIONS = 100  # the usual rank for latent semantic analysis
_SCATTER = 0.02  # jitter around a landmark, as a share of the map's spread, so that points do not coincide


def latent_vectors(counts: sparse.csr_array) -> np.ndarray:
    """Return documents x dimensions: the leading components of the documents' tf-idf."""
    weighted = tf_idf(counts, idf(counts))
    some = weighted[_landmarks(np.random.default_rng(0), counts.shape[0])]
    return weighted @ randomized_svd(some, min(_DIMENSIONS, *some.shape), n_iter=2, random_state=0)[2].T


def layout(vectors: np.ndarray) -> np.ndarray:
    """Return documents x 2 coordinates, in which similar vectors lie together. A zero vector gets NaN.

    t-SNE places a sample of the documents, and each other one goes beside the nearest of those.
    Only nearness has a meaning.
    """
    from sklearn.manifold import TSNE

    rng, places = np.random.default_rng(0), np.full((len(vectors), 2), np.nan)
    if len(rows := np.flatnonzero(vectors.any(axis=1))) < 2:
        places[rows] = 0
        return places
    units, landmarks = normalize(vectors[rows]).astype(np.float32), _landmarks(rng, len(rows))
    noise = rng.normal(0, 1e-4, (len(landmarks), max(units.shape[1], 2)))  # separates duplicates
    tsne = TSNE(perplexity=min(30, len(landmarks) / 3), max_iter=350, angle=0.8, random_state=0)
    points = tsne.fit_transform(units[landmarks] + noise)
    nearest = neighbours(units, 1, among=units[landmarks]).argmax(axis=1)
    places[rows] = points[nearest] + rng.normal(0, _SCATTER * points.std(), (len(rows), 2))
    places[rows[landmarks]] = points
    return places


def densest(points: np.ndarray) -> np.ndarray:
    """Return the point whose neighbours are closest, which is where a group's label is drawn."""
    some = points[:: -(-len(points) // 300)]
    distances = np.sort(np.linalg.norm(some[:, None] - some, axis=-1), axis=1)
    return some[distances[:, : len(some) // 3 + 1].sum(axis=1).argmin()]


def _landmarks(rng: np.random.Generator, n_documents: int) -> np.ndarray:
    return rng.permutation(n_documents)[:_LANDMARKS]
