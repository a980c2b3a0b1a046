"""How well rows fit finished clusters, and how far such scores can be trusted.

These run once for a table of any shape, so they stay on the host, where nothing has to be compiled.
"""

import numpy as np
from scipy import optimize, sparse, special

from cotopic.mdc._layout import TINY

CHUNK_CELLS = 2**21  # non-zeros x clusters in memory at once
SAMPLE = 4000


def scores(
    rows: sparse.csr_array,
    table: np.ndarray,
    homes: np.ndarray | None = None,
    *,
    halving: np.random.Generator | None = None,
) -> np.ndarray:
    """The log-likelihood of each row in each cluster, were it added to that cluster.

    Args:
        rows: Elements x columns.
        table: Columns x clusters.
        homes: The cluster that already holds each row, if one does.
        halving: If given, each row is judged by a random half of its non-zeros.
    """
    table = table.astype(np.float32, copy=False)
    values = rows.data.astype(np.float32)
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    counted = values if halving is None else values * 2 * halving.integers(2, size=len(values))

    def log_with(cells: np.ndarray, added: np.ndarray, owners: np.ndarray) -> np.ndarray:
        cells = cells + added[:, None]
        if homes is not None:
            own = np.arange(len(added)), homes[owners]
            cells[own] = np.maximum(cells[own] - added, added)
        return np.log(cells + np.float32(TINY))

    masses = table.sum(axis=0, dtype=np.float64)[None, :]
    totals = log_with(masses, rows.sum(axis=1), np.arange(rows.shape[0]))
    result = -np.bincount(owners, counted, rows.shape[0])[:, None] * totals
    size = max(1, CHUNK_CELLS // table.shape[1])
    for chunk in (slice(first, first + size) for first in range(0, rows.nnz, size)):
        owner = owners[chunk]
        summing = sparse.csr_array((counted[chunk], (owner - owner[0], np.arange(len(owner)))))
        logs = log_with(table[rows.indices[chunk]], values[chunk], owner)
        result[owner[0] : owner[-1] + 1] += summing @ logs
    return result


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The sharpness at which `scores` best predict `labels`, and the nats that they gain in all."""
    sizes = np.bincount(labels, minlength=scores.shape[1]) + 1
    prior = np.log(sizes / sizes.sum())
    scores = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = scores.std()
    if not spread > 0:
        return 0.0, 0.0
    # One imagined row with no pattern keeps the sharpness finite when the scores are always right.
    targets = (np.eye(len(prior))[labels] * len(labels) + np.exp(prior)) / (len(labels) + 1)

    def loss(sharpness: float) -> float:
        return -np.sum(targets * special.log_softmax(prior + sharpness * scores, axis=1))

    best = optimize.minimize_scalar(
        lambda x: loss(np.exp(x) / spread), bounds=(-7, 7), options={"xatol": 0.01}
    )
    return float(np.exp(best.x) / spread), float(loss(0) - best.fun)


def sample(rng: np.random.Generator, usable: np.ndarray) -> np.ndarray:
    """Enough of the `usable` rows to fit one number."""
    return rng.permutation(np.flatnonzero(usable))[:SAMPLE]
