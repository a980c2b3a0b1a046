"""Nearest neighbours among dense vectors."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

import cotopic.runtime as runtime  # Its search needs JAX, and loads on first use.


def neighbours(
    vectors: Float[np.ndarray, "docs dimensions"],
    n: int,
    among: Float[np.ndarray, "others dimensions"] | None = None,
    *,
    but_self: bool = False,
) -> sparse.csr_array:
    """Return each vector's inner products with the `n` rows of `among` that have the largest.

    By default they are sought among the other vectors. With `but_self`, the vectors are the first rows of
    `among`. A product that is not positive is left out, so a zero vector has no neighbours.
    """
    some, others = map(runtime.Points.of_vectors, (vectors, vectors if among is None else among))
    return runtime.Kernel(region=1.0).links(some, others, n, but_self=but_self or among is None)


def closest(vectors: np.ndarray, among: np.ndarray) -> Int[np.ndarray, " docs"]:
    """Return the row of `among` that has the largest inner product with each vector."""
    return runtime.Kernel(region=1.0).closest(*map(runtime.Points.of_vectors, (vectors, among)))
