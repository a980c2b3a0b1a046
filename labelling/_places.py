"""Where each document lies, given what clusterings and its neighbours say about it.

A place is a unit vector, and documents of one class tend to have places close together. It joins two
accounts that err in different ways, the document's clusters and its latent semantic coordinates, and then
moves halfway to the places around it in the graph of nearest neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse

from cotopic.labelling._features import neighbours
from cotopic.runtime import saved

DIMENSIONS = 64
POWER_STEPS = 4


@saved("Located")
class Located(NamedTuple):
    """Documents at two scales: what they say, and where they lie. An empty document has zeros for both."""

    features: sparse.csr_array
    places: Float[np.ndarray, "docs dimensions"]

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.features[rows], self.places[rows])


def find_places(
    rng: np.random.Generator, features: sparse.csr_array, ensembles: Sequence[Sequence[np.ndarray]]
) -> list[Float[np.ndarray, "docs dimensions"]]:
    """The documents' places under each ensemble, a list of documents x clusters memberships.

    Memberships enter by their square roots, so that an inner product is the overlap of two distributions.
    """
    links = neighbours(features, features, but_self=True)
    links = links + links.T
    walk = sparse.diags_array(1 / np.maximum(links.sum(axis=1), np.float32(1e-12))) @ links
    latent, informed = _unit(_latent(rng, features)), np.diff(features.indptr)[:, None] > 0

    def places(ensemble: Sequence[np.ndarray]) -> np.ndarray:
        clusters = _unit(np.hstack([_unit(np.sqrt(memberships)) for memberships in ensemble]))
        own = _unit(np.hstack([latent, clusters]) * informed)
        return _unit(own + _unit(walk @ (walk @ own)))

    return [places(ensemble) for ensemble in ensembles]


def place_among(links: sparse.csr_array, places: np.ndarray) -> Float[np.ndarray, "docs dimensions"]:
    """The places of further documents, from their `neighbours` among those that have `places`."""
    return _unit(links.power(2) @ places)


def _latent(rng: np.random.Generator, features: sparse.csr_array) -> Float[np.ndarray, "docs dimensions"]:
    """Latent semantic analysis by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    basis = rng.standard_normal((features.shape[0], min(DIMENSIONS + 10, *features.shape)), np.float32)
    for _ in range(POWER_STEPS + 1):
        basis = np.linalg.qr(features @ (features.T @ basis)).Q
    projected = features.T @ basis
    energies, axes = np.linalg.eigh(projected.T @ projected)
    return (basis @ (axes * np.sqrt(np.maximum(energies, 0))))[:, -DIMENSIONS:]


def _unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)
