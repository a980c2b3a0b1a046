"""Finding the rows that are copies of other rows, exactly or nearly.

A row that is held out of a fit, or left out of its cluster, is no fair test if a copy of it stays behind. So
whatever judges by such rows looks only at the *originals*, which are a few rows of each group of copies.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# The least weighted Jaccard similarity of two copies. A text with one word in twenty replaced has about this.
# At 0.8, the issues of a daily report count as copies, and MDC then misjudges how large their folder is.
SIMILARITY = 0.9
# A group has one original for each so many rows, so that a message that fills a mailbox is still a theme.
THINNING = 10
# With fewer originals than this, the groups of copies are themselves the themes, and no row is set aside.
FEWEST_ORIGINALS = 100
# Min-hashes of a row, and the orders in which they sort the rows. Two copies share a hash with a probability
# of about `SIMILARITY`, so nearly all pairs have the same first hash in at least one order.
_HASHES, _ORDERS = 6, 3


def find_originals(table: sparse.csr_array, fewest: int = 0) -> Int[np.ndarray, " rows"]:
    """Return each row's original, which for most rows is the row itself.

    If that leaves under `fewest` originals, or under `FEWEST_ORIGINALS`, every row is its own.
    """
    groups = _groups(np.random.default_rng(0), table)  # Which rows are copies should not hang on a seed.
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = (sizes.cumsum() - sizes)[groups[order]]
    places = np.arange(len(order)) - starts
    is_original = (places % THINNING == 0) & ((places == 0) | (places + THINNING <= sizes[groups[order]]))
    if is_original.sum() < max(fewest, FEWEST_ORIGINALS):
        return np.arange(len(order))
    return np.where(is_original, order, order[starts])[np.argsort(order)]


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
