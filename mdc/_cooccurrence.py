"""A permutation test of whether the rows of some tables have any groups.

Two rows share a column by chance, but seldom two unless they are alike. So the test counts rectangles
whose four corners are cells. Jin, Ke and Luo (2021) test for groups in a network by a similar count.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cotopic.mdc._features import TINY
from cotopic.mdc._shuffling import swapped_rows

# Rows with no groups pass the test about once in 200 times: the tail of Student's t beyond these deviations.
_SHUFFLES, _DEVIATIONS = 24, 3
# The cells of the samples of rows that are tested in turn. The first is quick, and nearly always enough.
_SAMPLES = 2**14, 2**18


def have_groups(rng: np.random.Generator, tables: Sequence[sparse.csr_array]) -> bool:
    """Return whether tables of raw counts with the same rows hold more rectangles than their shuffles."""
    order = rng.permutation(tables[0].shape[0])
    n_cells = np.cumsum(np.sum([np.diff(table.indptr) for table in tables], axis=0)[order])
    sizes = np.unique(np.searchsorted(n_cells[:-1], _SAMPLES) + 1)
    return any(_beat_shuffles(rng, [table[order[:n_rows]] for table in tables]) for n_rows in sizes)


def _beat_shuffles(rng: np.random.Generator, tables: Sequence[sparse.csr_array]) -> bool:
    """Return the test's result. Only rows of like length are shuffled together.

    A long row has a larger share of rare words among its cells than a short one, with or without groups.
    """
    patterns, lengths = [*map(_above_expected, tables)], [table.sum(axis=1) for table in tables]

    def shuffled(cells: sparse.coo_array, lengths: np.ndarray) -> sparse.coo_array:
        return sparse.coo_array((cells.data, (swapped_rows(rng, cells, lengths), cells.col)), cells.shape)

    by_chance = [_rectangles([*map(shuffled, patterns, lengths)]) for _ in range(_SHUFFLES)]
    # The last term is for tables that no shuffle changes, whose counts differ by rounding alone.
    return bool(_rectangles(patterns) > np.mean(by_chance) + _DEVIATIONS * np.std(by_chance, ddof=1) + 1e-9)


def _above_expected(table: sparse.csr_array) -> sparse.coo_array:
    """Return ones at the cells that exceed what the margins predict. In a sparse table, nearly all do."""
    cells = table.tocoo()
    kept = cells.data * cells.sum() > cells.sum(axis=1)[cells.row] * cells.sum(axis=0)[cells.col]
    return sparse.coo_array((np.ones(kept.sum()), (cells.row[kept], cells.col[kept])), table.shape)


def _rectangles(patterns: Sequence[sparse.coo_array]) -> float:
    """Return the count of rectangles, in which long rows and common columns weigh less."""
    cells = sparse.hstack(patterns, format="csr")
    lengths, frequencies = cells.sum(axis=1), cells.sum(axis=0)
    by_row, by_column = (sparse.diags_array((n + n.mean() + TINY) ** -0.5) for n in (lengths, frequencies))
    scaled = by_row @ cells @ by_column
    products = scaled @ scaled.T if frequencies @ frequencies < lengths @ lengths else scaled.T @ scaled
    # The squared products also count the flat rectangles, which lie within one row or one column.
    squares = scaled * scaled
    flat = np.sum(squares.sum(axis=0) ** 2) + np.sum(squares.sum(axis=1) ** 2) - np.sum(squares.data**2)
    return float(np.sum(products.data**2) - flat)
