"""How well rows fit finished clusters, and how far such scores can be trusted.

These run once for a table of any shape, so they stay on the host, where nothing has to be compiled.
"""

import numpy as np
from scipy import optimize, sparse, special

from cotopic.mdc._layout import TINY

CHUNK_CELLS = 2**21  # non-zeros x clusters in memory at once
SAMPLE = 4000
SMOOTHING = 0.2  # of a column's usual non-zero value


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


def pseudo_counts(rows: sparse.csr_array) -> np.ndarray:
    """What each column adds to every cluster, in `predictive_scores`."""
    n_counted = np.bincount(rows.indices, minlength=rows.shape[1])
    return (SMOOTHING * rows.sum(axis=0) / np.maximum(n_counted, 1) + TINY).astype(np.float32)


def predictive_scores(
    rows: sparse.csr_array,
    table: np.ndarray,
    prior: np.ndarray,
    homes: np.ndarray | None = None,
    *,
    halving: np.random.Generator | None = None,
) -> np.ndarray:
    """The log-likelihood of each row under each cluster's smoothed distribution.

    Unlike `scores`, whose other arguments it shares, this does not favour small clusters.
    """
    counted = sparse.csr_array((rows.data.astype(np.float32), rows.indices, rows.indptr), rows.shape)
    if halving is not None:
        counted.data *= 2 * halving.integers(2, size=rows.nnz)
    cells = table.astype(np.float32, copy=False) + prior[:, None]
    totals = cells.sum(axis=0, dtype=np.float64)
    result = counted @ (np.log(cells) - np.log(totals).astype(np.float32))
    if homes is not None:
        owners = np.repeat(np.arange(len(homes)), np.diff(rows.indptr))
        rest = np.maximum(cells[rows.indices, homes[owners]] - rows.data, prior[rows.indices])
        shares = rest / np.maximum(totals[homes] - rows.sum(axis=1), prior.sum(dtype=np.float64))[owners]
        result[np.arange(len(homes)), homes] = np.bincount(owners, counted.data * np.log(shares), len(homes))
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


def calibrate_confidence(
    fits: np.ndarray, held: np.ndarray, kept: np.ndarray, sharpest: float
) -> tuple[float, np.ndarray]:
    """A sharpness, and each cluster's firmness, for which `confident` gives the chance of being kept.

    Each row of `fits` was in `held` other fits, of which `kept` kept it in its best cluster. A cluster that
    they cut up or merged is not firm, however well its members fit. The mean firmness counts as one fit.
    """
    n_clusters, best = fits.shape[1], fits.argmax(axis=1)
    gaps, chance = fits - fits.max(axis=1, keepdims=True), 1 / n_clusters
    kept, held = kept + 0.5 / len(kept), held + 1 / len(held)  # One imagined row keeps the chance below 1.

    def excess(log_share: float) -> np.ndarray:
        return 1 / np.exp(sharpest * np.exp(log_share) * gaps).sum(axis=1) - chance

    def loss(x: np.ndarray) -> float:
        p = chance + x[1] * excess(x[0])
        return -np.sum(kept * np.log(p) + (held - kept) * np.log(1 - p)) / held.sum()

    log_share, mean = optimize.minimize(
        loss, [-0.5, 0.8], bounds=[(-5, 0), (0.01, 1 - 1e-4)], method="Powell"
    ).x
    possible, seen = held * excess(log_share), kept - held * chance
    prior = np.bincount(best, excess(log_share), n_clusters) + 1
    firmness = (np.bincount(best, seen, n_clusters) + mean * prior) / (
        np.bincount(best, possible, n_clusters) + prior
    )
    return float(sharpest * np.exp(log_share)), firmness.clip(0.01, 1 - 1e-4)


def confident(fits: np.ndarray, sharpness: float, firmness: np.ndarray) -> np.ndarray:
    """Probabilities in the order of `fits`, flattened as far as the best cluster is not firm."""
    firm = firmness[fits.argmax(axis=1), None]
    return firm * special.softmax(sharpness * fits, axis=1) + (1 - firm) / fits.shape[1]


def sample(rng: np.random.Generator, usable: np.ndarray) -> np.ndarray:
    """Enough of the `usable` rows to fit one number."""
    return rng.permutation(np.flatnonzero(usable))[:SAMPLE]
