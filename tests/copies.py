"""Texts with a few themes, and copies of them."""

import numpy as np
from scipy import sparse


def texts(n, seed=0):
    """Of five themes, which are faint beside each document's own rare words."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=n)
    themes = rng.multinomial(20, rng.dirichlet(np.full(300, 0.2), 5)[truth])
    return sparse.csr_array(np.hstack([themes, rng.multinomial(30, np.full(3000, 1 / 3000), n)])), truth


def edited(counts, share):
    kept = np.random.default_rng(0).random(counts.shape) >= share
    return sparse.csr_array(counts.toarray() * kept)


COUNTS, TRUTH = texts(400)
ROWS = np.tile(np.arange(400), 4)
