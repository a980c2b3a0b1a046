"""Finding the rows that are copies of other rows, exactly or nearly.

MDC judges a row against a cluster from which it has been left out. A copy would stay behind and vouch for it,
so every pair of copies would look like a cluster. A fit therefore sees only a few rows of each such group.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# The least weighted Jaccard similarity of two copies. A text with one word in ten replaced has about this.
SIMILARITY = 0.8
# One row is fitted for each so many in a group, so that a message that fills a mailbox still gets a cluster.
THINNING = 10
# Min-hashes of a row, and the orders in which they sort the rows. Two copies share a hash with a probability
# of about `SIMILARITY`, so fewer than 1% of the pairs fail to lead any order with the same one.
_HASHES, _ORDERS = 6, 3


def find_originals(rng: np.random.Generator, table: sparse.csr_array) -> Int[np.ndarray, " rows"]:
    """Return for each row the one that is fitted in its place, which for most rows is the row itself."""
    groups = _groups(rng, table)
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = (sizes.cumsum() - sizes)[groups[order]]
    places = np.arange(len(order)) - starts
    is_fitted = (places % THINNING == 0) & ((places == 0) | (places + THINNING <= sizes[groups[order]]))
    originals = np.empty_like(order)
    originals[order] = np.where(is_fitted, order, order[starts])
    return originals


def _groups(rng: np.random.Generator, table: sparse.csr_array) -> Int[np.ndarray, " rows"]:
    """Return a number for each row, which it shares with its copies. A cell weighs by its column's rarity."""
    n_rows, n_columns = table.shape
    holders = np.bincount(table.indices, minlength=n_columns)  # the rows that have each column
    checksums = table @ rng.random(n_columns)
    rows = np.flatnonzero(_are_distinctive(table, holders, checksums))
    table, rarities, pairs = table[rows], np.log((n_rows + 1) / holders.clip(1)), []
    keys = rng.exponential(size=(_HASHES, n_columns)) / rarities
    hashes = np.array([np.minimum.reduceat(key[table.indices], table.indptr[:-1]) for key in keys])
    for turn in range(_ORDERS):  # Sorted by their hashes, copies lie next to each other.
        order = np.lexsort([checksums[rows], *np.roll(hashes, turn, axis=0)])
        are_close = np.mean(np.diff(hashes[:, order]) == 0, axis=0) >= 0.5
        pairs.append(np.stack([order[:-1], order[1:]])[:, are_close])
    first, second = np.unique(np.hstack(pairs), axis=1)
    these, those = table[first], table[second]
    are_copies = these.minimum(those) @ rarities >= SIMILARITY * (these.maximum(those) @ rarities)
    links = np.ones(are_copies.sum()), (rows[first[are_copies]], rows[second[are_copies]])
    return connected_components(sparse.csr_array(links, (n_rows, n_rows)), directed=False)[1]


def _are_distinctive(
    table: sparse.csr_array, holders: Int[np.ndarray, " columns"], checksums: Float[np.ndarray, " rows"]
) -> Bool[np.ndarray, " rows"]:
    """Return whether each row is so improbable that no two rows would have its columns by chance.

    Equal rows of a few common columns, such as categories, are separate observations and no copies. A row's
    probability is judged without the rows that equal it, since they would make its columns seem common.
    """
    _, kinds, sizes = np.unique(checksums, return_inverse=True, return_counts=True)
    twins = np.repeat(sizes[kinds].astype(np.float32) - 1, np.diff(table.indptr))
    nats = np.log((len(kinds) - twins) / np.maximum(holders.astype(np.float32)[table.indices] - twins, 1))
    totals = sparse.csr_array((nats, table.indices, table.indptr), table.shape).sum(axis=1)
    return totals > 2 * np.log(len(kinds))
