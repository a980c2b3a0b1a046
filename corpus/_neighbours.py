"""Nearest neighbours among dense vectors."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

BLOCK_CELLS = 2**23


def neighbours(
    vectors: Float[np.ndarray, "docs dimensions"],
    n: int,
    among: Float[np.ndarray, "others dimensions"] | None = None,
) -> sparse.csr_array:
    """For each vector, its inner products with the `n` rows of `among` that have the largest.

    By default they are sought among the other vectors. Give unit vectors, and these are cosines. A product
    that is not positive is left out, so a zero vector has no neighbours. The search is exact: its memory is
    bounded, and its time is that of the full product.
    """
    others = vectors if among is None else among
    n, size, found = min(n, len(others)), max(1, BLOCK_CELLS // len(others)), []
    for start in range(0, len(vectors), size):
        products = vectors[start : start + size] @ others.T
        if among is None:
            np.fill_diagonal(products[:, start:], 0)
        best = np.argpartition(products, -n, axis=1)[:, -n:]
        values, starts = np.take_along_axis(products, best, 1).clip(0), n * np.arange(len(best) + 1)
        found.append(sparse.csr_array((values.ravel(), best.ravel(), starts), products.shape))
    links = sparse.vstack(found, format="csr")
    links.eliminate_zeros()
    return links
